"""Notes on what was inferred about files, where it could surprise."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from graphingest.errors import Message, Remedy, joined
from graphingest.plurals import counted
from graphingest.rdf.datatypes import Kind
from graphingest.sources.files.column_names import is_code_name
from graphingest.sources.files.formats import CONVENTIONS, ColumnFormat, Layout
from graphingest.sources.files.inference import (
    CHOICES,
    could_be_numbers,
    count_numbers,
    count_values,
    has_open_thousands,
    is_stored_as_text,
    may_be_owed,
    proves,
    would_merge_codes,
)
from graphingest.sources.files.spellings import Hint, Spelling
from graphingest.sources.files.tables import FileTable

_FILES_WITH_NOTES = 3
_NAMED_AS_DATE = re.compile(r"(?i)dat(?:e|um)|day\b|time\b|born|created|updated|[_ ](?:at|on|since|until)$")


def inference_notes(table: FileTable, names: Iterable[str]) -> Iterator[str]:
    """What is left out of the files, and which of these columns are ambiguous or have changed convention."""
    files = [
        Message("{} is read {}.", file.label, joined(", ", found))
        for file, summary in table.summaries.items()
        if (found := [*_unusual(summary.layout, table), *summary.omissions])
    ]
    yield from files[:_FILES_WITH_NOTES]
    if more := len(files[_FILES_WITH_NOTES:]):
        yield Message.of(
            Remedy("source files"), f" shows the layout of {more:,} more files of {table.options.table}."
        )
    advice, names = table.options.advice, list(names)
    yield from _partly_numbers(table, names)
    for name in names:
        format, old = table.formats.get(name, ColumnFormat()), table.recorded.get(name, ColumnFormat())
        column = f"{table.options.table}.{name}"
        own = table.counts.get(name, {})
        pooled = sum(own.values(), Counter[str]())
        if not table.options.get("type", name):
            yield from _other_readings(table, name, pooled)
        if format.currency and format.currency != old.currency:
            yield f"{column} is read as numbers, without their {format.currency}."
        if option := format.undecided:
            one, other = CHOICES[option]
            sides = [next((f.label for f in own if proves(own[f], each)), "") for each in (one, other)]
            where = f", as in {sides[0]} and in {sides[1]}" * all(sides)
            anew = Message(" As it was published as text, add {regenerate_model=}.") if format.type else ""
            yield (
                f"{column} is kept as text, because its values do not settle whether they are written "
                f"{CONVENTIONS[one]} or {CONVENTIONS[other]}{where}. "
                + Message("To decide, ingest with {} or '...={}'.{}", advice(option, one, name), other, anew)
            )
        elif old.convention and format.convention and old.convention != format.convention:
            yield f"{column} was {old.declared}, and is now read as {format.declared}."
        elif (
            not old.convention
            and not table.options.get("decimal-mark", name)
            and has_open_thousands(pooled, format.convention)
        ):
            mark = "point" if format.convention == "comma" else "comma"
            yield (
                f"In {column}, a {mark} is read as a thousands mark, going by the other columns. "
                + Message("If it marks decimals, ingest with {}.", advice("decimal-mark", mark, name))
            )


def _partly_numbers(table: FileTable, names: Iterable[str]) -> Iterator[str]:
    """Statistical offices put flags beside numbers, as in `505700 b`."""
    found = []
    for name in names:
        counts = sum(table.counts.get(name, {}).values(), Counter[str]())
        is_text = table.formats.get(name, ColumnFormat()).type is Kind.STRING
        is_mixed = count_numbers(counts) > counts[Spelling.TEXT] > 0 == counts[Spelling.CODE]
        if is_text and is_mixed and not (is_code_name(name) or table.options.get("type", name)):
            found.append(name)
    if found:
        more = f" and {counted(len(found) - 1, 'more column')}" * (len(found) > 1)
        yield f"Numbers are kept as text in {table.options.table}.{found[0]}{more}, " + Message(
            "since over 5% of the values are no numbers. To read the others as numbers, ingest with {} "
            "{regenerate_model=}, or with {} if some marks mean no value.",
            table.options.advice("type", "decimal", found[0]),
            table.options.advice("missing", "MARK,MARK"),
        )


def _other_readings(table: FileTable, name: str, counts: Counter[str]) -> Iterator[str]:
    """Where only the user can tell that values are numbers or dates."""
    format, column = table.formats.get(name, ColumnFormat()), f"{table.options.table}.{name}"
    if not format.brackets and may_be_owed(counts):
        yield f"In {column}, values such as (8) or 8- are kept as text. " + Message(
            "If they are negative, ingest with {} {regenerate_model=}.",
            table.options.advice("type", "decimal", name),
        )
    elif (
        format.type is Kind.STRING
        and is_stored_as_text(counts)
        and could_be_numbers(counts)
        and not is_code_name(name)
    ):
        yield f"{column} has numbers that are stored as text, and they are kept so. " + Message(
            "To read them as numbers, ingest with {} {regenerate_model=}.",
            table.options.advice("type", "decimal", name),
        )
    elif (
        format.type is Kind.STRING
        and could_be_numbers(counts)
        and not is_code_name(name)
        and would_merge_codes(name, counts)
    ):
        yield f"{column} is kept as text, as it may have codes such as 3.1 and 3.10. " + Message(
            "If its values are numbers, ingest with {} {regenerate_model=}.",
            table.options.advice("type", "decimal", name),
        )
    elif 0 < counts[Hint.SERIAL] == count_values(counts) and _NAMED_AS_DATE.search(name):
        kind = "date" if format.type is Kind.INTEGER else "dateTime"
        yield f"{column} has numbers that may be a spreadsheet's dates. " + Message(
            "If they are, ingest with {} {regenerate_model=}.", table.options.advice("type", kind, name)
        )


def _unusual(layout: Layout, table: FileTable) -> Iterator[str]:
    options = table.options
    given = options.get("encoding")
    if layout.encoding and layout.encoding != given and (given or not layout.encoding.startswith("utf")):
        name = layout.encoding.replace("cp125", "Windows-125")
        if given:
            yield f"as {name}, since it is not in {given}"
        else:
            yield Message(
                "as {} (if its letters look wrong, add {})", name, options.advice("encoding", "NAME")
            )
    if layout.header_line == 0 and not options.get("header-line"):
        yield Message("without a header (if it has one, add {})", options.advice("header-line", "1"))
    elif (layout.header_line or 0) > 1 or (layout.header_rows or 0) > 1:
        rows = f" of {layout.header_rows} rows" if layout.header_rows != 1 else ""
        if not options.get("header-line"):
            yield f"from its header{rows} on line {layout.header_line}"
    if (count := layout.footer_rows) and not options.get("footer-rows"):
        rows = "row, which is" if count == 1 else f"{count} rows, which are"
        advice = options.advice("footer-rows", "0")
        yield Message("without its last {} taken for notes or totals (see {})", rows, advice)


def missing_notes(table: FileTable, names: Iterable[str], *, writes_null: bool) -> Iterator[str]:
    """Which of these columns have words or marks that were taken to mean no value."""
    counts = {}
    for name in () if table.is_json else names:
        if table.formats.get(name, ColumnFormat()).type not in (None, Kind.STRING):
            counts[name] = table.total(name, Hint.NULL_WORD) + table.total(name, Hint.MISSING)
        elif writes_null and table.options.missing(name) != []:
            counts[name] = table.total(name, Hint.NULL_WORD)
    if shown := ", ".join(f"{table.options.table}.{n} ({count:,})" for n, count in counts.items() if count):
        yield f"Cells such as NULL, N/A, #DIV/0! or - are read as missing values in {shown}."
