"""The inbox: one row for each thing that needs work, however many events said so. It runs once at a time."""

import time
import uuid
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import IntEnum, StrEnum
from functools import cache
from typing import Any, Self

import sqlalchemy as sa

from bot.store.database import insert
from bot.store.tables import inbox

RUN_COST = 10  # the seconds that a run adds to its task's "not before" time
ALLOWANCE_SECONDS = 150  # of cost, which a task may run up before it has to wait
URGENT_CREDIT_SECONDS = 90  # on top of that. It is bounded, since strangers can push and type commands too


class TaskKind(StrEnum):
    PULL = "pull"  # reconcile a pull request; the subject is its number
    COMMIT = "commit"  # find out what a commit belongs to; the subject is its id and, after a colon, its branch
    QUEUE = "queue"  # find a pull request's commit in the merge queue; the subject is its number
    BASE = "base"  # record a base branch's commit; the subject is as for COMMIT
    CONFIG = "config"  # read a repository's config again
    FIRST_CONFIG = "first-config"  # read it before any failure, if the App could keep a merge check
    KNOWN_ISSUES = "known-issues"  # list a repository's known issues, and keep the comment on each
    PURGE = "purge"  # delete text that a person removed; the subject is its pull request, or 0 for all
    OUTAGE = "outage"  # watch a fault; the subject is its signature
    INCIDENTS = "incidents"  # review a repository's incidents, and tell of them
    REDELIVERY = "redelivery"  # ask for missed deliveries; the subject is their ids, with commas
    DELIVERIES = "deliveries"
    HOUSEKEEPING = "housekeeping"


class Priority(IntEnum):
    URGENT = 1  # a person is waiting, so the task may run somewhat ahead of its "not before" time
    NORMAL = 2
    BACKGROUND = 3


@dataclass(frozen=True, slots=True, order=True)
class Task:
    kind: TaskKind
    repository_id: int = 0
    subject: str = ""

    @classmethod
    def pull(cls, repository_id: int, number: int) -> Self:
        return cls(TaskKind.PULL, repository_id, str(number))

    @classmethod
    def commit(cls, repository_id: int, sha: str, branch: str | None = None) -> Self:
        return cls(TaskKind.COMMIT, repository_id, f"{sha}:{branch or ''}")

    @classmethod
    def base(cls, repository_id: int, sha: str, branch: str) -> Self:
        return cls(TaskKind.BASE, repository_id, f"{sha}:{branch}")

    def __str__(self) -> str:
        return f"{self.kind}/{self.repository_id}/{self.subject}"


@dataclass(frozen=True, slots=True)
class Mark:
    """Asks for a task to run within a delay. One that is running runs again."""

    task: Task
    delay: float = 0
    delivery: str | None = None
    priority: Priority = Priority.NORMAL


@dataclass(frozen=True, slots=True)
class Followup:
    """What a task returns."""

    delay: float | None = None  # after which it has to run again, even if no event comes
    cost: float = RUN_COST  # the seconds by which this run moves its "not before" time
    failed: bool = False

    @classmethod
    def at(cls, *moments: datetime | None, cost: float = RUN_COST) -> Self:
        """At the earliest of them."""
        moment = min(filter(None, moments), default=None)
        return cls(max(1, (moment - datetime.now(UTC)).total_seconds()) if moment else None, cost)


@dataclass(frozen=True, slots=True)
class Booking:
    """A run that the queue has to make. It replaces any earlier booking of its task."""

    task: Task
    workflow: str
    at: float
    priority: int


@dataclass(frozen=True, slots=True)
class TaskRun:
    task: Task
    started: float
    failures: int  # in a row, before this run
    delivery: str | None


Schedule = Callable[[sa.Connection, Iterable[Mark]], None]


def mark(connection: sa.Connection, marks: Iterable[Mark]) -> list[Booking]:
    now, rows = time.time(), dict[Task, dict[str, Any]]()
    for each in sorted(marks, key=lambda each: (each.task, each.delay)):
        soonest = {"due": now + each.delay, "delivery": each.delivery, "workflow": uuid.uuid4().hex}
        row = rows.setdefault(each.task, _key(each.task) | soonest)
        row["priority"] = int(min(each.priority, row.get("priority", each.priority)))
    changed = connection.execute(_hasten(connection.dialect.name), list(rows.values())) if rows else ()
    return [Booking(_task(row), row.workflow, _start_time(row), row.priority) for row in changed if not row.started]


def begin(connection: sa.Connection, task: Task, workflow: str) -> TaskRun | None:
    """None if the booking has been replaced."""
    statement = sa.update(inbox).where(_is(task), inbox.c.workflow == workflow).values(due=None, started=time.time())
    row = connection.execute(statement.returning(inbox.c.started, inbox.c.failures, inbox.c.delivery)).first()
    return TaskRun(task, *row) if row else None


def finish(connection: sa.Connection, run: TaskRun, followup: Followup) -> list[Mark]:
    """The marks for its next run. A run that another replica has taken over changes nothing."""
    task, now = run.task, time.time()
    statement = sa.update(inbox).where(_is(task), inbox.c.started == run.started).values(started=None, workflow=None)
    if (row := connection.execute(statement.returning(inbox)).first()) is None:
        return []
    marks = [Mark(task, row.due - now, row.delivery, Priority(row.priority))] if row.due else []
    marks += [Mark(task, followup.delay, row.delivery)] if followup.delay is not None else []
    not_before = max(row.not_before, now - ALLOWANCE_SECONDS) + followup.cost
    failures = row.failures + 1 if followup.failed else 0
    connection.execute(sa.update(inbox).where(_is(task)).values(due=None, not_before=not_before, failures=failures))
    return marks


def stranded(connection: sa.Connection, seconds: float) -> list[Mark]:
    """Marks for the tasks that have no booking, as after an upgrade, or that should have ended `seconds` ago."""
    now = time.time()
    is_unbooked = inbox.c.due.is_not(None) & inbox.c.workflow.is_(None)
    is_late = sa.func.coalesce(inbox.c.started, inbox.c.due) < now - seconds
    # Not at its old time, or a long queue would send it to the back again at each look.
    return [
        Mark(_task(row), 0 if row.started else max(row.due - now, 0), row.delivery, Priority(row.priority))
        for row in _release(connection, is_unbooked | is_late)
    ]


def hurried(connection: sa.Connection, within: float) -> list[Mark]:
    """For a demo or a test: marks that skip the waits of the tasks that are due within so many seconds."""
    is_held = (inbox.c.priority != Priority.URGENT) | (inbox.c.not_before > 0)
    is_soon = inbox.c.started.is_(None) & (inbox.c.due < time.time() + within)
    rows = _release(connection, is_soon & is_held, not_before=0)
    return [Mark(_task(row), 0, row.delivery, Priority.URGENT) for row in rows]


def drop_idle(connection: sa.Connection) -> None:
    is_idle = inbox.c.due.is_(None) & inbox.c.started.is_(None)
    connection.execute(sa.delete(inbox).where(is_idle, inbox.c.not_before < time.time() - ALLOWANCE_SECONDS))


def backlog(connection: sa.Connection, within: float) -> int:
    """How many tasks are running, or due within so many seconds."""
    is_busy = (inbox.c.due < time.time() + within) | inbox.c.started.is_not(None)
    return connection.scalar(sa.select(sa.func.count()).where(is_busy)) or 0


def subjects(connection: sa.Connection, kind: TaskKind) -> set[str]:
    is_open = inbox.c.due.is_not(None) | inbox.c.started.is_not(None)
    return set(connection.scalars(sa.select(inbox.c.subject).where(inbox.c.kind == kind.value, is_open)))


def _release(connection: sa.Connection, condition: sa.ColumnElement[bool], **changes: float) -> list[Any]:
    """Drops the bookings of these tasks, and returns their rows as they were."""
    rows = connection.execute(sa.select(inbox).where(condition)).all()
    # With the condition again, since another replica may have begun one of them meanwhile.
    unbook = sa.update(inbox).where(condition).values(due=None, started=None, workflow=None, **changes)
    return [row for row in rows if connection.execute(unbook.where(_is(_task(row)))).rowcount]


@cache
def _hasten(dialect: str) -> sa.Insert:
    statement = insert(dialect, inbox)
    old, new = inbox.c, statement.excluded
    changes = {
        "due": sa.case((old.due < new.due, old.due), else_=new.due),
        "priority": sa.case((old.due.is_not(None) & (old.priority < new.priority), old.priority), else_=new.priority),
        "workflow": sa.case((old.started.is_(None), new.workflow), else_=old.workflow),
        "delivery": new.delivery,
    }
    is_sooner = old.due.is_(None) | (old.due > new.due) | (old.priority > new.priority)
    merge = statement.on_conflict_do_update(index_elements=inbox.primary_key, set_=changes, where=is_sooner)
    return merge.returning(inbox)


def _start_time(row: Any) -> float:
    return float(max(row.due, row.not_before - URGENT_CREDIT_SECONDS * (row.priority == Priority.URGENT)))


def _task(row: Any) -> Task:
    return Task(TaskKind(row.kind), row.repository_id, row.subject)


def _key(task: Task) -> dict[str, Any]:
    return {"kind": task.kind.value, "repository_id": task.repository_id, "subject": task.subject}


def _is(task: Task) -> sa.ColumnElement[bool]:
    return sa.and_(*(inbox.c[name] == value for name, value in _key(task).items()))
