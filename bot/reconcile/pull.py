"""One reconcile of a pull request: read, decide, then publish. It is safe to repeat at any point."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from datetime import UTC, datetime

import sqlalchemy as sa
import structlog

from bot.ci.protocol import Commit
from bot.features.commands.publisher import run_commands
from bot.features.commands.requests import Requests
from bot.features.comment.publisher import announce_reruns, write_comment
from bot.features.comment.wording import render_comment
from bot.features.merge_check.publisher import withdraw_merge_check, write_merge_check
from bot.features.reconciliation import PullDecision, Reconciliation
from bot.features.retest import queries as retests
from bot.features.retest.publisher import load_reruns, send_reruns
from bot.github.errors import RateLimited
from bot.github.repository import RepositoryAPI
from bot.history import recording
from bot.history.outages import outage_marks
from bot.model import Pull, State, Verdict
from bot.reconcile.configs import load_config
from bot.reconcile.context import pull_diff
from bot.reconcile.guidance import guide, load_guidance
from bot.reconcile.repeats import note_causes
from bot.reconcile.results import read_results
from bot.services import Services
from bot.store import diagnoses, pulls
from bot.store.pulls import PullRecord
from bot.store.tasks import Followup

Publisher = Callable[[Reconciliation], Awaitable[None]]

log = structlog.get_logger()


async def note_attributions(step: Reconciliation) -> None:
    """Keep what the comment says, so that the pull request is woken when the history has something else to say."""
    services, key, results, decision = step.services, step.key, step.results, step.decision
    awaited = sorted(list(job[1:]) for each in results.judgements for job in each.awaited) or None

    def keep(connection: sa.Connection) -> None:
        for judgement in results.judgements:
            outages = recording.note_attributions(connection, key, judgement, decision.situation, decision.plan)
            services.schedule(connection, outage_marks(key[0], outages, services.settings.settle_seconds))
        pulls.update(connection, key, awaited=awaited, queue_sha=results.queue and results.queue.sha)

    await services.database.run(keep)


async def announce_and_send_reruns(step: Reconciliation) -> None:
    """Both or neither, since a rerun that passes would leave no failure to start the comment."""
    await announce_reruns(step)
    await send_reruns(step)


async def answer_requests(step: Reconciliation) -> None:
    await step.requests.advance(step.decision.plan.states)
    await step.requests.answer()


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
    optional(run_commands),
    optional(announce_and_send_reruns),
    note_attributions,
    optional(answer_requests),
    write_merge_check,
    write_comment,
    note_causes,
    clear_label,
)
DRY_RUN: Sequence[Publisher] = (note_attributions, log_dry_run)


async def reconcile(
    services: Services, api: RepositoryAPI, number: int, publishers: Sequence[Publisher] | None = None
) -> Followup:
    database, key = services.database, (api.repository.id, number)
    # Read before the pull request, so that the label of every stored request is on it.
    stored_requests = await database.run(retests.requests_of, key)
    pull = await api.pull(number)
    record, failed_before = await database.run(_track, key[0], pull)
    pull = replace(pull, pushed=record.pushed)
    is_followed = pull.is_open or record.tracked or publishers is not None
    if not (is_followed or stored_requests or record.label):
        return Followup()

    loaded = await load_config(services, api)
    ended_runs = {run: attempt for sha, run, attempt in record.ended_runs or () if sha == pull.sha}
    commit = Commit(api, pull.sha, loaded.config, pull, failed_before, ended_runs, services.reads)
    requests = Requests(services, commit, pull, record, stored_requests)
    await requests.review()
    jobs = await services.systems.jobs(commit) if is_followed else []
    results, guidance = await asyncio.gather(
        read_results(services, commit, record, jobs), load_guidance(services, commit, jobs)
    )
    reruns, removed = await load_reruns(services, commit, jobs), await database.run(diagnoses.removed, key)
    decision = PullDecision(commit, results.reading, requests.retests, reruns, loaded.notes, datetime.now(UTC))
    step = Reconciliation(services, pull, record, requests, results, replace(decision, removed=removed), is_followed)
    await guide(step, guidance)

    shown = step.decision.reading.results
    if any(each.verdict is Verdict.CODE and each.diagnosis and each.diagnosis.location for each in shown):
        diff = await pull_diff(services, commit)
        step.decision = replace(step.decision, changed_files=(diff and diff.paths) or ())

    for publish in publishers or (DRY_RUN if services.settings.dry_run else PUBLISHERS):
        await publish(step)
    return await _conclude(step)


def _track(connection: sa.Connection, repository_id: int, pull: Pull) -> tuple[PullRecord, list[str]]:
    """Done before CI is read, so that any change after the read brings another reconcile."""
    pulls.save(connection, repository_id, pull, silent_since=None, **({"tracked": True} if pull.is_open else {}))
    return pulls.get(connection, (repository_id, pull.number)), diagnoses.job_keys(connection, repository_id, pull.sha)


async def _conclude(step: Reconciliation) -> Followup:
    """A closed pull request is followed only until its comment has said how CI ended."""
    decision = step.decision
    if step.pull.is_open:
        is_unsettled = any(each.job.state in (State.RUNNING, State.FAILED) for each in decision.reading.results)
        has_check = bool(decision.commit.config.checked_jobs)  # which any job that starts may have to hold up
        is_tracked = step.record.may_have_comment or step.requests.any_open or is_unsettled or has_check
    else:
        is_tracked = step.is_followed and step.record.may_have_comment and not decision.report.is_final
    if step.record.tracked and not is_tracked:
        await step.update(tracked=False)
    if is_tracked:
        step.recheck()
    return Followup.at(*step.deadlines, *decision.deadlines(), cost=step.cost)
