"""Gives nested tables what ties them together: their keys, and those of the rows that hold theirs."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from graphingest.errors import Message, Remedy
from graphingest.rdf.datatypes import Kind, ValueType
from graphingest.sources.documents.nests import Nest, NestedKey, label, name_of, names_along
from graphingest.sources.files.cells import unique_names
from graphingest.sources.keys.names import KeyNames, lower_words, singular
from graphingest.sources.keys.probe import Probe
from graphingest.sources.keys.recorded import Keys, apply_keys
from graphingest.sources.schema import Column, Enclosing, ForeignKey, Table
from graphingest.sources.selection import with_columns

# Among fewer rows than this, ids that only tell apart the rows of one parent may all differ by chance.
_FEWEST_TO_STAND_ALONE = 100
_KEY_KINDS = (Kind.INTEGER, Kind.STRING)
_OF_ITEMS = ("key", "code", "identifier", "number", "no", "nr")


class NestedTables:
    """The tables of one layout. `own` gives each with only the columns that its rows have themselves.

    `keys` gives those that are recorded for the source, and `nested_keys` is kept up to date.
    """

    def __init__(
        self,
        root: Nest,
        own: Callable[[str], Table],
        keys: Callable[[], Keys],
        nested_keys: dict[str, NestedKey],
        source: str,
    ) -> None:
        self.root, self._own, self._keys, self._nested_keys = root, own, keys, nested_keys
        self._source = source

    def stands_alone(self, name: str) -> bool:
        """Whether the table's rows are records, whose keys are found as those of any file are."""
        chain = self.root.chains[name]
        return len(chain) == 1 or chain[-2].role == "document"

    def as_in_a_file(self, name: str) -> Table:
        """The table with only the columns that a CSV file would have."""
        table = self._own(name)
        return with_columns(table, table.by_name.keys() - {self.root.chains[name][-1].column_of("position")})

    def chain(self, name: str) -> list[Table]:
        """The tables that hold a table's rows, the outermost first, and then itself."""
        tables = list[Table]()
        for at, nest in enumerate(nests := self.root.chains[name]):
            table = self._with_outer_keys(nests[: at + 1], tables)
            recorded = apply_keys([table], self._keys(), [])[0]
            tables.append(recorded if recorded.primary_key else self._with_key(table, nest))
        return tables

    def _with_outer_keys(self, nests: Sequence[Nest], outer: Sequence[Table]) -> Table:
        nest, table = nests[-1], self._own(nests[-1].name)
        position = nest.column_of("position") if outer else None
        own = tuple(
            replace(each, within=nest.within(each.name), is_position=each.name == position)
            for each in table.columns
        )
        if not outer:
            return replace(table, columns=own)
        # Each column of an outer key comes once, under a name that says which table it is from.
        origins = {
            (each.name, name): origin_of(outer, at, name)
            for at, each in enumerate(outer)
            for name in each.primary_key
        }
        columns = {(outer[at].name, name): outer[at].by_name[name] for at, name in origins.values()}
        wanted = [_copy_name(*each, table) for each in columns]
        names = dict(zip(columns, unique_names([*table.by_name, *wanted])[len(own) :], strict=True))
        copies = [
            Column(names[each], c.declared, c.type, False, untyped=c.untyped, is_position=c.is_position)
            for each, c in columns.items()
        ]

        def copy_of(holder: Table, column: str) -> str:
            at, name = origins[holder.name, column]
            return names[outer[at].name, name]

        enclosing = tuple(
            Enclosing(
                each.id, names_along(inner.path), tuple((copy_of(each, c), c) for c in each.primary_key)
            )
            for each, inner in zip(outer, nests[1:], strict=True)
        )
        own_columns, referred = zip(*enclosing[-1].copies, strict=True)
        link = ForeignKey(own_columns, outer[-1].id, referred, inverse=_link_name(nest, outer[-1].name))
        return replace(table, columns=(*copies, *own), foreign_keys=(link,), nested_in=enclosing)

    def _with_key(self, table: Table, nest: Nest) -> Table:
        place = nest.column_of("key") or nest.column_of("position") or ""
        if nest.role == "document":
            return _keyed(table, (place,))
        if not self.stands_alone(nest.name):
            key = self._nested_keys.get(table.label, NestedKey(place))
            key = key if key.column in table.by_name else NestedKey(place)
            again = Remedy("ingest", self._source)
            advice = Message("Mend the rows, or run {} to name them by their positions.", again)
            table = replace(table, key_advice=advice) if key.column != place else table
            return _keyed(table, (*(() if key.alone else table.foreign_keys[0].columns), key.column))
        if not (table.nested_in or (nest.nested and nest.role != "wrapper")):
            return table
        tables = {each.name: self._own(each.name) for each in nest.walk()}
        tables[nest.name] = self.as_in_a_file(nest.name)
        made_of = tuple((each.id, name) for each in tables.values() for name in each.by_name)
        name = unique_names([*table.by_name, "row_digest"])[-1]
        digest = Column(name, "string", ValueType(Kind.STRING), digest_of=made_of)
        return _keyed(replace(table, columns=(*table.columns, digest)), (name,))

    def choose_key(self, name: str, read: Table, probe: Probe) -> str | None:
        """Find what tells a nested table's rows apart, among the columns that are `read`. Gives any note.

        A key stays for as long as it holds, so that rows keep their IRIs.
        """
        *outer, table = self.chain(name)
        nest, old = self.root.chains[name][-1], self._nested_keys.get(table.label)
        place, within = (
            nest.column_of("key") or nest.column_of("position") or "",
            table.foreign_keys[0].columns,
        )

        def holds(key: NestedKey) -> bool:
            columns = (*(() if key.alone else within), key.column)
            return key.column == place or (key.column in read.by_name and not probe.fault(table, columns))

        if old and holds(old):
            return None
        found = NestedKey(place)
        has_digests = any(
            outer[at].by_name[c].digest_of
            for at, c in (origin_of(outer, -1, each) for each in outer[-1].primary_key)
        )
        for column, is_id in () if nest.is_keyed else _likely_keys(self.as_in_a_file(name), read):
            is_worth = is_id and (has_digests or probe.rows(table, [column]).rows >= _FEWEST_TO_STAND_ALONE)
            keys = [*[NestedKey(column, alone=True)] * is_worth, NestedKey(column)]
            if key := next(filter(holds, keys), None):
                found = key
                break
        self._nested_keys[table.label] = found
        if not old and found.column == place:
            return None
        how = found.column + (not found.alone) * f" within each row of {outer[-1].label}"
        return f"The rows of {table.label} are named by their {how}" + (
            f", since {old.column} no longer tells them apart as it did." if old else "."
        )


def origin_of(chain: Sequence[Table], at: int, column: str) -> tuple[int, str]:
    """Which table of a chain has the column that is behind one of the table `at`, and its name there."""
    for level, enclosing in enumerate(chain[at].nested_in):
        if original := dict(enclosing.copies).get(column):
            return level, original
    return at % len(chain), column


def resolved(chain: Sequence[Table], table: str, column: str) -> tuple[int, str]:
    """The same for a column of the table with a name."""
    return origin_of(chain, [each.name for each in chain].index(table), column)


def _keyed(table: Table, key: tuple[str, ...]) -> Table:
    columns = tuple(replace(each, nullable=False) if each.name in key else each for each in table.columns)
    return replace(table, columns=columns, primary_key=key)


def _copy_name(table: str, column: str, nested: Table) -> str:
    words, own = lower_words(table), lower_words(column)
    says_table = len(own) > 1 and bool(words) and singular(own[0]) == singular(words[-1])
    name = column if says_table else f"{table}_{column.lstrip('_@')}"
    return f"parent_{name}" if name.casefold() in map(str.casefold, nested.by_name) else name


def _link_name(nest: Nest, parent: str) -> str:
    """The name of the field that holds the rows."""
    if nest.name.startswith(f"{parent}_"):
        return nest.name.removeprefix(f"{parent}_")
    return nest.name if label(nest.name) in map(label, nest.path) else name_of(nest.path[-1:]) or "items"


def _likely_keys(table: Table, read: Table) -> Iterator[tuple[str, bool]]:
    """The columns that are named as the rows' own keys, each with whether it is named as an id."""
    names = KeyNames(table)
    columns = [
        each.name
        for each in table.columns
        if each.type.kind in _KEY_KINDS and not (each.untyped or each.elements) and each.name in read.by_name
    ]
    for name in columns:
        if names.joined(name) in ("id", "uuid", "guid") or names.is_own_id(name, fully=False):
            yield name, True
    for name in columns:
        if names.is_position(name) or names.is_standard_id(name) or names.joined(name) in _OF_ITEMS:
            yield name, False
