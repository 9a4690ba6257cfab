"""DBOS runs each booking of the inbox: by priority, in fair shares, and on one live replica."""

import asyncio
import time
from collections.abc import Callable, Coroutine, Hashable, Iterable, Set
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict
from typing import Any, TypeVar

import sqlalchemy as sa
import structlog
from cachetools import TTLCache
from dbos import DBOS, DBOSClient, DBOSConfig, DBOSPortableJSONSerializer, EnqueueOptions
from pydantic import TypeAdapter

from bot.logs import log
from bot.reads import SlowReads
from bot.store import (
    LEAD_SECONDS,
    Booking,
    Database,
    Followup,
    Mark,
    Task,
    TaskRun,
    after_commit,
    repositories,
    shared_time,
    tasks,
)

APPLICATION = "ci-triage"
VERSION = "2"  # changes only with the workflow's arguments, so that a new release takes over the old one's work
QUEUE = "tasks"
WORKFLOW = "run_task"
CONCURRENT_TASKS = 128  # on each replica
PER_INSTALLATION = 16  # across replicas, so that a busy installation never holds up the others
POLL_SECONDS = 4  # for other replicas' work: new work wakes the queue itself
WIND_UP_SECONDS = 2
WRONG_CLOCK_SECONDS = 30
PATIENCE_SECONDS = 1  # with a slow read, before a task goes on without it
# In seconds. After it the logs read so far are shown, and reads that failed or that a crash cut short begin again.
FIRST_READ_WAIT, LONGEST_READ_WAIT = 8, 120
YIELD_SECONDS = 4  # the longest that a task waits for a flood of deliveries to pass
STRANDED_SECONDS = 900
PRUNE_BATCH = 200
CONFIG: DBOSConfig = {
    "name": APPLICATION,
    "application_version": VERSION,
    "serializer": DBOSPortableJSONSerializer(),
    "use_listen_notify": False,
    "log_level": "WARNING",
}
AGAIN = Followup(0, cost=0)
BOOKING = TypeAdapter(Booking)
T = TypeVar("T")

Handler = Callable[[Task, SlowReads, int], Coroutine[None, None, Followup]]  # is told the failures in a row


class Queue:
    def __init__(self, database: Database, replica: str) -> None:
        self.replica = replica
        self._database = database
        self._client = DBOSClient(
            system_database_engine=database.engine,
            serializer=DBOSPortableJSONSerializer(),
            application_name=APPLICATION,
        )
        self._running: set[asyncio.Task[Followup]] = set()
        self._reads: dict[Hashable, asyncio.Task[Any]] = {}
        self._wakers: set[asyncio.Task[None]] = set()
        self._reading_since: TTLCache[Task, float] = TTLCache(10_000, 3 * LONGEST_READ_WAIT)
        self._workflows: set[asyncio.Task[Any]] = set()
        self._stopping = asyncio.Event()
        self._flooded_until = 0.0
        self._clock_error = 0.0  # by which this replica's clock is ahead of the database's

    async def start(self, handle: Handler) -> None:
        engine = self._database.engine
        url = engine.url.render_as_string()
        DBOS(
            config={**CONFIG, "system_database_url": url, "system_database_engine": engine, "executor_id": self.replica}
        )

        @DBOS.workflow(name=WORKFLOW, max_recovery_attempts=None)
        async def run_task(booking: dict[str, Any]) -> None:
            if workflow := asyncio.current_task():
                self._workflows.add(workflow)
                workflow.add_done_callback(self._workflow_ended)
            await self._run(BOOKING.validate_python(booking), handle)

        with self._database.one_at_a_time():  # DBOS migrates under a session's lock, which a pooler defeats
            DBOS.launch()
        await DBOS.register_queue_async(
            QUEUE,
            worker_concurrency=CONCURRENT_TASKS,
            partition_concurrency=PER_INSTALLATION,
            polling_interval_sec=POLL_SECONDS,
        )
        self._timekeeper = asyncio.create_task(self._keep_time())
        self._wake()

    async def stop(self, grace: float) -> None:
        """What is unfinished after `grace` seconds is left for another replica, or the next start."""
        self._stopping.set()
        self._timekeeper.cancel()
        if self._running:
            await asyncio.wait(self._running, timeout=grace)
        for task in (*self._running, *self._reads.values(), *self._wakers):
            task.cancel()
        deadline = time.monotonic() + WIND_UP_SECONDS
        while self._workflows and time.monotonic() < deadline:  # they record that their tasks have to run again
            await asyncio.wait(self._workflows, timeout=WIND_UP_SECONDS)
        with ThreadPoolExecutor() as thread:  # DBOS's own threads may be waiting for the loop
            await asyncio.wrap_future(thread.submit(DBOS.destroy, destroy_registry=True))

    def schedule(self, connection: sa.Connection, marks: Iterable[Mark]) -> None:
        """In the caller's transaction, so that no change is stored without the work that it needs."""
        for booking in tasks.mark(connection, marks):
            repository = repositories.get(connection, booking.task.repository_id)
            options = EnqueueOptions(
                workflow_name=WORKFLOW,
                workflow_id=booking.workflow,
                queue_name=QUEUE,
                app_version=VERSION,
                priority=booking.priority,
                queue_partition_key=str(repository.installation if repository else 0),
            )
            after_commit(connection, self._wake)
            self._client.enqueue_in_transaction(connection, options, asdict(booking))

    async def backlog(self, within: float) -> int:
        """How many tasks are running, waiting for slow reads, or due within so many seconds."""
        before = len(self._wakers)
        return await self._database.run(tasks.backlog, within) + max(before, len(self._wakers))

    def note_flood(self) -> None:
        """Tasks step back for a moment, since GitHub gives up on a slow reply."""
        self._flooded_until = time.monotonic() + 0.3

    def interrupt(self) -> None:
        """Cancel the running tasks. Each runs again."""
        for task in self._running:
            task.cancel()

    async def take_over(self, replica: str) -> None:
        await DBOS.recover_workflows_async([replica])
        self._wake()

    async def book_stranded(self) -> None:
        await self._database.run(lambda c: self.schedule(c, tasks.stranded(c, STRANDED_SECONDS)))

    async def tidy(self) -> None:
        """Drop the records of finished tasks, and book again any task that has been lost."""
        await self.book_stranded()
        await self._database.run(tasks.drop_idle)
        # In a context of its own, or DBOS would record each page as a step of the calling task.
        await asyncio.get_running_loop().run_in_executor(None, _drop_finished)

    async def _keep_time(self) -> None:
        """Book each waiting task as its turn nears. DBOS's own delays would go by the clocks of two replicas."""
        while True:
            try:
                has_more = await self._persist(self._book_approaching)
            except Exception:
                log.exception("waiting tasks could not be booked")
                has_more = False
            await asyncio.sleep(0 if has_more else LEAD_SECONDS)

    def _book_approaching(self, connection: sa.Connection) -> bool:
        """Tell whether more tasks may be waiting for their booking."""
        self._compare_clocks(connection)
        marks = tasks.approaching(connection)
        self.schedule(connection, marks)
        return len(marks) == tasks.BOOKING_BATCH

    def _compare_clocks(self, connection: sa.Connection) -> None:
        shared = shared_time(connection)
        error = time.time() - shared
        if abs(error) > WRONG_CLOCK_SECONDS >= abs(self._clock_error):
            log.warning("this replica's clock differs from the database's", seconds_ahead=round(error))
        self._clock_error = error

    def _wake(self) -> None:
        if not self._stopping.is_set():
            DBOS.wake_queue(QUEUE)

    def _workflow_ended(self, workflow: asyncio.Task[Any]) -> None:
        self._workflows.discard(workflow)
        self._wake()  # its place is free

    async def _run(self, booking: Booking, handle: Handler) -> None:
        task, reads = booking.task, SlowReads(PATIENCE_SECONDS, self._reads)
        await self._wait_for_turn(booking)
        if not (run := await self._persist(lambda c: tasks.begin(c, task, booking.workflow))):
            return
        structlog.contextvars.bind_contextvars(task=str(task), delivery=run.delivery)
        followup = AGAIN if self._stopping.is_set() else await self._interruptibly(handle(task, reads, run.failures))
        again = self._await_reads(run, reads.left)
        await self._persist(lambda c: self.schedule(c, tasks.finish(c, run, followup) + again))

    def _await_reads(self, run: TaskRun, reads: Set[asyncio.Task[Any]]) -> list[Mark]:
        """The task is woken when its reads end. In case they fail or drag on, it is also run ever less often."""
        now = time.time()
        since = self._reading_since.pop(run.task, now)
        if not reads:
            return []
        self._reading_since[run.task] = since
        longest = min(max(now - since, FIRST_READ_WAIT), LONGEST_READ_WAIT)

        async def wake() -> None:
            _, unfinished = await asyncio.wait(reads, timeout=longest)
            if not unfinished and not any(read.cancelled() or read.exception() for read in reads):
                await self._persist(lambda c: self.schedule(c, [Mark(run.task, 0, run.delivery)]))

        waker = asyncio.create_task(wake())  # apart from the workflow, whose place is free for other tasks meanwhile
        self._wakers.add(waker)
        waker.add_done_callback(self._wakers.discard)
        return [Mark(run.task, longest, run.delivery)]

    async def _wait_for_turn(self, booking: Booking) -> None:
        now = time.time() - self._clock_error
        earliest = time.monotonic() + min(booking.at - now, LEAD_SECONDS)
        latest = time.monotonic() + YIELD_SECONDS
        while (pause := min(max(earliest, self._flooded_until), latest) - time.monotonic()) > 0:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._stopping.wait(), pause)
                return

    async def _persist(self, work: Callable[[sa.Connection], T]) -> T:
        """Outlasts a database that is down or full, since giving up would strand the task."""
        while True:
            with suppress(sa.exc.SQLAlchemyError):
                return await self._database.run(work)
            await asyncio.sleep(1)

    async def _interruptibly(self, work: Coroutine[None, None, Followup]) -> Followup:
        task = asyncio.create_task(work)
        self._running.add(task)
        task.add_done_callback(self._running.discard)
        await asyncio.wait([task])
        return AGAIN if task.cancelled() else task.result()


def _drop_finished() -> None:
    """Also the workflows of the first schema's release, whose tasks are in the inbox as well."""
    unwanted: list[dict[str, Any]] = [{"status": ["SUCCESS", "ERROR", "CANCELLED"]}, {"app_version": "1"}]
    for which in unwanted:
        while found := DBOS.list_workflows(**which, limit=PRUNE_BATCH, load_input=False, load_output=False):
            DBOS.delete_workflows([workflow.workflow_id for workflow in found])
            if len(found) < PRUNE_BATCH:
                break
