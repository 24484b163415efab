"""Results go to standard output, and notes to standard error. Data never becomes a terminal command."""

import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import IO

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """The text with each control character spelt as an escape."""
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def note(text: str) -> None:
    """Tell the user something that is not the result."""
    print("\n".join(map(printable, text.split("\n"))), file=sys.stderr)


def print_json(value: object) -> None:
    """Print dataclasses, settings and plain values as JSON."""
    from pydantic_core import to_json

    print(to_json(value, indent=2).decode())


def counted(number: int, noun: str) -> str:
    """A number with its noun."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _cell(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}"
    if isinstance(value, float):
        return f"{value:.2f}"
    if isinstance(value, datetime):
        return f"{value.astimezone():%Y-%m-%d %H:%M:%S}"
    return "" if value is None else printable(str(value))


def print_table(
    headers: Sequence[str], rows: Iterable[Sequence[object]], file: IO[str] | None = None
) -> None:
    """Print aligned columns, with numbers to the right. Nothing is cut."""
    from rich.cells import cell_len

    values = list(rows)
    numeric = [
        all(cell is None or _is_number(cell) for cell in column) and any(cell is not None for cell in column)
        for column in (zip(*values, strict=True) if values else [[]] * len(headers))
    ]
    lines = [list(headers), *([_cell(value) for value in row] for row in values)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    for line in lines:
        padding = (" " * (width - cell_len(text)) for text, width in zip(line, widths, strict=True))
        cells = (
            pad + text if right else text + pad
            for text, pad, right in zip(line, padding, numeric, strict=True)
        )
        print("  ".join(cells).rstrip(), file=file)


class Number(str):
    """A number that is already spelt, to be aligned as one."""


def _is_number(value: object) -> bool:
    return isinstance(value, int | float | Number) and not isinstance(value, bool)


def print_fields(fields: Mapping[str, object]) -> None:
    """Print names and values, one to a line, leaving out those that are empty."""
    width = max(map(len, fields)) + 1
    for name, value in fields.items():
        if value not in (None, ""):
            print(f"{name + ':':{width}} {_cell(value)}")
