"""Where a table ends: above its footnotes and its row of totals."""

import re
from collections.abc import Sequence
from decimal import Decimal

from graphingest.sources.files.layout import DATE, NUMBER, Row, count_filled

FOOTER_ROWS = 200
_NOTE = re.compile(
    r"[*†‡©¹²³]+\s*\w|#\s|[-_=*]{3,}$|\(?\d\)\s|\[\d\]\s|\(\d+ rows?\b"
    r"|(?i:(?:sources?|(?:foot)?notes?|quelle|stand|hinweis|anmerkung(?:en)?|fuente|remarks?)\s*:"
    r"|(?:exported|generated|printed|copyright|end of)\b.*\s)"
)
_TOTAL = re.compile(
    r"(?i)(?:(?:grand |overall )?totals?|total général|totale|totaal"
    r"|sum|summe|gesamt(?:ergebnis|summe)?|insgesamt):?"
)
_CURRENCY = re.compile(r"[€$£¥]|\b(?:EUR|USD|GBP|CHF)\b")
_ROUNDING = Decimal("0.001")
# Two numbers add up to a third by chance too often.
_FEWEST_WITHOUT_LABEL = 3


def footer_start(rows: Sequence[Row], width: int, given: int | None) -> tuple[int, int]:
    """Where the footnotes begin among a table's last rows, and how many rows they have that are not blank.

    A last row that was cut short or is nearly empty is no footnote, so many words alone do not make one.
    """
    filled = [at for at, row in enumerate(rows) if count_filled(row)]
    if given is not None:
        footer = filled[max(0, len(filled) - given) :] if given else []
        return (footer[0] if footer else len(rows)), len(footer)
    body = [row for row in rows if len(row) == width and count_filled(row) > (width > 1)]
    first = min((next(at for at, cell in enumerate(row) if cell.strip()) for row in body), default=0)
    leading = [row[first].strip() for row in body[:-1] or body]
    is_numbered = bool(leading) and all(NUMBER.fullmatch(c) or DATE.fullmatch(c) for c in leading if c)
    after_gaps = {at for at in filled if at and not count_filled(rows[at - 1])}
    if len(after_gaps) > 2 and len(after_gaps) >= len(filled) - 1:
        after_gaps.clear()  # A gap before every row sets none apart.
    start = len(rows)
    for at in reversed(filled):
        row, follows_gap = rows[at], at in after_gaps
        above = [each for each in rows[:at] if len(each) == width and count_filled(each)]
        if len(row) == width and _is_total(row, above, is_numbered, is_partial=len(rows) >= FOOTER_ROWS):
            start = at
            break
        text = next(cell.strip() for cell in row if cell.strip())
        is_lone = width > 1 and count_filled(row) == 1 and not count_filled(row[first + 1 :])
        is_marked, words = bool(_NOTE.match(text)), len(text.split()) * any(map(str.isalpha, text))
        longest = max((len(each[first].split()) for each in above), default=0)
        is_prose = words > longest + 1 and not any(map(NUMBER.fullmatch, row))
        if is_lone:
            is_sentence = words > longest + 4 and text.endswith(".")
            is_note = is_marked or is_sentence or (is_prose and follows_gap)
            is_note = is_note or (is_numbered and words + follows_gap > 1)
        elif len(row) != width:
            is_note = is_marked or (is_prose and follows_gap)
        elif is_marked and (follows_gap or is_numbered):
            is_note = True
        else:
            break
        start = at if is_note else start
        if not (is_note or is_prose or is_lone or follows_gap or len(row) < width):
            break
    return start, sum(at >= start for at in filled)


def _amount(cell: str, mark: str) -> Decimal | None:
    text = _CURRENCY.sub("", cell).strip()
    if not NUMBER.fullmatch(text):
        return None
    digits = re.sub(rf"[^-\d{mark}]", "", text.replace("−", "-")).replace(",", ".")
    return Decimal(digits) if digits.count(".") < 2 else None


def _is_total(row: Row, above: Sequence[Row], is_numbered: bool, *, is_partial: bool) -> bool:
    """A firm may be called Total, so the numbers must bear the label out. Without one, all must be sums.

    If the rows `above` are only the last of the table, a total can only be seen to exceed their sum.
    """
    cells = [at for at, cell in enumerate(row) if cell.strip()]
    label = cells.pop(0) if _TOTAL.fullmatch(row[cells[0]].strip()) else None
    if len(above) < 2 or any(_amount(row[at], ".") is _amount(row[at], ",") is None for at in cells):
        return False
    if label is None:
        if len(above) < _FEWEST_WITHOUT_LABEL or row[0].strip() or not all(each[0].strip() for each in above):
            return False
    elif any(each[label] == row[label] for each in above):
        return False  # It is a category.
    elif is_numbered and label == 0:
        return True
    for mark in ".,":
        sums = []
        for at in cells:
            total = _amount(row[at], mark)
            parts = [part for each in above if (part := _amount(each[at], mark))]
            if total is None or len(parts) < 2:
                sums.append(False)
            elif is_partial:
                sums.append(total >= sum(parts) > 0 and len(parts) * 2 > len(above))
            elif label is None:
                sums.append(total == sum(parts))
            else:
                # With subtotals among the rows, each amount is counted twice.
                is_doubled = count_filled(row) < len(row) and sum(parts) == 2 * total
                sums.append(is_doubled or abs(total - sum(parts)) <= abs(total) * _ROUNDING)
        if all(sums) if label is None else any(sums):
            return True
    return False
