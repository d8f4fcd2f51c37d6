"""The replays that have ended."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "ended_replays",
        sa.Column("until", sa.BigInteger(), nullable=False, autoincrement=False),
        sa.Column("devices", sa.Integer(), nullable=False, autoincrement=False),
        sa.PrimaryKeyConstraint("until", "devices", name="pk_ended_replays"),
    )
