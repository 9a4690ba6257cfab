"""Sends reruns. Each is recorded first, so that no crash or lost reply can make it happen twice."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime

from bot.ci.protocol import Commit, System, Unavailable, Unconfirmed
from bot.features.reconciliation import Reconciliation
from bot.features.retest import queries as retests
from bot.features.retest.policy import Order
from bot.features.retest.reruns import Rerun, RerunState, settle
from bot.github.errors import RateLimited
from bot.logs import log
from bot.metrics import RERUNS
from bot.model import Job
from bot.services import Services


async def load_reruns(services: Services, commit: Commit, jobs: Sequence[Job]) -> list[Rerun]:
    place = commit.api.repository.id, commit.sha
    stored = await services.database.run(retests.reruns_of, *place)
    settled = [settle(rerun, jobs, datetime.now(UTC)) for rerun in stored]
    if changed := [after for before, after in zip(stored, settled, strict=True) if after != before]:
        await services.database.run(retests.update_reruns, *place, changed)
    return settled


async def send_reruns(step: Reconciliation) -> None:
    services, commit, orders = step.services, step.decision.commit, step.decision.plan.orders
    if not orders:
        return
    # Rerunning a commit that is no longer the head could cancel the new head's run.
    present = await commit.api.pull(step.decision.pull.number)
    if not (present.is_open and present.sha == commit.sha):
        return
    place = commit.api.repository.id, commit.sha
    for order in orders:
        system = services.systems.of(order.jobs[0])
        reruns = order.reruns(datetime.now(UTC), repeatable=system.repeatable)
        if await services.database.run(retests.claim_reruns, *place, reruns):
            state, reason = await _send(system, commit, order)
            sent = [replace(rerun, state=state, reason=reason) for rerun in reruns]
            await services.database.run(retests.update_reruns, *place, sent)
            RERUNS.labels(state).inc()
            log.info("rerun", run=order.jobs[0].run, jobs=len(order.jobs), state=state.value, reason=reason)
    reruns = await services.database.run(retests.reruns_of, *place)
    step.decision = replace(step.decision, reruns=reruns, now=datetime.now(UTC))


async def _send(system: System, commit: Commit, order: Order) -> tuple[RerunState, str | None]:
    try:
        await system.rerun(commit, order.jobs, whole_run=order.whole_run)
    except Unconfirmed:
        return RerunState.SENDING if system.repeatable else RerunState.UNCONFIRMED, None
    except RateLimited:
        return RerunState.DEFERRED, "GitHub's rate limit"
    except Unavailable as error:
        return RerunState.DEFERRED if error.obstacle.retries else RerunState.REFUSED, error.obstacle.reason
    return RerunState.STARTED, None
