"""The one list of publishers. They read the judgements and change none, so their order is only one of urgency."""

from collections.abc import Sequence
from dataclasses import replace

from bot.features.commands.publisher import run_commands
from bot.features.comment.publisher import announce_reruns, write_comment
from bot.features.comment.wording import render_comment
from bot.features.merge_check.publisher import withdraw_merge_check, write_merge_check
from bot.features.reconciliation import Publisher, Reconciliation
from bot.features.retest.policy import Restraint
from bot.features.retest.publisher import send_reruns
from bot.github.errors import RateLimited
from bot.history import recording
from bot.history.records import identity
from bot.logs import log
from bot.reconcile.judging import judged
from bot.reconcile.repeats import note_causes
from bot.store import Connection, pulls


async def obey_commands(step: Reconciliation) -> None:
    """A command can add evidence, so the results are judged again."""
    if await run_commands(step):
        step.decision = await judged(step.services, replace(step.decision, override=step.requests.override))


async def announce_and_send_reruns(step: Reconciliation) -> None:
    """Both or neither, since a rerun that passes would leave no failure to start the comment."""
    if step.workflow:
        await step.workflow.claim_reruns(step)
    await announce_reruns(step)
    await send_reruns(step)


async def note_judgements(step: Reconciliation) -> None:
    """Keep what the comment says, so that the pull request is woken when the history has something else to say."""
    services, key, decision, queue = step.services, step.key, step.decision, step.decision.queue
    commits = {decision.pull.sha: decision.head} | ({queue.sha: queue.results} if queue else {})
    held = {job.id for job in decision.plan.restrained.get(Restraint.HELD, ()) if job.run_finished}
    awaited = sorted(list(identity(result.job)[1:]) for result in decision.results if result.evidence.past.awaits_pass)

    def keep(connection: Connection) -> None:
        for sha, results in commits.items():
            shown = [result for result in results if result.job.id not in decision.situation.rerunning]
            changed = recording.note_judgements(connection, key, sha, shown, held)
            services.schedule(connection, recording.review_marks(key[0], changed, services.settings.settle_seconds))
        pulls.update(connection, key, awaited=awaited or None, queue_sha=queue and queue.sha)

    await services.database.run(keep)


async def answer_requests(step: Reconciliation) -> None:
    await step.requests.advance(step.decision.plan.states)
    if step.workflow:
        await step.workflow.mark_waiting_requests(step)
    await step.requests.answer(ended_only=step.workflow is not None)


async def clear_label(step: Reconciliation) -> None:
    await step.requests.clear_label()


async def log_dry_run(step: Reconciliation) -> None:
    decision = step.decision
    log.info(
        "dry run",
        comment=render_comment(decision.report) if decision.report.has_failure else None,
        reruns=[job.name for order in decision.plan.orders for job in order.jobs],
    )
    await step.requests.drop()


def optional(publish: Publisher) -> Publisher:
    """Keep a publisher's trouble with GitHub from stopping those after it."""

    async def attempt(step: Reconciliation) -> None:
        try:
            await step.api.optional(publish(step), None)
        except RateLimited as error:
            step.retry_after(error.seconds)

    return attempt


PUBLISHERS: Sequence[Publisher] = (
    withdraw_merge_check,
    optional(obey_commands),
    optional(announce_and_send_reruns),
    note_judgements,
    optional(answer_requests),
    write_merge_check,
    write_comment,
    note_causes,
    clear_label,
)
DRY_RUN: Sequence[Publisher] = (note_judgements, log_dry_run)
