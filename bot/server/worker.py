"""Runs each due task, and decides when a failed task is tried again."""

import asyncio
import random
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from typing import Any

import sqlalchemy as sa
import structlog

from bot.github.errors import RateLimited, Rejected, Uninstalled, Unreachable
from bot.metrics import TASK_SECONDS, TASKS
from bot.model import Repository
from bot.server.bases import record_base
from bot.server.deliveries import recover_deliveries, redeliver
from bot.server.followup import Followup
from bot.server.glance import glance
from bot.server.historian import Historian
from bot.server.housekeeping import keep_house
from bot.server.locate import locate
from bot.server.outages import watch_outage
from bot.server.reconcile import reconcile
from bot.server.services import Services
from bot.store import repositories, tasks
from bot.store.tasks import Claim, Kind, Mark, Outcome, Task

TASK_SECONDS_LIMIT = 600
READ_WAIT_SECONDS = 8  # after which the logs read so far are shown, and reads that a crash cut short begin again
LONGEST_BACKOFF = 300
OUTAGE_TRIES = 300  # about a day
ERROR_TRIES = 5

RECURRING: dict[Kind, Callable[[Services], Awaitable[Followup]]] = {
    Kind.DELIVERIES: recover_deliveries,
    Kind.HOUSEKEEPING: keep_house,
}

log = structlog.get_logger()


class Worker:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._historian = Historian(services)
        self._wakers: set[asyncio.Task[None]] = set()

    async def handle(self, claim: Claim) -> Outcome:
        task = claim.task
        structlog.contextvars.bind_contextvars(task=str(task), delivery=claim.delivery)
        try:
            outcome = Outcome(await self._run(task))
        except RateLimited as error:
            log.warning("rate limited", seconds=round(error.seconds))
            outcome = Outcome(error.seconds + random.random())
        except (Unreachable, sa.exc.OperationalError, sa.exc.TimeoutError, TimeoutError) as error:
            log.warning("task put off", reason=error)
            outcome = _retry(claim, OUTAGE_TRIES)
        except Rejected as error:
            log.warning("task refused", reason=error)
            outcome = _retry(claim, 1 if error.is_missing else ERROR_TRIES)
        except Exception:
            log.exception("task failed")
            outcome = _retry(claim, ERROR_TRIES)
        TASKS.labels(task.kind, "failed" if outcome.failed else "done").inc()
        return outcome

    async def backlog(self, within: float) -> int:
        """How many tasks are running, waiting for logs, or due within so many seconds."""
        waiting = len(self._wakers)
        return await self._services.database.run(tasks.backlog, within) + max(waiting, len(self._wakers))

    async def _run(self, task: Task) -> float | None:
        if task.kind in RECURRING:
            return (await RECURRING[task.kind](self._services)).delay
        if task.kind is Kind.REDELIVERY:
            await redeliver(self._services, int(task.subject))
            return None
        repository = await self._services.database.run(repositories.get, task.repository_id)
        if repository is None or not self._services.settings.allows(repository.owner):
            return None
        try:
            with TASK_SECONDS.labels(task.kind).time():
                followup = await asyncio.wait_for(self._perform(task, repository), TASK_SECONDS_LIMIT)
        except Uninstalled:
            await self._services.database.run(repositories.forget, repository.id)
            return None
        if not followup.after:
            return followup.delay
        waker = asyncio.create_task(self._wake_after(task, followup.after))
        self._wakers.add(waker)
        waker.add_done_callback(self._wakers.discard)
        return READ_WAIT_SECONDS

    async def _perform(self, task: Task, repository: Repository) -> Followup:
        if task.kind is Kind.PULL:
            return await reconcile(self._services, self._historian, repository, int(task.subject))
        if task.kind is Kind.GLANCE:
            number, sha, suite = task.subject.split(":")
            return await glance(self._services, self._services.app.repository(repository), int(number), sha, int(suite))
        if task.kind is Kind.OUTAGE:
            return await watch_outage(self._services, repository.id, task.subject)
        sha, _, branch = task.subject.partition(":")
        if task.kind is Kind.BASE:
            return await record_base(self._services, self._services.app.repository(repository), sha, branch)
        return await locate(self._services, repository, sha, branch or None)

    async def _wake_after(self, task: Task, reads: Collection[asyncio.Task[Any]]) -> None:
        """Waits outside the task, so that slow logs take up none of the installation's places."""
        _, pending = await asyncio.wait(reads, timeout=READ_WAIT_SECONDS)
        if not pending and not any(read.cancelled() or read.exception() for read in reads):
            with suppress(sa.exc.SQLAlchemyError):
                await self._services.database.run(tasks.mark, [Mark(task)])


def _retry(claim: Claim, tries: int) -> Outcome:
    if claim.failures >= tries and claim.task.kind not in RECURRING:
        log.error("task given up until the next event")
        return Outcome(failed=True)
    return Outcome(min(2 ** min(claim.failures, 10), LONGEST_BACKOFF) * random.uniform(0.5, 1), failed=True)
