"""Format 2: identities, the runs in which rows left a filter, and catalog entries that the store lacks."""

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
