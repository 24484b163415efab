"""Hiding takes effect at the next publish, and earlier editions that show more are for admins alone."""

import io

import pytest

from graphingest import ConflictError, GraphingestError, JobsFailedError
from graphingest.api.served import QueryLimits, ServedWorkspace
from graphingest.policy.callers import READER
from tests.policy.test_routes_of_values import PERSON
from tests.support.graphs import BASE, exported, values
from tests.support.web import web_client

TABLES = f"{PERSON}; CREATE TABLE pay (id int PRIMARY KEY, wage text); INSERT INTO pay VALUES (1, 'high')"


def test_only_admins_read_editions_and_graphmarts_with_what_is_now_masked(workspace, ingest, sqlite):
    dataset = ingest(sqlite, TABLES)
    dataset.editions.save("q3")
    dataset.editions.save("wages", jobs="pay")
    workspace.graphmarts.create("old", "db@q3")
    dataset.jobs.set("person", mask="ssn")
    dataset.publish()
    dataset.publish()
    tokens = {role: workspace.access.add_token(role, role=role) for role in ("reader", "admin")}
    with web_client(workspace) as client:

        def ask(role, path, query="SELECT * { ?s ?p ?o }"):
            return client.get(f"{path}/sparql", query_string={"query": query}, auth=("", tokens[role]))

        for path in ("/datasets/db@run:1", "/datasets/db@q3", "/graphmarts/old"):
            assert "secret" in ask("admin", path).text
            assert (refused := ask("reader", path)).status_code == 403 and "only admins" in refused.text
        assert (
            "Rome" in ask("reader", "/datasets/db@run:2").text
            and "high" in ask("reader", "/datasets/db@wages").text
        )
        everywhere = "SELECT * { GRAPH ?g { ?s ?p ?o } }"
        assert "secret" in ask("admin", "", everywhere).text
        assert (
            "secret" not in (found := ask("reader", "", everywhere).text)
            and f"{BASE}db/edition/wages" in found
        )
        dataset.jobs.reset("person", "mask")
        assert "secret" in ask("reader", "/datasets/db@q3").text


@pytest.mark.parametrize(
    "read",
    [
        lambda workspace, name: workspace.query("SELECT * { ?s ?p ?o }", dataset=name),
        lambda workspace, name: workspace.export(name, io.BytesIO(), format="nt"),
        lambda workspace, name: workspace.diff(name, "db"),
        lambda workspace, name: workspace.patch("db", name, io.BytesIO()),
        lambda workspace, name: workspace.profile(name),
        lambda workspace, name: workspace.validate(name),
        lambda workspace, name: workspace.explorer[name],
    ],
)
def test_each_way_of_reading_goes_through_the_callers_view(workspace, ingest, sqlite, read):
    dataset = ingest(sqlite, TABLES)
    dataset.jobs.set("person", mask="ssn")
    dataset.publish()
    with ServedWorkspace(workspace.path, QueryLimits()) as served:
        read(served, "db@run:1")  # What this leaves in caches is the admin's.
        read(served.seen_by(READER), "db@run:2")
        with pytest.raises(GraphingestError, match="only admins"):
            read(served.seen_by(READER), "db@run:1")


@pytest.mark.parametrize("then", ["rename", "drop the column", "remove the job"])
def test_a_rule_holds_for_history_after_its_column_has_moved_on(ingest, sqlite, then):
    dataset = ingest(sqlite, TABLES)
    if then == "rename":
        ingest(sqlite, "ALTER TABLE person RENAME ssn TO code", renames={"person.ssn": "code"})
    dataset.jobs.set("person", mask="code" if then == "rename" else "ssn")
    if then == "drop the column":
        ingest(sqlite, "ALTER TABLE person DROP ssn")
    elif then == "remove the job":
        dataset.jobs.remove("person")
    with pytest.raises(ConflictError, match="has ssn, which is now hidden"):
        dataset.editions.rollback(1)


def test_filtered_rows_leave_at_the_next_publish_and_no_rollback_brings_them(workspace, ingest, sqlite):
    dataset = ingest(sqlite, TABLES)
    mart = workspace.graphmarts.create("mart", "db")
    assert (
        "Runs 1 still hold data that the filter" in dataset.jobs.set("person", filter="consent = 1").notes[0]
    )
    dataset.publish(jobs="pay")
    assert list(values(dataset, "Person.ssn").values()) == ["open"] and b"secret" not in exported(mart)
    for refused in (
        lambda: dataset.editions.rollback(1),
        lambda: dataset.editions.save("q3", origin="run:1"),
    ):
        with pytest.raises(ConflictError, match="the filter of person"):
            refused()


def test_a_job_that_fails_does_not_keep_its_filtered_rows(ingest, sqlite):
    dataset = ingest(sqlite, TABLES)
    dataset.jobs.set("person", filter="consent = 1")
    sqlite.run("ALTER TABLE person DROP city")
    with pytest.raises(JobsFailedError):
        dataset.publish()
    assert b"secret" not in exported(dataset) and b"high" in exported(dataset)


def test_what_is_unticked_or_masked_in_the_browser_goes_with_publish_all(workspace, ingest, sqlite):
    dataset = ingest(sqlite, TABLES)
    with web_client(workspace) as client:
        started = client.submit("/sources/db/choose-columns", table="person", leave="ssn")
        client.finish(started)
        assert "Runs 1 still hold the values of person.ssn" in client.page(started.request.path)
        client.finish(client.submit("/sources/db/choose-tables", leave="pay"))
        again = client.post("/api/sources/db/choose-columns", json={"table": "person", "leave": ["consent"]})
        assert "person.consent" in str(client.finish(again)["notes"])
        page = client.submit("/pipelines/db/column-rules", job="person", rule="mask", column="city").text
        assert "Runs 1 still hold" in page and "person.city" in page
        assert client.finish(client.submit("/pipelines/db/publish-all"))["status"] == "succeeded"
    assert not [each for each in (b"secret", b"high", b"Rome") if each in exported(dataset)]
    workspace.sources["db"].choose_columns("person", take="ssn")
    dataset.publish()
    assert b"secret" in exported(dataset)


def test_a_partition_that_is_unticked_leaves_its_table_and_its_history(workspace, ingest, postgresql):
    script = """CREATE TABLE visit (id int PRIMARY KEY, place text) PARTITION BY LIST (id);
        CREATE TABLE visit1 PARTITION OF visit FOR VALUES IN (1); CREATE TABLE visit2 PARTITION OF visit DEFAULT;
        INSERT INTO visit VALUES (1, 'secret'), (2, 'open'); CREATE VIEW visited AS SELECT place AS a FROM visit"""
    dataset = ingest(postgresql, script, tables="*")
    workspace.sources["db"].choose_tables(leave="visit1")
    dataset.publish()
    assert b"secret" not in exported(dataset) and list(values(dataset, "Visit.place").values()) == ["open"]
    with pytest.raises(ConflictError):
        dataset.editions.rollback(1)


@pytest.mark.parametrize("load", ["full", "incremental"])
def test_a_row_that_stops_meeting_the_filter_is_hidden_in_history_and_a_deleted_one_is_not(
    workspace, ingest, sqlite, load
):
    dataset = ingest(
        sqlite,
        f"{TABLES}; UPDATE person SET consent = 1; INSERT INTO person VALUES (3, 1, '', '')",
        publish=False,
    )
    dataset.jobs.set("person", filter="consent = 1", mode="merge")
    dataset.publish()
    mart = workspace.graphmarts.create("mart", "db")
    sqlite.run("DELETE FROM person WHERE id = 3")
    dataset.publish(load=load)
    dataset.editions.rollback(1)
    sqlite.run("UPDATE person SET consent = 0 WHERE id = 2")
    latest = dataset.publish(load=load).number
    assert b"secret" not in exported(mart)
    dataset.publish()
    dataset.editions.rollback(latest)
    with pytest.raises(ConflictError, match="the filter of person"):
        dataset.editions.rollback(1)


@pytest.mark.parametrize(
    ("rename", "job", "column"),
    [("RENAME ssn TO nino", "person", "nino"), ("RENAME TO people", "people", "ssn")],
)
def test_a_mask_after_a_rename_that_was_not_declared_closes_history(ingest, sqlite, rename, job, column):
    ingest(sqlite, TABLES)
    dataset = ingest(sqlite, f"ALTER TABLE person {rename}")
    dataset.jobs.set(job, mask=column)
    dataset.publish()
    assert b"secret" not in exported(dataset)
    with pytest.raises(ConflictError, match="has ssn"):
        dataset.editions.rollback(1)


def test_a_mask_takes_effect_although_the_source_cannot_be_reached(ingest, sqlite, tmp_path):
    dataset = ingest(sqlite, TABLES)
    dataset.jobs.set("person", mask="ssn")
    next(tmp_path.glob("db*.sqlite")).unlink()
    with pytest.raises(JobsFailedError):
        dataset.publish()
    assert b"secret" not in exported(dataset) and b"Rome" in exported(dataset)


def test_a_table_that_is_merely_no_longer_selected_leaves_history_open(ingest, sqlite):
    ingest(sqlite, TABLES)
    dataset = ingest(sqlite, tables="person", regenerate_mappings=True)
    dataset.editions.rollback(1)
    assert b"high" in exported(dataset)


def test_the_catalog_loses_the_terms_that_earlier_editions_make_from_hidden_values(
    workspace, ingest, sqlite, mapping
):
    dataset = ingest(sqlite, PERSON)
    own = """<#P> rr:logicalTable [ rr:tableName "person" ] ;
        rr:subjectMap [ rr:template "urn:p:{id}" ; rr:class ex:Person ] ;
        rr:predicateObjectMap [ rr:predicateMap [ rr:template "urn:has:{ssn}" ] ; rr:object "yes" ] ,
            [ rr:predicate <http://www.w3.org/1999/02/22-rdf-syntax-ns#type> ;
              rr:objectMap [ rr:template "urn:kind:{ssn}" ] ] ."""
    dataset.jobs.set("person", mapping=mapping(own))
    dataset.publish()
    dataset.editions.save("q3")
    mart = workspace.graphmarts.create("old", "db@q3")
    token = workspace.access.add_token("reader", role="reader")

    def seen():
        query = {"query": "SELECT * { GRAPH ?g { ?s ?p ?o } }"}
        with web_client(workspace) as client:
            return client.get("/sparql", query_string=query, auth=("", token)).text

    assert "q3/class/urn%3Akind%3Asecret" in seen()
    dataset.jobs.set("person", mask="ssn")
    dataset.publish()
    assert "secret" not in (text := seen()) and "q3/class/" in text
    mart.refresh()
    assert "secret" not in seen()
