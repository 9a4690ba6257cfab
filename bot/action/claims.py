"""Keeps runs of the workflow that overlap from sending one rerun twice."""

from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

from bot.action.recall import SENT_REACTION
from bot.ci.actions.runs import run_of
from bot.features.commands.policy import Request
from bot.features.reconciliation import Reconciliation
from bot.features.retest import queries as retests
from bot.features.retest.policy import MOST_IN_TURN, Order
from bot.features.retest.reruns import AUTOMATIC, PATIENCE, RerunState
from bot.features.writes import best_effort


async def claim_reruns(step: Reconciliation) -> None:
    """Notes as made, and so leaves out, each rerun that another run has sent or that could start a loop."""
    database, place, checked = step.services.database, (step.key[0], step.decision.pull.sha), set[Order]()
    # Leaving one out can bring another into the plan.
    while order := next((each for each in step.decision.plan.orders if each not in checked), None):
        checked.add(order)
        is_actions = step.services.systems.of(order.jobs[0]) is step.services.systems.actions
        if is_actions and await _is_outdated(step, order):
            made = datetime.now(UTC)
        elif _has_attempts_left(step, order) if is_actions else await _is_first(step, order):
            continue
        else:
            made = step.decision.now - PATIENCE  # so that the comment does not wait for it
        reruns = [replace(rerun, state=RerunState.STARTED) for rerun in order.reruns(made)]
        await database.run(retests.claim_reruns, *place, reruns)
        step.decision = replace(step.decision, reruns=await database.run(retests.reruns_of, *place))


async def _is_outdated(step: Reconciliation, order: Order) -> bool:
    read = run_of(order.jobs[0]).data
    present = await step.api.run(read["id"])
    return present is not None and present.get("run_attempt") != read.get("run_attempt")


def _has_attempts_left(step: Reconciliation, order: Order) -> bool:
    """A job that has a new name in each attempt would never spend its own budget."""
    most = step.decision.commit.config.auto_retest_limit * MOST_IN_TURN
    return AUTOMATIC not in order.requests or order.jobs[0].attempt <= most


async def _is_first(step: Reconciliation, order: Order) -> bool:
    """Other CI systems count no attempts. So they get no automatic rerun, and a request is taken by one run."""
    served = [request for request in step.requests.retests if request.id in order.requests]
    return any(
        [await step.decision.commit.once(("taken", request.id), partial(_take, step, request)) for request in served]
    )


async def _take(step: Reconciliation, request: Request) -> bool:
    """Of all the runs that add one reaction, or remove one label, GitHub tells exactly one that it did."""
    with best_effort("claim of a request"):
        if request.comment_id:
            return await step.api.react(request.comment_id, SENT_REACTION)
        return await step.api.remove_label(step.decision.pull.number, request.label or "")
    return False
