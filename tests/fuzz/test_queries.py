"""Our reading of a query is Oxigraph's, however it is spelt."""

import re
import time
from collections import Counter
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyoxigraph import DefaultGraph, NamedNode, QueryBoolean, RdfFormat, parse

from graphingest import GraphingestError
from graphingest.graphmarts.updates import filled, operations
from graphingest.query.faults import checked_query
from graphingest.query.mending import FUNCTIONS, mended
from graphingest.query.syntax import tree
from graphingest.query.syntax.parser import parse_query
from graphingest.query.text import inspect_query
from tests.fuzz.spellings import PREFIXES, expanded, spelt, store

STORE = store()
SEEDED = st.randoms(use_true_random=True)


def answer(query, **options):
    result = STORE.query(query, prefixes=PREFIXES, custom_functions=FUNCTIONS, **options)
    if isinstance(result, QueryBoolean):
        return bool(result)
    if not hasattr(result, "variables"):
        return set(result)
    names = [each.value for each in result.variables if not each.value.startswith("hidden")]
    return Counter(frozenset((name, row[name]) for name in names if row[name] is not None) for row in result)


def written(part):
    """A tree as SPARQL that has only one reading."""
    match part:
        case tuple():
            return " ".join(map(written, part))
        case None:
            return "UNDEF"
        case tree.Variable(name):
            return f"?hidden{name.encode().hex()}" if name.startswith(tree.HIDDEN) else f"?{name}"
        case tree.Call("IN", (first, *others)):
            return f"({written(first)} IN ({', '.join(map(written, others))}))"
        case tree.Call(name, arguments) if len(arguments) > 1 and not name[0].isalpha():
            return f"({f' {name} '.join(map(written, arguments))})"
        case tree.Call(name, arguments):
            name = f"<{name}>" if ":" in name else {"PLUS": "+", "MINUS": "-"}.get(name, name)
            return f"({name}({', '.join(map(written, arguments))}))"
        case tree.Aggregate(name, argument, distinct):
            return f"{name}({'DISTINCT ' * distinct}{written(argument) if argument is not None else '*'})"
        case tree.Triple():
            return f"{written(part.nodes)} ."
        case tree.Group(elements, filters):
            return f"{{ {written(elements)} {' '.join(f'FILTER ({written(each)})' for each in filters)} }}"
        case tree.Union(branches):
            return " UNION ".join(map(written, branches))
        case tree.Exists(group) | tree.Optional(group) | tree.Minus(group):
            return f"{type(part).__name__} {written(group)}"
        case tree.InGraph(graph, group):
            return f"GRAPH {written((graph, group))}"
        case tree.Bind(expression, variable):
            return f"BIND ({written(expression)} AS {written(variable)})"
        case tree.Values(variables, rows):
            return f"VALUES ({written(variables)}) {{ {' '.join(f'({written(row)})' for row in rows)} }}"
    return str(part)


def written_query(query):
    select = query.select
    bound = {each.variable: written(each).removeprefix("BIND") for each in select.bindings}
    shown = " ".join(bound.get(each) or written(each) for each in select.projection or ()) or "*"
    head = {"ask": "ASK", "graph": f"CONSTRUCT {{ {written(query.template)} }}"}
    clauses = [
        head.get(query.form, f"SELECT {'DISTINCT ' * select.distinct}{shown}"),
        written(select.where),
        select.keys and f"GROUP BY {written(tuple(each.expression for each in select.keys))}",
        select.having and f"HAVING {' '.join(f'({written(each)})' for each in select.having)}",
        select.order
        and "ORDER BY " + " ".join(f"{('ASC', 'DESC')[d]}({written(k)})" for k, d in select.order),
        f"OFFSET {select.offset}" + f" LIMIT {select.limit}" * (select.limit is not None),
        select.values and written(select.values),
    ]
    text = " ".join(filter(None, clauses))
    for variable, aggregate in select.aggregates:
        text = text.replace(written(variable), written(aggregate))
    return text


def compare(text):
    """What became of a query: "malformed", "left" to Oxigraph, or "compared"."""
    try:
        checked_query(text, PREFIXES)
    except GraphingestError:
        return "malformed"
    expected, seen = answer(text), inspect_query(text, PREFIXES)
    graphs = {"default_graph": DefaultGraph()}
    if seen.default_graphs or seen.named_graphs:
        graphs["default_graph"] = [*map(NamedNode, seen.default_graphs)]
        graphs["named_graphs"] = [*map(NamedNode, seen.named_graphs)]
    elif not seen.names_graphs:
        graphs["named_graphs"] = []
    assert answer(text, **graphs) == expected, text
    try:
        query = parse_query(text, PREFIXES)
    except tree.UntranslatableError:
        return "left"
    assert answer(mended(text, query), **graphs) == expected, text
    if query.obstacle:
        return "left"
    assert answer(written_query(query), **graphs) == expected, text
    return "compared"


@settings(max_examples=10)
@given(SEEDED)
def test_a_query_means_what_it_does_to_oxigraph(random):
    outcomes = Counter(compare(spelt(expanded("Query", random), random)) for _ in range(150))
    assert outcomes["compared"] > 15


@pytest.mark.parametrize(
    "text",
    [
        "SELECT(?o<'x>y'AS?z)FROM :g {?s ?p ?o FILTER(?o!='a')}",
        "ASK{?s?p?o FILTER(?o<5&&!CONTAINS(STR(?o),'>'))GRAPH?g{?s?p?o}FILTER(?o!='a')}",
        "SELECT * FROM :g\u0301 { ?s ?p ?o MINUS { ?s <http://e/People('a')> ?o } }",
    ],
)
def test_rare_spellings(text):
    assert compare(text) == "compared"


@settings(max_examples=5)
@given(SEEDED)
def test_an_update_changes_what_it_would_in_oxigraph(random):
    forms = [
        "INSERT { ?s Iri Node } WHERE Group",
        "DELETE WHERE { ?s Iri ?o }",
        "INSERT DATA { :n Iri Constant }",
    ]
    forms += ["DELETE { ?s ?p ?o } INSERT { ?o Iri Constant } WHERE Group", "DELETE DATA { :p :n Number }"]
    compared = 0
    for _ in range(80):
        words = f"Prologue {' ; '.join(random.sample(forms, random.randint(1, 2)))}".split()
        text = spelt([token for word in words for token in expanded(word, random)], random)
        try:
            found = operations(text)
            for query in (query for each in found for query in (each.hides, each.adds) if query):
                checked_query(query, PREFIXES)
        except GraphingestError:
            continue
        ours, theirs = store(), store()
        try:
            theirs.update(text, prefixes=PREFIXES)
        except SyntaxError:  # A step may have variables in DATA, or use one blank node in two operations.
            continue
        for each in found:
            hidden, added = (
                ours.query(query, prefixes=PREFIXES).serialize(format=RdfFormat.N_TRIPLES) if query else b""
                for query in (each.hides, each.adds)
            )
            for quad in parse(hidden, RdfFormat.N_TRIPLES):
                ours.remove(quad)
            ours.load(added, RdfFormat.N_TRIPLES)
        assert without_blanks(ours) == without_blanks(theirs), text
        compared += 1
    assert compared > 10


def without_blanks(quads):
    return Counter(re.sub(r"_:\w+", "_", str(each)) for each in quads)


def read_in_every_way(text):
    inspect_query(text, PREFIXES)
    with suppress(tree.UntranslatableError):
        mended(text, parse_query(text, PREFIXES))
    with suppress(GraphingestError):
        operations(filled(text, {"o": "1"}))


@given(st.sampled_from(["", "SELECT * {", "ASK { FILTER (", "INSERT DATA", "BASE <", "DESCRIBE "]), st.text())
def test_any_text_gives_only_our_own_errors(start, text):
    read_in_every_way(start + text)
    with suppress(GraphingestError):
        checked_query(start + text, PREFIXES)


@pytest.mark.parametrize(
    "piece",
    [
        *"{([!<'\"\\_-.",
        "a.",
        "a-",
        ":a.",
        "_:a.",
        "1.",
        '\\"',
        "'" * 3 + "\\",
        "1*",
        ":p/",
        "<a'",
        "FROM",
        "1a",
    ],
)
def test_no_repetition_takes_long(piece):
    start = time.process_time()
    for head in ("ASK { ?s ", "ASK { FILTER ("):
        read_in_every_way(head + piece * (20_000 // len(piece)))
    assert time.process_time() - start < 1.5


def test_deep_nesting_ends_no_process_of_the_caller_s(shop):
    with pytest.raises(GraphingestError, match="nested too deeply"):
        shop.saved_queries.save("deep", f"ASK {{ FILTER {'(' * 100_000}1{')' * 100_000} }}")
    assert shop.query(f"ASK {{ ?s :Category.id ?n FILTER (?n{' + 1' * 600} > 600) }}")
