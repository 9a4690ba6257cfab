"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "branch_commits",
        sa.Column("repository_id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("sha", sa.Text(), nullable=False),
        sa.Column("branch", sa.Text(), nullable=False),
        sa.Column("position", sa.Float(), nullable=False),
        sa.Column("failed", sa.Boolean(), nullable=False),
        sa.Column("queued", sa.Integer(), nullable=True),
        sa.Column("touched", sa.Float(), nullable=False),
        sa.PrimaryKeyConstraint("repository_id", "sha", "branch"),
    )
    op.create_index("branch_commits_by_age", "branch_commits", ["touched"], unique=False)
    op.create_index("branch_commits_by_pull", "branch_commits", ["repository_id", "queued", "position"], unique=False)
    op.create_index("branch_commits_in_order", "branch_commits", ["repository_id", "branch", "position"], unique=False)
    op.create_table(
        "checkpoints",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("moment", sa.Float(), nullable=True),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "diagnoses",
        sa.Column("repository_id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("sha", sa.Text(), nullable=False),
        sa.Column("job_id", sa.Text(), nullable=False),
        sa.Column("job_key", sa.Text(), nullable=False),
        sa.Column("finished", sa.Float(), nullable=True),
        sa.Column("diagnosis", sa.Text(), nullable=False),
        sa.Column("tries", sa.Integer(), nullable=False),
        sa.Column("retry_at", sa.Float(), nullable=True),
        sa.Column("touched", sa.Float(), nullable=False),
        sa.PrimaryKeyConstraint("repository_id", "sha", "job_id"),
    )
    op.create_table(
        "dirty",
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("repository_id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("due", sa.Float(), nullable=True),
        sa.Column("started", sa.Float(), nullable=True),
        sa.Column("failures", sa.Integer(), nullable=False),
        sa.Column("delivery", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("kind", "repository_id", "subject"),
    )
    op.create_table(
        "failures",
        sa.Column("repository_id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("sha", sa.Text(), nullable=False),
        sa.Column("job_id", sa.Text(), nullable=False),
        sa.Column("system", sa.Text(), nullable=False),
        sa.Column("workflow", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("event", sa.Text(), nullable=False),
        sa.Column("summary", sa.Text(), nullable=False),
        sa.Column("began", sa.Float(), nullable=False),
        sa.Column("ended", sa.Float(), nullable=False),
        sa.Column("position", sa.Float(), nullable=False),
        sa.Column("seconds", sa.Float(), nullable=False),
        sa.Column("pull", sa.Integer(), nullable=True),
        sa.Column("trusted", sa.Boolean(), nullable=False),
        sa.Column("quotable", sa.Boolean(), nullable=False),
        sa.Column("complete", sa.Boolean(), nullable=False),
        sa.Column("url", sa.Text(), nullable=True),
        sa.Column("branch", sa.Text(), nullable=True),
        sa.Column("verdict", sa.Text(), nullable=True),
        sa.Column("category", sa.Text(), nullable=True),
        sa.Column("rule", sa.Text(), nullable=True),
        sa.Column("signature", sa.Text(), nullable=True),
        sa.Column("host", sa.Text(), nullable=True),
        sa.Column("quote", sa.Text(), nullable=True),
        sa.Column("findings", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("suspects", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("standing", sa.Text(), nullable=True),
        sa.Column("sequel", sa.Text(), nullable=True),
        sa.Column("sequel_sha", sa.Text(), nullable=True),
        sa.Column("sequel_url", sa.Text(), nullable=True),
        sa.Column("probed", sa.Float(), nullable=True),
        sa.Column("sequel_at", sa.Float(), nullable=True),
        sa.Column("touched", sa.Float(), nullable=False),
        sa.PrimaryKeyConstraint("repository_id", "sha", "job_id"),
    )
    op.create_index("failures_by_age", "failures", ["touched"], unique=False)
    op.create_index("failures_by_branch", "failures", ["repository_id", "branch", "name", "ended"], unique=False)
    op.create_index("failures_by_host", "failures", ["repository_id", "host", "ended"], unique=False)
    op.create_index("failures_by_pull", "failures", ["repository_id", "pull", "ended"], unique=False)
    op.create_index("failures_by_signature", "failures", ["repository_id", "signature", "ended"], unique=False)
    op.create_index(
        "failures_lasting",
        "failures",
        ["repository_id", "branch", "ended"],
        unique=False,
        sqlite_where=sa.text("branch IS NOT NULL AND sequel IS NULL"),
        postgresql_where=sa.text("branch IS NOT NULL AND sequel IS NULL"),
    )
    op.create_table(
        "flakes",
        sa.Column("repository_id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("finding", sa.Text(), nullable=False),
        sa.Column("sha", sa.Text(), nullable=False),
        sa.Column("job_id", sa.Text(), nullable=False),
        sa.Column("ended", sa.Float(), nullable=False),
        sa.Column("pull", sa.Integer(), nullable=True),
        sa.Column("trusted", sa.Boolean(), nullable=False),
        sa.Column("url", sa.Text(), nullable=True),
        sa.Column("label", sa.Text(), nullable=False),
        sa.Column("touched", sa.Float(), nullable=False),
        sa.PrimaryKeyConstraint("repository_id", "finding", "sha", "job_id"),
    )
    op.create_table(
        "passes",
        sa.Column("repository_id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("finished", sa.Float(), nullable=False),
        sa.Column("sha", sa.Text(), nullable=False),
        sa.Column("ended", sa.Float(), nullable=False),
        sa.Column("workflow", sa.Text(), nullable=True),
        sa.Column("host", sa.Text(), nullable=True),
        sa.Column("url", sa.Text(), nullable=True),
        sa.Column("touched", sa.Float(), nullable=False),
        sa.PrimaryKeyConstraint("repository_id", "name", "finished", "sha"),
    )
    op.create_index("passes_by_age", "passes", ["touched"], unique=False)
    op.create_index(
        "passes_by_host",
        "passes",
        ["repository_id", "host", "ended"],
        unique=False,
        sqlite_where=sa.text("host IS NOT NULL"),
        postgresql_where=sa.text("host IS NOT NULL"),
    )
    op.create_table(
        "pulls",
        sa.Column("repository_id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("number", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("sha", sa.Text(), nullable=True),
        sa.Column("base", sa.Text(), nullable=True),
        sa.Column("pushed", sa.Float(), nullable=True),
        sa.Column("queue_reset", sa.Float(), nullable=True),
        sa.Column("queue_sha", sa.Text(), nullable=True),
        sa.Column("awaited", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("tracked", sa.Boolean(), nullable=False),
        sa.Column("comment_id", sa.BigInteger(), nullable=True),
        sa.Column("comment_digest", sa.Text(), nullable=True),
        sa.Column("comment_essence", sa.Text(), nullable=True),
        sa.Column("comment_written", sa.Float(), nullable=True),
        sa.Column("label", sa.Text(), nullable=True),
        sa.Column("label_added", sa.Boolean(), nullable=False),
        sa.Column("touched", sa.Float(), nullable=False),
        sa.PrimaryKeyConstraint("repository_id", "number"),
    )
    op.create_index(
        "pulls_awaiting",
        "pulls",
        ["repository_id"],
        unique=False,
        sqlite_where=sa.text("awaited IS NOT NULL"),
        postgresql_where=sa.text("awaited IS NOT NULL"),
    )
    op.create_index("pulls_by_base", "pulls", ["repository_id", "base"], unique=False)
    op.create_index("pulls_by_sha", "pulls", ["repository_id", "sha"], unique=False)
    op.create_table(
        "replicas",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("beat", sa.Float(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "repositories",
        sa.Column("repository_id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("installation", sa.BigInteger(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("url", sa.Text(), nullable=False),
        sa.Column("private", sa.Boolean(), nullable=False),
        sa.Column("default_branch", sa.Text(), nullable=False),
        sa.Column("config", sa.Text(), nullable=True),
        sa.Column("retest_label", sa.Text(), nullable=True),
        sa.Column("touched", sa.Float(), nullable=False),
        sa.PrimaryKeyConstraint("repository_id"),
    )
    op.create_table(
        "requests",
        sa.Column("repository_id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("number", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("actor", sa.Text(), nullable=False),
        sa.Column("created", sa.Float(), nullable=False),
        sa.Column("scopes", sa.JSON(), nullable=False),
        sa.Column("sha", sa.Text(), nullable=True),
        sa.Column("comment_id", sa.BigInteger(), nullable=True),
        sa.Column("label", sa.Text(), nullable=True),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("budgeted", sa.Boolean(), nullable=False),
        sa.Column("answered", sa.Boolean(), nullable=False),
        sa.Column("touched", sa.Float(), nullable=False),
        sa.PrimaryKeyConstraint("repository_id", "number", "id"),
    )
    op.create_table(
        "reruns",
        sa.Column("repository_id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("sha", sa.Text(), nullable=False),
        sa.Column("job_id", sa.Text(), nullable=False),
        sa.Column("request", sa.Text(), nullable=False),
        sa.Column("job_key", sa.Text(), nullable=False),
        sa.Column("run", sa.Text(), nullable=False),
        sa.Column("created", sa.Float(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("repeatable", sa.Boolean(), nullable=False),
        sa.Column("asked", sa.Boolean(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.Column("touched", sa.Float(), nullable=False),
        sa.PrimaryKeyConstraint("repository_id", "sha", "job_id", "request"),
    )
