"""The components that each device's changes have named, counted from here on."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.add_column("devices", sa.Column("components", sa.Text(), nullable=True))
