import sqlite3
from contextlib import closing

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from graphingest import WorkspaceError
from graphingest.records.tables import FORMAT_VERSION, metadata


def test_the_migrations_lead_to_the_tables_that_the_code_uses(workspace):
    workspace.set()
    with sa.create_engine(
        f"sqlite:///{workspace.path}/records.sqlite", poolclass=sa.NullPool
    ).connect() as connection:
        context = MigrationContext.configure(connection)
        assert compare_metadata(context, metadata) == []
        assert context.get_current_revision() == str(FORMAT_VERSION)
        assert connection.exec_driver_sql("PRAGMA user_version").scalar() == FORMAT_VERSION


def test_only_its_owner_can_enter_a_new_workspace(workspace):
    workspace.set()
    assert workspace.path.stat().st_mode & 0o777 == 0o700


def test_a_newer_format_is_refused(workspace):
    workspace.set()
    with closing(sqlite3.connect(workspace.path / "records.sqlite")) as connection:
        connection.execute(f"PRAGMA user_version = {FORMAT_VERSION + 1}")
    with pytest.raises(WorkspaceError, match="Upgrade graphingest"):
        workspace.datasets.list()


def test_damaged_records_are_named(workspace):
    workspace.set()
    (workspace.path / "records.sqlite").write_bytes(b"not records" * 100)
    with pytest.raises(WorkspaceError, match="records are damaged"):
        workspace.datasets.list()
