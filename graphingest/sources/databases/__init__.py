"""One module for each kind of database, and a generic one for every other SQLAlchemy dialect."""

from graphingest.sources.databases.base import Database
from graphingest.sources.databases.mysql import MySql
from graphingest.sources.databases.postgresql import PostgreSql
from graphingest.sources.databases.sqlite import Sqlite
from graphingest.sources.location import Location

_BY_BACKEND: dict[str, type[Database]] = {
    "sqlite": Sqlite,
    "postgresql": PostgreSql,
    "mysql": MySql,
    "mariadb": MySql,
}


def open_database(location: Location, default_schema: str | None = None) -> Database:
    """Connect to a source. Use the result in a `with` statement."""
    return _BY_BACKEND.get(location.url().get_backend_name(), Database)(location, default_schema)
