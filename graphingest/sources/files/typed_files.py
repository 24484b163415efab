"""Reads the files that declare their types: Parquet files with their folders' columns, and lake tables."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from graphingest.sources.documents.arrow_rows import ArrowRows, shape_of_columns
from graphingest.sources.files import streams
from graphingest.sources.files.arrow_text import is_moment, unwrapped
from graphingest.sources.files.cells import unique_names
from graphingest.sources.files.formats import ColumnFormat, Layout
from graphingest.sources.files.lakes import LakeTable, open_lake
from graphingest.sources.files.nested import json_text, leaves_of
from graphingest.sources.files.options import Options
from graphingest.sources.files.parquet import Columns, ParquetFile, open_parquet
from graphingest.sources.files.parquet_types import ParquetTypes, is_before_reform
from graphingest.sources.files.partitions import kind_of
from graphingest.sources.files.streams import DataFile
from graphingest.sources.files.summaries import Outline, Summary
from graphingest.sources.files.typed import format_of, typed_values
from graphingest.storage.typed_values import fit


def summarize(file: DataFile, options: Options) -> Summary:
    """What the file declares."""
    groups, omissions = tuple[int, ...](), tuple[str, ...]()
    if file.format == "parquet":
        with open_parquet(file, options) as parquet:
            declared, rows = parquet.formats, sum(parquet.groups)
            nested, variants = parquet.nested_columns(), parquet.has_variants
            groups = () if streams.packing_of(file) else parquet.groups
            omissions = tuple(_overruled_folders(file, parquet))
            for name, text in _of_folders(file, parquet).items():
                declared[name] = ColumnFormat(None if text is None else kind_of(text))
    else:
        with open_lake(file) as table:
            streams.require_width(file, len(table.schema))
            types = dict(zip(unique_names(table.schema.names), table.schema.types, strict=True))
            declared, rows = {name: format_of(each) for name, each in types.items()}, table.count()
            empty = {name: unwrapped(pa.nulls(0, each)) for name, each in types.items()}
            nested = {name: each for name, each in empty.items() if pa.types.is_nested(each.type)}
            variants = table.has_variants
    outline = Outline(shape_of_columns(nested, variants=variants), "typed") if nested else None
    if file.nest:
        chain, outline = file.nest.chains[file.table], None
        # A part with only nulls in a nested column does not show that it is one.
        unknown = {name for name in file.nest.members if name in declared and not declared[name].type}
        plain = {
            n: each
            for n, each in declared.items()
            if n not in nested and n not in unknown and len(chain) == 1
        }
        declared = plain | ArrowRows(chain, variants=variants).formats(nested)
        if len(chain) > 1:
            rows, omissions = sum(count for count, _ in batches(file, options, (), None, threads=False)), ()
    counts = {name: Counter[str]() for name in declared}
    return Summary(Layout(), rows, counts, declared, groups=groups, omissions=omissions, outline=outline)


def batches(
    file: DataFile, options: Options, names: Collection[str], groups: Sequence[int] | None, *, threads: bool
) -> Iterator[Columns]:
    """Each batch's number of rows, and those of the named columns that it has."""
    if file.format != "parquet":
        with open_lake(file) as table:
            yield from _unnested(file, names, partial(_lake_batches, table), 0, table.has_variants)
        return
    with open_parquet(file, options) as parquet:
        of_folders = _of_folders(file, parquet)

        def read(groups: Sequence[int] | None, names: Collection[str]) -> Iterator[Columns]:
            texts = {name: text for name, text in of_folders.items() if name in names}
            for rows, columns in parquet.batches(names, groups, threads=threads):
                yield rows, columns | {name: _repeated(text, rows) for name, text in texts.items()}

        # Nested rows need the numbers of the file's rows, which are known at the start of each group.
        for own in [[each] for each in groups] if groups and file.nest else [groups]:
            first = sum(parquet.groups[: own[0] if own else 0])
            yield from _unnested(file, names, partial(read, own), first, parquet.has_variants)


def _unnested(
    file: DataFile,
    names: Collection[str],
    read: Callable[[Collection[str]], Iterator[Columns]],
    first: int,
    variants: bool,
) -> Iterator[Columns]:
    """Nested values are in the tables of the file's layout, or else JSON text."""
    if not file.nest:
        for rows, columns in read(names):
            nested = {name: each for name, each in columns.items() if pa.types.is_nested(each.type)}
            yield rows, columns | {name: json_text(each, variants=variants) for name, each in nested.items()}
        return
    table = ArrowRows(file.nest.chains[file.table], variants=variants, first=first)
    for rows, columns in read(table.sources_of(names)):
        if (found := table.read(rows, columns, names))[0]:
            yield found


def _repeated(text: str | None, rows: int) -> pa.Array:
    return pa.repeat(pa.scalar(text, pa.string()), rows)


def _of_folders(file: DataFile, parquet: ParquetFile) -> dict[str, str | None]:
    """The columns that only the folders have. Before version 2, DuckDB wrote a null as `NULL`."""
    null = "NULL" if parquet.writer.startswith(("DuckDB version v0.", "DuckDB version v1.")) else None
    found = file.columns_of_folders(parquet.formats) if file.partition else {}
    return {name: None if text == null else text for name, text in found.items()}


def _overruled_folders(file: DataFile, parquet: ParquetFile) -> Iterator[str]:
    """Some writers keep a partition's column in the file too. Then the two should agree."""
    for name, text in file.partition:
        if text is None or name not in (formats := parquet.formats):
            continue
        wanted = formats[name].value_type
        given = fit(typed_values(_repeated(text, 1), wanted), wanted).values[0]
        own = (fit(typed_values(each[name], wanted), wanted).values for _, each in parquet.batches([name]))
        if any(pc.equal(values, given).true_count < len(values) for values in own):
            yield f'with its own column "{name}", which differs from the name of its folder'


def _lake_batches(table: LakeTable, names: Collection[str]) -> Iterator[Columns]:
    pairs = list(zip(unique_names(table.schema.names), table.schema.names, strict=True))
    own = {name: written for name, written in pairs if name in names} or dict(pairs[:1])
    is_gregorian = False
    for batch in filter(len, table.batches(list(own.values()))):
        columns = {name: batch[written] for name, written in own.items()}
        if not is_gregorian and (early := next(_with_early_days(columns), None)):
            _require_gregorian(table, early)
            is_gregorian = True
        yield len(batch), columns


def _with_early_days(columns: Mapping[str, pa.Array]) -> Iterator[str]:
    for name, values in columns.items():
        if any(is_moment(leaf.type) and is_before_reform(leaf).true_count for leaf in leaves_of(values)):
            yield name


def _require_gregorian(table: LakeTable, column: str) -> None:
    """The libraries take all days for Gregorian ones, and do not tell which file a row came from."""
    for path in table.parquet_files():
        with path.open("rb") as content:
            if ParquetTypes(pq.ParquetFile(content)).has_julian_days:
                raise ValueError(
                    f'column "{column}" has days before 1582, and {path.name} was written in the Julian '
                    "calendar. Rewrite the table's data files with Spark's rebase mode CORRECTED."
                )
