"""Editions that go to another workspace, and plain RDF as a dataset."""

import gzip
import zipfile

import pytest
from pyoxigraph import RdfFormat, parse, serialize

import graphingest
from graphingest import ConflictError, DataError, UsageError
from tests.support.graphs import assert_store_matches_export, exported, quads, scalar

RDF = r"""@prefix ex: <http://example.com/> . @prefix xsd: <http://www.w3.org/2001/XMLSchema#> .
ex:a a ex:Thing ; ex:name "a \"b\" \\ é\n"@en-GB, "plain", "plain", "", "x"^^xsd:integer, 1.5 ; ex:knows ex:b ."""


@pytest.fixture
def other(tmp_path):
    with graphingest.open(tmp_path / "other") as opened:
        yield opened


@pytest.fixture
def archive(workspace, shop, tmp_path):
    workspace.catalog.set("shop", title="The shop")
    workspace.export_edition("shop", tmp_path / "shop.zip")
    return tmp_path / "shop.zip"


@pytest.mark.parametrize("unpacked", [False, True])
def test_an_exported_edition_is_imported_whole(shop, archive, other, tmp_path, unpacked):
    if unpacked:
        zipfile.ZipFile(archive).extractall(archive := tmp_path / "unpacked")
    copy = other.datasets.import_files(archive)
    assert quads(exported(copy)) == quads(exported(shop)) and other.catalog["shop"].title == "The shop"
    assert [exported(copy, part) == exported(shop, part) for part in ("model", "shapes", "mapping")] == [
        True
    ] * 3
    assert scalar(copy, "SELECT (COUNT(*) AS ?n) { ?c a :Customer }") == 24 and copy.verify()


@pytest.mark.parametrize("damage", ["data.nt.gz", "model.ttl", "linked-data-set.json", "missing", "cut off"])
def test_a_damaged_one_is_refused_whole(archive, other, damage):
    with zipfile.ZipFile(archive) as packed:
        members = {
            name: packed.read(name)
            for name in packed.namelist()
            if (damage, name) != ("missing", "shapes.ttl")
        }
    with zipfile.ZipFile(archive, "w") as packed:
        for name, content in members.items():
            packed.writestr(name, content[:-9] if name == damage else content)
    if damage == "cut off":
        archive.write_bytes(archive.read_bytes()[:-99])
    with pytest.raises(DataError, match="not a whole linked data set"):
        other.datasets.import_files(archive)
    assert not other.path.exists()


@pytest.mark.parametrize("name", ["v.ttl", "v.nt.gz", "v.rdf", "v.owl.gz"])
def test_plain_rdf_becomes_a_dataset_beside_the_others(workspace, shop, tmp_path, name):
    format = {"ttl": RdfFormat.TURTLE, "nt": RdfFormat.N_TRIPLES}.get(name.split(".")[1], RdfFormat.RDF_XML)
    content = b"\xef\xbb\xbf" + serialize(parse(RDF, RdfFormat.TURTLE), format=format)
    (tmp_path / name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
    dataset = workspace.datasets.import_files(tmp_path / name)
    assert dataset.name == "v" and quads(exported(dataset)) == set(parse(RDF, RdfFormat.TURTLE))
    assert_store_matches_export(dataset)
    assert scalar(workspace, "SELECT (COUNT(*) AS ?n) { ?s ?p ?o }") == shop.info().triples + 7
    assert [(each.iri, each.count) for each in workspace.catalog["v"].edition().classes] == [
        ("http://example.com/Thing", 1)
    ]


def test_importing_again_publishes_the_difference(workspace, tmp_path):
    one, two = tmp_path / "one.ttl", tmp_path / "two.ttl"
    one.write_text(f"{RDF} _:x ex:p [ ex:q (1 '_:x .') ] .")
    two.write_text("_:x <http://example.com/p> 1 .")
    workspace.datasets.import_files(one)
    dataset = workspace.datasets.import_files(one, two)
    assert dataset.query("ASK { [] rdf:first '_:x .' }")
    assert (dataset.runs.last().added, dataset.runs.last().removed, dataset.publish().added) == (1, 0, 0)


@pytest.mark.parametrize(
    ("name", "content", "error", "message"),
    [
        ("a.ttl", "<a> <b> .", DataError, "a.ttl is not valid Turtle.*line 1"),
        ("a.ttl", "", DataError, "no triple"),
        ("a.ttl", "<a> <b> <<( <a> <b> <c> )>> .", DataError, "triple terms"),
        ("a.nt.gz", "not gzip", DataError, "not valid"),
        (
            "a.rdf",
            '<?xml version="1.0"?><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">',
            DataError,
            "not valid RDF/XML",
        ),
        ("a.csv", "x", UsageError, "not named as RDF"),
        ("shop.ttl", "<a> <b> <c> .", ConflictError, "fed by shop"),
    ],
)
def test_wrong_rdf_is_refused(workspace, shop, tmp_path, name, content, error, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(error, match=message):
        workspace.datasets.import_files(tmp_path / name)
    assert [each.name for each in workspace.datasets] == ["shop"]


def test_rdf_xml_is_read_as_xml_is(workspace, tmp_path):
    (path := tmp_path / "v.owl").write_bytes(
        b"<!DOCTYPE x [<!ENTITY e 'http://e/'>]>\r\n<e:C xmlns:e='&e;' xmlns:rdf='http://www.w3.org/1999/02/22-rdf-syntax-ns#' "
        b"rdf:about='&e;a'><e:p> a<!-- no -->b\r\n<![CDATA[<c>]]></e:p></e:C>"
    )
    assert (
        scalar(workspace.datasets.import_files(path), "SELECT ?o { <http://e/a> <http://e/p> ?o }")
        == " ab\n<c>"
    )


def test_imported_models_are_compared(workspace, ingest, sqlite, other, tmp_path):
    for columns in ("a int, b int", "a text, c int"):
        dataset = ingest(sqlite, f"DROP TABLE IF EXISTS t; CREATE TABLE t (id int PRIMARY KEY, {columns})")
        workspace.export_edition(dataset.name, tmp_path / "db.zip")
        other.datasets.import_files(tmp_path / "db.zip")
    own, imported = (sorted(map(str, each.diff("db@run:1", "db").model)) for each in (workspace, other))
    assert imported == own and len(own) == 3
