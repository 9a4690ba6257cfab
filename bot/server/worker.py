"""Runs one task, and decides when a failed task is tried again."""

import asyncio
import random
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace

import sqlalchemy as sa

from bot.features.comment.purge import purge_removed
from bot.features.incidents.publisher import keep_incidents
from bot.features.known_issues.publisher import keep_known_issues
from bot.github.app import App
from bot.github.errors import RateLimited, Rejected, Uninstalled, Unreachable
from bot.github.repository import RepositoryAPI
from bot.logs import log
from bot.metrics import TASK_SECONDS, TASKS
from bot.reads import SlowReads
from bot.reconcile.base import record_base, watch_cause
from bot.reconcile.configs import reload_config
from bot.reconcile.locate import locate
from bot.reconcile.merge_queue import find_queued_commit
from bot.reconcile.pull import reconcile
from bot.reconcile.repeats import screen_failure
from bot.server.deliveries import recover_deliveries, redeliver
from bot.server.engine import Queue
from bot.server.housekeeping import keep_house
from bot.services import Services
from bot.store import Followup, Task, TaskKind, repositories

TASK_SECONDS_LIMIT = 600
LONGEST_BACKOFF = 300
OUTAGE_TRIES = 300  # about a day
ERROR_TRIES = 5
FIRST_GAP_SECONDS, GAP_TRIES = 5, 14  # about a day
RECURRING = (TaskKind.DELIVERIES, TaskKind.HOUSEKEEPING)

# Each is given its task's subject.
REPOSITORY_TASKS: dict[TaskKind, Callable[[Services, RepositoryAPI, str], Awaitable[Followup]]] = {
    TaskKind.PULL: lambda services, api, number: reconcile(services, api, int(number)),
    TaskKind.JOB: screen_failure,
    TaskKind.COMMIT: lambda services, api, place: locate(services, api, *place.split(":", 1)),
    TaskKind.QUEUE: lambda services, api, number: find_queued_commit(services, api, int(number)),
    TaskKind.BASE: lambda services, api, place: record_base(services, api, *place.split(":", 1)),
    TaskKind.CONFIG: lambda services, api, _: reload_config(services, api),
    TaskKind.FIRST_CONFIG: lambda services, api, _: reload_config(services, api),
    TaskKind.KNOWN_ISSUES: lambda services, api, _: keep_known_issues(services, api),
    TaskKind.PURGE: lambda services, api, number: purge_removed(services, api, int(number)),
    TaskKind.CAUSE: watch_cause,
    TaskKind.INCIDENTS: lambda services, api, _: keep_incidents(services, api),
}


@dataclass(frozen=True)
class Worker:
    services: Services
    app: App
    queue: Queue

    async def handle(self, task: Task, reads: SlowReads, failures: int) -> Followup:
        try:
            with TASK_SECONDS.labels(task.kind).time():
                async with asyncio.timeout(TASK_SECONDS_LIMIT):
                    followup = await self._run(task, replace(self.services, reads=reads), failures)
        except RateLimited as error:
            log.warning("rate limited", seconds=round(error.seconds))
            followup = Followup(error.seconds + random.random())
        except (Unreachable, sa.exc.OperationalError, sa.exc.TimeoutError, TimeoutError) as error:
            log.warning("task put off", reason=error)
            followup = _retry(task, failures, OUTAGE_TRIES)
        except Rejected as error:
            log.warning("task refused", reason=error)
            followup = _retry(task, failures, 1 if error.is_missing else ERROR_TRIES)
        except Exception:
            log.exception("task failed")
            followup = _retry(task, failures, ERROR_TRIES)
        TASKS.labels(task.kind, "failed" if followup.failed else "done").inc()
        return followup

    async def _run(self, task: Task, services: Services, failures: int) -> Followup:
        if task.kind in (TaskKind.DELIVERIES, TaskKind.FIRST_CONFIG):  # the first runs at each start
            await self.app.describe()
        match task.kind:
            case TaskKind.FIRST_CONFIG if not self.app.may_write_checks:
                return Followup()
            case TaskKind.DELIVERIES:
                return await recover_deliveries(services, self.app)
            case TaskKind.REDELIVERY:
                return await redeliver(services, self.app, task.subject)
            case TaskKind.HOUSEKEEPING:
                return await keep_house(services, self.queue)
        repository = await services.database.run(repositories.get, task.repository_id)
        if repository is None or not services.settings.allows(repository.owner):
            return Followup()
        api = self.app.repository(repository)
        try:
            followup = await REPOSITORY_TASKS[task.kind](services, api, task.subject)
        except Uninstalled:
            await services.database.run(repositories.forget, repository.id)
            return Followup()
        return _fill_gaps(followup, failures) if api.has_gaps else followup


def _fill_gaps(followup: Followup, failures: int) -> Followup:
    """Run again, ever later, a task that had to go on without one of its calls."""
    retry = FIRST_GAP_SECONDS * 2**failures if failures < GAP_TRIES else None
    delays = [delay for delay in (followup.delay, retry) if delay is not None]
    return replace(followup, delay=min(delays, default=None), failed=True)


def _retry(task: Task, failures: int, tries: int) -> Followup:
    if failures >= tries and task.kind not in RECURRING:
        log.error("task given up until the next event")
        return Followup(failed=True)
    return Followup(min(2 ** min(failures, 10), LONGEST_BACKOFF) * random.uniform(0.5, 1), failed=True)
