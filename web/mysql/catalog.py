"""The tables as MySQL describes its own: in `information_schema`, and for SHOW."""

import re
from collections.abc import Iterator, Mapping, Sequence

from graphingest.api import Table, TableColumn

Row = dict[str, str | int | None]
COLLATION = "utf8mb4_bin"  # Texts are compared exactly.
_FIRST: Row = {"ordinal_position": 1}
_TYPES = {
    "BIGINT": "bigint",
    "HUGEINT": "decimal(38,0)",
    "DOUBLE": "double",
    "FLOAT": "float",
    "BOOLEAN": "tinyint(1)",
    "DATE": "date",
    "TIME": "time(6)",
    "TIMESTAMP": "datetime(6)",
    "TIMESTAMP WITH TIME ZONE": "timestamp(6)",
    "BLOB": "longblob",
}


def mysql_type(column: TableColumn) -> str:
    """The type, as in CREATE TABLE."""
    if column.type.startswith("DECIMAL"):
        return column.type.lower().replace(" ", "")
    return _TYPES.get(column.type, "text")


def _is_required(table: Table, column: TableColumn) -> bool:
    return column is table.columns[0]


def _link_name(table: Table, column: TableColumn) -> str:
    return f"{table.name}.{column.name}"


def create_table(table: Table) -> str:
    """The text of SHOW CREATE TABLE, in the layout that clients parse. No name has a backquote."""
    lines = [
        f"`{each.name}` {mysql_type(each)} {'NOT NULL' if _is_required(table, each) else 'DEFAULT NULL'}"
        for each in table.columns
    ]
    lines += [f"PRIMARY KEY (`{each}`)" for each in table.key]
    lines += [
        f"CONSTRAINT `{_link_name(table, each)}` FOREIGN KEY (`{each.name}`) "
        f"REFERENCES `{each.references}` (`iri`)"
        for each in table.columns
        if each.references
    ]
    body = ",\n".join(f"  {each}" for each in lines)
    return f"CREATE TABLE `{table.name}` (\n{body}\n) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4"


def schema_rows(databases: Sequence[str]) -> list[Row]:
    """The rows of `schemata`."""
    shared = {"catalog_name": "def", "default_character_set_name": "utf8mb4"}
    return [{"schema_name": each, "default_collation_name": COLLATION, **shared} for each in databases]


def view_rows(view: str, databases: Mapping[str, Sequence[Table]]) -> Iterator[Row]:
    """The rows of one of the `FILLED` views, without the columns that are always NULL."""
    for database, tables in databases.items():
        shared: Row = {f"{each}_catalog": "def" for each in ("table", "constraint", "unique_constraint")}
        shared |= {
            f"{each}_schema": database for each in ("table", "constraint", "unique_constraint", "index")
        }
        for table in tables:
            yield from ({**shared, "table_name": table.name, **row} for row in FILLED[view](database, table))


def _tables(database: str, table: Table) -> Iterator[Row]:
    yield {"table_type": "BASE TABLE", "table_collation": COLLATION, "table_comment": table.comment or ""}


def _columns(database: str, table: Table) -> Iterator[Row]:
    for place, each in enumerate(table.columns, 1):
        name, *sizes = re.findall(r"\w+", whole := mysql_type(each))
        row: Row = {
            "column_name": each.name,
            "ordinal_position": place,
            "is_nullable": "NO" if _is_required(table, each) else "YES",
            "data_type": name,
            "column_type": whole,
            "column_key": "PRI" if each.name in table.key else "MUL" if each.references else "",
            "extra": "",
            "privileges": "select",
            "column_comment": each.comment or "",
        }
        if name == "decimal":
            row |= {"numeric_precision": int(sizes[0]), "numeric_scale": int(sizes[1])}
        elif name == "text":
            row |= {"character_set_name": "utf8mb4", "collation_name": COLLATION}
            row |= dict.fromkeys(["character_maximum_length", "character_octet_length"], 65535)
        elif "time" in name:
            row["datetime_precision"] = 6
        yield row


def _statistics(database: str, table: Table) -> Iterator[Row]:
    for each in table.key:
        yield {
            "index_name": "PRIMARY",
            "non_unique": 0,
            "seq_in_index": 1,
            "column_name": each,
            "nullable": "",
        }


def _keys(database: str, table: Table) -> Iterator[Row]:
    for name in table.key:
        yield {"constraint_name": "PRIMARY", "constraint_type": "PRIMARY KEY", "column_name": name, **_FIRST}
    yield from _links(database, table)


def _links(database: str, table: Table) -> Iterator[Row]:
    for each in (each for each in table.columns if each.references):
        yield {
            "constraint_name": _link_name(table, each),
            "constraint_type": "FOREIGN KEY",
            "column_name": each.name,
            "position_in_unique_constraint": 1,
            "referenced_table_schema": database,
            "referenced_table_name": each.references,
            "referenced_column_name": "iri",
            "unique_constraint_name": "PRIMARY",
            "match_option": "NONE",
            "update_rule": "NO ACTION",
            "delete_rule": "NO ACTION",
            **_FIRST,
        }


FILLED = {
    "tables": _tables,
    "columns": _columns,
    "statistics": _statistics,
    "key_column_usage": _keys,
    "table_constraints": _keys,
    "referential_constraints": _links,
}
