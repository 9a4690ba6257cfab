"""A sighting keeps its judgement beside its reading, and a language model's opinion no longer replaces a reading.

The table of flakes goes, since each of its rows repeats a failure that passed on a rerun.
"""

import json

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"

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
    _separate_opinions()


def _separate_opinions() -> None:
    """What the classifier had read is lost, so it becomes "unknown"."""
    connection = op.get_bind()
    with_opinion = sa.text("SELECT repository_id, sha, job_id, diagnosis FROM diagnoses WHERE diagnosis LIKE :pattern")
    update = sa.text(
        "UPDATE diagnoses SET diagnosis = :diagnosis "
        "WHERE repository_id = :repository_id AND sha = :sha AND job_id = :job_id"
    )
    for row in connection.execute(with_opinion, {"pattern": '%"opinion": "%'}).all():
        stored = json.loads(row.diagnosis)
        opinion = {name: stored[name] for name in ("verdict", "category", "confidence")} | {"reason": stored["opinion"]}
        stored |= {"verdict": "unknown", "category": "other", "summary": "Cause not recognised", "opinion": opinion}
        connection.execute(update, row._asdict() | {"diagnosis": json.dumps(stored)})
