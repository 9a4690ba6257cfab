"""Runs each due task, shares the replica fairly among installations, and decides when a failed task is tried again."""

import asyncio
import random
from collections import Counter
from collections.abc import Awaitable, Callable
from weakref import WeakValueDictionary

import sqlalchemy as sa
import structlog

from bot.github.errors import RateLimited, Rejected, Uninstalled, Unreachable
from bot.metrics import TASK_SECONDS, TASKS
from bot.model import Repository
from bot.server.bases import record_base
from bot.server.deliveries import recover_deliveries
from bot.server.historian import Historian
from bot.server.housekeeping import keep_house
from bot.server.locate import locate
from bot.server.outages import watch_outage
from bot.server.reconcile import reconcile
from bot.server.services import Services
from bot.server.tasks import Followup, Kind, Task
from bot.store import repositories
from bot.store.queue import Claim, Outcome

RUNNING_PER_INSTALLATION = 6
HELD_PER_INSTALLATION = 48  # of the replica's places in the queue; tasks past it are put off
TASK_SECONDS_LIMIT = 600
READ_WAIT_SECONDS = 15  # after which the logs read so far are shown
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
        self._turns: WeakValueDictionary[int, asyncio.Semaphore] = WeakValueDictionary()
        self._held: Counter[int] = Counter()

    async def handle(self, claim: Claim) -> Outcome:
        task = Task.from_key(claim.key)
        structlog.contextvars.bind_contextvars(task=claim.key, delivery=claim.delivery)
        try:
            outcome = Outcome(await self._run(task))
        except RateLimited as error:
            log.warning("rate limited", seconds=round(error.seconds))
            outcome = Outcome(error.seconds + random.random())
        except (Unreachable, sa.exc.OperationalError, sa.exc.TimeoutError, TimeoutError) as error:
            log.warning("task put off", reason=str(error).partition("\n")[0] or "timed out")
            outcome = _retry(task, claim, OUTAGE_TRIES)
        except Rejected as error:
            log.warning("task refused", reason=str(error))
            outcome = _retry(task, claim, 1 if error.is_missing else ERROR_TRIES)
        except Exception:
            log.exception("task failed")
            outcome = _retry(task, claim, ERROR_TRIES)
        TASKS.labels(task.kind, "failed" if outcome.failed else "done").inc()
        return outcome

    async def _run(self, task: Task) -> float | None:
        if task.kind in RECURRING:
            return (await RECURRING[task.kind](self._services)).delay
        repository = await self._services.database.run(repositories.get, task.repository_id)
        if repository is None or not self._services.settings.allows(repository.owner):
            return None
        installation = repository.installation
        if self._held[installation] >= HELD_PER_INSTALLATION:
            return random.uniform(2, 10)
        self._held += Counter([installation])
        try:
            async with self._turns.setdefault(installation, asyncio.Semaphore(RUNNING_PER_INSTALLATION)):
                with TASK_SECONDS.labels(task.kind).time():
                    followup = await asyncio.wait_for(self._perform(task, repository), TASK_SECONDS_LIMIT)
            return await self._await_reads(task, followup)
        except Uninstalled:
            await self._services.database.run(repositories.forget, repository.id)
            return None
        finally:
            self._held -= Counter([installation])

    async def _perform(self, task: Task, repository: Repository) -> Followup:
        if task.kind is Kind.PULL:
            return await reconcile(self._services, self._historian, repository, int(task.subject))
        if task.kind is Kind.OUTAGE:
            return await watch_outage(self._services, repository.id, task.subject)
        sha, _, branch = task.subject.partition(":")
        if task.kind is Kind.BASE:
            return await record_base(self._services, self._services.app.repository(repository), sha, branch)
        return await locate(self._services, repository, sha, branch or None)

    async def _await_reads(self, task: Task, followup: Followup) -> float | None:
        """The task stays running while logs are read, so that a crash is recovered, but gives way to news."""
        if not followup.after:
            return followup.delay
        pending = set(followup.after)
        for _ in range(READ_WAIT_SECONDS):
            _, pending = await asyncio.wait(pending, timeout=1)
            if not pending or await self._services.queue.is_marked_again(task.key):
                break
        return 0


def _retry(task: Task, claim: Claim, tries: int) -> Outcome:
    if claim.failures >= tries and task.kind not in RECURRING:
        log.error("task given up until the next event")
        return Outcome(failed=True)
    return Outcome(min(2 ** min(claim.failures, 10), LONGEST_BACKOFF) * random.uniform(0.5, 1), failed=True)
