"""What the bot knows of each pull request: its head, its comment and its label."""

from collections.abc import Collection
from dataclasses import dataclass, fields
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from bot.groups import grouped
from bot.model import Pull, Repository
from bot.store.database import upsert
from bot.store.tables import pulls

PullKey = tuple[int, int]  # repository id, number


@dataclass(frozen=True, slots=True)
class PullRecord:
    number: int
    sha: str | None = None
    base: str | None = None
    pushed: datetime | None = None
    queue_reset: datetime | None = None
    queue_sha: str | None = None
    awaited: list[list[str]] | None = None
    tracked: bool = False
    comment_id: int | None = None
    comment_digest: str | None = None
    comment_essence: str | None = None
    comment_written: datetime | None = None
    comment_causes: list[str] | None = None
    label: str | None = None
    label_added: bool = False
    ended_runs: list[tuple[str, int, int]] | None = None
    silent_since: datetime | None = None
    conflicted_sha: str | None = None

    @property
    def may_have_comment(self) -> bool:
        """A write can take effect without its reply arriving."""
        return self.comment_essence is not None


COLUMNS = [pulls.c[field.name] for field in fields(PullRecord)]
ONE = sa.select(*COLUMNS).where(
    pulls.c.repository_id == sa.bindparam("repository"), pulls.c.number == sa.bindparam("number")
)
AT_HEADS = sa.select(*COLUMNS).where(
    pulls.c.repository_id == sa.bindparam("repository"), pulls.c.sha.in_(sa.bindparam("shas", expanding=True))
)
AWAITING = sa.select(*COLUMNS).where(
    pulls.c.repository_id == sa.bindparam("repository"), pulls.c.awaited.is_not(None), pulls.c.sha.is_not(None)
)


def get(connection: sa.Connection, key: PullKey) -> PullRecord:
    row = connection.execute(ONE, {"repository": key[0], "number": key[1]}).first()
    return PullRecord(*row) if row else PullRecord(key[1])


def at_heads(connection: sa.Connection, repository_id: int, shas: Collection[str]) -> dict[str, list[PullRecord]]:
    rows = connection.execute(AT_HEADS, {"repository": repository_id, "shas": list(shas)})
    return dict(grouped((row.sha, PullRecord(*row)) for row in rows))


def aimed_at(connection: sa.Connection, repository_id: int, base: str | None) -> set[int]:
    return set(
        connection.scalars(
            sa.select(pulls.c.number).where(pulls.c.repository_id == repository_id, pulls.c.base == base)
        )
    )


def awaiting(connection: sa.Connection, repository_id: int) -> list[PullRecord]:
    return [PullRecord(*row) for row in connection.execute(AWAITING, {"repository": repository_id})]


def open_numbers(connection: sa.Connection, repository_id: int, *, with_green: bool) -> list[int]:
    query = sa.select(pulls.c.number).where(pulls.c.repository_id == repository_id, pulls.c.sha.is_not(None))
    is_followed = pulls.c.tracked | pulls.c.comment_essence.is_not(None)
    return list(connection.scalars(query if with_green else query.where(is_followed)))


def take_silent(connection: sa.Connection, before: datetime) -> list[Any]:
    """The open pull requests from whose CI nothing was heard since a push before that time. Each is told once."""
    is_silent = pulls.c.silent_since.is_not(None) & (pulls.c.silent_since < before)
    found = connection.execute(sa.select(pulls).where(is_silent, pulls.c.sha.is_not(None))).all()
    connection.execute(sa.update(pulls).where(is_silent).values(silent_since=None))
    return list(found)


def is_base(connection: sa.Connection, repository: Repository, branch: str) -> bool:
    """Whether it is the default branch, or one that a pull request has aimed at."""
    aimed = sa.exists().where(pulls.c.repository_id == repository.id, pulls.c.base == branch)
    return branch == repository.default_branch or bool(connection.scalar(sa.select(aimed)))


def update(connection: sa.Connection, key: PullKey, /, **changes: Any) -> None:
    upsert(connection, pulls, [{"repository_id": key[0], "number": key[1], **changes}])


def save(connection: sa.Connection, repository_id: int, pull: Pull, **changes: Any) -> None:
    head = pull.sha if pull.is_open else None
    if pull.has_conflicts:
        changes["conflicted_sha"] = pull.sha
    update(connection, (repository_id, pull.number), sha=head, base=pull.base, **changes)
