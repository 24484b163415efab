"""Ways to look at what was published."""

import io
import os
import subprocess
from pathlib import Path

import pytest
from pyoxigraph import CanonicalizationAlgorithm, Dataset, Literal, RdfFormat, Store, parse

import graphingest

ROOT = Path(__file__).parents[2]
SHOP = ROOT / "sample_data" / "shop.sqlite"
SHARED_DATA = Path(os.environ.get("TEST_DATA", ROOT.parent / "shared" / "data"))
BASE = "https://graphingest.example/"
XSD = "http://www.w3.org/2001/XMLSchema#"
# A pattern of SPARQL 1.2 that changes no answer, but which only Oxigraph reads.
FOR_OXIGRAPH = "OPTIONAL { [] <urn:none> <<( <urn:s> <urn:p> <urn:o> )>> }"
RR_PREFIXES = f"""
@prefix rr: <http://www.w3.org/ns/r2rml#> . @prefix ex: <http://example.com/> . @prefix xsd: <{XSD}> .
"""


def shared_data(name):
    """A folder of public test data, which is kept beside the checkout."""
    folder = SHARED_DATA / name
    return folder if folder.is_dir() else pytest.skip(f"the public test data {folder} is missing")


def load_sakila(postgresql):
    for name in ("schema", "insert-data-using-copy"):
        script = shared_data("sakila") / f"postgres-sakila-{name}.sql"
        subprocess.run(["psql", "-q", postgresql.url, "-f", script], check=True, capture_output=True)


def exported(dataset, part="data", format=None):
    stream = io.BytesIO()
    dataset.export(stream, part=part, format=format)
    return stream.getvalue()


def converted(source, **options):
    stream = io.BytesIO()
    graphingest.convert(source, stream, **options)
    return stream.getvalue()


def quads(document, format=RdfFormat.N_QUADS):
    """The statements of a document, by a strict parser. None may be there twice."""
    found = list(parse(document, format))
    assert len(found) == len(set(found)), "a statement is repeated"
    return set(found)


def canonical(statements):
    """Lines that are equal for isomorphic datasets."""
    dataset = Dataset(statements)
    dataset.canonicalize(CanonicalizationAlgorithm.UNSTABLE)
    return sorted(map(str, dataset))


def short(term):
    """A string as it is, another literal as (form, datatype), and an IRI after the dataset's name."""
    if not isinstance(term, Literal):
        return term.value.removeprefix(BASE).partition("/")[2] if term.value.startswith(BASE) else term.value
    datatype = term.datatype.value.removeprefix(XSD)
    return term.value if datatype == "string" else (term.value, datatype)


def values(dataset, name):
    """The exported value of one property, by the key of the row."""
    triples = assert_store_matches_export(dataset)
    found = [quad for quad in triples if quad.predicate.value.endswith(f"#{name}")]
    by_key = {short(quad.subject).partition("/")[2]: short(quad.object) for quad in found}
    assert len(by_key) == len(found)
    return by_key


def subjects(dataset, class_name):
    return sorted(short(row["s"]) for row in dataset.query(f"SELECT ?s {{ ?s a :{class_name} }}").solutions())


def assert_store_matches_export(dataset):
    """The graph store holds just what loading the export into a new store gives. Gives the export's triples."""
    triples = quads(exported(dataset))
    assert len(triples) == dataset.info().triples
    fresh = Store()
    fresh.extend(triples)
    stored = [
        tuple(row) for row in dataset.query("SELECT ?s ?p ?o { ?s ?p ?o }", engine="oxigraph").solutions()
    ]
    assert sorted(map(str, stored)) == sorted(str(tuple(quad.triple)) for quad in fresh)
    return triples


def scalar(queryable, query, **options):
    (row,) = queryable.query(query, **options)
    (value,) = row.values()
    return value


def files_under(folder):
    return sorted(str(path.relative_to(folder)) for path in Path(folder).rglob("*") if path.is_file())
