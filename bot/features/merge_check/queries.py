"""What the bot's check on each commit last said for each pull request."""

from dataclasses import asdict, dataclass

import sqlalchemy as sa

from bot.store import pulls, upsert
from bot.store.tables import merge_checks


@dataclass(frozen=True, slots=True)
class CheckRecord:
    pull: int
    check_id: int | None = None  # None unless the commit's check is known to say this
    conclusion: str | None = None
    digest: str | None = None


def on_commit(connection: sa.Connection, repository_id: int, sha: str, number: int) -> dict[int, CheckRecord]:
    """By pull request: this one, and the others whose head the commit is."""
    checks, sharing = merge_checks.c, pulls.at_heads(connection, repository_id, [sha]).get(sha, ())
    query = sa.select(checks.pull, checks.check_id, checks.conclusion, checks.digest)
    rows = connection.execute(query.where(checks.repository_id == repository_id, checks.sha == sha))
    stored = {row.pull: CheckRecord(*row) for row in rows}
    return {each: stored.get(each, CheckRecord(each)) for each in (number, *(record.number for record in sharing))}


def save_written(connection: sa.Connection, repository_id: int, sha: str, record: CheckRecord) -> None:
    """It replaces what other pull requests wrote there, even those that have closed or moved on, and may come back."""
    is_there = (merge_checks.c.repository_id == repository_id) & (merge_checks.c.sha == sha)
    connection.execute(sa.update(merge_checks).where(is_there).values(check_id=None))
    save(connection, repository_id, sha, record)


def save(connection: sa.Connection, repository_id: int, sha: str, record: CheckRecord) -> None:
    upsert(connection, merge_checks, [{"repository_id": repository_id, "sha": sha, **asdict(record)}])
