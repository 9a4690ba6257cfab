"""The commits that CI has run on the repository's own branches, merge queues included."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, fields
from datetime import datetime
from functools import cache

import sqlalchemy as sa

from bot.groups import grouped
from bot.store import insert
from bot.store.tables import branch_commits as commits


@dataclass(frozen=True, slots=True)
class BranchCommit:
    sha: str
    branch: str
    position: datetime  # when CI first ran it there
    failed: bool = False  # in any job, ever
    queued: int | None = None  # the pull request, on a merge queue's branch


NAMES = [field.name for field in fields(BranchCommit)]
OF_REPOSITORY = sa.select(*(commits.c[name] for name in NAMES)).where(commits.c.repository_id == sa.bindparam("id"))
WITH_SHAS = OF_REPOSITORY.where(commits.c.sha.in_(sa.bindparam("shas", expanding=True)))


def note(connection: sa.Connection, repository_id: int, seen: Iterable[BranchCommit]) -> None:
    """The result does not depend on the order of the calls."""
    ordered = sorted(seen, key=lambda each: (each.sha, each.branch))
    if rows := [{"repository_id": repository_id, **{name: getattr(each, name) for name in NAMES}} for each in ordered]:
        connection.execute(_merge(connection.dialect.name), rows)


def with_shas(connection: sa.Connection, repository_id: int, shas: Collection[str]) -> dict[str, list[BranchCommit]]:
    rows = connection.execute(WITH_SHAS, {"id": repository_id, "shas": list(shas)})
    return grouped((row.sha, BranchCommit(*row)) for row in rows)


def position(connection: sa.Connection, repository_id: int, sha: str, branch: str) -> datetime:
    """Of a commit that is known to be on the branch."""
    return next(each.position for each in with_shas(connection, repository_id, [sha])[sha] if each.branch == branch)


def after(
    connection: sa.Connection, repository_id: int, branch: str, position: datetime, most: int | None = None
) -> list[BranchCommit]:
    """Newest first."""
    return _newest(connection, repository_id, (commits.c.branch == branch) & (commits.c.position > position), most)


def shas_until(repository_id: int, branch: str, position: datetime) -> sa.Select[str]:
    is_on_branch = (commits.c.repository_id == repository_id) & (commits.c.branch == branch)
    return sa.select(commits.c.sha).where(is_on_branch, commits.c.position <= position)


def last_queued(connection: sa.Connection, repository_id: int, number: int) -> BranchCommit | None:
    return next(iter(_newest(connection, repository_id, commits.c.queued == number, 1)), None)


def _newest(
    connection: sa.Connection, repository_id: int, condition: sa.ColumnElement[bool], most: int | None
) -> list[BranchCommit]:
    query = OF_REPOSITORY.where(condition).order_by(commits.c.position.desc()).limit(most)
    return [BranchCommit(*row) for row in connection.execute(query, {"id": repository_id})]


@cache
def _merge(dialect: str) -> sa.Insert:
    statement = insert(dialect, commits)
    old, new = commits.c, statement.excluded
    earliest = sa.case((new.position < old.position, new.position), else_=old.position)
    changes = {"position": earliest, "failed": old.failed | new.failed, "touched": new.touched}
    return statement.on_conflict_do_update(index_elements=commits.primary_key, set_=changes)
