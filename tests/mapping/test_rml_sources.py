"""Finding a mapping's files, and taking values from them with JSONPath and XPath."""

import gzip

import pytest

import graphingest
from graphingest import DataError, MappingError, SourceError
from graphingest.sources.logical import rows
from tests.mapping.conftest import statements
from tests.support.graphs import converted, exported


def pairs(files, source, iterator, subject, value):
    path = files.yarrrml(
        f"  m:\n    sources:\n      - access: {source}\n        iterator: |-\n          {iterator}\n"
        f"    s: |-\n      ex:$({subject})\n    po:\n      - p: ex:p\n        o: |-\n          $({value})\n"
    )
    return " ".join(f"{s}={o}" for s, _, o in files.convert(path))


SHOP = """{"shop": {"limit": 2, "orders": [
  {"id": 1, "total": 1.50, "paid": true, "to": {"post code": "A"}, "tags": ["x", null, "y"], "lines": [{"n": 1, "of": "pen"}, {"n": 3, "of": "ink"}]},
  {"id": 2, "total": 12345678901234567890.123, "paid": false, "to": "shop", "tags": "z", "lines": [], "a.b": ""},
  {"id": 3, "total": null, "@type": "gift"}]}}"""


@pytest.mark.parametrize(
    ("iterator", "subject", "value", "expected"),
    [
        ("$.shop.orders[*]", "id", "total", "1=1.50 2=12345678901234567890.123"),
        ("$.shop.orders", "$.id", "paid", "1=true 2=false"),
        ("$['shop'].orders.[*]", "id", "to.post code", "1=A"),
        ("$.shop.orders[*]", "id", "to", '1={"post code":"A"} 2=shop'),
        ("$.shop.orders[*]", "id", "tags", "1=x 1=y 2=z"),
        ("$.shop.orders[*]", "id", "tags[0]", "1=x"),
        ("$.shop.orders[*]", "id", "tags[-1]", "1=y"),
        ("$.shop.orders[*]", "id", "lines.of", "1=ink 1=pen"),
        ("$.shop.orders[*]", "id", "@type", "3=gift"),
        ("$.shop.orders[*]", "id", "$['a.b']", "2="),
        ("$.shop.orders[*]", "id", "lines[?(@.n > 2)].of", "1=ink"),
        ("$.shop.orders[*]", "tags[*]", "lines[*].n", "x=1 x=3 y=1 y=3"),
        ("$.shop.orders[?(@.total < 2)]", "id", "total", "1=1.50"),
        ("$.shop.orders[?(@.id > $.shop.limit)]", "id", "id", "3=3"),
        ("$.shop.orders[1:]", "id", "id", "2=2 3=3"),
        ("$..lines[*]", "n", "of", "1=pen 3=ink"),
        ("$.shop.orders[*].tags[*]", "$", "@", "x=x y=y"),
    ],
)
def test_jsonpath(files, iterator, subject, value, expected):
    files.write("shop.json", SHOP)
    assert pairs(files, "shop.json", iterator, subject, value) == expected


LIBRARY = """<library xmlns="urn:books" xmlns:dc="urn:dc" city="Ghent"><name>Main</name>
  <shelf id="s1"><label>Top</label>
    <book id="1" xml:lang="nl"><title>A <i>B</i> C</title><dc:title>Other</dc:title><by n="1">X</by><by n="2">Y</by></book>
    <book id="2"><title/><by>Z</by><part><book id="3"><title>D</title></book></part></book>
  </shelf><shelf id="s2"><book id="4"><title>E</title></book><label>Low</label></shelf></library>"""


@pytest.mark.parametrize(
    ("iterator", "subject", "value", "expected"),
    [
        ("/library/shelf/book", "@id", "title", "1=A B C 4=E"),
        ("/library/shelf/book", "@id", "dc:title", "1=Other"),
        ("/library/shelf/book", "./@id", "by", "1=X 1=Y 2=Z"),
        ("/library/shelf/book", "@id", "by/@n", "1=1 1=2"),
        ("/library/shelf/book", "@id", "@xml:lang", "1=nl"),
        ("/library/shelf/book", "@id", "title/text()", "1= C 1=A  4=E"),
        ("/library/shelf/book", "@id", "../@id", "1=s1 2=s1 4=s2"),
        ("/library/shelf/book", "@id", "../label", "1=Top 2=Top 4=Low"),
        ("/library/shelf/book", "@id", "../../name", "1=Main 2=Main 4=Main"),
        ("/library/shelf/book", "@id", "/library/@city", "1=Ghent 2=Ghent 4=Ghent"),
        ("/library/shelf/book", "@id", "by[@n = 2]", "1=Y"),
        ("/library/shelf/book", "@id", "count(by)", "1=2 2=1 4=0"),
        ("/library/shelf/book", "@id", "count(preceding-sibling::book)", "1=0 2=1 4=0"),
        ("/library/*/book[by = 'Z']", "@id", "by", "2=Z"),
        ("/library/shelf/book[1]", "@id", "@id", "1=1 4=4"),
        ("/library/shelf[@id = 's2']/book", "@id", "../@id", "4=s2"),
        ("//book", "@id", "title", "1=A B C 3=D 4=E"),
        ("//book", "@id", "../@id", "1=s1 2=s1 4=s2"),
        ("//book[@id > 2]", "@id", "ancestor::shelf/label", "3=Top 4=Low"),
        ("//shelf/book/by", ".", "../@id", "X=1 Y=1 Z=2"),
        ("/library/shelf/@id", ".", ".", "s1=s1 s2=s2"),
        ("shelf", "@id", "book@id", "s1=1 s1=2 s2=4"),
        ("/library/shelf", "@id", "label || '!'", "s1=Top! s2=Low!"),
        ("/library", "@city", "shelf/book/by", "Ghent=X Ghent=Y Ghent=Z"),
    ],
)
def test_xpath(files, monkeypatch, iterator, subject, value, expected):
    monkeypatch.setattr(
        "graphingest.sources.documents.xml_reader._PIECE_SIZE", 40
    )  # As if the file were large.
    files.write("library.xml", LIBRARY)
    assert pairs(files, "library.xml", iterator, subject, value) == expected


@pytest.mark.parametrize(
    "path",
    [
        "doc('other.xml')/a",
        "fn:doc (: x :) ('other.xml')",
        "unparsed-text('other.xml')",
        "'other.xml' => doc()",
        "doc#1('other.xml')",
        "function() { 1 }()",
        "a[",
    ],
)
def test_a_path_that_is_not_valid_or_would_open_a_file_is_refused(files, path):
    files.write("library.xml", LIBRARY)
    files.write("other.xml", "<a>1</a>")
    with pytest.raises(MappingError, match="Triples map m: the reference .* is not valid XPath"):
        pairs(files, "library.xml", "/library", "@city", path)


def test_nested_iterators_share_one_parse_but_not_their_faults(files, workspace, monkeypatch):
    def triples_map(name, iterator, reference):
        return (
            f'ex:{name} rml:logicalSource [ rml:source "shop.json" ; rml:iterator "{iterator}" ] ; rml:subject ex:{name} ;'
            f' rml:predicateObjectMap [ rml:predicate ex:p ; rml:objectMap [ rml:reference "{reference}" ; rml:datatype ex:t ] ] .'
        )

    opened, open_bytes = [], rows.streams.open_bytes
    monkeypatch.setattr(rows.streams, "open_bytes", lambda *given: opened.append(1) or open_bytes(*given))
    files.write("shop.json", SHOP)
    nested = triples_map("a", "$.shop.orders[?(@.id < 3)]", "$.tags[*]") + triples_map(
        "b", "$.shop.orders[*].lines[*]", "$.of"
    )
    assert [(s, o[0]) for s, _, o in files.convert(files.turtle(nested))] == [
        ("a", "x"),
        ("a", "y"),
        ("b", "ink"),
        ("b", "pen"),
    ]
    assert len(opened) == 1
    with pytest.raises(graphingest.JobsFailedError, match="gives an object"):
        workspace.ingest(
            files.folder, mapping=files.turtle(nested + triples_map("c", "$.shop.orders[*]", "$.to"))
        )
    assert workspace.datasets["data"].info().triples == 4


def test_csv_cells_stay_as_they_are_written(files):
    files.write("a.csv", "\ufeffID;v\r\n007;1,50\r\n2;\r\n\r\n3;NULL\r\nTotal;3\r\n")
    assert pairs(files, "a.csv", "", "id", "v") == "007=1,50 3=NULL Total=3"


def test_a_reference_that_no_record_has_is_pointed_out(files, tmp_path):
    files.write("a.json", [{"id": 1, "name": "x"}])
    path = files.yarrrml("  m: {sources: [[a.json~jsonpath, '$[*]']], s: ex:$(id), po: [[ex:p, $(nmae)]]}")
    assert graphingest.convert(files.folder, tmp_path / "out.nt", mapping=path).notes == (
        "No record of a has a value for: nmae.",
    )


def test_a_value_that_does_not_fit_its_datatype_is_published_as_text_and_reported(files, tmp_path):
    files.write("a.csv", "id,day\n1,2024-02-29\n2,2023-02-29\n")
    path = files.yarrrml(
        "  m: {sources: [a.csv], s: ex:$(id), po: [[ex:p, $(day), xsd:date], [ex:q, $(day)Z, xsd:date]]}"
    )
    report = graphingest.convert(files.folder, output := tmp_path / "out.nt", mapping=path)
    assert [value for _, _, value in statements(output.read_bytes())] == [
        ("2024-02-29", "date"), ("2024-02-29Z", "date"), "2023-02-29", "2023-02-29Z"
    ]  # fmt: skip
    assert [(each.column, each.expected) for each in report.misfits] == [("day", "xsd:date")] * 2


def test_a_link_to_another_source_without_a_condition_goes_to_all_its_records(files):
    files.write("a.csv", "id\n1\n2\n")
    files.write("b.json", {"b": ["x", "y"]})
    path = files.yarrrml(
        "  a: {sources: [a.csv], s: ex:$(id), po: [{p: ex:p, o: {mapping: b}}]}\n  b: {sources: [b.json], s: ex:$(b)}"
    )
    assert files.convert(path) == [(a, "p", b) for a in "12" for b in "xy"]


def test_the_output_cannot_be_one_of_the_files(files):
    files.write("deep/a.json", {"id": 1})
    path = files.yarrrml("  m: {sources: [a.json], s: ex:$(id), po: [[a, ex:C]]}")
    with pytest.raises(graphingest.UsageError, match="is an input of this conversion"):
        graphingest.convert(files.folder, files.folder / "deep" / "a.json", mapping=path, format="jsonld")


def test_too_many_combinations_in_one_record_are_refused(files, monkeypatch):
    monkeypatch.setattr(rows, "MAX_COMBINATIONS", 3)
    files.write("a.json", {"a": [1, 2], "b": [3, 4]})
    with pytest.raises(DataError, match="a and b in one record have over 3 combinations"):
        pairs(files, "a.json", "$", "a", "b")


@pytest.mark.parametrize(
    ("written", "found"),
    [
        ("b/a.csv", "b"),
        ("/srv/data/c/a.csv", "c"),
        (r"C:\data\b\a.csv", "b"),
        ("https://example.com/c/a.csv?raw=1", "c"),
        ("../../packed.csv", "packed"),
    ],
)
def test_a_file_is_found_by_the_end_of_its_path(files, written, found):
    files.write("b/a.csv", "id\nb\n")
    files.write("deep/c/a.csv", "id\nc\n")
    (files.folder / "packed.csv.gz").write_bytes(gzip.compress(b"id\npacked\n"))
    assert pairs(files, written, "", "id", "id") == f"{found}={found}"


def test_a_name_that_two_files_have_is_refused(files):
    files.write("b/a.csv", "id\nb\n")
    files.write("c/a.csv", "id\nc\n")
    with pytest.raises(SourceError, match="a.csv could be b/a.csv or c/a.csv"):
        pairs(files, "a.csv", "", "id", "id")


@pytest.mark.parametrize(
    "written", ["../outside/a.csv", "{}/outside/a.csv", "link.csv", "linked/a.csv", ".hidden/a.csv"]
)
def test_no_file_outside_the_folder_is_read(files, tmp_path, written):
    files.write("../outside/a.csv", "id\nsecret\n")
    files.write(".hidden/a.csv", "id\nsecret\n")
    (files.folder / "link.csv").symlink_to(tmp_path / "outside" / "a.csv")
    (files.folder / "linked").symlink_to(tmp_path / "outside")
    with pytest.raises(SourceError, match="There is no file"):
        pairs(files, written.format(tmp_path), "", "id", "id")


def test_a_glob_stands_for_the_only_file_of_a_mapping(files, workspace):
    files.write("jan.json", [{"v": 1}])
    path = files.yarrrml("  m: {sources: [[all.json~jsonpath, '$[*]']], po: [[ex:p, $(v)]]}")
    dataset = workspace.ingest(files.folder / "*.json", mapping=path).dataset
    dataset.jobs.set("all", mode="merge")
    dataset.publish()
    files.write("feb.json", [{"v": 1}, {"v": 1}])
    assert dataset.publish(load="incremental").jobs[0].load == "incremental"
    assert len({subject for subject, _, _ in statements(exported(dataset))}) == 3
    (table,) = workspace.sources["data"].files()
    assert [(each.name, each.rows) for each in table.files] == [("feb.json", 2), ("jan.json", 1)]


def test_json_types_go_by_each_value_in_rml_core(files):
    files.write("a.json", '{"v": [1, 2.50, 1e3, true, "4", "none"]}')
    path = files.turtle(
        'ex:m rml:logicalSource [ rml:source [ rml:path "a.json" ; rml:null "none" ] ; rml:referenceFormulation rml:JSONPath ; rml:iterator "$" ] ;'
        ' rml:subject ex:s ; rml:predicateObjectMap [ rml:predicate ex:p ; rml:objectMap [ rml:reference "$.v[*]" ] ] .'
    )
    assert {value for _, _, value in files.convert(path)} == {
        ("1", "integer"), ("2.50", "double"), ("1e3", "double"), ("true", "boolean"), "4"
    }  # fmt: skip


def test_an_unsafe_iri_cannot_break_its_line_or_enter_a_dataset(files, workspace):
    files.write("a.json", {"v": "a b> <c>\n"})
    path = files.turtle(
        'ex:m rml:logicalSource [ rml:source [ rml:path "a.json" ] ] ; rml:subjectMap [ rml:class ex:C ;'
        ' rml:template "http://example.com/{$.v}" ; rml:termType rml:UnsafeIRI ] .'
    )
    assert converted(files.folder, mapping=path).startswith(b"<http://example.com/a b%3E %3Cc%3E%0A> <")
    with pytest.raises(graphingest.JobsFailedError, match="not a valid IRI"):
        workspace.ingest(files.folder, mapping=path)
