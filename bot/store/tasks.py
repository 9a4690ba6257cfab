"""The inbox: one row for each thing that needs work, however many events said so. It runs once at a time.

Its times are by the database's clock. A task waits here, and is booked with the queue only when its turn is near.
"""

import uuid
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import IntEnum, StrEnum
from functools import cache
from typing import Any, Self

import sqlalchemy as sa

from bot.store.database import insert, shared_time
from bot.store.tables import inbox

RUN_COST = 10  # the seconds that a run adds to its task's "not before" time
ALLOWANCE_SECONDS = 150  # of cost, which a task may run up before it has to wait
URGENT_CREDIT_SECONDS = 90  # on top of that. It is bounded, since strangers can push and type commands too
LEAD_SECONDS = 2  # by which a task is booked ahead of its turn
BOOKING_BATCH = 200


class TaskKind(StrEnum):
    PULL = "pull"  # reconcile a pull request; the subject is its number
    JOB = "job"  # see if a failure is news; the subject is a pull request, its head and an Actions job, with colons
    COMMIT = "commit"  # find out what a commit belongs to; the subject is its id and, after a colon, its branch
    QUEUE = "queue"  # find a pull request's commit in the merge queue; the subject is its number
    BASE = "base"  # record a base branch's commit; the subject is as for COMMIT
    CONFIG = "config"  # read a repository's config again
    FIRST_CONFIG = "first-config"  # read it before any failure, if the App could keep a merge check
    KNOWN_ISSUES = "known-issues"  # list a repository's known issues, and keep the comment on each
    PURGE = "purge"  # delete text that a person removed; the subject is its pull request, or 0 for all
    CAUSE = "outage"  # review what is known of a cause, and watch its outage; the subject is its signature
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
    """Store the marks, and return bookings for the tasks whose turn is near. `approaching` finds the others later."""
    ordered = sorted(marks, key=lambda mark: (mark.task, mark.delay))
    if not ordered:
        return []
    now, rows = shared_time(connection), dict[Task, dict[str, Any]]()
    for each in ordered:
        soonest = {"due": now + each.delay, "delivery": each.delivery, "workflow": uuid.uuid4().hex}
        row = rows.setdefault(each.task, _key(each.task) | soonest)
        row["priority"] = int(min(each.priority, row.get("priority", each.priority)))
    changed = connection.execute(_hasten(connection.dialect.name), list(rows.values()))
    bookings = [Booking(_task(row), row.workflow, row.turn, row.priority) for row in changed if not row.started]
    for booking in bookings:
        if booking.at > now + LEAD_SECONDS:
            connection.execute(sa.update(inbox).where(_is(booking.task)).values(workflow=None))
    return [booking for booking in bookings if booking.at <= now + LEAD_SECONDS]


def begin(connection: sa.Connection, task: Task, workflow: str) -> TaskRun | None:
    """None if the booking has been replaced."""
    now = shared_time(connection)
    statement = sa.update(inbox).where(_is(task), inbox.c.workflow == workflow).values(due=None, started=now)
    row = connection.execute(statement.returning(inbox.c.started, inbox.c.failures, inbox.c.delivery)).first()
    return TaskRun(task, *row) if row else None


def finish(connection: sa.Connection, run: TaskRun, followup: Followup) -> list[Mark]:
    """The marks for its next run. A run that another replica has taken over changes nothing."""
    task, now = run.task, shared_time(connection)
    statement = sa.update(inbox).where(_is(task), inbox.c.started == run.started).values(started=None, workflow=None)
    if (row := connection.execute(statement.returning(inbox)).first()) is None:
        return []
    marks = [Mark(task, row.due - now, row.delivery, Priority(row.priority))] if row.due else []
    marks += [Mark(task, followup.delay, row.delivery)] if followup.delay is not None else []
    not_before = max(row.not_before, now - ALLOWANCE_SECONDS) + followup.cost
    failures = row.failures + 1 if followup.failed else 0
    connection.execute(sa.update(inbox).where(_is(task)).values(due=None, not_before=not_before, failures=failures))
    return marks


def approaching(connection: sa.Connection) -> list[Mark]:
    """Return marks for a batch of the waiting tasks whose turn is near."""
    now = shared_time(connection)
    is_waiting = inbox.c.due.is_not(None) & inbox.c.workflow.is_(None)
    rows = _release(connection, is_waiting & (_turn() <= now + LEAD_SECONDS), most=BOOKING_BATCH)
    return [Mark(_task(row), max(row.due - now, 0), row.delivery, Priority(row.priority)) for row in rows]


def stranded(connection: sa.Connection, seconds: float) -> list[Mark]:
    """Return marks for the tasks that should have ended `seconds` ago."""
    is_late = sa.func.coalesce(inbox.c.started, inbox.c.due) < shared_time(connection) - seconds
    # Not at its old time, or a long queue would send it to the back again at each look.
    return [Mark(_task(row), 0, row.delivery, Priority(row.priority)) for row in _release(connection, is_late)]


def hurried(connection: sa.Connection, within: float) -> list[Mark]:
    """For a demo or a test: marks that skip the waits of the tasks that are due within so many seconds."""
    is_held = (inbox.c.priority != Priority.URGENT) | (inbox.c.not_before > 0) | inbox.c.workflow.is_(None)
    is_soon = inbox.c.started.is_(None) & (inbox.c.due < shared_time(connection) + within)
    rows = _release(connection, is_soon & is_held, not_before=0)
    return [Mark(_task(row), 0, row.delivery, Priority.URGENT) for row in rows]


def drop_idle(connection: sa.Connection) -> None:
    is_idle = inbox.c.due.is_(None) & inbox.c.started.is_(None)
    is_paid_off = inbox.c.not_before < shared_time(connection) - ALLOWANCE_SECONDS
    connection.execute(sa.delete(inbox).where(is_idle, is_paid_off))


def backlog(connection: sa.Connection, within: float) -> int:
    """How many tasks are running, or due within so many seconds."""
    is_busy = (inbox.c.due < shared_time(connection) + within) | inbox.c.started.is_not(None)
    return connection.scalar(sa.select(sa.func.count()).where(is_busy)) or 0


def subjects(connection: sa.Connection, kind: TaskKind) -> set[str]:
    is_open = inbox.c.due.is_not(None) | inbox.c.started.is_not(None)
    return set(connection.scalars(sa.select(inbox.c.subject).where(inbox.c.kind == kind.value, is_open)))


def _release(
    connection: sa.Connection, condition: sa.ColumnElement[bool], most: int | None = None, **changes: float
) -> list[Any]:
    """Drops the bookings of these tasks, and returns their rows as they were."""
    first = sa.select(inbox).where(condition).order_by(inbox.c.priority, inbox.c.due).limit(most)
    rows = connection.execute(first).all()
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
    return merge.returning(inbox, _turn().label("turn"))


def _turn() -> sa.ColumnElement[float]:
    """When a task that is due may start."""
    allowed = inbox.c.not_before - sa.case((inbox.c.priority == Priority.URGENT.value, URGENT_CREDIT_SECONDS), else_=0)
    return sa.case((allowed > inbox.c.due, allowed), else_=inbox.c.due)


def _task(row: Any) -> Task:
    return Task(TaskKind(row.kind), row.repository_id, row.subject)


def _key(task: Task) -> dict[str, Any]:
    return {"kind": task.kind.value, "repository_id": task.repository_id, "subject": task.subject}


def _is(task: Task) -> sa.ColumnElement[bool]:
    return sa.and_(*(inbox.c[name] == value for name, value in _key(task).items()))
