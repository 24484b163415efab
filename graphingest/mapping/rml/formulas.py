"""Formulas: SQL on the columns of one row, from which a further column is computed."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from string import Formatter
from typing import Literal

import duckdb

from graphingest.mapping.rules import Reference
from graphingest.mapping.templates import Parts
from graphingest.rdf.datatypes import Kind
from graphingest.rdf.quotes import sql_string
from graphingest.storage.engine import closed_connection
from graphingest.storage.rowsets import Conversion

# A function may use an argument twice, so the SQL can double with each that is nested.
MAX_FORMULA_PARTS = 20_000


@dataclass(frozen=True)
class Formula:
    """SQL for a text, or for a list of texts. `kind` is the type that those spell.

    `constant` is the text, if the mapping gives it. `values` is for the list of all of a reference's values.
    """

    parts: Parts
    kind: Kind = Kind.STRING
    is_list: bool = False
    constant: str | None = None
    values: "Formula | None" = None
    is_template: bool = False


@dataclass(frozen=True)
class Computed(Reference):
    """A reference to the column that a formula gives. One with a `tag` gives a language or a datatype."""

    formula: Formula = field(kw_only=True)
    tag: Literal["language", "datatype"] | None = None


def computed(formula: Formula, tag: Literal["language", "datatype"] | None = None) -> Computed:
    """A reference to a formula's column, which is named only once the formula's own columns are found."""
    return Computed("", tag, formula=formula)


def constant(text: str) -> Formula:
    """The formula for a fixed text."""
    return Formula((sql_string(text),), constant=text)


def sql(template: str, *arguments: Formula | str, kind: Kind = Kind.STRING, is_list: bool = False) -> Formula:
    """SQL with the arguments in the places `{0}`, `{1}` and so on. A `str` among them is a fixed text."""
    parts: list[str | Reference] = []
    for text, place, _, _ in Formatter().parse(template):
        argument = arguments[int(place)] if place else Formula(())
        parts += [text, *(constant(argument) if isinstance(argument, str) else argument).parts]
    if len(parts) > MAX_FORMULA_PARTS:
        raise ValueError("its functions are nested too deeply")
    return Formula(("(", *parts, ")"), kind, is_list)


def places(arguments: Sequence[object], between: str = ", ", each: str = "{}") -> str:
    """A template with the place of each argument."""
    return between.join(each.format(f"{{{number}}}") for number in range(len(arguments)))


def joined(pieces: Iterable[Formula | str]) -> Formula:
    """The pieces in a row, or NULL if one is."""
    own = list(pieces)
    return sql(places(own, " || "), *own)


def references(reference: Reference) -> list[str]:
    """The columns as read that a reference needs."""
    parts = reference.formula.parts if isinstance(reference, Computed) else (reference,)
    return [part.column for part in parts if isinstance(part, Reference)]


def conversion_for(reference: Computed) -> Conversion:
    """The column to store for a formula. A list is stored as a JSON array of its different texts."""
    formula = reference.formula
    if formula.is_list:
        texts = "list_sort(list_distinct(list_filter({0}, lambda each: each <> '')))"
        formula = sql(f"nullif(to_json({texts})::VARCHAR, '[]')", formula)
    pieces = [""]
    for part in formula.parts:
        pieces[-1:] = [pieces[-1] + part] if isinstance(part, str) else [pieces[-1], part.column, ""]
    return Conversion("", Kind.STRING, formula=tuple(pieces), tag=reference.tag)


def fault_in(conversion: Conversion) -> str | None:
    """Why DuckDB refuses a formula, as it does one with a regular expression that is not valid."""
    try:
        with closed_connection() as connection:
            connection.execute(f"SELECT {conversion.formula_sql(lambda _: 'v')} FROM (VALUES ('1')) t(v)")
    except duckdb.Error as error:
        return str(error).partition(" Error: ")[2].partition("\n")[0]
    return None
