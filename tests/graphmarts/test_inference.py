"""Inference gives what owlrl does for the rules that it has."""

from random import Random

import owlrl
import pytest
import rdflib

from graphingest import BuildFailedError
from graphingest.graphmarts import closure
from graphingest.rdf.documents import TYPE
from graphingest.storage.engine import open_engine
from tests.support.graphs import exported, scalar

EXAMPLE = "http://example.com/"


def random_turtle(random):
    def some(kind, count):
        return f"ex:{kind}{random.randrange(count)}"

    kinds = [
        (6, lambda: f"{some('C', 9)} rdfs:subClassOf {some('C', 9)}"),
        (1, lambda: f"{some('C', 9)} owl:equivalentClass {some('C', 9)}"),
        (2, lambda: f"{some('p', 10)} rdfs:subPropertyOf {some('p', 10)}"),
        (
            2,
            lambda: (
                f"{some('p', 10)} owl:{random.choice(['equivalentProperty', 'inverseOf', 'sameAs'])} {some('p', 10)}"
            ),
        ),
        (4, lambda: f"{some('p', 10)} rdfs:{random.choice(['domain', 'range'])} {some('C', 9)}"),
        (2, lambda: f"{some('p', 10)} a owl:{random.choice(['Symmetric', 'Transitive'])}Property"),
        (1, lambda: f"{some('p', 30)} rdfs:subPropertyOf owl:sameAs"),
        (3, lambda: f"{some('i', 25)} owl:sameAs {some('i', 25)}"),
        (8, lambda: f"{some('i', 25)} a {some('C', 9)}"),
        (25, lambda: f"{some('i', 25)} {some('p', 12)} {some('i', 25)}"),
        (5, lambda: f"{some('i', 25)} {some('d', 2)} '{some('text', 9)}'"),
        (4, lambda: f"{some('i', 25)} {some('p', 12)} '{some('text', 4)}'"),
        (1, lambda: f"ex:d0 rdfs:subPropertyOf ex:d1 ; rdfs:domain {some('C', 9)}"),
    ]
    return "".join(f"{make()} .\n" for count, make in kinds for _ in range(count))


class WithoutLiteralSubjects(owlrl.OWLRL_Semantics):
    """owlrl turns a symmetric property's text into a subject, and so links all that have the same text."""

    def store_triple(self, triple):
        if not isinstance(triple[0], rdflib.Literal):
            super().store_triple(triple)


def about_instances(graph):
    return {
        (s, p, o)
        for s, p, o in graph
        if s.startswith(f"{EXAMPLE}i") and o != rdflib.OWL.Thing and (p, o) != (rdflib.OWL.sameAs, s)
    }


@pytest.mark.parametrize("seed", range(6))
def test_the_same_as_owlrl(of_turtle, tmp_path, seed):
    mart = of_turtle(random_turtle(Random(seed)), {"kind": "infer"})
    theirs = rdflib.Graph().parse(tmp_path / "data.ttl")
    stated = len(theirs)
    owlrl.DeductiveClosure(WithoutLiteralSubjects).expand(theirs)
    ours = rdflib.Graph().parse(data=exported(mart), format="nt")
    assert about_instances(ours) == about_instances(theirs)
    assert mart.info().build.steps[-1].triples == len(ours) - stated > 20
    assert mart.info().build.triples == len(ours)


def test_what_is_inferred_from_some_layers_counts_once_with_the_others(of_turtle):
    axiom = "ex:C rdfs:subClassOf ex:D . ex:a a ex:C ."
    insert = {"kind": "sparql", "sparql": "INSERT DATA { ex:a a ex:D }"}
    mart = of_turtle(axiom, insert, {"kind": "infer", "reads": ["data"]})
    assert [each.triples for each in mart.info().build.steps] == [2, 1, 1]
    assert mart.info().build.triples == 3


@pytest.mark.parametrize(
    "axioms",
    [
        "ex:p0 rdfs:subPropertyOf rdfs:subClassOf . ex:C1 ex:p0 ex:C2 . ex:i0 a ex:C1 .",
        "ex:p0 owl:sameAs rdfs:subPropertyOf . ex:p1 ex:p0 ex:p2 .",
        "ex:p0 owl:inverseOf rdf:type . rdf:type rdfs:subPropertyOf ex:p3 . ex:C1 ex:p0 ex:i1 .",
        "ex:C0 rdfs:subClassOf owl:TransitiveProperty . ex:p2 rdfs:domain ex:C0 . ex:p1 ex:p2 ex:i3 .",
        "ex:C1 owl:sameAs ex:C2 . ex:i1 a ex:C1 . ex:i2 a ex:C2 . rdf:type rdfs:domain ex:C3 .",
    ],
)
def test_axioms_that_follow_from_others_count(of_turtle, tmp_path, axioms):
    facts = "".join(f"ex:i{n} ex:p1 ex:i{n + 1} . " for n in range(3))
    mart = of_turtle(f"{axioms} {facts} ex:C2 rdfs:subClassOf ex:C4 .", {"kind": "infer"})
    theirs = rdflib.Graph().parse(tmp_path / "data.ttl")
    stated = about_instances(theirs)
    owlrl.DeductiveClosure(WithoutLiteralSubjects).expand(theirs)
    ours = about_instances(rdflib.Graph().parse(data=exported(mart), format="nt"))
    assert ours == about_instances(theirs) > stated


def test_a_large_closure_is_found_in_slices(monkeypatch, tmp_path):
    monkeypatch.setattr(closure, "_SLICE_ROWS", 10)
    with open_engine(None, tmp_path) as engine:
        given, _ = engine.materialize(
            "SELECT 'i' || n AS subject, 'p' AS predicate, 'i' || (n + 1) AS value, '' AS datatype, "
            "true AS is_stated FROM range(20) t (n) "
            f"UNION ALL SELECT 'p', '{TYPE}', '{closure.TRANSITIVE}', '', true"
        )
        found = engine.rows(f"SELECT subject, value FROM {closure.Closure(given, engine, 1000).derived()}")
    assert sorted(found) == sorted((f"i{a}", f"i{b}") for a in range(21) for b in range(a + 2, 21))


def test_the_axioms_of_an_editions_model_count(shop, mart, derive):
    assert derive("infer").triples == 0
    shop.model.add_axiom(
        ":Customer rdfs:subClassOf schema:Organization . :Employee.reportsToEmployee a owl:TransitiveProperty ."
    )
    shop.publish()
    mart.refresh()
    assert scalar(mart, "SELECT (COUNT(*) AS ?n) { ?c a schema:Organization }") == 24
    above = "SELECT (COUNT(*) AS ?n) {{ ?e shop:Employee.reportsToEmployee{} ?boss }}".format
    assert scalar(mart, above("")) == scalar(shop, above("+")) > scalar(shop, above(""))


@pytest.mark.parametrize("link", ["ex:p", "owl:sameAs"])
def test_a_closure_that_grows_too_large_is_stopped(of_turtle, link):
    chain = "".join(f"ex:i{n} {link} ex:i{n + 1} ." for n in range(20_000))
    with pytest.raises(BuildFailedError, match="limit of 1,000 triples"):
        of_turtle(
            f"ex:p a owl:TransitiveProperty . {chain}", {"kind": "infer", "max_triples": 1000, "timeout": 60}
        )
