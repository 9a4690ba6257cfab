"""What the bot knows of each pull request: its head, its comment and its label."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, fields
from datetime import datetime
from typing import Any

import sqlalchemy as sa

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
    label: str | None = None
    label_added: bool = False


COLUMNS = [pulls.c[field.name] for field in fields(PullRecord)]
AT_HEADS = sa.select(*COLUMNS).where(
    pulls.c.repository_id == sa.bindparam("repository"), pulls.c.sha.in_(sa.bindparam("shas", expanding=True))
)
AWAITING = sa.select(*COLUMNS).where(
    pulls.c.repository_id == sa.bindparam("repository"), pulls.c.awaited.is_not(None), pulls.c.sha.is_not(None)
)


def get(connection: sa.Connection, key: PullKey) -> PullRecord:
    query = sa.select(*COLUMNS).where(pulls.c.repository_id == key[0], pulls.c.number == key[1])
    row = connection.execute(query).first()
    return PullRecord(*row) if row else PullRecord(key[1])


def at_heads(connection: sa.Connection, repository_id: int, shas: Collection[str]) -> dict[str, list[PullRecord]]:
    found = defaultdict(list)
    for row in connection.execute(AT_HEADS, {"repository": repository_id, "shas": list(shas)}):
        found[row.sha].append(PullRecord(*row))
    return dict(found)


def awaiting(connection: sa.Connection, repository_id: int) -> list[PullRecord]:
    return [PullRecord(*row) for row in connection.execute(AWAITING, {"repository": repository_id})]


def is_base(connection: sa.Connection, repository: Repository, branch: str) -> bool:
    """Whether it is the default branch, or one that a pull request has aimed at."""
    aimed = sa.exists().where(pulls.c.repository_id == repository.id, pulls.c.base == branch)
    return branch == repository.default_branch or bool(connection.scalar(sa.select(aimed)))


def update(connection: sa.Connection, key: PullKey, /, **changes: Any) -> None:
    upsert(connection, pulls, [{"repository_id": key[0], "number": key[1], **changes}])


def save(connection: sa.Connection, repository_id: int, pull: Pull, **changes: Any) -> None:
    head = pull.sha if pull.is_open else None
    update(connection, (repository_id, pull.number), sha=head, base=pull.base, **changes)
