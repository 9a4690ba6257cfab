"""What the merge check must remember after GitHub, or a deleted log, has stopped showing it."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column("pulls", sa.Column("conflicted_sha", sa.Text))
    op.add_column("issue_hits", sa.Column("failures", sa.JSON(none_as_null=True)))
