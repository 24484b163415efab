"""Format 2: identities, the runs in which rows left a filter, and catalog entries that the store lacks."""

import zlib

import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"


def upgrade() -> None:
    """Add the tables, and store errors and logs as JSON, which can hold remedies."""
    for table in ("sources", "datasets", "graphmarts"):
        op.add_column(table, sa.Column("identity", sa.Text(), nullable=True))
    with op.batch_alter_table("deliveries") as deliveries:
        deliveries.alter_column("task", nullable=True)
    op.execute("UPDATE runs SET error = json_array(error) WHERE error IS NOT NULL")
    op.execute("UPDATE executions SET log = json_array(log)")
    op.create_table(
        "filter_exits",
        sa.Column("dataset", sa.Text(), nullable=False),
        sa.Column("job", sa.Text(), nullable=False),
        sa.Column("run", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(["dataset"], ["datasets.name"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("dataset", "job"),
    )
    op.create_table(
        "entity_registers",
        sa.Column("graphmart", sa.Text(), nullable=False),
        sa.Column("parquet", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["graphmart"], ["graphmarts.name"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("graphmart"),
    )
    op.create_table(
        "lagging_entries",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("catalog", sa.Text(), nullable=False),
        sa.Column("document", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("name"),
    )
    _mark_catalog_as_lagging()


def _mark_catalog_as_lagging() -> None:
    """Each entry in the graph store has addresses to lose. A text is stored after its CRC-32 and a space."""
    connection = op.get_bind()
    found = """SELECT json_extract(entry, '$.catalog') FROM (SELECT substr(summary, 10) AS entry FROM catalog)
        WHERE json_valid(entry)"""
    if iri := connection.exec_driver_sql(found).scalar():
        checked = f"{zlib.crc32(iri.encode()):08x} {iri}"
        connection.exec_driver_sql(
            "INSERT INTO lagging_entries SELECT dataset, ?, document FROM catalog", (checked,)
        )
