import pytest

from tests.upkeep.history import TABLE


@pytest.fixture
def db(ingest, sqlite):
    """The dataset of the tables `t`, which can be loaded in increments, and `u`."""
    dataset = ingest(sqlite, TABLE)
    dataset.jobs.set("t", cursor="modified")
    return dataset
