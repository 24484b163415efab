"""Questions about stored rows: are keys unique, which values do not fit, did anything change."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from graphingest.storage.engine import Engine
from graphingest.storage.executors import units_for
from graphingest.storage.misfits import MisfitExample, Misfits
from graphingest.storage.rowsets import ColumnSql, Rowset, rowset_sql, same_values_sql

_EXAMPLES = 5
_EXAMPLE_LENGTH = 80


def _columns(rowset: Rowset, names: Sequence[str], alias: str = "r") -> list[ColumnSql]:
    return [ColumnSql(rowset.by_name[name], alias) for name in names]


def repeated_key(rowset: Rowset, key: Sequence[str], engine: Engine) -> str | None:
    """A value of the key that two rows share, if there is one."""
    columns = _columns(rowset, key)
    rows = f"{rowset_sql(rowset, engine)} r WHERE {' AND '.join(column.present for column in columns)}"
    values = ", ".join(column.identity for column in columns)
    # Most tables come in the order of their key. Seeing that takes a tenth of the time, and no memory.
    descent = f"SELECT 1 FROM {rows} QUALIFY row({values}) <= lag(row({values})) OVER () LIMIT 1"
    if units_for(rowset.rows) > 1 and not engine.rows(descent):
        return None
    shown = ", ".join(f"min({column.identity})::VARCHAR" for column in columns)
    found = engine.rows(f"SELECT {shown} FROM {rows} GROUP BY {values} HAVING count(*) > 1 LIMIT 1")
    return ", ".join(found[0]) if found else None


def key_text_sql(rowset: Rowset, alias: str) -> str:
    """An expression for a row's key as it is shown."""
    columns = _columns(rowset, rowset.keys[0] if rowset.keys else (), alias)
    return f"concat_ws('/', {', '.join(column.lexical for column in columns)})" if columns else "''"


def checksum(rowset: Rowset, names: Sequence[str], engine: Engine) -> str:
    """A digest of these columns of all rows, whatever their order: the sum of the rows' MD5 digests."""
    values = (
        f"if({each.misfit}, '!', ''), coalesce(to_json({each.lexical})::VARCHAR, '-')"
        for each in _columns(rowset, sorted(names))
    )
    total = engine.number(
        f"SELECT sum(md5_number_lower(concat({', '.join(values)}))) FROM {rowset_sql(rowset, engine)} r"
    )
    return f"{total % 2**64:016x}"


def find_misfits(
    rowset: Rowset, table: str, engine: Engine, published: Mapping[str, tuple[str, str]]
) -> tuple[Misfits, ...]:
    """A report for each column that has values that do not fit.

    `published` has the stored columns to look at, each with the source's column and what is expected of it.
    """
    key = key_text_sql(rowset, "r")
    reports = []
    for column in rowset.columns:
        if column.misfits and column.name in published:
            sql = ColumnSql(column, "r")
            found = engine.rows(
                f"SELECT {key}, left({sql.lexical}, {_EXAMPLE_LENGTH}) "
                f"FROM {rowset_sql(rowset, engine)} r "
                f"WHERE {sql.misfit} ORDER BY ALL LIMIT {_EXAMPLES}"
            )
            examples = tuple(MisfitExample(*row) for row in found)
            reports.append(Misfits(table, *published[column.name], column.misfits, examples))
    return tuple(reports)


def same_rows(old: Rowset, new: Rowset, engine: Engine) -> bool:
    """Whether two rowsets hold the same set of rows, in any order."""
    if replace(old, files=(), row_bytes=0, group_bytes=0) != replace(
        new, files=(), row_bytes=0, group_bytes=0
    ):
        return False
    if [file.sha256 for file in old.files] == [file.sha256 for file in new.files]:
        return True
    names = list(new.by_name)
    old_sql, new_sql = rowset_sql(old, engine), rowset_sql(new, engine)
    # Different sums of hashes prove a change cheaply. Equal ones prove nothing, so the rows are compared.
    fingerprint = f"SELECT sum(hash({', '.join(column.identity for column in _columns(new, names))})) FROM"
    if engine.number(f"{fingerprint} {old_sql} r") != engine.number(f"{fingerprint} {new_sql} r"):
        return False
    condition = same_values_sql(zip(_columns(old, names, "a"), _columns(new, names, "b"), strict=True))
    # Both have as many rows, so if a key tells those apart, one cannot hold the other's and more.
    is_keyed = any(not any(new.by_name[name].nulls for name in key) for key in new.keys)
    sides = [(old_sql, new_sql)] if is_keyed else [(old_sql, new_sql), (new_sql, old_sql)]
    return not any(
        engine.rows(f"SELECT 1 FROM {left} a ANTI JOIN {right} b ON {condition} LIMIT 1")
        for left, right in sides
    )
