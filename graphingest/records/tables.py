"""The tables of the records, as the newest migration leaves them. `document` columns hold JSON."""

import secrets
import zlib

import sqlalchemy as sa

from graphingest.storage.faults import damaged_records
from graphingest.storage.messages import dump_messages, load_messages

FORMAT_VERSION = 2

metadata = sa.MetaData()


class _CheckedText(sa.TypeDecorator[str]):
    """Text after its CRC-32. SQLite has no checksums, and a changed letter would pass for another name."""

    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: sa.Dialect) -> str | None:
        return None if value is None else _with_checksum(value)

    def process_result_value(self, value: object, dialect: sa.Dialect) -> str | None:
        if value is None:
            return None
        if value != _with_checksum(text := str(value).partition(" ")[2]):
            raise damaged_records("an entry does not match its checksum")
        return text


class _Message(sa.TypeDecorator[str]):
    """A message with its remedies, as JSON."""

    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: sa.Dialect) -> str | None:
        return None if value is None else dump_messages(value)

    def process_result_value(self, value: str | None, dialect: sa.Dialect) -> str | None:
        return None if value is None else load_messages(value)[0]


def _with_checksum(text: str) -> str:
    return f"{zlib.crc32(text.encode()):08x} {text}"


def _owner(name: str, target: str, *, key: bool = False, nullable: bool = False) -> sa.Column[object]:
    """A reference to the row that this one is deleted with."""
    return sa.Column(
        name, sa.ForeignKey(target, ondelete="CASCADE"), primary_key=key, nullable=nullable, index=not key
    )


def _text(name: str, *, key: bool = False, nullable: bool = False) -> sa.Column[str]:
    return sa.Column(name, sa.Text, primary_key=key, nullable=nullable)


def _checked(name: str, *, nullable: bool = False) -> sa.Column[str]:
    return sa.Column(name, _CheckedText, nullable=nullable)


def _integer(name: str, *, key: bool = False, nullable: bool = False) -> sa.Column[int]:
    return sa.Column(name, sa.Integer, primary_key=key, nullable=nullable)


def _identity() -> sa.Column[str]:
    """Tells a row from an earlier one that had its name. Rows from format 1 have none."""
    return sa.Column("identity", sa.Text, default=lambda: secrets.token_hex(8))


workspace = sa.Table(
    "workspace", metadata, _integer("id", key=True), _text("settings"), _text("generation", nullable=True)
)
sources = sa.Table(
    "sources", metadata, _text("name", key=True), _checked("location"), _checked("settings"), _identity()
)
schemas = sa.Table(
    "schemas",
    metadata,
    _owner("source", "sources.name", key=True),
    _text("name", key=True),
    _integer("version", key=True),
    _checked("document"),
)
datasets = sa.Table(
    "datasets",
    metadata,
    _text("name", key=True),
    _checked("prefix"),
    # That of the Default Edition. The settings have the one for the next.
    _checked("base_iri"),
    _checked("settings"),
    _checked("recorded"),
    _checked("edits"),
    _integer("default_edition", nullable=True),
    _identity(),
)
feeds = sa.Table(
    "feeds",
    metadata,
    _owner("dataset", "datasets.name", key=True),
    sa.Column("source", sa.ForeignKey("sources.name"), primary_key=True),
    _integer("position"),
)
models = sa.Table(
    "models",
    metadata,
    _owner("dataset", "datasets.name", key=True),
    _integer("version", key=True),
    _text("made_at"),
    _text("cause"),
    _text("changes"),
    _checked("document"),
)
jobs = sa.Table(
    "jobs",
    metadata,
    _owner("dataset", "datasets.name", key=True),
    _text("name", key=True),
    _text("source"),
    _text("table_label"),
    _text("class_name", nullable=True),
    _text("gone", nullable=True),
    sa.Column("failed", sa.Boolean, nullable=False),
    _checked("document"),
)
runs = sa.Table(
    "runs",
    metadata,
    _integer("id", key=True),
    _owner("dataset", "datasets.name"),
    _text("status"),
    _text("started_at"),
    sa.Column("seconds", sa.Float),
    _integer("added", nullable=True),
    _integer("removed", nullable=True),
    sa.Column("error", _Message),
    _text("notes"),
    _text("request"),
    # What a cancelled run had read.
    _checked("held", nullable=True),
    # A run's number names its folder, so it is never given twice.
    sqlite_autoincrement=True,
)
job_runs = sa.Table(
    "job_runs", metadata, _owner("run", "runs.id", key=True), _text("job", key=True), _text("document")
)
components = sa.Table(
    "components",
    metadata,
    _integer("id", key=True),
    _owner("dataset", "datasets.name"),
    _integer("run"),
    _text("job"),
    _integer("schema_version", nullable=True),
    _integer("rows"),
    _integer("triples"),
    _checked("document"),
)
# Editions share these, since an imported ontology can be large.
vocabularies = sa.Table(
    "vocabularies",
    metadata,
    _integer("id", key=True),
    _owner("dataset", "datasets.name"),
    _checked("document"),
)
editions = sa.Table(
    "editions",
    metadata,
    _integer("id", key=True),
    _owner("dataset", "datasets.name"),
    _owner("run", "runs.id", nullable=True),
    _checked("iri"),
    _integer("triples"),
    _owner("vocabulary", "vocabularies.id"),
    _checked("footprints"),
    # The jobs whose data a clean-up has deleted.
    _text("lost", nullable=True),
)
edition_components = sa.Table(
    "edition_components",
    metadata,
    _owner("edition", "editions.id", key=True),
    sa.Column("component", sa.ForeignKey("components.id", ondelete="CASCADE"), primary_key=True, index=True),
)
saved_editions = sa.Table(
    "saved_editions",
    metadata,
    _owner("dataset", "datasets.name", key=True),
    _text("name", key=True),
    _owner("edition", "editions.id"),
    _text("description"),
    _text("saved_at"),
)
# `words` are what a search looks in. `summary` comes first, so that a listing need not read the rest.
catalog = sa.Table(
    "catalog",
    metadata,
    _text("dataset", key=True),  # Or a graphmart.
    _checked("summary"),
    _text("words"),
    _checked("document"),
)
# The edition that each graph of the current store generation holds.
stored_graphs = sa.Table("stored_graphs", metadata, _text("iri", key=True), _owner("edition", "editions.id"))
# The catalog's entries that have changed since the store took them in. `document` is the one that it holds,
# if any, in the graph `catalog`.
lagging_entries = sa.Table(
    "lagging_entries",
    metadata,
    _text("name", key=True),
    _checked("catalog"),
    _checked("document", nullable=True),
)
# `blend` is the digest of what the current build holds.
graphmarts = sa.Table(
    "graphmarts",
    metadata,
    _text("name", key=True),
    _checked("base_iri"),
    _text("file"),
    _checked("definition"),
    _integer("build", nullable=True),
    _text("blend", nullable=True),
    _identity(),
)
builds = sa.Table(
    "builds",
    metadata,
    _integer("id", key=True),
    _owner("graphmart", "graphmarts.name"),
    _text("status"),
    _checked("document"),
    _checked("contents", nullable=True),
    sqlite_autoincrement=True,
)
# The numbers of a graphmart's merged entities, as Parquet in Base64. They outlive its builds.
entity_registers = sa.Table(
    "entity_registers", metadata, _owner("graphmart", "graphmarts.name", key=True), _checked("parquet")
)
verdicts = sa.Table(
    "verdicts",
    metadata,
    _owner("dataset", "datasets.name", nullable=True),
    _owner("graphmart", "graphmarts.name", nullable=True),
    _checked("document"),
)
saved_queries = sa.Table(
    "saved_queries",
    metadata,
    _text("owner", key=True),
    _text("name", key=True),
    _checked("sparql"),
    _text("description"),
)
# `due_at` is the schedule's next time, and `retry_at` that of attempt number `attempt`. Both are Unix times.
tasks = sa.Table(
    "tasks",
    metadata,
    _integer("id", key=True),
    _owner("source", "sources.name"),
    _text("name"),
    _checked("document"),
    _integer("due_at", nullable=True),
    _integer("retry_at", nullable=True),
    _integer("attempt", nullable=True),
    sa.UniqueConstraint("source", "name"),
    sqlite_autoincrement=True,
)
executions = sa.Table(
    "executions",
    metadata,
    _integer("id", key=True),
    _owner("task", "tasks.id"),
    _text("status"),
    _checked("document"),
    sa.Column("log", _Message, nullable=False),
    sqlite_autoincrement=True,
)
# What a graph in somebody else's triple store holds. It has one task that writes to it.
deliveries = sa.Table(
    "deliveries",
    metadata,
    _text("store", key=True),
    _text("graph", key=True),
    _owner("task", "tasks.id", nullable=True),  # The `deliver` command has none.
    _text("dataset"),
    _checked("document"),
)
# What keeps each file of the data store alive.
files = sa.Table(
    "files",
    metadata,
    sa.Column("key", sa.Text, nullable=False, index=True),
    _owner("run", "runs.id", nullable=True),
    _owner("component", "components.id", nullable=True),
    _owner("build", "builds.id", nullable=True),
)
# Folders of the data store that may hold files which nothing keeps alive.
# Readers from before `epoch` may still use them. An `outdated` manifest is written again before the sweep.
sweeps = sa.Table(
    "sweeps",
    metadata,
    _text("folder", key=True),
    _integer("epoch", nullable=True),
    sa.Column("outdated", sa.Boolean),
)
erasures = sa.Table(
    "erasures",
    metadata,
    _integer("id", key=True),
    _text("dataset"),  # It may have been removed. One that is made again under its name has its erasures.
    _checked("document"),
    sqlite_autoincrement=True,
)
filter_exits = sa.Table(
    "filter_exits",
    metadata,
    _owner("dataset", "datasets.name", key=True),
    _text("job", key=True),
    _integer("run"),  # It holds after the run has been removed.
)
