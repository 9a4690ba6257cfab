"""The causes that a comment shows, and the end of the rows that only schema 0001 could have written."""

import time

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

RECENT_SECONDS = 3 * 24 * 3600
# Schema 0001 knew a workflow by its name, and only GitHub can tell its file.
LACKS_FILE = "system = 'GitHub Actions' AND workflow = workflow_name AND workflow NOT LIKE '%/%.y%ml'"
LACKS_ERRORS = """CAST(findings AS TEXT) LIKE '%, "unrecorded"]%'"""


def upgrade() -> None:
    op.add_column("pulls", sa.Column("comment_causes", sa.JSON(none_as_null=True)))
    op.drop_column("repositories", "retest_label")  # the stored config holds it
    _add_errors()
    # No pass would ever match these. They end here, and leave their ids free for the branch to be read afresh.
    op.execute(
        "UPDATE failures SET next_result = 'void', next_at = ended, next_sha = sha, job_id = 'old:' || job_id "
        f"WHERE branch IS NOT NULL AND next_result IS NULL AND (({LACKS_FILE}) OR {LACKS_ERRORS})"
    )
    # A diagnosis made with other rules is made again, and is then stored under its job's present key.
    op.execute("UPDATE diagnoses SET rules = 'old key' WHERE is_refined IS NULL")
    wake = sa.text(
        "INSERT INTO inbox (kind, repository_id, subject, due, failures, priority) "
        "SELECT DISTINCT 'pull', repository_id, CAST(number AS TEXT), 1, 0, 3 "
        "FROM pulls JOIN diagnoses USING (repository_id, sha) WHERE rules = 'old key' AND diagnoses.touched > :since "
        "ON CONFLICT (kind, repository_id, subject) DO UPDATE SET due = COALESCE(inbox.due, excluded.due)"
    )
    op.execute(wake.bindparams(since=time.time() - RECENT_SECONDS))


def _add_errors() -> None:
    """Give each test that was stored without its error one that equals no real error."""
    key = sa.Column("repository_id", sa.BigInteger), sa.Column("sha", sa.Text), sa.Column("job_id", sa.Text)
    failures = sa.table("failures", *key, sa.column("findings", sa.JSON))
    for *identity, findings in op.get_bind().execute(sa.select(failures).where(failures.c.findings.is_not(None))).all():
        if findings and len(findings[0]) == 3:
            whole = [[signature, test, path, "unrecorded" if test else None] for signature, test, path in findings]
            op.execute(sa.update(failures).where(sa.tuple_(*key) == tuple(identity)).values(findings=whole))
