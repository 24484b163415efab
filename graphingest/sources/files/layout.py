"""Where the table is among a file's rows: below titles, under a header of some rows, above footnotes."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import pyarrow as pa
import pyarrow.compute as pc

from graphingest.sources.files.cells import NULL_WORD
from graphingest.sources.files.spellings import MISSING_MARKS

Row = Sequence[str]
SAMPLE_ROWS = 300
FOOTER_ROWS = 200
_MAX_HEADER_ROWS = 4
_UNIT_LENGTH = 10
_NUMBER = re.compile(
    r"[-+−]?\d+(?:[ '\xa0\u202f]\d{3})*(?:[.,]\d+|(?:\.\d{3})+(?:,\d+)?|(?:,\d{3})+(?:\.\d+)?)?"
)
_DATE = re.compile(r"\d{1,4}[-./]\d\d?[-./]\d{1,4}(?:[ T].*)?")
_PERIOD = re.compile(rf"(?:19|20)\d\d|{_DATE.pattern}")
_NOTE = re.compile(
    r"[*†‡©¹²³]+\s*\w|#\s|[-_=*]{3,}$|\(?\d\)\s|\[\d\]\s|\(\d+ rows?\b"
    r"|(?i:(?:sources?|(?:foot)?notes?|quelle|stand|hinweis|anmerkung(?:en)?|fuente|remarks?)\s*:"
    r"|(?:exported|generated|printed|copyright|end of)\b.*\s)"
)
_TOTAL = re.compile(r"(?i)(?:(?:grand )?totals?|sum|summe|gesamt|insgesamt):?")


@dataclass(frozen=True)
class Header:
    """The header has `rows` rows from the index `start`. Where there is none, the data begins there."""

    start: int
    rows: int
    names: list[str]
    unnamed: list[str]


def _filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)


def usual_width(rows: Sequence[Row]) -> int:
    """The number of cells that most rows have. Lone cells are titles and notes, unless nearly all are."""
    widths = Counter(len(row) for row in rows if _filled(row))
    lone = widths.pop(1, 0)
    first = next((row for row in rows if _filled(row)), [""])
    if not widths or (len(first) == 1 and (lone > 3 * widths.total() or widths.total() == 1)):
        return 1
    return widths.most_common(1)[0][0]


def _columns_like(pattern: re.Pattern[str], rows: Sequence[Row]) -> set[int]:
    """The columns in which most values match."""
    seen, matching = Counter[int](), Counter[int]()
    for row in rows:
        for at, cell in enumerate(map(str.strip, row)):
            if cell and cell not in MISSING_MARKS:
                seen[at] += 1
                matching[at] += bool(pattern.fullmatch(cell))
    return {at for at in seen if matching[at] * 2 > seen[at]}


class _Sample:
    def __init__(self, rows: Sequence[Row]) -> None:
        self.rows = [[cell.strip() for cell in row] for row in rows]
        self.width = usual_width(self.rows)
        regular = [row for row in self.rows if len(row) == self.width and _filled(row)]
        body = regular[max(1, len(regular) // 3) :]
        self.used = len({at for row in regular for at, cell in enumerate(row) if cell})
        self.numeric, self.dated = _columns_like(_NUMBER, body), _columns_like(_DATE, body)

    def _values(self, row: Row) -> list[bool]:
        """For each cell above numbers or dates, whether it is one too."""
        return [
            bool((_NUMBER if at in self.numeric else _DATE).fullmatch(cell))
            for at, cell in enumerate(row)
            if cell and cell not in MISSING_MARKS and (at in self.numeric or at in self.dated)
        ]

    def is_data(self, row: Row) -> bool:
        """Years or a count along the top, after a name, are the header of a cross table."""
        if not (values := self._values(row)) or not all(values):
            return False
        numbers = [row[at] for at in sorted(self.numeric) if at < len(row)]
        is_count = len(numbers) > 2 and numbers == [str(n + 1) for n in range(len(numbers))]
        is_periods = bool(numbers) and all(map(_PERIOD.fullmatch, numbers)) and not self.dated
        return 0 in self.numeric or not (is_count or is_periods)

    def is_names(self, row: Row) -> bool:
        return bool(values := self._values(row)) and not any(values)

    def _is_detail(self, at: int) -> bool:
        """Whether the row is one of some `name, value` lines that stand above the real header."""
        for index, row in enumerate(self.rows[at : at + 20], at):
            if _filled(row) > 2 or (index > at and self.is_names(row) and _filled(row) == self.used):
                is_apart = not _filled(self.rows[index - 1]) or len(self.rows[at]) != len(row)
                return index > at and (is_apart or self.rows[at][0].endswith(":")) and self.is_names(row)
        return False

    def header_start(self) -> tuple[int, bool]:
        """The index of the table's first row, and whether that is a header."""
        filled = [at for at, row in enumerate(self.rows) if _filled(row)]
        if self.used <= 1:
            # In one column, only a gap and a name above numbers show that the first row is a title.
            is_title = len(filled) > 2 and filled[1] > filled[0] + 1 and self.is_names(self.rows[filled[1]])
            start = filled[1] if is_title else filled[0]
            return start, not self.is_data(self.rows[start])
        full = (
            at
            for at in filled
            if _filled(row := self.rows[at]) * 2 > self.used
            and len(row) >= self.width
            and not row[0].startswith("# ")
            and not self._is_detail(at)
        )
        start = next(full, filled[0])
        before = [at for at in filled if at < start]
        if self.is_data(self.rows[start]):
            above = [at for at in before if not any(self._values(self.rows[at]))]
            return (above[-1], True) if above else (filled[0], False)
        # With nothing to show that this row holds names, one with several cells above it is the header.
        several = [at for at in before if _filled(self.rows[at]) > 1 and not self._is_detail(at)]
        several = [
            at for at in several if all(map(_filled, self.rows[at:start])) and self.rows[at][0][:1] != "#"
        ]
        return (several[0] if several and not self.is_names(self.rows[start]) else start), True

    def is_units(self, at: int) -> bool:
        """Whether the row has only short words such as kg, and none in a first column that others fill."""
        row, *below = self.rows[at:] or [[""]]
        if len(row) != self.width or row[0] or not all(each[0] for each in below if _filled(each) > 1):
            return False
        return self.is_names(row) and all(
            len(cell) <= _UNIT_LENGTH and not cell[:1].isdigit() for cell in row
        )

    def header_rows(self, start: int) -> int:
        """A header with gaps or repeats goes on while the rows below have words above numbers."""
        end = start + 1
        while end < min(len(self.rows), start + _MAX_HEADER_ROWS):
            names = _joined(self.rows[start:end], self.width)
            over_numbers = [names[at] for at in self.numeric]
            is_whole = all(over_numbers) and len(set(over_numbers)) == len(over_numbers)
            row = self.rows[end]
            if is_whole or len(row) != self.width or not self.is_names(row) or len(self._values(row)) < 2:
                break
            end += 1
        numbering = [str(at + 1) for at in range(self.width)]
        return end - start + (end > start + 1 and self.rows[end : end + 1] == [numbering])


def _joined(rows: Sequence[Row], width: int) -> list[str]:
    """Each column's words from top to bottom. A merged cell stands above all the columns that it spans."""
    grid = [[*row[:width], *[""] * (width - len(row))] for row in rows]
    if len(grid) > 1 and grid[-1] == [str(at + 1) for at in range(width)]:
        grid.pop()
    for upper, lower in pairwise(grid):
        for at in range(1, width):
            if not upper[at] and lower[at] and lower[at - 1]:
                upper[at] = upper[at - 1]
    return [" ".join(" ".join(dict.fromkeys(parts)).split()) for parts in zip(*grid, strict=True)]


def find_header(rows: Sequence[Row], start: int | None, count: int | None) -> Header | None:
    """The header, if the rows have any content. `start` and `count` are what the user has said of it."""
    if not any(map(_filled, rows[start or 0 :])):
        return None
    sample, skipped = _Sample(rows[start or 0 :]), start or 0
    at, has_header = sample.header_start() if start is None else (0, True)
    units = 0
    if count is None:
        count = sample.header_rows(at) if has_header else 0
        units = int(has_header and sample.is_units(at + count))
    own, count = sample.rows[at : at + count], count + units
    width = len(own[0]) if own else sample.width
    # A separator at the end of only the header, or of all rows but the header, adds no column.
    longer = [own[0]] if width > sample.width else sample.rows[at + count :]
    if not any(_filled(row[min(width, sample.width) :]) for row in longer):
        width = sample.width
    written = _joined(own, width) if own else [""] * width
    names = unique_names(written)
    return Header(skipped + at, count, names, [n for n, was in zip(names, written, strict=True) if not was])


def unique_names(written: Sequence[str]) -> list[str]:
    """A name for each column: `column_3` for a blank one, and `name_2` for the second of a name."""
    cleaned = [unicodedata.normalize("NFC", re.sub("[\0\ufeff\u200b]", "", name)).strip() for name in written]
    taken, names = {name.casefold() for name in cleaned}, dict[str, None]()
    for at, name in enumerate(cleaned):
        if not name or name in names:
            stem, number = name or f"column_{at + 1}", 1
            name = stem
            while name.casefold() in taken:
                number += 1
                name = f"{stem}_{number}"
            taken.add(name.casefold())
        names[name] = None
    return list(names)


def as_rows(table: pa.Table) -> list[list[str]]:
    """A few rows of cells as Python lists."""
    columns = (column.fill_null(NULL_WORD).to_pylist() for column in table.columns)
    return [list(row) for row in zip(*columns, strict=True)]


def without_blank_rows(table: pa.Table) -> pa.Table:
    """The rows that have something in them."""
    blank = pa.repeat(True, len(table))
    for column in table.columns:
        blank = pc.and_(blank, pc.equal(pc.utf8_trim_whitespace(column), "").fill_null(False))
        if not pc.any(blank).as_py():
            return table
    return table.filter(pc.invert(blank))


def footer_start(rows: Sequence[Row], width: int, given: int | None) -> tuple[int, int]:
    """Where the footnotes begin among a table's last rows, and how many rows they have that are not blank.

    A last row that was cut short or is nearly empty is no footnote, so one must look unlike the data.
    """
    filled = [at for at, row in enumerate(rows) if _filled(row)]
    if given is not None:
        footer = filled[max(0, len(filled) - given) :] if given else []
        return (footer[0] if footer else len(rows)), len(footer)
    body = [row for row in rows if len(row) == width and _filled(row) > (width > 1)]
    first = min((next(at for at, cell in enumerate(row) if cell.strip()) for row in body), default=0)
    leading = [row[first].strip() for row in body[:-1] or body]
    is_numbered = bool(leading) and all(_NUMBER.fullmatch(c) or _DATE.fullmatch(c) for c in leading if c)
    start = len(rows)
    for at in reversed(filled):
        row, follows_gap = rows[at], at > 0 and not _filled(rows[at - 1])
        text = next(cell.strip() for cell in row if cell.strip())
        is_lone = width > 1 and _filled(row) == 1 and not _filled(row[first + 1 :])
        is_marked, words = bool(_NOTE.match(text)), len(text.split()) * any(map(str.isalpha, text))
        if _TOTAL.fullmatch(text) and len(row) == width and len(body) > 2 and (is_numbered or not all(row)):
            return (at, len(filled) - filled.index(at)) if _sums_up(row, body) else _from(start, filled)
        # Few rows say little about how long the first column's values can be.
        longest = max((len(each[first].split()) for each in rows[:at] if len(each) == width), default=0)
        is_prose = words > longest + (1 if follows_gap or len(row) != width or len(body) > 20 else 4)
        if is_lone:
            is_note = is_marked or is_prose or (is_numbered and words + follows_gap > 1)
        elif len(row) != width:
            is_note = is_marked or is_prose
        elif is_marked and (follows_gap or is_numbered):
            is_note = True
        else:
            break
        start = at if is_note else start
        if not (is_note or is_lone or follows_gap or len(row) < width):
            break
    return _from(start, filled)


def _from(start: int, filled: Sequence[int]) -> tuple[int, int]:
    return start, sum(at >= start for at in filled)


def _sums_up(row: Row, body: Sequence[Row]) -> bool:
    """A firm called Total has more words in its row, and a category of that name comes more than once."""
    others = [cell.strip() for cell in row if cell.strip()][1:]
    return all(map(_NUMBER.fullmatch, others)) and sum(each[0] == row[0] for each in body if row[0]) <= 1
