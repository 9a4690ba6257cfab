"""Heartbeats, by the database's clock, so that the replicas' clocks need not agree."""

import time

import sqlalchemy as sa

from bot.store.database import upsert
from bot.store.tables import replicas


def beat(connection: sa.Connection, replica: str) -> dict[str, float]:
    """Record a heartbeat, and tell for how many seconds each replica has been silent."""
    is_local = connection.dialect.name == "sqlite"
    now = time.time() if is_local else float(connection.scalar(sa.text("SELECT extract(epoch FROM now())")))
    upsert(connection, replicas, [{"id": replica, "beat": now}])
    return {row.id: now - row.beat for row in connection.execute(sa.select(replicas))}


def retire(connection: sa.Connection, replica: str) -> None:
    """Let the others take over at once."""
    upsert(connection, replicas, [{"id": replica, "beat": 0}])


def remove(connection: sa.Connection, replica: str) -> None:
    connection.execute(sa.delete(replicas).where(replicas.c.id == replica))
