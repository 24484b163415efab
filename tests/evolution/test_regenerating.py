"""What is kept and what is regenerated, with one source and with two."""

import pytest

from graphingest import ConflictError, JobsFailedError, UsageError
from tests.support.graphs import subjects, values
from tests.support.models import assert_agrees_with_model, class_names, job_states, pairs, published_axioms


def tables(names, value=1):
    return ";".join(
        f"CREATE TABLE {n} (id int PRIMARY KEY, v int); INSERT INTO {n} VALUES (1, {value})" for n in names
    )


def classes_with_rows(dataset):
    return "".join(name for name in "ABCDE" if subjects(dataset, name))


@pytest.mark.parametrize("regenerate_mappings", [False, True])
@pytest.mark.parametrize("regenerate_model", [False, True])
@pytest.mark.parametrize("second_source", [False, True])
def test_the_two_options_are_independent(
    workspace, new_sqlite, second_source, regenerate_model, regenerate_mappings
):
    first = new_sqlite()
    first.run(tables("abc"))
    dataset = workspace.ingest(first.url, name="db").dataset
    source, name = (new_sqlite(), "more") if second_source else (first, "db")
    source.run(tables("cde") if second_source else f"DROP TABLE a; DROP TABLE b; {tables('de')}")
    options = {"regenerate_model": regenerate_model, "regenerate_mappings": regenerate_mappings}
    workspace.ingest(source.url, name=name, dataset="db", **options)

    expected = {f"{'more.' * second_source}{table}": "published" for table in "cde"}
    if not regenerate_mappings:
        state = "table gone" if not second_source else "class gone" if regenerate_model else "published"
        expected |= {"a": state, "b": state, "c": "published"}
    for _ in range(2):
        assert "".join(class_names(dataset)) == ("CDE" if regenerate_model else "ABCDE")
        assert job_states(dataset) == expected
        assert classes_with_rows(dataset) == ("CDE" if regenerate_mappings else "ABCDE")
        assert_agrees_with_model(dataset)
        assert workspace.ingest(name).plan.differences == []
    assert {job.job for job in dataset.publish().jobs} == {j for j, s in expected.items() if s == "published"}


def test_table_adds_to_the_selection_unless_mappings_are_regenerated(ingest, sqlite):
    dataset = ingest(sqlite, tables("abcde"), tables=["a", "b"])
    ingest(sqlite, tables=["c", "d"], exclude_columns="c.v")
    assert classes_with_rows(dataset) == "ABCD"
    ingest(sqlite, tables=["c", "d"], regenerate_mappings=True)
    ingest(sqlite)
    assert classes_with_rows(dataset) == "CD" and values(dataset, "C.v") == {}
    assert published_axioms(dataset, "A")["deprecated"] == "true"


def test_regenerating_is_not_remembered(ingest, sqlite):
    dataset = ingest(sqlite, tables("ab"), regenerate_model=True, regenerate_mappings=True)
    ingest(sqlite, "DROP TABLE a")
    assert class_names(dataset) == ["A", "B"] and job_states(dataset)["a"] == "table gone"
    with pytest.raises(UsageError, match="table of job a is gone"):
        dataset.publish("a")
    ingest(sqlite, tables("a", 7))
    assert job_states(dataset)["a"] == "published" and values(dataset, "A.v") == {"1": ("7", "integer")}


def test_a_regenerated_model_drops_deprecated_properties_and_narrows(ingest, sqlite):
    dataset = ingest(sqlite, "CREATE TABLE t (id int PRIMARY KEY, v text, old int)")
    ingest(sqlite, f"DROP TABLE t; {tables('t')}")
    assert values(dataset, "T.v") == {"1": "1"} and published_axioms(dataset, "T.old")
    ingest(sqlite, regenerate_model=True)
    assert values(dataset, "T.v") == {"1": ("1", "integer")} and not published_axioms(dataset, "T.old")


@pytest.fixture
def two_sources(workspace, new_sqlite):
    shop, crm = new_sqlite(), new_sqlite()
    shop.run("CREATE TABLE customer (id int PRIMARY KEY, zip_code int); INSERT INTO customer VALUES (1, 10)")
    crm.run(
        """CREATE TABLE CUSTOMER (ID int PRIMARY KEY, ZipCode text); INSERT INTO CUSTOMER VALUES (1, 'N1');
        CREATE TABLE call (id int PRIMARY KEY, customer_id int REFERENCES CUSTOMER); INSERT INTO call VALUES (5, 1)"""
    )
    workspace.ingest(shop.url, name="shop")
    return workspace.ingest(crm.url, name="crm", dataset="shop").dataset, shop, crm


def test_rows_of_two_sources_share_a_class_and_stay_apart(two_sources, workspace):
    dataset, *_ = two_sources
    assert subjects(dataset, "Customer") == ["Customer/1", "crm/Customer/1"]
    assert pairs(dataset, "?c :Call.id ?a ; :Call.customer/:Customer.zipCode ?b") == [(5, "N1")]
    assert sorted(values(dataset, "Customer.zipCode").values()) == ["10", "N1"]
    assert dataset.info().sources == ("shop", "crm") and "crm.CUSTOMER" in job_states(dataset)
    assert workspace.ingest("crm").dataset.name == "shop" and dataset.publish().added == 0
    assert_agrees_with_model(dataset)


def test_rows_merge_when_that_is_asked_for(two_sources, workspace):
    dataset, *_ = two_sources
    assert workspace.ingest("crm", merge_rows=True).plan.breaking
    workspace.ingest("crm")
    assert subjects(dataset, "Customer") == ["Customer/1"]
    assert pairs(dataset, "?c :Call.id ?a ; :Call.customer/:Customer.zipCode ?b") == [(5, "10"), (5, "N1")]
    dataset.jobs.remove("crm.CUSTOMER")
    assert pairs(dataset, "?c a :Customer ; :Customer.id ?a ; :Customer.zipCode ?b") == [(1, "10")]


def test_a_source_that_cannot_be_reached_fails_only_its_jobs(two_sources):
    dataset, shop, crm = two_sources
    shop.run("INSERT INTO customer VALUES (2, 20)")
    crm.path.unlink()
    with pytest.raises(JobsFailedError):
        dataset.publish()
    assert job_states(dataset) == {"customer": "published", "crm.CUSTOMER": "stale", "crm.call": "stale"}
    assert len(subjects(dataset, "Customer")) == 3


def test_a_source_joins_a_dataset_of_its_name_only_on_request(workspace, new_sqlite):
    first, second = new_sqlite(), new_sqlite()
    for each in (first, second):
        each.run(tables("a"))
    workspace.ingest(first.url, name="first", dataset="shop")
    with pytest.raises(ConflictError, match="add --dataset shop"):
        workspace.ingest(second.url, name="shop")


def test_another_schema_is_added_to_the_model(ingest, postgresql):
    dataset = ingest(postgresql, f"{tables('a')}; CREATE SCHEMA eu; {tables(['eu.a'], 2)}")
    ingest(postgresql, schemas="eu")
    assert values(dataset, "A.v") == {"1": ("1", "integer")}
    assert values(dataset, "EuA.v") == {"1": ("2", "integer")}


def test_a_model_is_regenerated_from_the_tables_that_are_named(ingest, sqlite):
    dataset = ingest(sqlite, tables("abcde"), tables=["a", "b", "c"])
    for options in ({"tables": ["c", "d", "e"], "regenerate_model": True}, {}):
        ingest(sqlite, **options)
        assert class_names(dataset) == ["C", "D", "E"] and classes_with_rows(dataset) == "ABCDE"
        assert job_states(dataset)["a"] == job_states(dataset)["b"] == "class gone"
    ingest(sqlite, tables="a")
    assert class_names(dataset) == ["A", "C", "D", "E"] and job_states(dataset)["a"] == "published"


def test_a_regenerated_property_has_one_type_for_all_sources(two_sources, workspace):
    assert workspace.ingest("shop", regenerate_model=True).plan.changes
    assert published_axioms(two_sources[0], "Customer.zipCode")["range"] == "string"
    assert workspace.ingest("shop").plan.differences == []


def test_rows_with_different_keys_do_not_merge(two_sources, workspace):
    two_sources[2].run("DROP TABLE CUSTOMER; CREATE TABLE CUSTOMER (ZipCode text PRIMARY KEY)")
    with pytest.raises(ConflictError, match="cannot merge"):
        workspace.ingest("crm", merge_rows=True)
