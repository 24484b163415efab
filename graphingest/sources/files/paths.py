"""Which files a location means, and what they are called."""

import os
import re
from collections.abc import Iterable
from datetime import date
from itertools import chain
from pathlib import Path, PurePath
from typing import TypeVar, cast

from graphingest.errors import SourceError
from graphingest.location import RECORDS_FILE
from graphingest.sources.files import partitions
from graphingest.sources.files.remote import RemotePath, fits_glob

SourcePath = Path | RemotePath
_Same = TypeVar("_Same", bound=SourcePath)
_FORMATS = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".psv", ".txt"), "csv"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), "excel"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    **dict.fromkeys((".jsonl", ".ndjson"), "jsonl"),
    **dict.fromkeys((".json", ".geojson"), "json"),
    **dict.fromkeys((".xml", ".rss", ".atom", ".gpx", ".kml"), "xml"),
}
# The first bytes tell how a file is packed. These endings only hide the extension.
PACKED = (".gz", ".zst", ".zstd", ".bz2", ".lz4", ".snappy", ".deflate", ".lzo", ".xz")
# In a folder, these are more often notes and settings than tables.
_ONLY_BY_NAME = re.compile(
    r"(?i).*\.txt|(?:_.*|(?:.*[-._])?(?:metadata|manifest|schema)|(?:data)?package(?:-lock)?|pom"
    r"|(?:.*[-._]|ts|app)?(?:config|settings|credentials|secrets?))\.(?:json|xml)"
)
_WILDCARD = re.compile(r"[*?]+|\[[^\]]+\]")
_YEAR, _MARK = r"(?P<year>(?:19|20)\d\d)", r"[-_./ ]"
_CLOCK = r"(?:[-_T ]?(?P<clock>(?:[01]\d|2[0-3])(?:[-_.:]?[0-5]\d){1,2}))?"


def _part(name: str) -> str:
    """A day or month has two digits, unless marks set it apart."""
    return rf"(?P<{name}>\d\d|(?<!\d)\d(?!\d))"


_DAY, _MONTH = _part("day"), _part("month")
_READINGS = [
    re.compile(rf"(?<!\d){pattern}(?!\d)")
    for pattern in (
        *(
            f"{_MARK}?".join(order) + _CLOCK
            for order in ((_YEAR, _MONTH, _DAY), (_DAY, _MONTH, _YEAR), (_MONTH, _DAY, _YEAR))
        ),
        rf"{_YEAR}{_MARK}?{_MONTH}(?!{_MARK}\d)",
        rf"{_YEAR}{_MARK}?[QqWw](?P<period>\d\d?)",
        rf"(?<!\d{_MARK}){_YEAR}(?!{_MARK}?[QqWw]?\d)",
    )
]


def newest_names(names: list[str]) -> list[str]:
    """The names that may be the newest: all of them, unless they have valid dates of one kind."""
    found = {name for reading in _READINGS for name in _newest(names, reading)}
    return [name for name in names if name in found] or names


def _newest(names: list[str], reading: re.Pattern[str]) -> list[str]:
    dates, clocks, prefixes = {}, {}, set()
    for name in names:
        if not (match := reading.search(name)):
            return []
        parts = match.groupdict()
        try:
            day = date(*(int(parts.get(each, 1)) for each in ("year", "month", "day")))
        except ValueError:
            return []
        dates[name] = day, int(parts.get("period", 0))
        clocks[name] = re.sub(r"\D", "", parts.get("clock") or "")
        prefixes.add(name[: match.start()].casefold())
    if len(prefixes) > 1:
        return []
    last = max(dates.values())
    tied = {name: clocks[name] for name in names if dates[name] == last}
    latest = max(tied.values())
    return [name for name, clock in tied.items() if clock == latest or not all(tied.values())]


def _unzipped(path: SourcePath) -> PurePath:
    name = PurePath(path.name)
    return name.with_suffix("") if name.suffix.lower() in PACKED else name


def extension(path: SourcePath) -> str:
    """The extension in small letters, without any `.gz` or the like."""
    return _unzipped(path).suffix.lower()


def file_format(path: SourcePath) -> str | None:
    """The format that a file's name promises."""
    return _FORMATS.get(extension(path))


def is_iceberg_entry(path: SourcePath | PurePath) -> bool:
    """Whether the path is named as the metadata file of one version of an Iceberg table."""
    return path.parent.name == "metadata" and path.name.removesuffix(".gz").endswith(".metadata.json")


def is_glob(path: SourcePath) -> bool:
    """Whether the path is a pattern. A file that has such a name is just that file."""
    return bool(_WILDCARD.search(_split(path)[1]))


def _split(path: SourcePath) -> tuple[SourcePath, str]:
    base = path
    while not base.exists() and base != base.parent:
        base = base.parent
    return base, name_within(path, base)


def name_within(path: SourcePath, folder: SourcePath) -> str:
    """The path from one of its folders."""
    return "/".join(path.parts[len(folder.parts) :])


def names_files(path: SourcePath) -> bool:
    """Whether the path means data files, and not a SQLite database."""
    return bool(path.name and (path.is_dir() or file_format(path) or is_glob(path)))


def stem(path: SourcePath) -> str:
    """The name of a file or folder, or what a pattern has beside its wildcards."""
    if path.is_dir():
        return path.name
    if is_iceberg_entry(path) and not is_glob(path):
        return path.parent.parent.name
    if not is_glob(path):
        return _unzipped(path).stem
    folders = (name for name in path.parts[-2:0:-1] if not partitions.is_partition(name))
    own = [] if partitions.is_partition(path.name) else [path.name.partition(".")[0]]
    bare = (_WILDCARD.sub("\0", name) for name in (*own, *folders))
    names = (re.sub(r"[\W_\d]*\0[\W_\d]*", "_", name).strip("_") for name in bare)
    return next(filter(None, names), "files")


def base_folder(path: _Same) -> _Same:
    """The folder from which the files are named in messages."""
    return cast(_Same, path.parent if path.is_file() else _split(path)[0])


def find_files(path: SourcePath, choice: str) -> list[SourcePath]:
    """A file, or a glob's in the order of their names. `choice` says whether that gives all or the latest."""
    if not is_glob(path):
        if not path.is_file():
            raise SourceError(f"There is no file {path}.", "Check the path.")
        return [path]
    base, pattern = _split(path)
    matches = list[SourcePath](base.glob(pattern))
    folders = [each for each in matches if partitions.is_partition(each.name) and each.is_dir()]
    found = _visible({*matches, *(file for folder in folders for file in parts_below(folder))})
    if "/." not in f"/{pattern}":  # As in a shell, a wildcard does not lead into a hidden folder.
        found = [each for each in found if "/." not in f"/{name_within(each, base)}"]
    if not (found := _without_bookkeeping(found, base, pattern)):
        raise SourceError(f"No file matches {path}.", "Check the pattern, and that the files have arrived.")
    return found if choice == "all" else [_latest(found, base, choice)]


def _without_bookkeeping(found: list[SourcePath], base: SourcePath, pattern: str) -> list[SourcePath]:
    """People begin names with `_` too, so most such names are passed over only beside a table's parts."""
    if "/_" in f"/{pattern}":
        return found
    within = {each: each.parts[len(base.parts) :] for each in found}
    data = [each for each in found if not any(map(partitions.is_bookkeeping, within[each]))]
    is_partitioned = any(partitions.partition_of(base.parts, within[each][:-1]) for each in data)
    if is_partitioned or partitions.parts_among([each.name for each in data]):
        return data
    return [each for each in found if not {"_temporary", "_SUCCESS"}.intersection(within[each])]


def children(folder: SourcePath) -> list[SourcePath]:
    """The files and folders in a folder. There are none if it is not there, or may not be listed."""
    try:
        return list(folder.iterdir())
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return []


def list_below(folder: SourcePath) -> None:
    """Spare a bucket a request for each folder within this one."""
    if isinstance(folder, RemotePath):
        folder.list_below()


def parts_below(folder: SourcePath) -> list[SourcePath]:
    """The files in a partition's folder, at any depth."""
    try:
        own = [
            each
            for each in folder.iterdir()
            if not (_is_hidden(each) or partitions.is_bookkeeping(each.name))
        ]
    except OSError as error:
        raise SourceError(f"Cannot list {folder}: {error.strerror}.", "Check its permissions.") from None
    return [file for each in own for file in (parts_below(each) if each.is_dir() else [each])]


def tables_in(folder: SourcePath, *, any_extension: bool) -> list[SourcePath]:
    """The files directly in a folder that are named as tables, in the order of their names."""
    return [each for each in _visible(folder.iterdir()) if any_extension or is_table(each)]


def resolved(path: SourcePath) -> SourcePath:
    """The path without its links."""
    return path.resolve() if isinstance(path, Path) else path


def reachable(path: Path) -> list[Path]:
    """The files and links that reading a local folder, glob or file could open."""
    if is_glob(path):
        found = list(base_folder(path).glob(_split(path)[1]))
        folders = [each for each in found if partitions.is_partition(each.name)]
    elif path.is_dir():
        found = list(path.iterdir())
        folders = [each for each in found if _may_hold_a_table(path) or _may_hold_a_table(each)]
    else:
        found, folders = [path], [path.parent.parent] * is_iceberg_entry(path)
    files, seen = [each for each in found if each.is_file()], set[str]()
    for within, subfolders, names in chain(*(os.walk(each, followlinks=True) for each in folders)):
        if (real := os.path.realpath(within)) in seen:
            subfolders.clear()
        seen.add(real)
        files += (Path(within, name) for name in names)
    return files


def _may_hold_a_table(folder: Path) -> bool:
    names = [each.name for each in children(folder)]
    has_log = not {"_delta_log", "metadata"}.isdisjoint(names)
    return has_log or any(map(partitions.is_partition, names)) or bool(partitions.parts_among(names))


def would_find(path: Path, file: Path, *, any_extension: bool) -> bool:
    """Whether a folder or a glob takes in a file of this name, which has no links and need not exist."""
    base, pattern = _split(path)
    if not file.is_relative_to(real_base := Path(os.path.realpath(str(base)))) or _is_hidden(file):
        return False
    names = file.relative_to(real_base).parts
    if is_glob(path):
        is_in_hidden_folder = "/." not in f"/{pattern}" and any(each.startswith(".") for each in names)
        return not is_in_hidden_folder and fits_glob(names, pattern.split("/"))
    if any(map(partitions.is_partition, names[:-1][:2])) or (
        len(names) <= 2 and partitions.parts_among([file.name])
    ):
        return path.is_dir()
    return path.is_dir() and len(names) == 1 and (any_extension or is_table(file))


def is_table(path: SourcePath) -> bool:
    """Whether a file of this name is read as a table when it is found in a folder."""
    return bool(file_format(path)) and not _ONLY_BY_NAME.fullmatch(_unzipped(path).name)


def subfolders(folder: SourcePath) -> list[SourcePath]:
    """The folders in a folder, apart from hidden ones and workspaces."""
    visible = (each for each in children(folder) if each.is_dir() and not each.name.startswith("."))
    own = (each for each in visible if not (isinstance(each, Path) and os.path.lexists(each / RECORDS_FILE)))
    return sorted(own, key=natural)


def _visible(paths: Iterable[SourcePath]) -> list[SourcePath]:
    return sorted((each for each in paths if each.is_file() and not _is_hidden(each)), key=natural)


def _is_hidden(path: SourcePath) -> bool:
    """Whether this is a hidden file, or the lock file that Excel leaves beside an open workbook."""
    return path.name.startswith((".", "~$"))


def natural(path: SourcePath) -> list[str | int]:
    """The order of names, in which 9 comes before 10."""
    return [int(part) if at % 2 else part.casefold() for at, part in enumerate(re.split(r"(\d+)", str(path)))]


def _latest(paths: list[SourcePath], base: SourcePath, choice: str) -> SourcePath:
    """Dates in names are a better guide than times, which copying changes. Times settle what is left."""
    if choice == "latest-name":
        return paths[-1]
    if choice == "latest":
        paths = [base / name for name in newest_names([name_within(path, base) for path in paths])]
    return max(reversed(paths), key=_modified)


def _modified(path: SourcePath) -> float:
    return path.stat().st_mtime_ns if isinstance(path, Path) else path.entry.modified.timestamp()
