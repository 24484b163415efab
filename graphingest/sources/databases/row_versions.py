"""Finds the rows of a PostgreSQL table that were written since an earlier snapshot, by their `xmin`.

Every way of writing a row stamps it with its transaction's ID, and freezing leaves that as it is. The values
of a table can also change with no row written, and all of that goes into the table's `identity`.
"""

import json
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial

from graphingest.errors import SourceError
from graphingest.progress import Advance
from graphingest.rdf.datatypes import Kind, ValueType
from graphingest.rdf.quotes import sql_string
from graphingest.sources.databases.base import Database
from graphingest.sources.extraction import in_shares
from graphingest.sources.opened import OpenSource, Reader
from graphingest.sources.schema import Column, Table
from graphingest.sources.shares import LostSnapshotError, Share
from graphingest.storage.row_matchers import short_digest

# `age` counts in 32 signed bits. This leaves room for the transactions that pass during a load.
_MOST_TRANSACTIONS = 2**30
# A restore or a failover starts another server, and a crash resets the statistics. After either, IDs may
# be given twice. Distributed tables and foreign ones have other servers' IDs, and a label can mask values.
# The text of a type that is not built in can change by itself, as when an enum's label is renamed.
_STATE = """
    WITH RECURSIVE tree (oid) AS (
        SELECT {table}::regclass::oid
        UNION SELECT inhrelid FROM pg_inherits JOIN tree ON inhparent = tree.oid)
    SELECT json_build_array(
        md5(concat_ws(' ', pg_postmaster_start_time(), pg_stat_get_bgwriter_stat_reset_time(), current_user,
            current_database(), current_setting('lc_monetary'),
            string_agg(concat_ws(':', c.oid, relfilenode, attnum, a.xmin, d.oid), ' ' ORDER BY c.oid, attnum)
        )),
        txid_snapshot_xmin(txid_current_snapshot()),
        txid_snapshot_xmax(txid_current_snapshot()),
        json_agg(DISTINCT attname) FILTER (
            WHERE typnamespace <> 'pg_catalog'::regnamespace OR typname ~ '^_?(reg|aclitem)')
    )::text AS state
    FROM pg_class c JOIN tree ON tree.oid = c.oid
    JOIN pg_attribute a ON attrelid = c.oid AND attnum > 0 JOIN pg_type ON pg_type.oid = atttypid
    LEFT JOIN pg_attrdef d ON adrelid = c.oid AND adnum = attnum
    HAVING bool_and(relkind IN ('r', 'p') AND NOT EXISTS (SELECT FROM pg_seclabel WHERE objoid = c.oid))
        AND has_table_privilege({table}::regclass, 'SELECT') AND version() NOT LIKE '%-YB-%'
        AND NOT EXISTS (SELECT FROM pg_class WHERE relnamespace = 'pg_catalog'::regnamespace
                        AND relname IN ('pg_dist_partition', 'gp_distribution_policy', 'pgxc_class'))
"""
_STATE_COLUMN = Column("state", "text", ValueType(Kind.STRING))


@dataclass(frozen=True)
class Watermark:
    """Where a snapshot stood: it saw all transactions before `oldest_open`, and none from `next_transaction`.

    Two can be compared if they have one `identity`, which stands for a table and its server. The values of
    the `unversioned` columns can change while no transaction writes their row.
    """

    identity: str
    oldest_open: int
    next_transaction: int
    unversioned: tuple[str, ...] = ()


def read_watermark(source: OpenSource, read: Reader, table: Table) -> Watermark | None:
    """The table's state in the snapshot that has this reader, if its rows' versions can be relied on."""
    source = source.underlying
    is_postgresql = isinstance(source, Database) and source.url.get_backend_name() == "postgresql"
    if not is_postgresql or table.query or table.is_view or table.nested_in:
        return None
    query = _STATE.format(table=sql_string(source.quote(*table.id)))
    state = Table(None, table.name, (_STATE_COLUMN,), query=query)

    def first(shares: Sequence[Share]) -> list[str]:
        return source.executor.map([partial(_texts, shares[0], state)])[0]

    try:
        found = in_shares(first, source, read, state)
    except SourceError as error:  # Some servers only speak PostgreSQL's protocol.
        if isinstance(error, LostSnapshotError) or not source.is_connected():
            raise
        return None
    if not found:
        return None
    identity, oldest_open, next_transaction, unversioned = json.loads(found[0])
    identity += f" {source.location.text} {sorted(source.options.items())}"
    columns = tuple(name for name in table.by_name if name in (unversioned or ()))
    return Watermark(short_digest(identity.encode()), oldest_open, next_transaction, columns)


def _texts(share: Share, table: Table, _advance: Advance) -> list[str]:
    with closing(share.read(table)) as batches:
        return [text for (column,) in batches for text in column.values.to_pylist()]


def written_since_sql(earlier: Watermark | None, now: Watermark | None) -> str | None:
    """A condition for at least the rows written since `earlier`, or None if the two cannot be compared."""
    if not (earlier and now and earlier.identity == now.identity):
        return None
    if not 0 <= now.next_transaction - earlier.oldest_open < _MOST_TRANSACTIONS:
        return None
    # A frozen row from before a wraparound can seem recent, and is then read for nothing.
    return f"age(t.xmin) BETWEEN 0 AND age('{earlier.oldest_open % 2**32}'::xid)"
