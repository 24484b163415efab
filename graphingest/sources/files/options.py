"""The options for a source, a table or a column. All but `rows` override what is inferred from files."""

import codecs
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field

from graphingest.errors import Remedy, UsageError, suggest
from graphingest.rdf.datatypes import Kind
from graphingest.sources.selection import matches

_AUTOMATIC = "auto"
_SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "pipe": "|", "space": " "}
_TYPES = {kind.lower(): kind.value for kind in Kind if kind is not Kind.BINARY} | {"text": "string"}


def _one_of(*choices: str, **synonyms: str) -> tuple[Callable[[str], str | None], str]:
    known = dict(zip(choices, choices, strict=True)) | synonyms
    return lambda value: known.get(value.lower()), f"one of {', '.join(choices)}"


def _count(value: str) -> str | None:
    return str(int(value)) if value.isascii() and value.isdigit() and len(value) < 10 else None


def _encoding(value: str) -> str | None:
    try:
        "".encode(value)
    except (LookupError, ValueError):
        return None
    return codecs.lookup(value).name


def _separator(value: str) -> str | None:
    value = _SEPARATORS.get(value.lower(), value)
    return value if len(value) == 1 and value.isascii() and value not in '"\r\n\0' else None


# Each option's reader, which gives None for a bad value, and what it expects.
_OPTIONS: dict[str, tuple[Callable[[str], str | None], str]] = {
    "format": _one_of("csv", "excel", "parquet", "json", "jsonl", "xml", tsv="csv", xlsx="excel"),
    "files": _one_of("all", "latest", "latest-name", "latest-modified"),
    "split-sheets": _one_of("yes", "no"),
    "encoding": (_encoding, "the name of an encoding, such as utf-8 or cp1251"),
    "separator": (_separator, "one character, or comma, semicolon, tab, pipe or space"),
    "quoting": _one_of("double", "backslash", "single", "none"),
    "header-line": (_count, "a line number, or 0 for no header"),
    "header-rows": (lambda value: _count(value) if value.strip("0") else None, "a number from 1"),
    "footer-rows": (_count, "a number"),
    "subtotals": _one_of("drop", "keep"),
    "records": _one_of("documents", "lists"),
    "keys": _one_of("ids", "names"),
    "nested": _one_of("tables", "text"),
    "max-rejected": (_count, "a number"),
    "max-unpacked-mb": (_count, "a number"),
    "missing": (lambda value: value, "texts with commas between them, or none"),
    "date-order": _one_of("dmy", "mdy"),
    "decimal-mark": _one_of("point", "comma", **{".": "point", ",": "comma"}),
    "type": (lambda value: _TYPES.get(value.lower()), f"one of {', '.join(dict.fromkeys(_TYPES.values()))}"),
}
_OF_DATABASES = {"rows": _one_of("visible")}
_OF_SOURCE = ("format", "files", "split-sheets")
_OF_COLUMN = ("missing", "date-order", "decimal-mark", "type", "keys", "nested")


def with_options(options: Mapping[str, str], changes: Mapping[str, object]) -> dict[str, str]:
    """The options with these `[TABLE.[COLUMN.]]NAME` set. The value `auto` takes one away."""
    changed, known = dict(options), _OPTIONS | _OF_DATABASES
    for path, given in changes.items():
        scope, dot, name = path.rpartition(".")
        name = name.replace("_", "-").lower()
        if name not in known:
            raise UsageError(f'There is no option "{name}".', suggest(name, known))
        if scope and name in _OF_SOURCE:
            raise UsageError(f"The option {name} is for the whole source.", f"Write it as {name}={given}.")
        path = scope + dot + name
        changed = {each: value for each, value in changed.items() if each.casefold() != path.casefold()}
        if str(given) != _AUTOMATIC:
            read, expected = known[name]
            if (value := read(str(given))) is None:
                raise UsageError(f'"{given}" cannot be the option {name}.', f"Give {expected}.")
            changed[path] = value
    return dict(sorted(changed.items()))


def is_for_databases(path: str) -> bool:
    """Whether an option, with any table before its name, is one for databases and not for files."""
    return path.rpartition(".")[2] in _OF_DATABASES


def is_for_files(path: str) -> bool:
    """Whether an option is one for files and not for databases, whose JSON columns take some of them."""
    return path.rpartition(".")[2] not in (*_OF_DATABASES, "nested", "keys")


def is_partial(options: Mapping[str, str], schema: str, table: str) -> bool:
    """Whether the user means only those rows of a table that row-level security shows."""
    scopes = (path.rpartition(".") for path in options)
    return any(name == "rows" and matches(pattern or "*", (schema, table)) for pattern, _, name in scopes)


def require_scopes(
    paths: Collection[str], tables: Collection[str], columns: Callable[[str], Collection[str]]
) -> None:
    """An option for a table or column that is not there is a typo. `columns` gives a table's."""
    for path in paths:
        scope, _, name = path.rpartition(".")
        known = list(tables)
        for table in tables:
            if name in _OF_COLUMN and scope.casefold().startswith(f"{table}.".casefold()):
                known += [f"{table}.{column}" for column in columns(table)]
        if scope and scope.casefold() not in map(str.casefold, known):
            noun = "table or column" if name in _OF_COLUMN else "table"
            raise UsageError(
                f'The source has no {noun} "{scope}" for the option {name}.', suggest(scope, known)
            )


@dataclass(frozen=True)
class Options:
    """The options as one table sees them. The narrowest scope wins, and letter case does not count."""

    values: Mapping[str, str] = field(default_factory=dict)
    table: str = ""

    def get(self, name: str, column: str | None = None) -> str | None:
        """An option's value, or None if it is left to inference."""
        folded = {path.casefold(): value for path, value in self.values.items()}
        scopes = [*([] if column is None else [f"{self.table}.{column}."]), f"{self.table}.", ""]
        return next((folded[path] for s in scopes if (path := (s + name).casefold()) in folded), None)

    def number(self, name: str) -> int | None:
        """An option that is a number."""
        return None if (value := self.get(name)) is None else int(value)

    @property
    def max_rejected(self) -> int:
        """How many rows that cannot be read may be set aside."""
        return self.number("max-rejected") or 0

    def missing(self, column: str) -> list[str] | None:
        """The texts that the user says mean no value. An empty list says that not even NULL does."""
        if (given := self.get("missing", column)) is None:
            return None
        return [] if given == "none" else [text.strip() for text in given.split(",") if text.strip()]

    def advice(self, name: str, value: str, column: str | None = None) -> Remedy:
        """The remedy of setting an option for this table."""
        return Remedy(options={".".join(filter(None, (self.table, column, name))): value})

    @property
    def of_parsing(self) -> list[object]:
        """The values that decide what parsing a file gives."""
        own = [self.get(name) for name in _OPTIONS if name not in (*_OF_COLUMN, "files", "records")]
        of_columns = ("missing", "keys")
        return [*own, {path: value for path, value in self.values.items() if path.endswith(of_columns)}]
