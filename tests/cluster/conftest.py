from contextlib import contextmanager

import pytest

import graphingest
from graphingest.storage import executors
from tests.support.dask_cluster import dask_cluster

# The keys are skewed, `p.code` and all of `k` can be NULL, and only the last rows have values that do not fit.
TABLES = """
    CREATE TABLE p (id bigint PRIMARY KEY, code int UNIQUE, name text, born date, v int) WITH (fillfactor = 10);
    INSERT INTO p SELECT CASE WHEN n < 90 THEN n ELSE n * 1e15 END, nullif(n, 7), 'name ' || n,
        CASE WHEN n > 97 THEN 'infinity' ELSE date '2000-01-01' + n END, n FROM generate_series(1, 100) n;
    CREATE TABLE k (code int REFERENCES p (code), born date) WITH (fillfactor = 10);
    INSERT INTO k SELECT nullif(n % 3, 0), CASE WHEN n = 60 THEN date '-infinity' END FROM generate_series(1, 90) n;
    ANALYZE
"""


@pytest.fixture
def unit_rows(monkeypatch):
    """Sets how many rows make a unit of work."""
    return lambda rows: monkeypatch.setattr(executors, "UNIT_ROWS", rows)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    pytest.importorskip("distributed", reason="Dask is missing: install the extra cluster")
    with dask_cluster(tmp_path_factory.mktemp("dask"), workers=2) as running:
        yield running


class Watching(graphingest.Progress):
    """Counts each task's units, and calls `action` with its description whenever it has advanced."""

    def __init__(self, action=lambda _: None):
        self.action, self.counts = action, {}

    @contextmanager
    def task(self, description, unit="", total=None):
        counts = self.counts[description] = []

        def advance(units):
            counts.append(units)
            self.action(description)

        yield advance


def parts(workspace, table, kind="parquet"):
    """The files that ranges or shares of a table have left."""
    return sorted((workspace.path / "data").glob(f"run-*/{kind}/{table}-part*"))


def report(run):
    """All that a run tells of its work, apart from times and the names of files."""
    jobs = [vars(job) | {"seconds": 0, "rejects": bool(job.rejects)} for job in run.jobs]
    return run.status, run.added, run.removed, sorted(run.notes), jobs
