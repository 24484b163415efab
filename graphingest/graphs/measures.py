"""What is counted of a graph: its triples, by property and by class, and where they can lie."""

from collections import Counter
from collections.abc import Iterable, Sequence

from pyoxigraph import NamedNode

from graphingest.graphs.components import Component, Graph, model_graph_iri
from graphingest.mapping.relations import BoundRule, rule_groups
from graphingest.mapping.rules import TermKind
from graphingest.mapping.statements import compile_rules, count_lines, triples_sql
from graphingest.model.documents import common_quads
from graphingest.rdf.documents import TYPE
from graphingest.rdf.overlap import WHOLE, Signature, overlapping_groups
from graphingest.storage.engine import Engine


def count_triples(components: Sequence[Component], engine: Engine) -> int:
    """The size of the union of the components. Only rules that may overlap across them are run."""
    total = sum(component.triples for component in components)
    signed = ((each.rule.signature, (c.id, each)) for c in components for each in c.rules)
    for group in overlapping_groups(signed):
        owners = {owner for owner, _ in group}
        if len(owners) > 1:
            separately = [
                compile_rules([each for by, each in group if by == owner], engine) for owner in owners
            ]
            total -= sum(count_lines(parts, engine) for parts in separately)
            total += count_lines(compile_rules([each for _, each in group], engine), engine)
    return total


def footprints(graph: Graph) -> dict[str, list[Signature]]:
    """For the graph and its model graph, how their triples begin. Graphs whose do not overlap share none."""
    data = {
        # Generated rules have the subjects of a few classes, which no other graph is likely to have.
        (each.rule.subject.beginning, "", "") if component.job.definition else each.rule.signature[:3]
        for component in graph.components
        if component.job.source
        for each in component.rules
    }
    data |= {(start, "", "") for job in graph.jobs for start in job.beginnings}
    model_iri = model_graph_iri(graph.iri)
    namespace = graph.vocabulary.namespace
    model: set[Signature] = {(f"<{namespace.terms}", "", ""), (f"<{namespace.shapes}", "", "")}
    for quad in common_quads(graph.vocabulary, graph.jobs, NamedNode(model_iri)):
        if isinstance(quad.subject, NamedNode):
            model.add((f"<{quad.subject.value}{WHOLE}", f"<{quad.predicate.value}{WHOLE}", ""))
    return {graph.iri: sorted(data), model_iri: sorted(model)}


def count_partitions(rules: Iterable[BoundRule], engine: Engine) -> tuple[Counter[str], Counter[str]]:
    """The counts by class and by property. Most come from what is recorded of the rows, with no query."""
    classes, properties = Counter[str](), Counter[str]()
    for group in rule_groups(rules):
        for predicate, class_iri, count in _counts(group, engine):
            properties[predicate] += count
            if class_iri:
                classes[class_iri] += count
    return classes, properties


def _counts(group: Sequence[BoundRule], engine: Engine) -> list[tuple[str, str | None, int]]:
    predicates = {each.rule.predicate.constant for each in group}
    objects = {each.rule.object.kind is TermKind.IRI and each.rule.object.constant for each in group}
    predicate, value = predicates.pop(), objects.pop()
    if predicate and not predicates and (predicate != TYPE or (value and not objects)):
        return [(predicate, value if value and predicate == TYPE else None, _count(group, engine))]
    triples = f"SELECT DISTINCT subject, predicate, value, datatype FROM ({triples_sql(group, engine)})"
    class_sql = f"if(predicate = '{TYPE}' AND datatype = '', value, NULL)"
    return engine.rows(f"SELECT predicate, {class_sql}, count(*) FROM ({triples}) GROUP BY ALL")


def _count(group: Sequence[BoundRule], engine: Engine) -> int:
    first = group[0]
    nulls = [count for name in first.rule.own_columns if (count := first.rows.by_name[name].nulls)]
    is_plain = first.is_row_by_row and first.rule.object.separator is None
    if len(group) == 1 and is_plain and first.gives_no_repeats and len(nulls) <= 1:
        return first.rows.rows - sum(nulls)
    return count_lines(compile_rules(group, engine), engine)
