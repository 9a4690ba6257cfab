"""Durable work, on DBOS: the one module that knows the engine.

A task is a key with a row in `dirty`. Marking a key that is already waiting costs nothing, so a burst of events is one
run; marking one that is running makes it run again. DBOS runs one task of a key at a time, across all replicas.
"""

import asyncio
import time
from collections.abc import Callable, Coroutine, Iterable
from dataclasses import dataclass
from typing import TypeVar

import sqlalchemy as sa
from dbos import DBOS, DBOSClient, DBOSPortableJSONSerializer, EnqueueOptions

from bot.store.database import Database, insert
from bot.store.tables import dirty

APPLICATION = "ci-triage"
# Fixed, so that a new release takes over the old one's work. A task is only a key, so any release can run it.
VERSION = "1"
QUEUE = "tasks"
WORKFLOW = "run_task"
CONCURRENT_TASKS = 128
POLL_SECONDS = 0.1
SOON_SECONDS = 5
STRANDED_SECONDS = 900
PRUNE_BATCH = 500

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Mark:
    key: str
    delay: float = 0
    delivery: str | None = None


@dataclass(frozen=True, slots=True)
class Claim:
    key: str
    failures: int  # in a row, before this run
    delivery: str | None


@dataclass(frozen=True, slots=True)
class Outcome:
    again_in: float | None = None
    failed: bool = False


Handler = Callable[[Claim], Coroutine[None, None, Outcome]]


class Queue:
    def __init__(self, database: Database, replica: str) -> None:
        self.replica = replica
        self._database = database
        self._client = DBOSClient(
            system_database_engine=database.engine,
            serializer=DBOSPortableJSONSerializer(),
            application_name=APPLICATION,
        )
        self._running: set[asyncio.Task[Outcome]] = set()
        self._stopping = False

    async def start(self, handle: Handler) -> None:
        DBOS(
            config={
                "name": APPLICATION,
                "system_database_url": self._database.engine.url.render_as_string(),
                "system_database_engine": self._database.engine,
                "application_version": VERSION,
                "executor_id": self.replica,
                "serializer": DBOSPortableJSONSerializer(),
                "use_listen_notify": False,
                "log_level": "WARNING",
            }
        )

        @DBOS.workflow(name=WORKFLOW, max_recovery_attempts=None)
        async def run_task(key: str, due: float) -> None:
            await self._run(key, due, handle)

        DBOS.launch()
        await DBOS.register_queue_async(
            QUEUE,
            worker_concurrency=CONCURRENT_TASKS,
            partition_concurrency=1,
            polling_interval_sec=POLL_SECONDS,
            on_conflict="always_update",
        )

    async def stop(self, grace: float) -> None:
        """What is unfinished after `grace` seconds is left for another replica, or the next start."""
        self._stopping = True
        if self._running:
            await asyncio.wait(self._running, timeout=grace)
        self.interrupt()
        await asyncio.sleep(POLL_SECONDS)  # lets the last tasks record their ends
        DBOS.destroy(destroy_registry=True)

    def interrupt(self) -> None:
        """Cancel the running tasks. Each runs again."""
        for task in self._running:
            task.cancel()

    def mark(self, connection: sa.Connection, marks: Iterable[Mark]) -> None:
        """Have each key run within its delay. The marks commit with the caller's transaction."""
        soonest = {mark.key: mark for mark in sorted(marks, key=lambda mark: -mark.delay)}
        if not soonest:
            return
        statement = insert(connection, dirty)
        statement = statement.on_conflict_do_update(
            index_elements=dirty.primary_key,
            set_={name: statement.excluded[name] for name in ("due", "waiting", "delivery")},
            where=~dirty.c.waiting | (dirty.c.due > statement.excluded.due),
        )
        now = time.time()
        rows = [
            {"key": key, "due": now + mark.delay, "waiting": True, "delivery": mark.delivery}
            for key, mark in sorted(soonest.items())
        ]
        for key, due in connection.execute(statement.returning(dirty.c.key, dirty.c.due), rows).all():
            self._enqueue(connection, soonest[key], due)

    async def is_marked_again(self, key: str) -> bool:
        """Whether a running task has another run coming within moments."""
        return bool(await self._database.run(_count, dirty.c.key == key, dirty.c.waiting, _is_due(SOON_SECONDS)))

    async def backlog(self, within: float = SOON_SECONDS) -> int:
        """How many tasks are running, or due within so many seconds."""
        return await self._database.run(_count, dirty.c.started | _is_due(within))

    async def take_over(self, replica: str) -> None:
        await DBOS.recover_workflows_async([replica])

    async def tidy(self) -> None:
        """Drop the engine's records of finished tasks, and restart any task that it has lost."""
        while finished := await DBOS.list_workflows_async(
            status=["SUCCESS", "ERROR", "CANCELLED"], limit=PRUNE_BATCH, load_input=False, load_output=False
        ):
            await DBOS.delete_workflows_async([workflow.workflow_id for workflow in finished])
            if len(finished) < PRUNE_BATCH:
                break
        await self._database.run(self._restart_stranded)

    async def _run(self, key: str, due: float, handle: Handler) -> None:
        if claim := await self._persist(lambda connection: _claim(connection, key, due)):
            outcome = Outcome(again_in=1) if self._stopping else await self._interruptibly(handle(claim))
            await self._persist(lambda connection: self._finish(connection, claim, outcome))

    async def _interruptibly(self, work: Coroutine[None, None, Outcome]) -> Outcome:
        task = asyncio.create_task(work)
        self._running.add(task)
        task.add_done_callback(self._running.discard)
        await asyncio.wait([task])
        return Outcome(again_in=0) if task.cancelled() else task.result()

    async def _persist(self, work: Callable[[sa.Connection], T]) -> T:
        """Outlasts a database that is down or full, since giving up would strand the task."""
        while True:
            try:
                return await self._database.run(work)
            except sa.exc.SQLAlchemyError:
                await asyncio.sleep(1)

    def _finish(self, connection: sa.Connection, claim: Claim, outcome: Outcome) -> None:
        this = dirty.c.key == claim.key
        if outcome.again_in is not None:
            self.mark(connection, [Mark(claim.key, outcome.again_in, claim.delivery)])
        elif connection.execute(sa.delete(dirty).where(this, ~dirty.c.waiting)).rowcount:
            return
        failures = claim.failures + 1 if outcome.failed else 0
        connection.execute(sa.update(dirty).where(this).values(started=False, failures=failures))

    def _restart_stranded(self, connection: sa.Connection) -> None:
        overdue = sa.select(dirty.c.key).where(dirty.c.due < time.time() - STRANDED_SECONDS)
        keys = connection.scalars(overdue).all()
        connection.execute(sa.update(dirty).where(dirty.c.key.in_(overdue)).values(waiting=False))
        self.mark(connection, map(Mark, keys))

    def _enqueue(self, connection: sa.Connection, mark: Mark, due: float) -> None:
        options = EnqueueOptions(
            workflow_name=WORKFLOW, queue_name=QUEUE, queue_partition_key=mark.key, app_version=VERSION
        )
        if mark.delay:
            options["delay_seconds"] = mark.delay
        self._client.enqueue_in_transaction(connection, options, mark.key, due)


def _claim(connection: sa.Connection, key: str, due: float) -> Claim | None:
    """None for a run that an earlier one has replaced. A run cut short by a crash finds the row still started."""
    statement = sa.update(dirty).where(dirty.c.key == key, (dirty.c.due == due) | dirty.c.started)
    statement = statement.values(waiting=False, started=True).returning(dirty.c.failures, dirty.c.delivery)
    row = connection.execute(statement).first()
    return Claim(key, row.failures, row.delivery) if row else None


def _is_due(within: float) -> sa.ColumnElement[bool]:
    return dirty.c.due < time.time() + within


def _count(connection: sa.Connection, *conditions: sa.ColumnElement[bool]) -> int:
    return connection.scalar(sa.select(sa.func.count()).select_from(dirty).where(*conditions)) or 0
