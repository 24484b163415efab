"""A dataset that an RML mapping makes: publishing it again, and hiding and erasing its data."""

import pytest

import graphingest
from graphingest import ConflictError, JobsFailedError, UsageError
from tests.mapping.conftest import statements
from tests.support.graphs import assert_store_matches_export, converted, exported, scalar

MAPPING = """
  person:
    sources: [[/old/place/shop.json~jsonpath, "$.people[*]"]]
    s: ex:person/$(id)
    po:
      - [ex:name, $(name), $(lang)~lang]
      - [ex:email, $(contact.emails[*])]
      - [ex:contact, $(contact)]
      - {p: ex:shout, o: {function: grel:toUpperCase(valueParameter = $(name))}}
      - {p: ex:all, o: {function: "grel:array_join(p_array_a = $(contact.emails[*]), p_string_sep = ;)"}}
      - {p: ex:word, o: {function: 'grel:string_split(valueParameter = $(name), p_string_sep = " ")'}}
      - {p: ex:in, o: {mapping: city, condition: {function: "equal(str1 = $(city), str2 = $(code))"}}}
  list:
    sources: [[shop.json~jsonpath, $]]
    s: ex:list
    po: [[ex:to, $(people[*].contact.emails[*])]]
  city:
    sources: [[cities.csv~csv]]
    s: ex:city/$(name)
    po: [[a, ex:City]]
"""
ANN = {"id": 1, "name": "Ann Lee", "lang": "en", "city": "G", "contact": {"emails": ["ann@a.be", "lee@b.be"]}}
BO = {"id": 2, "name": "Bo", "lang": "en", "contact": {"emails": ["bo@c.be"]}}


@pytest.fixture
def dataset(files, workspace):
    files.write("shop.json", {"people": [ANN, BO]})
    files.write("more/cities.csv", "code,name\nG,Ghent\n")
    return workspace.ingest(files.folder, mapping=files.yarrrml(MAPPING)).dataset


def objects(dataset, name):
    found = [value for _, predicate, value in statements(exported(dataset)) if predicate == name]
    answers = dataset.query(f"SELECT * {{ ?s <http://example.com/{name}> ?o }}", engine="columnar")
    assert len(list(answers)) == len(found)
    return found


def test_a_dataset_has_the_triples_of_convert_and_follows_its_files(dataset, files):
    assert statements(exported(dataset)) == files.convert(files.yarrrml(MAPPING))
    assert [job.name for job in dataset.jobs] == ["cities", "shop", "shop_people"]
    files.write("shop.json", {"people": [ANN, BO | {"lang": "fr-BE", "city": "G", "name": "Bo Bo Wu"}]})
    dataset.publish()
    assert objects(dataset, "name") == ["Ann Lee@en", "Bo Bo Wu@fr-be"]
    assert objects(dataset, "word") == ["Ann", "Lee", "Bo", "Wu"]
    files.write("more/cities.csv", "code,name\nG,Gent\n")
    dataset.publish(jobs=["cities"])
    assert objects(dataset, "in") == ["city/Gent"] * 2
    dataset.publish(load="incremental")
    assert_store_matches_export(dataset)
    assert statements(exported(dataset)) == files.convert(files.yarrrml(MAPPING))


def test_a_bad_file_fails_its_job_and_loses_nothing(dataset, files):
    for content, message in [
        ('{"people": [\n{"id": }]}', "shop.json, line 2"),
        ("\n", "shop.json is empty"),
        ({"people": [BO | {"lang": "x y"}]}, "'x y', which is not a valid language tag"),
    ]:
        files.write("shop.json", content)
        with pytest.raises(JobsFailedError, match=message):
            dataset.publish(jobs=["shop_people"])
    assert objects(dataset, "name") == ["Ann Lee@en", "Bo@en"]


@pytest.mark.parametrize("rule", ["mask", "drop"])
def test_a_hidden_reference_is_hidden_wherever_the_mapping_repeats_it(dataset, files, workspace, rule):
    dataset.jobs.set("shop_people", **{rule: ["name", "contact.emails[*]"]})
    dataset.publish()
    workspace.ingest("data", mapping=files.yarrrml(MAPPING.replace("/old/place/", "")))
    for document in (exported(dataset), converted("data", mapping=files.yarrrml(MAPPING))):
        assert not [each for each in ("ann", "lee", ".be") if each in document.decode().lower()]
        assert b"city/Ghent" in document
    assert len(objects(dataset, "email")) == (3 if rule == "mask" else 0)


def test_a_mask_reaches_the_paths_that_include_its_values(files, workspace):
    files.write("a.xml", '<all><p id="1"><to><mail>secret</mail><city>Ghent</city></to></p></all>')
    paths = ["to/mail", "to/city", "to", "string(.)", "upper-case(to)", "*/*[1]"]
    pairs = ", ".join(f"[ex:{at}, '$({path})']" for at, path in enumerate(paths))
    path = files.yarrrml(f"  m: {{sources: [[a.xml~xpath, //p]], s: ex:$(@id), po: [{pairs}]}}")
    dataset = workspace.ingest(files.folder, mapping=path, publish=False).dataset
    dataset.jobs.set("a", mask=["to/mail"])
    dataset.publish()
    found = statements(exported(dataset))
    assert [len(value) for _, _, value in found] == [32, 5, 32, 32, 32, 32] and found[0][0] == "1"


def test_a_filter_and_an_exclusion_hold(dataset, workspace):
    dataset.jobs.set("shop_people", filter="id <> '1'")
    workspace.sources["data"].select(exclude_columns=["shop_people.name"])
    dataset.publish()
    assert objects(dataset, "email") == ["bo@c.be"]
    assert objects(dataset, "shout") == [] and b"ann@" not in exported(dataset)


def test_erased_rows_and_columns_stay_out(dataset, files, workspace):
    (remaining,) = dataset.erase("shop_people", by="id", key="1").remains[:1]
    assert "Job shop is a query that may repeat the rows" in remaining
    assert objects(dataset, "email") == ["bo@c.be"]
    dataset.publish()
    dataset.erase("shop_people", column="name")
    for _ in range(2):
        assert objects(dataset, "email") == ["bo@c.be"]
        assert objects(dataset, "shout") == objects(dataset, "name") == objects(dataset, "word") == []
        assert b"ann@" not in exported(dataset)
        files.write("shop.json", {"people": [BO, ANN]})
        dataset.publish()


def test_erasing_by_one_of_several_values_takes_the_whole_record(dataset):
    dataset.erase("shop_people", by="contact.emails[*]", key="lee@b.be")
    for _ in range(2):
        assert objects(dataset, "email") == ["bo@c.be"] and objects(dataset, "name") == ["Bo@en"]
        dataset.publish()


def test_a_masked_number_becomes_text(files, workspace):
    files.write("a.json", [{"id": 1, "n": 5}, {"id": 2, "n": 5.5}])
    path = files.turtle(
        'ex:m rml:logicalSource [ rml:source "a.json" ; rml:iterator "$[*]" ] ; rml:subjectMap [ rml:template "http://example.com/{$.id}" ] ;'
        ' rml:predicateObjectMap [ rml:predicate ex:n ; rml:objectMap [ rml:reference "$.n" ] ] .'
    )
    dataset = workspace.ingest(files.folder, mapping=path).dataset
    assert scalar(dataset, "SELECT (SUM(?n) AS ?sum) { ?s ?p ?n }") == 10.5
    dataset.jobs.set("a", mask=["n"])
    dataset.publish()
    assert [len(each) for each in objects(dataset, "n")] == [32, 32]


def test_yarrrml_can_replace_one_job(sqlite, files, workspace):
    sqlite.run(
        "CREATE TABLE t (id INTEGER PRIMARY KEY, name TEXT, lang TEXT, day TEXT); INSERT INTO t VALUES (1, 'a', 'nl', 'soon')"
    )
    dataset = workspace.ingest(sqlite.url).dataset
    pairs = "[[ex:name, $(name), $(lang)~lang], [ex:day, $(day), xsd:date]]"
    dataset.jobs.set(
        "t", mapping=files.yarrrml(f"  t: {{sources: [{{table: t}}], s: ex:$(id), po: {pairs}}}")
    )
    dataset.publish()
    assert statements(exported(dataset)) == [("1", "day", "soon"), ("1", "name", "a@nl")]
    dataset.erase("t", column="day")
    dataset.jobs.set("t", drop=["lang"])
    dataset.publish()
    assert exported(dataset) == b""


def test_the_files_of_a_dataset_are_read_in_one_way(dataset, files, workspace):
    with pytest.raises(ConflictError, match="read by an RML mapping for dataset data"):
        workspace.ingest("data", dataset="other")
    plain = workspace.ingest(files.folder / "more").dataset
    with pytest.raises(ConflictError, match="read without an RML mapping for dataset more"):
        workspace.ingest("more", mapping=files.yarrrml(MAPPING))
    plain.jobs.set("cities", mask=["name"])
    with pytest.raises(UsageError, match="Dataset more hides data"):
        converted("more", mapping=files.yarrrml(MAPPING))


def test_a_configuration_makes_the_same_dataset_elsewhere(dataset, tmp_path):
    dataset.export_configuration(path := tmp_path / "data.toml")
    other = graphingest.open(tmp_path / "other").apply(path).dataset
    assert statements(exported(other)) == statements(exported(dataset))


def test_the_password_in_a_mapping_is_not_kept(sqlite, files, workspace):
    sqlite.run("CREATE TABLE t (id INTEGER); INSERT INTO t VALUES (1), (1)")
    path = files.turtle(
        "@prefix d2rq: <http://www.wiwiss.fu-berlin.de/suhl/bizer/D2RQ/0.1#> ."
        """ex:m old:logicalSource [ rr:tableName "t" ; old:source [ d2rq:password 'hunter2' ;
        d2rq:jdbcDSN "jdbc:mysql://root:hunter2@db/x?password=hunter2" ] ] ; rr:subjectMap [ rr:termType rr:BlankNode ; rr:class ex:C ] ."""
    )
    dataset = workspace.ingest(sqlite.url, mapping=path).dataset
    assert dataset.info().triples == 2
    assert b"hunter2" not in exported(dataset, "mapping")
