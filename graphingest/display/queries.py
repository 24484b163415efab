"""The results of queries, and saved queries."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

from graphingest.errors import Message, Remedy
from graphingest.rdf.namespaces import local_name
from graphingest.reports.blocks import Note, Number, Report, Table, notes

if TYPE_CHECKING:
    from graphingest.api import QueryResult, SavedQuery, SearchResult
    from graphingest.api import Table as ClassTable

_NUMBERS = tuple(
    f"http://www.w3.org/2001/XMLSchema#{name}" for name in ("integer", "decimal", "double", "float")
)


def result_report(result: "QueryResult") -> Report:
    """The rows, with IRIs as short as the query could write them."""
    yield from notes(result.notes)
    if result.form == "ask":
        yield str(bool(result)).lower()
        return
    solutions = result.solutions()
    names = {iri: name for name, iri in sorted(result.prefixes.items(), key=lambda entry: -len(entry[0]))}
    spell = _speller(names)
    yield Table(result.headers, ([*map(spell, solution)] for solution in solutions))


def _speller(prefixes: Mapping[str, str]) -> Callable[[object], str | None]:
    from pyoxigraph import Literal, NamedNode

    def spell(term: object) -> str | None:
        if isinstance(term, Literal):
            if term.datatype.value in _NUMBERS:
                return Number(term.value)
            return f"{term.value}@{term.language}" if term.language else term.value
        if isinstance(term, NamedNode):
            iri = term.value
            cut = max(iri.rfind("#"), iri.rfind("/")) + 1
            if (prefix := prefixes.get(iri[:cut])) is not None:
                return f"{prefix}:{iri[cut:]}"
        return None if term is None else str(term)

    return spell


def table_list(tables: Sequence["ClassTable"]) -> Report:
    """A line for each table."""
    rows = ((each.name, ", ".join(column.name for column in each.columns)) for each in tables)
    yield Table(["table", "columns"], rows) if tables else Note("There is none.")


def table_report(table: "ClassTable") -> Report:
    """A line for each column."""
    rows = ((each.name, each.type, each.references, each.comment) for each in table.columns)
    yield Table(["column", "type", "references", "comment"], rows)


def search_report(found: "SearchResult") -> Report:
    """A line for each entity, and how many more there are."""
    rows = [(e.label, ", ".join(map(local_name, e.classes)), e.iri, e.excerpt) for e in found.entities]
    yield (
        Table(["label", "class", "entity", "found in"], rows)
        if rows
        else Note("Nothing has all these words.")
    )
    if found.total > len(rows):
        more = Message("{} shows more.", Remedy(limit=None))
        yield Note(f"These are the best {len(rows):,} of {found.total:,}. " + more)
    yield from notes(found.notes)


def saved_query_list(queries: Sequence["SavedQuery"]) -> Report:
    """A line for each saved query."""
    rows = ((q.name, ", ".join(each.name for each in q.parameters), q.description) for q in queries)
    yield Table(["query", "parameters", "description"], rows) if queries else Note("There is none.")


def saved_query_text(query: "SavedQuery") -> Report:
    """The query itself."""
    yield from query.sparql.expandtabs(4).splitlines()
