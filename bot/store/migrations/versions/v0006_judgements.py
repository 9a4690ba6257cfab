"""A sighting keeps its judgement beside its reading, and a pull request the causes that its comment shows.

Rows that only schema 0001 could have written end here. The table of flakes goes, since each of its rows repeats a
failure that passed on a rerun.
"""

import time

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

RECENT_SECONDS = 3 * 24 * 3600
# Schema 0001 knew a workflow by its name, and only GitHub can tell its file.
LACKS_FILE = "system = 'GitHub Actions' AND workflow = workflow_name AND workflow NOT LIKE '%/%.y%ml'"
LACKS_ERRORS = """CAST(findings AS TEXT) LIKE '%, "unrecorded"]%'"""
# From what a comment last made of a failure, to its ground, its judged verdict and its answers.
ATTRIBUTIONS = {
    "on-base": ("on-base", None, "on-base"),
    "fixed": ("fixed-on-base", None, "fixed-on-base"),
    "withdrawn": ("lone-fault", "unknown", ""),
    "persistent": ("lasting-fault", "unknown", ""),
    "as-fault": ("cured", "infrastructure", "cures"),
    "in-outage": ("outage", None, "outage"),
    "held": ("outage", None, "outage"),
    "replaced": (None, None, None),
}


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
    # A language model's verdict had replaced the classifier's, so the job is read again. Until then it stands.
    op.execute(
        """UPDATE diagnoses SET rules = 'old opinion', diagnosis = replace(diagnosis, '"opinion": "', '"reason": "') """
        """WHERE diagnosis LIKE '%"opinion": "%'"""
    )
    _add_judgements()


def _add_errors() -> None:
    """Give each test that was stored without its error one that equals no real error."""
    key = sa.Column("repository_id", sa.BigInteger), sa.Column("sha", sa.Text), sa.Column("job_id", sa.Text)
    failures = sa.table("failures", *key, sa.column("findings", sa.JSON))
    for *identity, findings in op.get_bind().execute(sa.select(failures).where(failures.c.findings.is_not(None))).all():
        if findings and len(findings[0]) == 3:
            whole = [[signature, test, path, "unrecorded" if test else None] for signature, test, path in findings]
            op.execute(sa.update(failures).where(sa.tuple_(*key) == tuple(identity)).values(findings=whole))


def _add_judgements() -> None:
    for name in ("ground", "judged", "answers"):
        op.add_column("failures", sa.Column(name, sa.Text))
    op.add_column("failures", sa.Column("is_held", sa.Boolean, nullable=False, server_default=sa.false()))
    op.execute(
        "UPDATE failures SET answers = '' WHERE attribution IS NULL AND pull IS NOT NULL AND next_result IS NULL"
    )
    convert = sa.text(
        "UPDATE failures SET ground = :ground, judged = :judged, answers = :answers, is_held = (attribution = 'held') "
        "WHERE attribution = :attribution"
    )
    for attribution, (ground, judged, answers) in ATTRIBUTIONS.items():
        values = {"attribution": attribution, "ground": ground, "judged": judged, "answers": answers}
        op.get_bind().execute(convert, values)
    for name in ("attribution", "seconds"):
        op.execute(f"ALTER TABLE failures DROP COLUMN {name}")
    is_cured = sa.text("(next_result = 'passed' AND verdict = 'code')")
    columns = ["repository_id", "ended"]
    op.create_index("failures_cured", "failures", columns, sqlite_where=is_cured, postgresql_where=is_cured)
    op.drop_table("flakes")
