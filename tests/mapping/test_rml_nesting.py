"""Records within records: what filters and erasures do to them, and which values belong together."""

import pyarrow.parquet as pq
import pytest

from tests.mapping.conftest import statements
from tests.support.graphs import converted, exported

PEOPLE = [
    {"id": 1, "name": "Ann", "mail": ["a@x", "b@x"], "pets": [{"n": "Rex", "toys": [{"n": "ball"}]}]},
    {"id": 2, "name": "Bob", "mail": ["c@x"], "pets": [{"n": "Tom", "toys": [{"n": "wool"}]}]},
]
XML = """<all><people id="1"><name>Ann</name><mail>a@x</mail><mail>b@x</mail><pets n="Rex"><toys n="ball"/></pets></people>
<people id="2"><name>Bob</name><mail>c@x</mail><pets n="Tom"><toys n="wool"/></pets></people></all>"""
MAPPING = """
  person: {{sources: [[{0}, "{1}"]], s: ex:p$({5}id), po: [[ex:is, $(name)], [ex:is, $(mail)]]}}
  again: {{sources: [[{0}, "{2}"]], s: ex:x$({5}id), po: [[ex:is, $(name)]]}}
  pet: {{sources: [[{0}, "{3}"]], s: ex:$({5}n), po: [[ex:is, $({5}n)]]}}
  toy: {{sources: [[{0}, "{4}"]], s: ex:$({5}n), po: [[ex:is, $({5}n)]]}}
"""
PATHS = {
    "json": (
        "p.json~jsonpath",
        "$.people[*]",
        "$.people[?(@.id>0)]",
        "$.people[*].pets[*]",
        "$.people[*].pets[*].toys",
        "",
    ),
    "json anywhere": ("p.json~jsonpath", "$.people", "$.people[?(@.id>0)]", "$..pets[*]", "$..toys[*]", ""),
    "xml": ("p.xml~xpath", "/all/people", "/all/people[@id>0]", "/all/people/pets", "//toys", "@"),
}
BOB = {"Bob", "c@x", "Tom", "wool"}


def values(document):
    return {value for _, _, value in statements(document)}


def ingested(files, workspace, paths, **options):
    files.write("p.json", {"people": PEOPLE})
    files.write("p.xml", XML)
    return workspace.ingest(
        files.folder, mapping=files.yarrrml(MAPPING.format(*PATHS[paths])), **options
    ).dataset


def stored(folder):
    return str([pq.read_table(each).to_pylist() for each in folder.rglob("*.parquet")])


@pytest.mark.parametrize(
    ("paths", "by", "key"), [("json", "id", "1"), ("json anywhere", "name", "Ann"), ("xml", "mail", "b@x")]
)
def test_what_lies_in_an_erased_record_goes_with_it(files, workspace, tmp_path, paths, by, key):
    dataset = ingested(files, workspace, paths)
    dataset.erase("p_people", by=by, key=key)
    for _ in range(2):
        assert values(exported(dataset)) == BOB
        rows = stored(tmp_path)
        assert "wool" in rows and not [each for each in ("Ann", "a@x", "Rex", "ball") if each in rows]
        files.write("p.json", {"people": PEOPLE[::-1]})
        files.write("p.xml", XML + "\n")
        dataset.publish()


@pytest.mark.parametrize("paths", ["json", "xml"])
def test_what_lies_in_a_filtered_record_goes_with_it(files, workspace, paths):
    dataset = ingested(files, workspace, paths, publish=False)
    dataset.jobs.set("p_people", filter="name <> 'Ann'")
    dataset.publish()
    assert values(exported(dataset)) == BOB
    assert values(converted("data", mapping=files.folder.parent / "mapping.yml")) == BOB


def test_a_filter_leaves_the_records_that_its_iterator_does_not_select(files, workspace):
    files.write("p.json", {"people": PEOPLE})
    mapping = MAPPING.format(*PATHS["json"]).replace("@.id>0", "@.id>1")
    dataset = workspace.ingest(files.folder, mapping=files.yarrrml(mapping), publish=False).dataset
    dataset.jobs.set("p_people_2", filter="name = 'nobody'")
    dataset.publish()
    assert values(exported(dataset)) == {"Ann", "a@x", "b@x", "Rex", "ball"}


def test_other_rules_do_not_hide_a_record_from_an_erasure(files, workspace):
    dataset = ingested(files, workspace, "json", publish=False)
    dataset.jobs.set("p_people", mask=["id"])
    dataset.jobs.set("p_toys", mask=["*"])
    dataset.publish()
    dataset.erase("p_people", by="id", key="1")
    found = values(exported(dataset))
    assert found > BOB - {"wool"} and len(found) == len(BOB)


def test_an_erasure_says_when_it_cannot_tell_a_records_rows(files, workspace):
    files.write("p.json", PEOPLE)
    mapping = files.yarrrml("  m: {sources: [[p.json~jsonpath, '$[*]']], s: ex:all, po: [[ex:is, $(mail)]]}")
    remains = workspace.ingest(files.folder, mapping=mapping).dataset.erase("p", by="mail", key="b@x").remains
    assert "several values for mail keeps its rows" in " ".join(remains)


@pytest.mark.parametrize("source", ['p.json~jsonpath, "$..c[*]"', "p.xml~xpath, //c"])
def test_an_erasure_says_when_records_lie_within_each_other(files, workspace, source):
    files.write("p.json", {"c": [{"id": 1, "c": [{"id": 2}]}]})
    files.write("p.xml", "<all><c><id>1</id><c><id>2</id></c></c></all>")
    mapping = files.yarrrml(f"  m: {{sources: [[{source}]], s: ex:$(id), po: [[a, ex:C]]}}")
    dataset = workspace.ingest(files.folder, mapping=mapping).dataset
    assert "lie within each other" in dataset.erase("p", by="id", key="1").remains[0]


def test_names_that_step_through_one_array_are_paired(files):
    items = [
        {"x": "1", "z": ["r", "s"]},
        {"x": "2", "y": "q", "in": [{"v": "a", "w": "b"}, {"v": "c", "w": "d"}]},
        {"x": "3", "y": "p", "z": "t"},
    ]
    files.write("a.json", {"top": {"a": items}, "other": [{"k": "k"}, {"k": "l"}]})
    pairs = [f"[ex:{name}, $(top.a.{name})]" for name in "yz"]
    pairs += ["[ex:in, $(top.a.in.v)$(top.a.in.w)]", "[ex:k, $(top.a.y)$(other.k)]"]
    mapping = f"  m: {{sources: [[a.json~jsonpath, $]], s: ex:$(top.a.x), po: [{', '.join(pairs)}]}}"
    found = ["".join(each) for each in files.convert(files.yarrrml(mapping))]
    assert found == ["1zr", "1zs", "2inab", "2incd", "2kqk", "2kql", "2yq", "3kpk", "3kpl", "3yp", "3zt"]


@pytest.mark.parametrize("step", ["[*]", ".*"])
def test_references_with_a_wildcard_give_every_combination(files, step):
    files.write("a.json", {"a": [{"x": "1", "y": "p"}, {"x": "2", "y": "q"}]})
    mapping = f"  m: {{sources: [[a.json~jsonpath, $]], s: 'ex:$(a{step}.x)', po: [[ex:y, '$(a{step}.y)']]}}"
    assert ["".join(each) for each in files.convert(files.yarrrml(mapping))] == ["1yp", "1yq", "2yp", "2yq"]
