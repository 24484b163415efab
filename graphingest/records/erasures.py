"""The records of erasures."""

from dataclasses import replace

import sqlalchemy as sa

from graphingest.model.erasures import Erasure
from graphingest.records import tables
from graphingest.records.database import from_json, to_json


def load_erasures(connection: sa.Connection, dataset: str) -> tuple[Erasure, ...]:
    """A dataset's erasures, oldest first."""
    query = tables.erasures.select().filter_by(dataset=dataset).order_by("id")
    return tuple(
        replace(from_json(Erasure, row.document), number=row.id) for row in connection.execute(query)
    )


def save_erasure(connection: sa.Connection, dataset: str, erasure: Erasure) -> int:
    """Add an erasure, or replace the one with its number. Gives that number."""
    row = {"id": erasure.number or None, "dataset": dataset, "document": to_json(erasure)}
    return connection.execute(tables.erasures.insert().prefix_with("OR REPLACE"), row).lastrowid


def delete_erasure(connection: sa.Connection, number: int) -> None:
    """Forget an erasure."""
    connection.execute(tables.erasures.delete().filter_by(id=number))
