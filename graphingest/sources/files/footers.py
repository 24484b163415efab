"""Where a table ends: above its footnotes and its row of totals."""

import re
from collections.abc import Sequence

from graphingest.sources.files.layout import DATE, NUMBER, Row, count_filled
from graphingest.sources.files.totals import Earlier, Totals

FOOTER_ROWS = 200
_NOTE = re.compile(
    r"[*†‡©¹²³]+\s*\w|#\s|[-_=*]{3,}$|\(?\d\)\s|\[\d\]\s|\(\d+ rows?\b"
    r"|(?i:(?:sources?|(?:foot)?notes?|quelle|stand|hinweis|anmerkung(?:en)?|fuente|remarks?)\s*:"
    r"|(?:exported|generated|printed|copyright|end of)\b.*\s)"
)


def footer_start(rows: Sequence[Row], earlier: Earlier, width: int, given: int | None) -> tuple[int, int]:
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
    start, totals = len(rows), Totals(earlier)
    for at in reversed(filled):
        row, follows_gap = rows[at], at in after_gaps
        above = [each for each in rows[:at] if len(each) == width and count_filled(each)]
        if len(row) == width and totals.is_total(row, above, is_numbered=is_numbered):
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
