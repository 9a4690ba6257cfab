"""Durable state, on SQLite or PostgreSQL. Functions take the connection of an open transaction."""

from sqlalchemy import Connection

from bot.store.database import (
    MIGRATIONS,
    Database,
    after_commit,
    checkpoint,
    insert,
    save_checkpoint,
    shared_time,
    upsert,
)
from bot.store.pulls import PullKey, PullRecord
from bot.store.tasks import (
    LEAD_SECONDS,
    RUN_COST,
    Booking,
    Followup,
    Mark,
    Priority,
    Schedule,
    Task,
    TaskKind,
    TaskRun,
    subjects,
)

__all__ = [
    "LEAD_SECONDS",
    "MIGRATIONS",
    "RUN_COST",
    "Booking",
    "Connection",
    "Database",
    "Followup",
    "Mark",
    "Priority",
    "PullKey",
    "PullRecord",
    "Schedule",
    "Task",
    "TaskKind",
    "TaskRun",
    "after_commit",
    "checkpoint",
    "insert",
    "save_checkpoint",
    "shared_time",
    "subjects",
    "upsert",
]
