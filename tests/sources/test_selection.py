import pytest

from graphingest import ConflictError, NotFoundError, SourceError, UsageError
from tests.support.graphs import exported, files_under, subjects, values

USERS = """
    CREATE TABLE users (id INTEGER PRIMARY KEY, email VARCHAR(20), password_hash VARCHAR(20), "apiKey" VARCHAR(20),
        secretary VARCHAR(20), has_password INTEGER);
    CREATE TABLE user_log (id INTEGER PRIMARY KEY, user_id INTEGER, FOREIGN KEY (user_id) REFERENCES users (id));
    CREATE VIEW user_emails AS SELECT email FROM users;
    INSERT INTO users VALUES (1, 'a@example.com', 'hunter2', 'key-123', 'desk', 1); INSERT INTO user_log VALUES (1, 1)
"""


def jobs(dataset):
    return [job.name for job in dataset.jobs]


def properties(dataset, class_name):
    rows = dataset.query(
        f"SELECT ?label {{ GRAPH ?g {{ ?p rdfs:domain :{class_name} ; rdfs:label ?label }} }}"
    )
    return sorted(row["label"] for row in rows)


def test_views_are_taken_only_when_selected(ingest, database):
    assert jobs(ingest(database, USERS)) == ["user_log", "users"]
    dataset = ingest(database, tables="user_emails")
    assert jobs(dataset) == ["user_emails", "user_log", "users"]
    assert list(values(dataset, "UserEmails.email").values()) == ["a@example.com"]


def test_exclusion_wins(ingest, sqlite):
    dataset = ingest(
        sqlite,
        USERS,
        tables="USER*",
        exclude_tables=["user_l?g", "main.user_emails"],
        columns="users.*",
        exclude_columns="*mail",
    )
    assert jobs(dataset) == ["users"]
    assert properties(dataset, "Users") == ["has_password", "id", "secretary"]


def test_column_patterns_narrow_only_their_tables(ingest, sqlite):
    dataset = ingest(sqlite, USERS, columns=["users.id", "users.e*"])
    assert properties(dataset, "Users") == ["email", "id"]
    assert properties(dataset, "UserLog") == ["id", "user", "user_id"]


def test_credentials_are_left_unread_with_a_note(workspace, database):
    database.run(USERS)
    result = workspace.ingest(database.url, columns="*")
    assert properties(result.dataset, "Users") == ["email", "has_password", "id", "secretary"]
    assert [note.split()[0] for note in result.notes] == ["users.password_hash", "users.apiKey"]
    assert b"hunter2" not in exported(result.dataset)


def test_a_credential_is_read_when_named_and_the_rest_stays(ingest, sqlite):
    dataset = ingest(sqlite, USERS, columns="users.password_hash")
    assert properties(dataset, "Users") == ["email", "has_password", "id", "password_hash", "secretary"]


def test_an_unread_column_needs_no_privilege(ingest, postgresql):
    postgresql.run(
        f"{USERS}; CREATE ROLE narrow LOGIN PASSWORD 'pw'; GRANT SELECT (id, email) ON users TO narrow"
    )
    postgresql.url = "postgresql://narrow:pw@" + postgresql.url.partition("@")[2]
    assert subjects(ingest(postgresql, tables="users", columns=["id", "email"]), "Users") == ["Users/1"]


def test_an_excluded_key_is_in_no_iri(ingest, sqlite):
    dataset = ingest(sqlite, USERS, exclude_columns="users.id")
    assert subjects(dataset, "Users") != ["Users/1"]
    assert properties(dataset, "UserLog") == ["id", "user_id"]


def test_what_is_excluded_later_leaves_the_edition(ingest, sqlite):
    ingest(sqlite, USERS)
    dataset = ingest(sqlite, exclude_tables="user_log", exclude_columns="users.email")
    assert jobs(dataset) == ["users"]
    assert values(dataset, "Users.email") == values(dataset, "UserLog.id") == {}
    dataset = ingest(sqlite, tables="user_log", columns="users.email")
    assert len(values(dataset, "Users.email")) == len(values(dataset, "UserLog.user")) == 1
    assert "secretary" in properties(dataset, "Users")


@pytest.mark.parametrize(
    ("option", "name", "meant"),
    [
        ("tables", "usres", "users"),
        ("exclude_tables", "userlog", "user_log"),
        ("exclude_columns", "users.emial", "users.email"),
        ("schemas", "mian", "main"),
    ],
)
def test_a_name_that_matches_nothing_is_refused(ingest, sqlite, workspace, option, name, meant):
    with pytest.raises(NotFoundError, match=f'"{name}".*\nDid you mean "{meant}"'):
        ingest(sqlite, USERS, **{option: name})
    assert workspace.sources.list() == [] and files_under(workspace.path) == ["records.sqlite"]


def test_a_selection_of_nothing_is_refused(ingest, sqlite):
    with pytest.raises(SourceError, match="takes no table"):
        ingest(sqlite, USERS, tables="x*")


def test_sqlite_search_indexes_are_not_tables(ingest, sqlite):
    assert jobs(ingest(sqlite, f"{USERS}; CREATE VIRTUAL TABLE search USING fts5(body)")) == [
        "user_log",
        "users",
    ]


SCHEMAS = """
    CREATE SCHEMA s1; CREATE SCHEMA s2;
    CREATE TABLE s1.t (id int PRIMARY KEY); CREATE TABLE s2.t (id int PRIMARY KEY, t_id int REFERENCES s1.t);
    CREATE TABLE "s1.t" (id int PRIMARY KEY);
    INSERT INTO s1.t VALUES (1); INSERT INTO s2.t VALUES (2, 1); INSERT INTO "s1.t" VALUES (3)
"""


def test_other_schemas_are_named_and_not_read(workspace, postgresql):
    postgresql.run(SCHEMAS)
    result = workspace.ingest(postgresql.url)
    assert jobs(result.dataset) == ["s1.t"] and "not read: s1, s2" in result.notes[0]


def test_tables_of_several_schemas_stay_apart(ingest, postgresql, workspace):
    dataset = ingest(postgresql, SCHEMAS, schemas="*")
    assert {job.name: job.class_name for job in dataset.jobs} == {
        '"s1.t"': "S1T",
        "s1.t": "S1T_2",
        "s2.t": "S2T",
    }
    assert values(dataset, "S2T.t") == {"2": "S1T_2/1"}
    assert [each.schema.name for each in workspace.sources["db"].schemas()] == ["public", "s1", "s2"]


def test_a_schema_added_later_keeps_the_default_one(ingest, postgresql):
    ingest(postgresql, SCHEMAS)
    dataset = ingest(postgresql, schemas="s2")
    assert [(job.table, job.state) for job in dataset.jobs] == [("s1.t", "published"), ("s2.t", "published")]
    assert subjects(dataset, "S1T") == ["S1T/3"]


def test_mysql_databases_are_schemas(ingest, mariadb, new_mariadb):
    other = new_mariadb()
    other.run("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)")
    name, own = other.url.rpartition("/")[2], mariadb.url.rpartition("/")[2]
    script = f"CREATE TABLE u (id int PRIMARY KEY, t_id int, FOREIGN KEY (t_id) REFERENCES {name}.t (id)); INSERT INTO u VALUES (5, 1)"
    assert values(ingest(mariadb, script, schemas=[own, name]), "U.t") == {"5": "T/1"}


def test_lifting_an_exclusion_does_not_narrow_its_table(ingest, sqlite):
    ingest(sqlite, USERS, columns="user_log.id", exclude_columns="users.email")
    assert properties(ingest(sqlite, columns="users.email"), "Users") == [
        "email",
        "has_password",
        "id",
        "secretary",
    ]


def test_an_exclusion_reaches_a_table_that_has_gone(ingest, sqlite):
    ingest(sqlite, USERS)
    ingest(sqlite, "DROP VIEW user_emails; DROP TABLE users")
    dataset = ingest(sqlite, exclude_columns="users.email")
    assert (values(dataset, "Users.email"), values(dataset, "Users.secretary")) == ({}, {"1": "desk"})
    assert jobs(ingest(sqlite, exclude_tables="users")) == ["user_log"]


def test_an_exclusion_reaches_an_inheriting_table(ingest, postgresql):
    script = "CREATE TABLE person (id int, ssn text); CREATE TABLE staff (desk text) INHERITS (person)"
    assert properties(ingest(postgresql, script, exclude_columns="person.ssn"), "Staff") == ["desk", "id"]


def test_one_datasets_patterns_do_not_change_another(ingest, sqlite):
    ingest(sqlite, USERS)
    with pytest.raises(ConflictError, match="another --name"):
        ingest(sqlite, dataset="second", tables="users")


def test_an_empty_list_does_not_mean_everything(ingest, sqlite):
    with pytest.raises(UsageError, match="list of tables is empty"):
        ingest(sqlite, USERS, tables=[])


def test_which_names_are_credentials(ingest, sqlite):
    secret = [
        "hashedpassword",
        "password1",
        "PasswordResetToken",
        "api_key_value",
        "old_passwords",
        "client_secret",
    ]
    harmless = ["password_changed_at", "secret_santa", "token_count"]
    assert properties(ingest(sqlite, f"CREATE TABLE t ({', '.join(secret + harmless)})"), "T") == harmless


def test_a_changed_search_path_changes_no_meaning(ingest, postgresql):
    name = postgresql.url.rpartition("/")[2]
    script = f"{SCHEMAS}; CREATE TABLE t (id int PRIMARY KEY, s_id int REFERENCES s1.t); INSERT INTO t VALUES (9, 1)"
    before = exported(dataset := ingest(postgresql, script, schemas="*"), "model")
    postgresql.run(f"ALTER DATABASE {name} SET search_path = s1, public")
    assert dataset.publish().added == 0
    assert exported(ingest(postgresql), "model") == before and subjects(dataset, "T") == ["T/9"]


def test_an_exclusion_that_matches_nothing_is_pointed_out(workspace, shop_file):
    notes = workspace.ingest(shop_file.url, exclude_columns=["*nmae", "*name"], publish=False).notes
    assert [each for each in notes if "exclusion" in each] == ["The exclusion '*nmae' matches no column yet."]
