"""The names that users give for editions: `shop`, `shop@q3` and `shop@run:7`."""

import re

import sqlalchemy as sa

from graphingest.errors import NotFoundError, UsageError
from graphingest.graphs.components import Graph
from graphingest.records.datasets import get_dataset
from graphingest.records.editions import default_edition, edition_of_run, load_edition
from graphingest.records.runs import get_run
from graphingest.records.saved_editions import get_saved


def find_edition(connection: sa.Connection, name: str) -> tuple[str, int | None]:
    """The dataset and the edition that a name means. The edition is None before the first publish."""
    dataset, _, version = (name, "", "") if "://" in name else name.partition("@")
    get_dataset(connection, dataset)
    if version in ("", "default"):
        return dataset, default_edition(connection, dataset)
    if not (match := re.fullmatch("run:([0-9]{1,18})", version)):
        return dataset, get_saved(connection, dataset, version).edition
    run = get_run(connection, int(match[1]), dataset)
    if (edition := edition_of_run(connection, run.number)) is None:
        raise NotFoundError(
            f"Run {run.number} left no edition, since it did not finish.", "See `graphingest run list`."
        )
    return dataset, edition


def load_named_edition(connection: sa.Connection, name: str) -> Graph:
    """The edition that a name means, which must have been published."""
    dataset, edition = find_edition(connection, name)
    if edition is None:
        raise UsageError(
            f"Dataset {dataset} has not been published yet.", f"Run `graphingest publish {dataset}`."
        )
    return load_edition(connection, edition)
