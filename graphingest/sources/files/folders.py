"""What a folder, a glob or a file holds: plain files, tables that are written in parts, and lake tables."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from urllib.parse import unquote

from graphingest.errors import Message, Remedy, SourceError
from graphingest.sources.files import lakes, partitions, paths
from graphingest.sources.files.options import Options
from graphingest.sources.files.paths import SourcePath
from graphingest.sources.files.streams import DataFile, faults, open_bytes

_STREAM_LOG = "_spark_metadata"
_JOB = re.compile(r"-tid-(\d+)-")
_SNIFFED_BYTES = 64 << 10
# How Hive's other formats begin.
_UNREAD_FORMATS = {
    "an ORC file": rb"ORC[^ -~]",
    "an Avro file": rb"Obj\x01",
    "a SequenceFile": rb"SEQ[\x04-\x06]",
    "an RCFile": rb"RCF\x01",
}


@dataclass
class Contents:
    """The files that together are the folder's `own` table, and the `single` ones that are a table each.

    `tables` are the subfolders that are one table each, and `unread` the others, each with any cause.
    `settings` are the documents that are passed over for their names.
    """

    own: list[DataFile] = field(default_factory=list)
    single: list[DataFile] = field(default_factory=list)
    tables: dict[str, list[DataFile]] = field(default_factory=dict)
    unread: dict[str, str] = field(default_factory=dict)
    settings: list[str] = field(default_factory=list)


def contents_of(location: SourcePath, options: Options) -> Contents:
    """All that a source's location gives."""
    choice, base = options.get("files") or "all", paths.base_folder(location)
    if lake := lakes.lake_at(location):
        return Contents([lake])
    if not location.is_dir():
        found = paths.find_files(location, choice)
        return Contents(_data_files(found, base, options, partitioned=not location.is_file()))
    if choice != "all":
        raise SourceError("The option files is for a glob.", f"Write the source as '{location}/NAME*.csv'.")
    contents = _folder_contents(location, options)
    if not (contents.own or contents.single or contents.tables):
        causes = [cause for cause in contents.unread.values() if cause]
        raise SourceError(
            " ".join(
                [f"The folder {location} has no CSV, TSV, Excel, Parquet, JSON or XML file.", *causes[:3]]
            ),
            "Name a file, or a glob such as 'FOLDER/**/*.csv' for files in subfolders.",
        )
    return contents


def _folder_contents(location: SourcePath, options: Options) -> Contents:
    base = paths.base_folder(location)
    parts, single = _parts(location), paths.tables_in(location, any_extension=bool(options.get("format")))
    of_parts = partitions.parts_among([each.name for each in paths.children(location) if each.is_file()])
    single = [each for each in single if each.name not in of_parts]
    if parts:
        single = [each for each in single if not partitions.is_bookkeeping(each.name)]
    contents = Contents(
        _data_files(sorted(parts, key=paths.natural), base, options, partitioned=True),
        _data_files(single, base, options, partitioned=False),
    )
    if not (parts or options.get("format")):
        documents = (
            each for each in paths.tables_in(location, any_extension=True) if not paths.is_table(each)
        )
        contents.settings = [each.name for each in documents if paths.file_format(each) in ("json", "xml")]
    for folder in paths.subfolders(location):
        if not (partitions.is_partition(folder.name) or (parts and partitions.is_bookkeeping(folder.name))):
            _add_subfolder(contents, folder, options)
    return contents


def _add_subfolder(contents: Contents, folder: SourcePath, options: Options) -> None:
    try:
        paths.children(folder)  # In a bucket, this one request answers all the questions below.
        if lake := lakes.lake_at(folder):
            contents.tables[folder.name] = [lake]
        elif not partitions.is_bookkeeping(folder.name) and (parts := _parts(folder)):
            found = sorted(parts, key=paths.natural)
            contents.tables[folder.name] = _data_files(found, folder.parent, options, partitioned=True)
        else:
            contents.unread[folder.name] = ""
    except SourceError as error:  # It must not stop the others.
        contents.unread[folder.name] = error.cause


def _parts(folder: SourcePath) -> set[SourcePath]:
    """The files of the table that Spark, Hive or DuckDB wrote to a folder, if one did."""
    children = paths.children(folder)
    names = partitions.parts_among([each.name for each in children if each.is_file()])
    found = {each for each in children if each.name in names}
    if within := [each for each in children if partitions.is_partition(each.name) and each.is_dir()]:
        paths.list_below(folder)
        found.update(*map(paths.parts_below, within))
    if found and (log := paths.children(folder / _STREAM_LOG)):
        committed = _committed(log)
        return {each for each in found if each.name in committed}
    return found


def _committed(log: Sequence[SourcePath]) -> set[str]:
    """Spark's streams leave the files of failed tasks behind, and list the good ones after a line `v1`."""
    names = set[str]()
    for entry in (each for each in log if each.name.partition(".")[0].isdigit()):
        with faults(DataFile(entry, str(entry), "jsonl"), ValueError, KeyError), entry.open("rb") as lines:
            names.update(
                unquote(json.loads(line)["path"].rpartition("/")[2]) for line in lines.readlines()[1:]
            )
    return names


def _uncommitted(beside: Sequence[SourcePath]) -> set[str]:
    """The names in a folder that Databricks hides: those of open jobs, failed tasks and overwritten data."""
    added, removed = dict[str, set[str]](), set[str]()
    for marker in beside:
        kind, _, job = marker.name.removeprefix("_").partition("_")
        if marker.name.startswith("_") and kind in ("started", "committed"):
            names = added.setdefault(job, set())
            if kind == "committed":
                changes = _changes(marker)
                names.update(changes.get("added", ()))
                removed.update(changes.get("removed", ()))
    # A job's markers are cleaned away some time after its commit, and its files stay live.
    jobs = {each.name: match[1] for each in beside if (match := _JOB.search(each.name))}
    return removed | {name for name, job in jobs.items() if job in added and name not in added[job]}


def _changes(marker: SourcePath) -> dict[str, list[str]]:
    """A marker is empty until its commit is complete."""
    with faults(DataFile(marker, str(marker), "jsonl"), ValueError, TypeError), marker.open("rb") as file:
        return dict(json.loads(file.read() or "{}"))


def _live_files(found: Sequence[SourcePath], *, partitioned: bool) -> dict[SourcePath, bool]:
    """The files that their writer has not withdrawn, each with whether it is named as a part."""
    lakes.require_outside_acid(found)
    if not (partitioned or partitions.parts_among([each.name for each in found])):
        return dict.fromkeys(found, False)
    dead, parts = dict[SourcePath, set[str]](), dict[SourcePath, set[str]]()
    for folder in dict.fromkeys(each.parent for each in found):
        beside = paths.children(folder)
        lakes.require_outside_acid(beside)
        dead[folder] = _uncommitted(beside)
        names = partitions.parts_among([each.name for each in beside])
        is_partition = partitions.is_partition(folder.name)
        parts[folder] = {name for name in names if is_partition or not partitions.may_be_download(name)}
    live = {each: each.name in parts[each.parent] for each in found if each.name not in dead[each.parent]}
    if found and not live:
        raise SourceError(
            f"The _started_ and _committed_ files beside {found[0]} say that it is removed or not committed.",
            "Give the whole folder as the source, once a job has committed files to it.",
        )
    return live


def _data_files(
    found: Sequence[SourcePath], base: SourcePath, options: Options, *, partitioned: bool
) -> list[DataFile]:
    forced, files = options.get("format"), list[DataFile]()
    live = _live_files(found, partitioned=partitioned)
    # Hive gives its files no extension.
    bare = [each for each in live if not paths.extension(each) and (partitioned or live[each])]
    of_bare = _format_by_content(bare, options) if forced in (None, "csv") else None
    for path, is_part in live.items():
        sniffed = None if paths.extension(path) else of_bare
        if not (format := forced or paths.file_format(path) or sniffed):
            raise SourceError(
                f"The format of {path} cannot be told from its name.",
                Message(
                    "Narrow the pattern, or add {} (or excel, parquet, json, xml).",
                    Remedy(options={"format": "csv"}),
                ),
            )
        within = path.parts[len(base.parts) : -1]
        partition = partitions.partition_of(base.parts, within) if partitioned else ()
        file = DataFile(path, paths.name_within(path, base), format, partition=partition)
        files.append(replace(file, is_part=is_part or sniffed == "csv", is_hive_text=sniffed == "csv"))
    lakes.require_outside_lakes(files)
    if partitioned and len({file.is_typed for file in files}) > 1:
        raise SourceError(f"{base} has Parquet files and others for one table.", "Give a glob for one kind.")
    return files


def _format_by_content(bare: Sequence[SourcePath], options: Options) -> str | None:
    """That of the first file that is not empty. Only Hive's own text, with Ctrl-A between cells, is "csv"."""
    for path in bare:
        with open_bytes(DataFile(path, str(path), "csv"), options) as file:
            start = file.read(_SNIFFED_BYTES)
        if start.startswith(b"PAR1"):
            return "parquet"
        if name := next((name for name, mark in _UNREAD_FORMATS.items() if re.match(mark, start)), None):
            raise SourceError(f"{path} is {name}, which cannot be read.", "Export its rows as Parquet.")
        if start:
            return "csv" if re.match(rb"[^\0\n]*\x01", start) else None
    return None
