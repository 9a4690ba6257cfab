"""Runs the due tasks on DBOS: the one module that knows the engine.

A task is claimed and handed to DBOS in one transaction. DBOS gives it to one replica, and to another if that one dies.
"""

import asyncio
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from dataclasses import asdict
from typing import Any, TypeVar

import sqlalchemy as sa
import structlog
from dbos import DBOS, DBOSClient, DBOSPortableJSONSerializer, EnqueueOptions
from pydantic import TypeAdapter

from bot.store import tasks
from bot.store.database import Database
from bot.store.tasks import Claim, Outcome

APPLICATION = "ci-triage"
VERSION = "1"  # fixed, so that a new release takes over the old one's work
QUEUE = "tasks"
WORKFLOW = "run_task"
CONCURRENT_TASKS = 48  # on each replica
PER_INSTALLATION = 8  # at a time, so that a busy installation never holds up the others
GIVE_WAY_SECONDS = 0.5
POLL_SECONDS = 0.1
STRANDED_SECONDS = 900
PRUNE_BATCH = 200
CLAIM = TypeAdapter(Claim)

T = TypeVar("T")
Handler = Callable[[Claim], Coroutine[None, None, Outcome]]

log = structlog.get_logger()


class Queue:
    def __init__(self, database: Database, replica: str) -> None:
        self.replica = replica
        self.is_dispatching = True
        self._database = database
        self._client = DBOSClient(
            system_database_engine=database.engine,
            serializer=DBOSPortableJSONSerializer(),
            application_name=APPLICATION,
        )
        self._running: set[asyncio.Task[Outcome]] = set()
        self._stopping = False
        self._giving_way_until = 0.0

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
        async def run_task(claim: dict[str, Any]) -> None:
            await self._run(CLAIM.validate_python(claim), handle)

        DBOS.launch()
        await DBOS.register_queue_async(
            QUEUE,
            worker_concurrency=CONCURRENT_TASKS,
            polling_interval_sec=POLL_SECONDS,
            on_conflict="always_update",
        )
        self._dispatcher = asyncio.create_task(self._dispatch_forever())

    async def stop(self, grace: float) -> None:
        """What is unfinished after `grace` seconds is left for another replica, or the next start."""
        self._stopping = True
        self._dispatcher.cancel()
        if self._running:
            await asyncio.wait(self._running, timeout=grace)
        self.interrupt()
        await asyncio.sleep(POLL_SECONDS)  # lets the last tasks record their ends
        DBOS.destroy(destroy_registry=True)

    def give_way(self) -> None:
        """For a moment, run only one task for each installation."""
        self._giving_way_until = time.monotonic() + GIVE_WAY_SECONDS

    def interrupt(self) -> None:
        """Cancel the running tasks. Each runs again."""
        for task in self._running:
            task.cancel()

    async def take_over(self, replica: str) -> None:
        await DBOS.recover_workflows_async([replica])

    async def tidy(self) -> None:
        """Drop the engine's records of finished tasks, and restart any task that it has lost."""
        # In a context of its own, or DBOS would record each page as a step of the calling task.
        await asyncio.get_running_loop().run_in_executor(None, _drop_finished)
        await self._database.run(tasks.restart_stranded, STRANDED_SECONDS)

    async def _dispatch_forever(self) -> None:
        while True:
            try:
                await self._database.run(self._dispatch)
                self.is_dispatching = True
            except Exception as error:
                self.is_dispatching = False
                log.warning("tasks could not be dispatched", reason=error)
                await asyncio.sleep(1)
            await asyncio.sleep(POLL_SECONDS)

    def _dispatch(self, connection: sa.Connection) -> None:
        places = 1 if time.monotonic() < self._giving_way_until else PER_INSTALLATION
        for claim in tasks.claim_due(connection, places):
            options = EnqueueOptions(workflow_name=WORKFLOW, queue_name=QUEUE, app_version=VERSION)
            self._client.enqueue_in_transaction(connection, options, asdict(claim))

    async def _run(self, claim: Claim, handle: Handler) -> None:
        if await self._persist(lambda connection: tasks.is_current(connection, claim)):
            outcome = Outcome(again_in=0) if self._stopping else await self._interruptibly(handle(claim))
            await self._persist(lambda connection: tasks.finish(connection, claim, outcome))

    async def _persist(self, work: Callable[[sa.Connection], T]) -> T:
        """Outlasts a database that is down or full, since giving up would strand the task."""
        while True:
            with suppress(sa.exc.SQLAlchemyError):
                return await self._database.run(work)
            await asyncio.sleep(1)

    async def _interruptibly(self, work: Coroutine[None, None, Outcome]) -> Outcome:
        task = asyncio.create_task(work)
        self._running.add(task)
        task.add_done_callback(self._running.discard)
        await asyncio.wait([task])
        return Outcome(again_in=0) if task.cancelled() else task.result()


def _drop_finished() -> None:
    ended = ["SUCCESS", "ERROR", "CANCELLED"]
    while finished := DBOS.list_workflows(status=ended, limit=PRUNE_BATCH, load_input=False, load_output=False):
        DBOS.delete_workflows([workflow.workflow_id for workflow in finished])
        if len(finished) < PRUNE_BATCH:
            return
