"""Adding, uploading, looking into and selecting from a source before it is ingested."""

import io
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import graphingest
from graphingest.errors import ConflictError, NotFoundError, SourceError, UsageError

SCHEMA = """
CREATE TABLE person (id INTEGER PRIMARY KEY, name TEXT, email TEXT, password TEXT, pay DECIMAL(9, 2));
CREATE TABLE visit (id INTEGER PRIMARY KEY, person_id INTEGER REFERENCES person (id), place TEXT);
CREATE TABLE tmp_a (x); CREATE TABLE tmp_b (x);
CREATE VIEW contacts AS SELECT name, email FROM person;
INSERT INTO person VALUES (1, 'Ann', 'ann@example.com', 'hunter2', 1.5), (2, 'Bo', NULL, 'x', 'n/a');
INSERT INTO visit VALUES (1, 1, 'Oslo'), (2, 2, 'Rome');
"""


@pytest.fixture
def club_file(tmp_path):
    with closing(sqlite3.connect(tmp_path / "club.sqlite")) as connection:
        connection.executescript(SCHEMA)
    return tmp_path / "club.sqlite"


@pytest.fixture
def club(workspace, club_file):
    return workspace.sources.add(club_file)


def file(name, text):
    return name, io.BytesIO(text.encode())


def selected(source):
    return [each.label for each in source.tables() if each.selected]


def test_testing_a_connection_records_nothing(workspace, club_file):
    found = workspace.sources.test(club_file)
    assert (found.kind, found.schemas, found.tables) == ("sqlite", ("main",), 5)
    with pytest.raises(SourceError):
        workspace.sources.add(club_file.with_name("absent.sqlite"))
    assert not workspace.path.exists()


def test_an_added_source_has_schemas_and_no_dataset(workspace, club, club_file):
    assert [t.name for t in club.schemas()[0].schema.tables] == ["person", "tmp_a", "tmp_b", "visit"]
    assert workspace.datasets.list() == []
    assert club.ingest_options().is_new
    with pytest.raises(ConflictError, match="already a source"):
        workspace.sources.add(club_file)


def test_the_first_ingest_of_an_added_source_takes_only_the_tables_named(workspace, club):
    result = workspace.ingest(
        "club", dataset="d", tables="visit", on_type_mismatch="new-property", publish=False
    )
    assert [job.name for job in result.dataset.jobs] == ["visit"]
    options = club.ingest_options()
    assert (options.dataset, options.schemas, options.on_type_mismatch) == ("d", ("main",), "new-property")


def test_chosen_tables_and_columns_reach_the_next_ingest(workspace, club):
    club.choose_tables(take="contacts", leave=["tmp_a", "tmp_b", "visit"])
    club.choose_tables(take="visit", leave="contacts")
    club.choose_columns("person", take="password", leave=["email", "pay"])
    selection = club.choose_columns("person", take="pay")
    assert (selection.tables, selection.exclude_tables) == ((), ("tmp_a", "tmp_b", "contacts"))
    dataset = workspace.ingest("club", defer_store=True).dataset
    found = dataset.query("SELECT DISTINCT ?p { ?s a :Person ; ?p ?o }")
    assert {row["p"].rpartition("#")[2].removeprefix("Person.") for row in found} == {
        "type",
        "label",
        "id",
        "name",
        "password",
        "pay",
    }
    assert [job.name for job in dataset.jobs] == ["person", "visit"]


def test_a_choice_that_a_pattern_forbids_is_refused(club):
    club.select(exclude_tables="tmp_*", exclude_columns="email")
    with pytest.raises(UsageError, match="tmp_a cannot be taken"):
        club.choose_tables(take="tmp_a")
    with pytest.raises(UsageError, match="email cannot be taken"):
        club.choose_columns("person", take="email")
    with pytest.raises(NotFoundError, match="emial"):
        club.select(exclude_columns="person.emial")
    assert selected(club) == ["person", "visit"]
    club.select(tables="tmp_*", queries={"one": "SELECT 1 AS n"})
    assert selected(club) == ["tmp_a", "tmp_b", "one"]
    assert club.sample("one").rows == (("1",),)


def test_a_sample_leaves_out_what_is_excluded(club):
    assert club.sample("person").rows == (("1", "Ann", "ann@example.com", "1.5"), ("2", "Bo", None, "n/a"))
    club.select(exclude_columns="person.email", exclude_tables="visit")
    assert club.sample("person", rows=1).rows == (("1", "Ann", "1.5"),)
    assert club.sample("visit").rows == club.sample("contacts").rows == ()


def test_each_database_limits_a_sample_itself(workspace, ingest, database):
    ingest(
        database,
        "CREATE TABLE t (id INT PRIMARY KEY, day DATE); INSERT INTO t VALUES (1, '2024-02-29'), (2, NULL);",
        publish=False,
    )
    (source,) = workspace.sources
    assert source.sample("t", rows=1).rows == (("1", "2024-02-29"),)
    source.choose_columns("t", leave="day")
    assert source.sample("t").rows == (("1",), ("2",))


def test_a_sample_obeys_load_rules_also_in_tables_without_a_job(workspace, club):
    jobs = workspace.ingest("club", tables="person", publish=False).dataset.jobs
    jobs.set("person", mask=["email", "id"], drop="pay", filter="name <> 'Bo'")
    club.choose_tables(take=["visit", "contacts"])
    person = club.sample("person")
    assert person.rows == (("Ann",),)
    assert [each.caution for each in person.columns] == ["masked", None, "masked", "credential", "dropped"]
    assert club.sample("contacts").sampled == ()  # It has no key by which the filter could be applied.
    assert "person_id" not in club.sample("visit").sampled
    jobs.reset("person", "filter")
    assert club.sample("contacts").sampled == ("name",)


def test_a_sample_withholds_what_may_be_a_hidden_column_renamed(workspace, club, club_file):
    workspace.ingest("club", exclude_columns="person.email", publish=False)
    with closing(sqlite3.connect(club_file)) as connection:
        connection.executescript(
            "CREATE TABLE copy AS SELECT * FROM person; ALTER TABLE person RENAME email TO mail"
        )
    assert club.sample("person").sampled == club.sample("copy").sampled == ("id", "name", "pay")


def test_a_sample_brings_back_nothing_that_was_erased(workspace, club):
    erasures = workspace.ingest(
        "club", tables=["person", "visit", "contacts"], defer_store=True
    ).dataset.erasures
    erasures.erase("person", column="email")
    assert club.sample("person").sampled == ("id", "name", "pay")
    erasures.erase("visit", key=1)
    assert club.sample("visit").rows == club.sample("contacts").rows == ()
    assert len(club.sample("person").rows) == 2


def test_uploads_are_replaced_and_move_with_the_workspace(workspace, tmp_path):
    workspace.sources.upload("crm", file("../../a*.csv", "id,n\n1,x\n"), file("C:\\b.txt", "id\n1\n"))
    workspace.sources.upload("crm", file("A_.csv", "id,n\n1,x\n2,y\n"), file("~$open.xlsx", "Ana"))
    assert [each.name for each in workspace.sources["crm"].uploads()] == ["A_.csv", "b.csv"]
    assert "A_.id" in map(str, workspace.sources["crm"].keys())
    shutil.move(workspace.path, tmp_path / "moved")
    with graphingest.open(tmp_path / "moved") as moved:
        dataset = moved.ingest("crm", defer_store=True).dataset
        assert {job.name: job.rows for job in dataset.jobs} == {"A_": 2, "b": 1}
        dataset.export_configuration(tmp_path / "crm.toml")
        assert not moved.apply(tmp_path / "crm.toml", dry_run=True).plan.differences


@pytest.mark.parametrize(
    ("name", "error"),
    [("a.csv", "empty"), ("b.xlsx", "b.xlsx"), ("run.sh", "cannot be told"), ("c.sqlite", "only file")],
)
def test_an_upload_that_cannot_be_read_changes_nothing(workspace, name, error):
    workspace.sources.upload("crm", file("a.csv", "id\n1\n"))
    with pytest.raises(graphingest.GraphingestError, match=error):
        workspace.sources.upload("crm", file(name, ""))
    assert [each.name for each in workspace.sources["crm"].uploads()] == ["a.csv"]
    assert workspace.sources["crm"].sample("a").rows == (("1",),)


def test_an_uploaded_database_replaces_the_one_before(workspace, club_file):
    workspace.sources.upload("club", club_file)
    with closing(sqlite3.connect(club_file)) as connection:
        connection.execute("DROP TABLE tmp_a")
    (version,) = workspace.sources.upload("club", Path(shutil.copy(club_file, club_file.with_name("v2.db"))))
    assert [str(each) for each in version.changes] == ["table tmp_a removed"]
    assert [each.name for each in workspace.sources["club"].uploads()] == ["v2.db"]
