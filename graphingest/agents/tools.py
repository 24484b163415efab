"""The tools. Each takes the workspace as its caller may see it, and gives a bounded text.

Their docstrings are what a model is told of them.
"""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Annotated, Any

from pydantic import Field

from graphingest.agents.description import Language, describe
from graphingest.api import BusyError, Explored, NotFoundError, QueryResult, Value, Workspace, as_value

_MOST_BYTES = 20_000
_CELL_CHARACTERS = 300
_MOST_GRAPHS = 50
_BUILT_AT = ", as built at "
_Graph = Annotated[str, Field(description="A name from list_graphs, or an edition such as shop@run:7.")]
_Limit = Annotated[int, Field(ge=1, le=1000, description="The most rows to give.")]
_NO_ROWS = "No rows. Check names with describe_model, and the spelling of values with search."


def list_graphs(workspace: Workspace, words: str = "") -> str:
    """List the knowledge graphs, or those whose names, descriptions or classes have all the `words`."""
    found = workspace.explorer.find(words, unpublished=False).found
    lines = [
        _row(
            [
                each.name,
                each.kind,
                each.triples,
                f"{each.updated:%Y-%m-%d}",
                each.title,
                each.about.description,
            ]
        )
        for each in found[:_MOST_GRAPHS]
    ]
    more = [f"Cut: {len(found):,} graphs were found. Give `words`."] * (len(found) > _MOST_GRAPHS)
    return _bounded([_row(["graph", "kind", "triples", "updated", "title", "description"]), *lines, *more])


def describe_model(
    workspace: Workspace, graph: _Graph, question: str = "", language: Language = "sparql"
) -> str:
    """Describe a graph's classes, links, types, counts, typical values and saved queries.

    Call it before a query. Of a large model it gives the part that matters to the `question`.
    Names are given for the `language`.
    """
    return _cited(workspace, graph, lambda e: [describe(workspace, e.name, question[:2000], language)])


def search(
    workspace: Workspace, graph: _Graph, text: str, classes: list[str] | None = None, limit: _Limit = 10
) -> str:
    """Find entities by name, key or any text, with the best first. Case, accents and a typo do not matter."""

    def lines(explored: Explored) -> Iterator[str]:
        # A class that has no prefix is printed as the end of its IRI.
        iris = {n: c.iri for c in explored.facts.classes if "/" in (n := explored.names.term(c.iri))}
        among = [iris.get(each, each) for each in classes or ()]
        found = workspace.search(text, dataset=explored.name, classes=among or None, limit=limit)
        yield from (f"Note: {each}" for each in found.notes)
        yield _row(["iri", "label", "class", "found in"])
        for each in found.entities:
            yield _row([each.iri, each.label, " ".join(map(explored.names.term, each.classes)), each.excerpt])
        if found.total > len(found.entities):
            yield f"Cut: these are the best of {found.total:,}. Add words or `classes`."
        elif not found.total:
            yield "Nothing has all these words. Try fewer."

    return _cited(workspace, graph, lines)


def show_entity(workspace: Workspace, graph: _Graph, entity: str) -> str:
    """Show the values of an entity and the links to it. Give its IRI, or a name such as Customer/1."""

    def lines(explored: Explored) -> Iterator[str]:
        found = explored.entity(entity.removeprefix("<").removesuffix(">"))
        types = ", ".join(explored.names.written(each.value) for each in found.types)
        yield f"<{found.iri}>" + f" a {types}" * bool(types)
        if not (found.types or found.properties) and explored.name in workspace.graphmarts:
            with suppress(NotFoundError):
                merged = workspace.graphmarts[explored.name].entity(found.iri)
                yield f"It was merged into <{merged.iri}>, which has its values and links. Show that."
        for arrow, statements in (("", found.properties), ("^", found.incoming)):
            for each in statements:
                shown = [f"{v.name} ({v.label})" if v.label else v.name or v.value for v in each.values[:10]]
                more = f" (cut: {each.count:,} in all)" * (each.count > len(shown))
                yield f"{arrow}{explored.names.written(each.property)} {_row(shown)}{more}"

    return _cited(workspace, graph, lines)


def sparql(workspace: Workspace, graph: _Graph, query: str, limit: _Limit = 50) -> str:
    """Run a SPARQL 1.1 query. `:` is the graph's model, and `?x gi:search "words"` finds entities by text."""
    return _cited(workspace, graph, lambda e: _rows(workspace.query(query, dataset=e.name), e, limit))


def sql(workspace: Workspace, graph: _Graph, query: str, limit: _Limit = 50) -> str:
    """Run a SELECT in DuckDB's dialect. Each class is a table with the key `iri`, which its links hold."""
    return _cited(workspace, graph, lambda e: _rows(workspace.sql(query, dataset=e.name), e, limit))


def run_saved_query(
    workspace: Workspace,
    graph: _Graph,
    name: str,
    parameters: dict[str, Any] | None = None,
    limit: _Limit = 50,
) -> str:
    """Run one of the saved queries that describe_model lists. Prefer it to a query of your own."""
    owner = _explored(workspace, graph).name.partition("@")[0]
    query = workspace.saved_queries(owner)[name].with_values(parameters or {})
    return sparql(workspace, graph, query, limit)


TOOLS: tuple[Callable[..., str], ...] = (
    list_graphs,
    describe_model,
    search,
    show_entity,
    sparql,
    sql,
    run_saved_query,
)


def _cited(workspace: Workspace, graph: str, lines: Callable[[Explored], Iterable[str]]) -> str:
    """The lines under the name of the edition that they come from. A publish meanwhile starts them again."""
    for _ in range(3):
        explored = _explored(workspace, graph)
        edition, text = _edition(workspace, explored), _bounded(lines(explored))
        if workspace.explorer[explored.name].digest == explored.digest:
            return f"Edition: {edition}\n{text}"
    raise BusyError(f"{graph} changes faster than this can be answered.", "Name one of its editions.")


def graph_name(graph: str) -> str:
    """An edition or a graphmart, without the time of a build that an answer has cited."""
    return graph.partition(_BUILT_AT)[0]


def _explored(workspace: Workspace, graph: str) -> Explored:
    """The graph with this name, which may be one that `_edition` gave."""
    name = graph_name(graph)
    try:
        explored = workspace.explorer[name]
    except NotFoundError:
        workspace.explorer.listing(name.partition("@")[0])  # Its error has the graphmarts among the choices.
        raise
    if name != graph and graph != (present := _edition(workspace, explored)):
        raise NotFoundError(
            f'"{graph}" is not the present build, and no other is kept.',
            f'Give "{present}" or "{name}". The answer may differ.',
        )
    return explored


def _edition(workspace: Workspace, explored: Explored) -> str:
    owner, facts = explored.name.partition("@")[0], explored.facts
    if owner in workspace.graphmarts and (build := workspace.graphmarts[owner].info().build):
        return f"{owner}{_BUILT_AT}{facts.issued:%Y-%m-%dT%H:%M:%SZ} (build {build.number})"
    return f"{owner}@run:{facts.run}" if facts.run else explored.name


def _rows(result: QueryResult, explored: Explored, limit: int) -> Iterator[str]:
    yield from (f"Note: {each}" for each in result.notes)
    if result.form == "ask":
        yield str(bool(result)).lower()
        return
    solutions, count = result.solutions(), 0
    yield _row([each.value for each in solutions.variables])
    for count, solution in enumerate(solutions, 1):
        if count > limit:
            yield f"Cut after row {limit}. Aggregate or filter, or page with ORDER BY and OFFSET."
            return
        yield _row([None if term is None else as_value(term, explored.names.written) for term in solution])
    if not count:
        yield _NO_ROWS


def _row(cells: Iterable[object]) -> str:
    """A JSON array, in which no text of the data can pass for a line of ours."""
    return f"[{','.join(map(_cell, cells))}]"


def _cell(cell: object) -> str:
    if isinstance(cell, Value):
        if cell.is_number and len(cell.value) <= _CELL_CHARACTERS and _is_json(cell.value):
            return cell.value  # As a float, it could lose digits.
        cell = cell.name or cell.value + (f"@{cell.language}" if cell.language else "")
    if isinstance(cell, str) and len(cell) > _CELL_CHARACTERS:
        cell = f"{cell[:_CELL_CHARACTERS]}… (cut: {len(cell):,} characters)"
    return json.dumps(cell, ensure_ascii=False)


def _is_json(number: str) -> bool:
    try:
        return number[-1:].isdigit() and isinstance(json.loads(number), int | float)
    except ValueError:
        return False


def _bounded(lines: Iterable[str]) -> str:
    kept, size = [], 0
    for line in lines:
        if (size := size + len(line.encode()) + 1) > _MOST_BYTES:
            kept.append(f"Cut: the rest is beyond {_MOST_BYTES // 1000} kB. Ask for fewer rows or columns.")
            break
        kept.append(line)
    return "\n".join(kept)
