"""Writes triples as N-Triples files, those of a large table side by side."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq
from isal import igzip

from graphingest.mapping.relations import BoundRule, rule_groups
from graphingest.mapping.statements import Chunk, compile_rules, count_lines, stream_lines
from graphingest.progress import Advance
from graphingest.storage.engine import Engine
from graphingest.storage.executors import packed, units_for
from graphingest.storage.files import DataStore, StoredFile
from graphingest.storage.output import gzipped
from graphingest.storage.places import CHUNK_BYTES
from graphingest.storage.rowsets import EXACT_SUFFIX, MISFIT_SUFFIX, Rowset

Written = tuple[StoredFile, int]


def write_triples(
    bound: Sequence[BoundRule], stem: str, engine: Engine, advance: Advance
) -> tuple[tuple[StoredFile, ...], int]:
    """Files that together have each of the rules' statements once, and the number of those."""
    divisible: dict[str, list[BoundRule]] = {}
    if any(len(_pieces(rows)) > 1 for rows in {each.rows.id: each.rows for each in bound}.values()):
        for first, *others in rule_groups(bound):
            # Such a rule's statements come from one row each, and no other rule repeats them.
            if not others and first.is_row_by_row and first.gives_no_repeats:
                divisible.setdefault(first.rows.id, []).append(first)
    pieces = [(rules, files) for rules in divisible.values() for files in _pieces(rules[0].rows)]
    units = [
        partial(_write_piece, rules, files, f"{stem}-part{number}.nt.gz", engine)
        for number, (rules, files) in enumerate(pieces, 1)
    ]
    written = engine.executor.map(units, advance)
    taken = {each for rules in divisible.values() for each in rules}
    if (rest := [each for each in bound if each not in taken]) or not written:
        written += engine.executor.map([partial(write_ntriples, rest, f"{stem}.nt.gz", engine)], advance)
    return tuple(file for file, _ in written), sum(triples for _, triples in written)


def write_ntriples(bound: Sequence[BoundRule], key: str, engine: Engine, advance: Advance) -> Written:
    """Write the rules' statements as one file. Gives the file and their number."""
    triples = 0
    with engine.data.new_path(key).open("wb") as file, gzipped(file) as output:
        for chunk in stream_lines(compile_rules(bound, engine), engine):
            output.write(chunk.data)
            triples += chunk.lines
            advance(chunk.lines)
    return engine.data.seal(key), triples


def count_statements(bound: Sequence[BoundRule], engine: Engine) -> int:
    """How many statements the files would have."""
    return count_lines(compile_rules(bound, engine), engine)


def stored_lines(files: Sequence[StoredFile], data: DataStore) -> Iterator[Chunk]:
    """What such files hold."""
    for file in files:
        with igzip.open(data.path(file)) as stream:  # type: ignore[no-untyped-call]
            while lines := stream.read(CHUNK_BYTES) + stream.readline():
                yield Chunk(pa.py_buffer(lines), lines.count(b"\n"))


def _pieces(rows: Rowset) -> list[list[StoredFile]]:
    count = 1 if rows.increments else units_for(rows.rows)
    return packed(rows.files, [file.size for file in rows.files], count)


def _write_piece(
    bound: Sequence[BoundRule], files: Sequence[StoredFile], key: str, engine: Engine, advance: Advance
) -> Written:
    """Write the triples of some of a rowset's files, which may lack companion fields that others have."""
    rows = bound[0].rows
    fields = {name for file in files for name in pq.read_schema(engine.data.path(file)).names}
    columns = (
        replace(
            each,
            exact=each.exact * (each.field + EXACT_SUFFIX in fields),
            misfits=each.misfits * (each.field + MISFIT_SUFFIX in fields),
        )
        for each in rows.columns
    )
    piece = replace(rows, files=tuple(files), columns=tuple(columns))
    return write_ntriples([replace(each, rows=piece) for each in bound], key, engine, advance)
