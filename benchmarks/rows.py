"""Compares answers that tools give in different forms: rows in any order, and numbers by value."""

import csv
import io
import re
from decimal import Decimal
from typing import Any

Rows = list[dict[str, Any]]
Cell = Decimal | str

NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
EXACT = Decimal(0)
# Enough for a sum of doubles, and far less than one line item of TPC-H adds to any sum.
CLOSE = Decimal("1e-10")


def from_csv(text: str) -> Rows:
    return list(csv.DictReader(io.StringIO(text)))


def difference(found: Rows, expected: Rows, tolerance: Decimal) -> str | None:
    """The first difference in words. The tolerance is relative."""
    if fault := difference_in_shape(found, expected):
        return fault
    for left, right in zip(_ordered(found), _ordered(expected), strict=True):
        for name, cell in left.items():
            if not _same(cell, right[name], tolerance):
                return f"?{name} is {cell}, not {right[name]}"
    return None


def difference_in_shape(found: Rows, expected: Rows) -> str | None:
    if len(found) != len(expected):
        return f"{len(found):,} rows, not {len(expected):,}"
    if found and found[0].keys() != expected[0].keys():
        return f"the columns {sorted(found[0])}, not {sorted(expected[0])}"
    return None


def _ordered(rows: Rows) -> list[dict[str, Cell]]:
    # Text comes first in the key, so that rounding seldom decides which rows are paired.
    def key(row: dict[str, Cell]) -> tuple[list[str], list[Decimal]]:
        cells = row.values()
        return [c for c in cells if isinstance(c, str)], [c for c in cells if isinstance(c, Decimal)]

    return sorted(({name: _cell(row[name]) for name in sorted(row)} for row in rows), key=key)


def _cell(value: Any) -> Cell:
    text = "" if value is None else str(value)
    return Decimal(text) if NUMBER.fullmatch(text) else text


def _same(left: Cell, right: Cell, tolerance: Decimal) -> bool:
    if isinstance(left, Decimal) and isinstance(right, Decimal):
        return abs(left - right) <= tolerance * abs(right)
    return left == right
