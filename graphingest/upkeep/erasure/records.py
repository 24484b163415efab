"""Tells the records of an RML mapping's document apart, each of which may have several rows."""

from collections.abc import Iterator, Sequence

from graphingest.errors import Message
from graphingest.policy.columns import target_of
from graphingest.sources.logical.description import FURTHER_ROW, outer_column
from graphingest.storage.engine import Engine
from graphingest.storage.rowsets import ColumnSql, Rowset, rowset_sql
from graphingest.upkeep.erasure.history import History


def record_key(history: History, engine: Engine) -> tuple[str, ...]:
    """The references of a subject, if in every run each record has one value of them that no other has."""
    for key in target_of(history.job).table.keys:
        having = list(_versions(history, key))
        if having and all(_names_records(rows, key, engine) for rows in having):
            return key
    return ()


def remains_of_records(history: History, key: Sequence[str], asked: Sequence[str]) -> Iterator[str]:
    """What may be left of the records that an erasure catches by the `asked` columns."""
    job = history.job.name
    if not key and _has_values(history, FURTHER_ROW):
        yield (
            f"No subject tells the records of {job} apart, so one with several values for "
            f"{', '.join(asked)} keeps its rows for the others. "
            + Message("To erase all of it, give {by=} a reference that has one value.")
        )
    if _has_values(history, outer_column(job)):
        yield f"Records of {job} lie within each other. Those within an erased one stay, until erased too."


def _has_values(history: History, column: str) -> bool:
    return any(rows.by_name[column].nulls < rows.rows for rows in _versions(history, [column]))


def varies_in_records(history: History, key: Sequence[str], columns: Sequence[str], engine: Engine) -> bool:
    """Whether the rows of any one record differ in these columns."""
    return any(
        engine.number(
            f"SELECT count(DISTINCT {_values(rows, [*key, *columns])}) "
            f"- count(DISTINCT {_values(rows, key)}) FROM {rowset_sql(rows, engine)} r"
        )
        for rows in _versions(history, [*key, *columns])
    )


def _versions(history: History, columns: Sequence[str]) -> Iterator[Rowset]:
    own = (each.rows for each in history.components.values() if each.job.name == history.job.name)
    return (rows for rows in own if rows.by_name.keys() >= {FURTHER_ROW, *columns})


def _values(rows: Rowset, columns: Sequence[str]) -> str:
    return f"[{', '.join(ColumnSql(rows.by_name[name], 'r').lexical for name in columns)}]"


def _names_records(rows: Rowset, key: Sequence[str], engine: Engine) -> bool:
    further, *parts = (ColumnSql(rows.by_name[name], "r").present for name in (FURTHER_ROW, *key))
    values, is_first = _values(rows, key), f"NOT ({further}) AND {' AND '.join(parts)}"
    return not engine.number(
        f"SELECT count(*) FROM (SELECT 1 FROM {rowset_sql(rows, engine)} r GROUP BY {values} "
        f"HAVING count(*) FILTER ({is_first}) <> 1)"
    )
