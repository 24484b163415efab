"""The names that users give for editions: `shop` and `shop@run:7`."""

import re

import sqlalchemy as sa

from graphingest.errors import NotFoundError
from graphingest.records.datasets import get_dataset
from graphingest.records.editions import default_edition, edition_of_run
from graphingest.records.runs import get_run


def find_edition(connection: sa.Connection, name: str) -> tuple[str, int | None]:
    """The dataset and the edition that a name means. The edition is None before the first publish."""
    dataset, _, version = (name, "", "") if "://" in name else name.partition("@")
    get_dataset(connection, dataset)
    if version in ("", "default"):
        return dataset, default_edition(connection, dataset)
    if not (match := re.fullmatch("run:([0-9]{1,18})", version)):
        raise NotFoundError(
            f'Dataset {dataset} has no edition "{version}".', f"Give {dataset} or {dataset}@run:NUMBER."
        )
    run = get_run(connection, int(match[1]), dataset)
    if (edition := edition_of_run(connection, run.number)) is None:
        raise NotFoundError(
            f"Run {run.number} left no edition, since it did not finish.", "See `graphingest run list`."
        )
    return dataset, edition
