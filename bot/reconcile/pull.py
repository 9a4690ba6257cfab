"""One reconcile of a pull request: read, judge, then publish. It is safe to repeat at any point."""

import asyncio
from dataclasses import replace
from datetime import UTC, datetime

from bot.ci.protocol import Commit
from bot.features.commands.requests import Requests
from bot.features.reconciliation import PullDecision, Reconciliation
from bot.features.retest import queries as retests
from bot.features.retest.publisher import load_reruns
from bot.github.repository import RepositoryAPI
from bot.model import Pull, State
from bot.reconcile.configs import load_config
from bot.reconcile.judging import judged, load_guidance
from bot.reconcile.publishers import DRY_RUN, PUBLISHERS
from bot.reconcile.results import read_results
from bot.services import Services
from bot.store import Connection, Followup, PullRecord, diagnoses, pulls


async def reconcile(services: Services, api: RepositoryAPI, number: int) -> Followup:
    step = await read_and_judge(services, api, number)
    return await publish(step) if step else Followup()


async def read_and_judge(
    services: Services, api: RepositoryAPI, number: int, *, even_if_closed: bool = False
) -> Reconciliation | None:
    """Return None for a closed pull request that needs nothing more."""
    database, key = services.database, (api.repository.id, number)
    # Read before the pull request, so that the label of every stored request is on it.
    stored_requests = await database.run(retests.requests_of, key)
    pull = await api.pull(number)
    record, failed_before = await database.run(_track, key[0], pull)
    pull = replace(pull, pushed=record.pushed)
    is_followed = pull.is_open or record.tracked or even_if_closed
    if not (is_followed or stored_requests or record.label):
        return None

    loaded = await load_config(services, api)
    ended_runs = {run: attempt for sha, run, attempt in record.ended_runs or () if sha == pull.sha}
    commit = Commit(api, pull.sha, loaded.config, pull, failed_before, ended_runs, services.reads)
    requests = Requests(services, commit, pull, record, stored_requests)
    await requests.review()
    jobs = await services.systems.jobs(commit) if is_followed else []
    (head, queue), guidance = await asyncio.gather(
        read_results(services, commit, pull, record, jobs), load_guidance(services, api, pull.base, jobs)
    )
    decision = PullDecision(
        commit=commit,
        pull=pull,
        head=head.results,
        queue=queue,
        earlier=head.earlier,
        retry_at=head.retry_at,
        requests=requests.retests,
        reruns=await load_reruns(services, commit, jobs),
        notes=loaded.notes,
        now=datetime.now(UTC),
        override=requests.override,
        removed=await database.run(diagnoses.removed, key),
    )
    return Reconciliation(services, record, requests, await judged(services, decision, guidance), is_followed)


async def publish(step: Reconciliation) -> Followup:
    for publisher in DRY_RUN if step.services.settings.dry_run else PUBLISHERS:
        await publisher(step)
    return await _conclude(step)


def _track(connection: Connection, repository_id: int, pull: Pull) -> tuple[PullRecord, list[str]]:
    """Done before CI is read, so that any change after the read brings another reconcile."""
    pulls.save(connection, repository_id, pull, silent_since=None, **({"tracked": True} if pull.is_open else {}))
    return pulls.get(connection, (repository_id, pull.number)), diagnoses.job_keys(connection, repository_id, pull.sha)


async def _conclude(step: Reconciliation) -> Followup:
    """A closed pull request is followed only until its comment has said how CI ended."""
    decision = step.decision
    if decision.pull.is_open:
        is_unsettled = any(result.job.state in (State.RUNNING, State.FAILED) for result in decision.results)
        has_check = bool(decision.commit.config.checked_jobs)  # which any job that starts may have to hold up
        is_tracked = step.record.may_have_comment or step.requests.any_open or is_unsettled or has_check
    else:
        is_tracked = step.is_followed and step.record.may_have_comment and not decision.report.is_final
    if step.record.tracked and not is_tracked:
        await step.update(tracked=False)
    if is_tracked:
        step.recheck()
    return Followup.at(*step.deadlines, *decision.deadlines(), cost=step.cost)
