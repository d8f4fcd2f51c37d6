"""Rollouts, their commands, and the replies. Earlier approvals move to the record of decisions, and start nothing."""

import json
from datetime import UTC, datetime

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.create_table(
        "rollouts",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("incident", sa.Text(), nullable=False),
        sa.Column("time", sa.Double(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("is_due", sa.Boolean(), nullable=False),
        sa.Column("data", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_rollouts"),
    )
    op.create_table(
        "commands",
        sa.Column("device", sa.Text(), nullable=False),
        sa.Column("serial", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("rollout", sa.Text(), nullable=False),
        sa.Column("expires", sa.Double(), nullable=False),
        sa.Column("waiting", sa.Boolean(), nullable=False),
        sa.Column("data", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("device", "serial", name="pk_commands"),
    )
    op.create_table(
        "replies",
        sa.Column("device", sa.Text(), nullable=False),
        sa.Column("serial", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("data", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("device", "serial", "id", name="pk_replies"),
    )
    for table, columns in {"rollouts": ("incident", "is_due"), "commands": ("serial", "rollout", "waiting")}.items():
        for column in columns:
            op.create_index(f"ix_{table}_{column}", table, [column])
    _record_approvals()
    op.drop_table("approvals")


def _record_approvals() -> None:
    connection = op.get_bind()
    add = sa.text("INSERT INTO decisions (incident, kind, data) VALUES (:incident, 'approved', :data)")
    for row in connection.execute(sa.text("SELECT * FROM approvals ORDER BY time")).all():
        decision = {
            "incident": row.incident,
            "time": datetime.fromtimestamp(row.time, UTC).isoformat(),
            "kind": "approved",
            "by": row.approver,
            "text": f"Approved “{row.action}”" + (f": {row.reason}" if row.reason else "."),
        }
        connection.execute(add, {"incident": row.incident, "data": json.dumps(decision)})
