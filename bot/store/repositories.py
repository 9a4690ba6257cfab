"""The repositories that events have come from."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

import sqlalchemy as sa

from bot.model import Repository
from bot.store.database import upsert
from bot.store.tables import metadata, repositories

PRUNE_BATCH = 5000
TOUCH_INTERVAL = timedelta(hours=1)
IS_ONE = repositories.c.repository_id == sa.bindparam("id")
ONE = sa.select(repositories).where(IS_ONE)
CONFIG = sa.select(repositories.c.config, repositories.c.config_error, repositories.c.config_read).where(IS_ONE)


@dataclass(frozen=True, slots=True)
class StoredConfig:
    text: str | None = None  # the last valid one, as JSON
    error: str | None = None  # of the present one
    read: datetime | None = None


def save(connection: sa.Connection, seen: Iterable[Repository]) -> None:
    """Writes only what is new, since a transaction that writes nothing need not wait for the disk."""
    for repository in sorted(seen, key=lambda repository: repository.id):
        row = connection.execute(ONE, {"id": repository.id}).first()
        if row is None or _repository(row) != repository or datetime.now(UTC) - row.touched > TOUCH_INTERVAL:
            values = asdict(repository)
            upsert(connection, repositories, [{"repository_id": values.pop("id"), **values}])


def find(connection: sa.Connection, *conditions: sa.ColumnElement[bool]) -> list[Repository]:
    rows = connection.execute(sa.select(repositories).where(*conditions).order_by(repositories.c.name))
    return list(map(_repository, rows))


def get(connection: sa.Connection, repository_id: int) -> Repository | None:
    row = connection.execute(ONE, {"id": repository_id}).first()
    return _repository(row) if row else None


def of_installation(connection: sa.Connection, installation: int) -> list[Repository]:
    return find(connection, repositories.c.installation == installation)


def config(connection: sa.Connection, repository_id: int) -> StoredConfig:
    return StoredConfig(*connection.execute(CONFIG, {"id": repository_id}).first() or ())


def save_config(connection: sa.Connection, repository_id: int, stored: StoredConfig) -> None:
    values = {"config": stored.text, "config_error": stored.error, "config_read": stored.read}
    connection.execute(sa.update(repositories).where(IS_ONE).values(values), {"id": repository_id})


def forget(connection: sa.Connection, repository_id: int) -> None:
    for table in metadata.tables.values():
        if "repository_id" in table.c:
            connection.execute(sa.delete(table).where(table.c.repository_id == repository_id))


def prune(connection: sa.Connection, before: datetime) -> int:
    """Delete a batch of old rows from each table, and count them."""
    deleted = 0
    for table in metadata.tables.values():
        if "touched" in table.c:
            old = sa.select(*table.primary_key).where(table.c.touched < before).limit(PRUNE_BATCH)
            deleted += connection.execute(sa.delete(table).where(sa.tuple_(*table.primary_key).in_(old))).rowcount
    return deleted


def _repository(row: Any) -> Repository:
    return Repository(row.repository_id, row.name, row.url, row.private, row.default_branch, row.installation)
