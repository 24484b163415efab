"""Compares N-Triples files, whatever the order of their lines, in bounded memory."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb

from benchmarks.errors import DisagreementError

XSD = "http://www.w3.org/2001/XMLSchema#"

# The delimiter never occurs, so each line is one field.
LINES = """read_csv($path, columns = {'line': 'VARCHAR'}, delim = $delimiter, quote = '', escape = '',
                    header = false, auto_detect = false)"""


def _retyped(line: str, old: str, new: str) -> str:
    return f"""replace({line}, '"^^<{XSD}{old}> .', '"^^<{XSD}{new}> .')"""


def _decimals_by_value(line: str) -> str:
    # A double tells apart all values of DECIMAL(15,2). A spelling that is no number is kept as it is.
    value = f"""coalesce(TRY_CAST(split_part({line}, '"', 2) AS DOUBLE)::VARCHAR, {line})"""
    return f"""CASE WHEN ends_with({line}, '"^^<{XSD}decimal> .')
               THEN split_part({line}, '"', 1) || {value} || ' decimal' ELSE {line} END"""


# The forms of a line that can be compared, as SQL.
EXACT = "line"
BY_VALUE = _decimals_by_value("line")
BY_VALUE_FROM_MAPLIB = _decimals_by_value(_retyped(_retyped("line", "long", "integer"), "double", "decimal"))


@dataclass(frozen=True)
class Digest:
    """The number of lines and the sum of their hashes, per predicate so that a difference can be found."""

    predicates: dict[str, tuple[int, int]]

    @property
    def triples(self) -> int:
        return sum(count for count, _ in self.predicates.values())


def of(path: Path, form: str) -> Digest:
    """Hashes are added, not combined by XOR, in which a repeated line would cancel itself."""
    rows = _select(path, f"split_part(line, ' ', 2), count(*), sum(hash({form}))", "GROUP BY 1")
    return Digest({predicate: (count, total) for predicate, count, total in rows})


def count_distinct(path: Path) -> tuple[int, int]:
    """The number of lines, and of different lines."""
    [(lines, different)] = _select(path, "count(*), count(DISTINCT md5_number(line))")
    return lines, different


def require_equal(ours: Digest, theirs: Digest, peer: str) -> None:
    if not ours.triples:
        raise DisagreementError("graphingest wrote no triples.")
    faults = []
    for predicate in sorted(ours.predicates.keys() | theirs.predicates.keys()):
        left, right = (digest.predicates.get(predicate, (0, 0)) for digest in (ours, theirs))
        if left != right:
            fault = "different terms" if left[0] == right[0] else f"{left[0]:,} against {right[0]:,} triples"
            faults.append(f"  {predicate}: {fault}")
    if faults:
        heading = f"graphingest wrote {ours.triples:,} triples and {peer} {theirs.triples:,}. They differ in:"
        raise DisagreementError("\n".join([heading, *faults[:10]]))


def _select(path: Path, columns: str, grouping: str = "") -> list[tuple[Any, ...]]:
    with duckdb.connect(config={"memory_limit": "1GB", "temp_directory": f"{path}.spill"}) as db:
        db.execute("SET enable_progress_bar = false")
        sql = f"SELECT {columns} FROM {LINES} WHERE line IS NOT NULL {grouping}"
        return db.execute(sql, {"path": str(path), "delimiter": "\x01"}).fetchall()
