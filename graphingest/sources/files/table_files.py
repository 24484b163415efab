"""The tables of a file source: which files and sheets each has, under a name that stays."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

from graphingest.errors import SourceError
from graphingest.sources.files import paths
from graphingest.sources.files.folders import Contents
from graphingest.sources.files.streams import DataFile

_ONLY_TABLE = "*"
# Gives the names of a workbook's sheets, each with whether it is hidden.
Sheets = Callable[[DataFile], Mapping[str, bool]]
# Gives the names of the fields of a document that is one record, and none for any other.
RecordFields = Callable[[DataFile], Collection[str]]
_RECORDS_COMPARED = 20


@dataclass(frozen=True)
class ListedFiles:
    """A table's files. `origin` is where it is within the source, and `name` what it would be called now."""

    origin: str
    name: str
    files: tuple[DataFile, ...]
    hidden: bool = False

    @property
    def may_nest(self) -> bool:
        """Whether the files are of a format that can have nested values."""
        return any(file.is_typed or file.is_document for file in self.files)


def group_into_tables(
    location: paths.SourcePath,
    contents: Contents,
    recorded: Mapping[str, str],
    sheets_of: Sheets,
    fields_of: RecordFields,
) -> dict[str, ListedFiles]:
    """The tables by name. `recorded` has the name that each origin was given before."""
    tables = _of_one_set(contents.own, location, recorded, sheets_of) if contents.own else []
    records = _of_records(contents.single, location, recorded, fields_of)
    grouped = {file for each in records for file in each.files}
    tables += records + _of_folder(
        [each for each in contents.single if each not in grouped], recorded, sheets_of
    )
    tables += (ListedFiles(f"{name}/", name, tuple(files)) for name, files in contents.tables.items())
    return _named(tables, recorded)


def _of_records(
    files: list[DataFile], folder: paths.SourcePath, recorded: Collection[str], fields_of: RecordFields
) -> list[ListedFiles]:
    """Documents that are a record each, with like fields, are one table. Once they are, they stay so.

    They are all of a format's documents, or else those whose names differ only in ids.
    """
    left = [
        file for file in files if file.format in ("json", "xml") and paths.stem(file.path) not in recorded
    ]
    tables, has_named = [], any(re.fullmatch(r".+\*\.(?:json|xml)", origin) for origin in recorded)
    attempts = [(False, 3), (True, 2)]
    for by_name, fewest in reversed(attempts) if has_named else attempts:
        groups = defaultdict(list)
        for file in left:
            stem = re.sub(r"[\W_]*(?:[\da-f]{8,}|\d+)[\W_]*", "", paths.stem(file.path)) if by_name else ""
            groups[stem, file.format].append(file)
        left = []
        for (stem, format), own in groups.items():
            origin = f"{stem}*.{format}"
            if origin in recorded or (len(own) >= fewest and _are_alike(own, fields_of)):
                tables.append(ListedFiles(origin, stem or paths.stem(folder), tuple(own)))
            else:
                left += own
    return tables


def _are_alike(files: list[DataFile], fields_of: RecordFields) -> bool:
    first = set(fields_of(files[0]))
    others = (set(fields_of(each)) for each in files[1 :: len(files) // _RECORDS_COMPARED + 1])
    return bool(first) and all(3 * len(each & first) > len(each | first) for each in others)


def _sheets(file: DataFile, sheets_of: Sheets) -> list[tuple[DataFile, bool]]:
    if file.format != "excel":
        return [(file, False)]
    return [(file.on_sheet(sheet), hidden) for sheet, hidden in sheets_of(file).items()]


def _sheet_name(file: DataFile) -> str:
    return (file.sheet or "").strip()


def _of_folder(files: list[DataFile], recorded: Collection[str], sheets_of: Sheets) -> list[ListedFiles]:
    stems, tables = Counter(paths.stem(file.path).casefold() for file in files), []
    for file in files:
        stem = paths.stem(file.path)
        stem = stem if stems[stem.casefold()] == 1 else file.name.replace(".", "_")
        try:
            sheets = _sheets(file, sheets_of)
        except SourceError:  # It is raised again when the table is read, and must not stop the others.
            known = [origin.partition("/")[2] for origin in recorded if origin.startswith(f"{stem}/")]
            sheets = [(file.on_sheet(sheet), False) for sheet in known or [""]]
        for each, hidden in sheets:
            origin = f"{stem}/{_sheet_name(each)}" if each.sheet else stem
            tables.append(
                ListedFiles(
                    origin, stem if len(sheets) == 1 else f"{stem}_{_sheet_name(each)}", (each,), hidden
                )
            )
    return tables


def _of_one_set(
    files: list[DataFile], location: paths.SourcePath, recorded: Collection[str], sheets_of: Sheets
) -> list[ListedFiles]:
    sheets = [_sheets(file, sheets_of) for file in files]
    groups = defaultdict(list)
    for file, hidden in (each for own in sheets for each in own):
        groups[_sheet_name(file).casefold()].append((file, hidden))
    # Tables that were told apart by their sheets' names stay so when only one of them has cells.
    is_by_name = _ONLY_TABLE not in recorded and any(each.strip().casefold() in groups for each in recorded)
    if all(len(own) == 1 and not own[0][1] for own in sheets) and not is_by_name:
        members = tuple(own[0][0] for own in sheets)
        name = (location.is_file() and _sheet_name(members[0])) or paths.stem(location)
        return [ListedFiles(_ONLY_TABLE, name, members)]
    tables = []
    for group in groups.values():
        name = _sheet_name(group[0][0]) or paths.stem(location)
        tables.append(
            ListedFiles(name, name, tuple(file for file, _ in group), any(each for _, each in group))
        )
    return tables


def _undated(origin: str) -> str:
    return re.sub(r"[\W_]*\d+[\W_]*", "", origin.casefold())


def _named(tables: list[ListedFiles], recorded: Mapping[str, str]) -> dict[str, ListedFiles]:
    """Next month's `orders_02` is this month's `orders_01`, if that is gone and no other could be meant."""
    named: dict[str, ListedFiles] = {}
    waiting = list(tables)
    tiers: list[tuple[Callable[[ListedFiles], str], Callable[[str, str], str]]] = [
        (lambda table: table.origin, lambda origin, _: origin),
        (lambda table: table.origin.casefold(), lambda origin, _: origin.casefold()),
        (lambda table: table.name.casefold(), lambda _, name: name.casefold()),
        (lambda table: _undated(table.origin), lambda origin, _: _undated(origin)),
    ]
    for of_table, of_record in tiers:
        free = defaultdict(set)
        for origin, name in recorded.items():
            if name not in named:
                free[of_record(origin, name)].add(name)
        claims = Counter(map(of_table, waiting))
        for table in list(waiting):
            if claims[of_table(table)] == len(free[of_table(table)]) == 1:
                named[free[of_table(table)].pop()] = table
                waiting.remove(table)
    for table in waiting:
        name, number = table.name, 1
        while name in named or name in recorded.values():
            number += 1
            name = f"{table.name}_{number}"
        named[name] = table
    return named
