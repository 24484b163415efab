"""Results for people who open them in a spreadsheet, where a text must not run as a formula."""

import csv
import io
import re
from typing import IO

from pyoxigraph import Literal, NamedNode, QuerySolutions

_FORMULA = re.compile(r"[\t\r]|\s*[-+=@]")
_NUMBER = re.compile(r"-[0-9.]+([eE][-+]?[0-9]+)?")


def write_spreadsheet(solutions: QuerySolutions, output: IO[bytes], format: str) -> None:
    """Write "csv" or "tsv" with bare values. The byte order mark tells Excel that they are UTF-8."""
    text = io.TextIOWrapper(output, "utf-8-sig", newline="")
    # Quotes keep a text in one cell, also in a locale that splits at semicolons.
    writer = csv.writer(text, delimiter="," if format == "csv" else "\t", quoting=csv.QUOTE_ALL)
    writer.writerow(each.value for each in solutions.variables)
    writer.writerows(map(_cell, solution) for solution in solutions)
    text.detach()


def _cell(term: object) -> str:
    text = term.value if isinstance(term, Literal | NamedNode) else str(term or "")
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text
