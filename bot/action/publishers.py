"""What a workflow publishes. Beside the server's publishers stand those that do without its memory and its locks."""

from dataclasses import replace
from datetime import UTC, datetime

from bot.action.recall import SENT_REACTION, WAITING_REACTION
from bot.ci.actions.runs import run_of
from bot.features.commands.parsing import Verb
from bot.features.commands.policy import Request, RequestState
from bot.features.commands.publisher import run_commands
from bot.features.comment.publisher import announce_reruns, write_comment
from bot.features.comment.report import verdict_alone
from bot.features.reconciliation import Reconciliation
from bot.features.retest import queries as retests
from bot.features.retest.policy import MOST_IN_TURN, Order
from bot.features.retest.publisher import send_reruns
from bot.features.retest.reruns import AUTOMATIC, PATIENCE, RerunState
from bot.features.writes import best_effort
from bot.model import Result, Sentence
from bot.reconcile.pull import clear_label, optional

NEED_THE_APP = (Verb.VERDICT, Verb.OVERRIDE)
UNQUOTED: Sentence = ("No log is quoted: this comment was edited, and its history no longer shows what was removed.",)


async def withhold_quotes(step: Reconciliation) -> None:
    def unquoted(result: Result) -> Result:
        return replace(result, diagnosis=result.diagnosis and verdict_alone(result.diagnosis))

    decision, read = step.decision, step.results.reading
    step.results = replace(step.results, reading=replace(read, results=list(map(unquoted, read.results))))
    reading = replace(decision.reading, results=list(map(unquoted, decision.reading.results)))
    step.decision = replace(decision, reading=reading, notes=(*decision.notes, UNQUOTED))


async def refuse_app_commands(step: Reconciliation) -> None:
    for request in step.requests.commands:
        if request.verb in NEED_THE_APP and request.state is RequestState.WAITING:
            reply = f"`/ci-triage {request.verb}` did nothing: it needs the ci-triage App, and this is the Action."
            await step.requests.save(replace(request, state=RequestState.EMPTY, reply=reply))


async def claim_reruns(step: Reconciliation) -> None:
    """Notes as made, and so leaves out, each rerun that another run has sent or that could start a loop."""
    database, place, checked = step.services.database, (step.key[0], step.pull.sha), set[Order]()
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
    return any([await _take(step, request) for request in step.requests.retests if request.id in order.requests])


async def _take(step: Reconciliation, request: Request) -> bool:
    """Of all the runs that add one reaction, or remove one label, GitHub tells exactly one that it did."""

    async def take() -> bool:
        with best_effort("claim of a request"):
            if request.comment_id:
                return await step.api.react(request.comment_id, SENT_REACTION)
            return await step.api.remove_label(step.pull.number, request.label or "")
        return False

    return await step.decision.commit.once(("taken", request.id), take)


async def answer_requests(step: Reconciliation) -> None:
    """A request that still waits must not look answered to the next run."""
    await step.requests.advance(step.decision.plan.states)
    for request in step.requests.retests:
        if request.comment_id and request.state is RequestState.WAITING:
            with best_effort("reaction"):
                await step.api.react(request.comment_id, WAITING_REACTION)
    await step.requests.answer(ended_only=True)


PUBLISHERS = (
    refuse_app_commands,
    optional(run_commands),
    claim_reruns,
    announce_reruns,
    send_reruns,
    optional(answer_requests),
    write_comment,
    clear_label,
)
