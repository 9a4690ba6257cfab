"""The work that is due: one row in `dirty` for each thing that changed, however often it did."""

import time
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from functools import cache
from typing import Any, Self

import sqlalchemy as sa

from bot.store.database import insert
from bot.store.tables import dirty, repositories


class Kind(StrEnum):
    PULL = "pull"  # reconcile a pull request; the subject is its number
    COMMIT = "commit"  # find out what a commit belongs to; the subject is its id and, after a colon, its branch
    GLANCE = "glance"  # read a run's new failures; the subject is the pull request, commit and suite, with colons
    BASE = "base"  # record a base branch's commit; the subject is as for COMMIT
    OUTAGE = "outage"  # watch a fault; the subject is its signature
    REDELIVERY = "redelivery"  # ask for a missed delivery; the subject is its id
    DELIVERIES = "deliveries"
    HOUSEKEEPING = "housekeeping"


@dataclass(frozen=True, slots=True, order=True)
class Task:
    kind: Kind
    repository_id: int = 0
    subject: str = ""

    @classmethod
    def pull(cls, repository_id: int, number: int) -> Self:
        return cls(Kind.PULL, repository_id, str(number))

    @classmethod
    def commit(cls, repository_id: int, sha: str, branch: str | None = None) -> Self:
        return cls(Kind.COMMIT, repository_id, f"{sha}:{branch or ''}")

    @classmethod
    def base(cls, repository_id: int, sha: str, branch: str) -> Self:
        return cls(Kind.BASE, repository_id, f"{sha}:{branch}")

    @classmethod
    def glance(cls, repository_id: int, number: int, sha: str, suite: int) -> Self:
        return cls(Kind.GLANCE, repository_id, f"{number}:{sha}:{suite}")

    @classmethod
    def redelivery(cls, delivery_id: int) -> Self:
        return cls(Kind.REDELIVERY, subject=str(delivery_id))

    def __str__(self) -> str:
        return f"{self.kind}/{self.repository_id}/{self.subject}"


@dataclass(frozen=True, slots=True)
class Mark:
    task: Task
    delay: float = 0
    delivery: str | None = None


@dataclass(frozen=True, slots=True)
class Claim:
    """One run of a task."""

    task: Task
    started: float
    failures: int  # in a row, before this run
    delivery: str | None


@dataclass(frozen=True, slots=True)
class Outcome:
    again_in: float | None = None
    failed: bool = False


def mark(connection: sa.Connection, marks: Iterable[Mark]) -> None:
    """Have each task run within its delay. One that is running runs again."""
    soonest, now = {each.task: each for each in sorted(marks, key=lambda each: -each.delay)}, time.time()
    rows = [
        {**_key(task), "due": now + each.delay, "delivery": each.delivery} for task, each in sorted(soonest.items())
    ]
    if rows:
        connection.execute(_hasten(connection.dialect.name), rows)


def claim_due(connection: sa.Connection, per_installation: int) -> list[Claim]:
    now = time.time()
    if not (keys := connection.execute(_next_in_line(), {"now": now, "places": per_installation}).all()):
        return []
    free = sa.select(*dirty.primary_key).where(_KEY.in_(keys), dirty.c.started.is_(None))
    statement = sa.update(dirty).where(_KEY.in_(free.with_for_update(skip_locked=True))).values(due=None, started=now)
    return [
        Claim(Task(Kind(row.kind), row.repository_id, row.subject), now, row.failures, row.delivery)
        for row in connection.execute(statement.returning(dirty))
    ]


def is_current(connection: sa.Connection, claim: Claim) -> bool:
    """False for a run that had finished when its replica died, and that the engine recovers all the same."""
    return bool(_count(connection, _is(claim.task) & (dirty.c.started == claim.started)))


def finish(connection: sa.Connection, claim: Claim, outcome: Outcome) -> None:
    this_run = _is(claim.task), dirty.c.started == claim.started
    if outcome.again_in is not None:
        mark(connection, [Mark(claim.task, outcome.again_in, claim.delivery)])
    elif connection.execute(sa.delete(dirty).where(*this_run, dirty.c.due.is_(None))).rowcount:
        return
    failures = claim.failures + 1 if outcome.failed else 0
    connection.execute(sa.update(dirty).where(*this_run).values(started=None, failures=failures))


def restart_stranded(connection: sa.Connection, seconds: float) -> None:
    now = time.time()
    connection.execute(sa.update(dirty).where(dirty.c.started < now - seconds).values(started=None, due=now))


def backlog(connection: sa.Connection, within: float) -> int:
    """How many tasks are running, or due within so many seconds."""
    return _count(connection, (dirty.c.due < time.time() + within) | dirty.c.started.is_not(None))


def subjects(connection: sa.Connection, kind: Kind) -> set[str]:
    return set(connection.scalars(sa.select(dirty.c.subject).where(dirty.c.kind == kind.value)))


def is_due(connection: sa.Connection, task: Task, within: float) -> bool:
    return bool(_count(connection, _is(task) & (dirty.c.due < time.time() + within)))


_KEY = sa.tuple_(*dirty.primary_key)


@cache
def _hasten(dialect: str) -> sa.Insert:
    statement = insert(dialect, dirty)
    return statement.on_conflict_do_update(
        index_elements=dirty.primary_key,
        set_={"due": statement.excluded.due, "delivery": statement.excluded.delivery},
        where=dirty.c.due.is_(None) | (dirty.c.due > statement.excluded.due),
    )


@cache
def _next_in_line() -> sa.Select[*tuple[Any, ...]]:
    """Within an installation the running tasks take the first places, then those that have waited longest."""
    is_waiting = dirty.c.started.is_(None)
    place = sa.func.row_number().over(partition_by=repositories.c.installation, order_by=(is_waiting, dirty.c.due))
    line = (
        sa.select(*dirty.primary_key, dirty.c.started, place.label("place"))
        .select_from(dirty.outerjoin(repositories, repositories.c.repository_id == dirty.c.repository_id))
        .where(~is_waiting | (dirty.c.due <= sa.bindparam("now")))
        .subquery()
    )
    keys = (line.c[column.name] for column in dirty.primary_key)
    return sa.select(*keys).where(line.c.started.is_(None), line.c.place <= sa.bindparam("places"))


def _count(connection: sa.Connection, condition: sa.ColumnElement[bool]) -> int:
    return connection.scalar(sa.select(sa.func.count()).select_from(dirty).where(condition)) or 0


def _key(task: Task) -> dict[str, Any]:
    return {"kind": task.kind.value, "repository_id": task.repository_id, "subject": task.subject}


def _is(task: Task) -> sa.ColumnElement[bool]:
    return sa.and_(*(dirty.c[name] == value for name, value in _key(task).items()))
