"""The records of saved queries, which belong to a dataset or a graphmart."""

from dataclasses import dataclass

import sqlalchemy as sa

from graphingest.errors import NotFoundError
from graphingest.records import tables


@dataclass(frozen=True)
class StoredQuery:
    """A named query of the dataset or graphmart `owner`."""

    owner: str
    name: str
    sparql: str
    description: str


def list_queries(connection: sa.Connection, owner: str | None = None) -> list[StoredQuery]:
    """The queries of one owner, or of all."""
    query = tables.saved_queries.select().order_by(tables.saved_queries.c.owner, tables.saved_queries.c.name)
    return [StoredQuery(*row) for row in connection.execute(query.filter_by(owner=owner) if owner else query)]


def get_query(connection: sa.Connection, owner: str, name: str) -> StoredQuery:
    """The owner's query with this name."""
    known = {each.name: each for each in list_queries(connection, owner)}
    if name not in known:
        raise NotFoundError(f'{owner} has no saved query "{name}".', name=name, known=known)
    return known[name]


def save_query(connection: sa.Connection, query: StoredQuery) -> None:
    """Add or replace a query."""
    connection.execute(tables.saved_queries.insert().prefix_with("OR REPLACE"), vars(query))


def delete_queries(connection: sa.Connection, owner: str, name: str | None = None) -> None:
    """Forget one of the owner's queries, or all."""
    statement = tables.saved_queries.delete().filter_by(owner=owner)
    connection.execute(statement if name is None else statement.filter_by(name=name))
