"""The repositories that events have come from."""

from collections.abc import Iterable
from datetime import datetime

import sqlalchemy as sa

from bot.model import Repository
from bot.store.database import upsert
from bot.store.tables import metadata, repositories

PRUNE_BATCH = 5000


def save(connection: sa.Connection, seen: Iterable[Repository]) -> None:
    rows = [
        {
            "repository_id": each.id,
            "installation": each.installation,
            "name": each.name,
            "url": each.url,
            "private": each.private,
            "default_branch": each.default_branch,
        }
        for each in sorted(seen, key=lambda each: each.id)
    ]
    upsert(connection, repositories, rows)


def find(connection: sa.Connection, *conditions: sa.ColumnElement[bool]) -> list[Repository]:
    rows = connection.execute(sa.select(repositories).where(*conditions).order_by(repositories.c.name))
    return [
        Repository(row.repository_id, row.name, row.url, row.private, row.default_branch, row.installation)
        for row in rows
    ]


def get(connection: sa.Connection, repository_id: int) -> Repository | None:
    return next(iter(find(connection, _is(repository_id))), None)


def of_installation(connection: sa.Connection, installation: int) -> list[Repository]:
    return find(connection, repositories.c.installation == installation)


def last_valid_config(connection: sa.Connection, repository_id: int) -> str | None:
    config: str | None = connection.scalar(sa.select(repositories.c.config).where(_is(repository_id)))
    return config


def retest_label(connection: sa.Connection, repository_id: int) -> str | None:
    label: str | None = connection.scalar(sa.select(repositories.c.retest_label).where(_is(repository_id)))
    return label


def save_config(connection: sa.Connection, repository_id: int, text: str, label: str) -> None:
    connection.execute(sa.update(repositories).where(_is(repository_id)).values(config=text, retest_label=label))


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


def _is(repository_id: int) -> sa.ColumnElement[bool]:
    return repositories.c.repository_id == repository_id
