"""Reads a pull request's present state, decides, and makes the pull request match. Safe to repeat at any point."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime

import sqlalchemy as sa
import structlog

from bot.ci.protocol import Commit
from bot.model import Pull, Repository, State
from bot.render.comment import render_comment
from bot.server.decision import Decision
from bot.server.followup import Followup
from bot.server.historian import Historian
from bot.server.publisher import Publisher
from bot.server.requests import Requests
from bot.server.reruns import load_reruns, send_reruns
from bot.server.services import Services
from bot.store import diagnoses, pulls, retests, tasks
from bot.store.pulls import PullKey, PullRecord
from bot.store.tasks import Task
from bot.triage.requests import Request, RequestState
from bot.triage.reruns import AUTOMATIC

BURST_SIZE = 5  # new failures in one reconcile

log = structlog.get_logger()


async def reconcile(services: Services, historian: Historian, repository: Repository, number: int) -> Followup:
    api, database, key = services.app.repository(repository), services.database, (repository.id, number)
    # Read before the pull request, so that the label of every stored request is on it.
    stored_requests = await database.run(retests.requests_of, key)
    if rest := await _rest(services, key, stored_requests):
        return rest
    pull = await api.pull(number)
    record = await database.run(_track, repository.id, pull)
    pull = replace(pull, pushed=record.pushed)
    if not (pull.is_open or stored_requests or record.label):
        return Followup()
    loaded = await services.configs.of(api)
    failed_before = await database.run(diagnoses.job_keys, repository.id, pull.sha)
    commit = Commit(api, pull.sha, loaded.config, pull, failed_before)
    requests = Requests(services, commit, pull, record, stored_requests)
    await requests.review()
    if not pull.is_open:
        if not services.settings.dry_run:
            await requests.answer()
            await requests.clear_label()
        return Followup()
    jobs = await services.systems.jobs(commit)
    account = await historian.account(commit, pull, record, jobs)
    reruns = await load_reruns(services, commit, jobs)
    decision = Decision(commit, account.reading, requests.on_head, reruns, loaded.notes, datetime.now(UTC))
    if services.settings.dry_run:
        await historian.note(key, account, decision.situation, decision.plan)
        return await _rehearse(decision, requests)
    writer = _Writer(services, key, requests, Publisher(services, api, record))
    decision = await writer.retest(decision)
    await historian.note(key, account, decision.situation, decision.plan)
    return await writer.conclude(decision)


async def _rest(services: Services, key: PullKey, requests: Sequence[Request]) -> Followup | None:
    """A request for a retest is answered at once."""
    if key not in services.rests or any(request.state is RequestState.NEW for request in requests):
        return None
    return services.rests.remaining(key, (await services.database.run(pulls.get, key)).sha)


def _track(connection: sa.Connection, repository_id: int, pull: Pull) -> PullRecord:
    """Done before CI is read, so that any change after the read brings another reconcile."""
    pulls.save(connection, repository_id, pull, tracked=pull.is_open)
    return pulls.get(connection, (repository_id, pull.number))


async def _rehearse(decision: Decision, requests: Requests) -> Followup:
    log.info(
        "dry run",
        comment=render_comment(decision.report) if decision.report.has_failure else None,
        reruns=[job.name for order in decision.plan.orders for job in order.jobs],
        label=decision.plan.wants_label,
    )
    await requests.drop()
    return Followup(after=decision.reading.pending)


@dataclass(frozen=True)
class _Writer:
    services: Services
    key: PullKey
    requests: Requests
    publisher: Publisher

    async def retest(self, decision: Decision) -> Decision:
        """Send the reruns, and decide again."""
        commit, orders = decision.commit, decision.plan.orders
        if not orders:
            return decision
        is_automatic = any(AUTOMATIC in order.requests for order in orders)
        # The comment must not wait behind paced writes; and a rerun that passes would leave no failure to start one.
        if is_automatic or not self.publisher.is_posted:
            await self._publish(decision.as_if_sent)
        if is_automatic:
            await self.requests.show_label()
        # Rerunning a commit that is no longer the head could cancel the new head's run.
        present = await commit.api.pull(self.key[1])
        if not (present.is_open and present.sha == commit.sha):
            return decision
        return replace(decision, reruns=await send_reruns(self.services, commit, orders), now=datetime.now(UTC))

    async def conclude(self, decision: Decision) -> Followup:
        plan, requests = decision.plan, self.requests
        await requests.advance(plan.states)
        await requests.answer()
        postponed = await self._publish(decision)
        await (requests.show_label() if plan.wants_label or plan.orders else requests.clear_label())
        is_unsettled = any(each.job.state in (State.RUNNING, State.FAILED) for each in decision.reading.results)
        if not (self.publisher.has_comment or requests.any_open or is_unsettled):
            await self.services.database.run(pulls.update, self.key, tracked=False)
        if self.publisher.is_posted:
            self.services.rests.begin(self.key, decision.commit.sha, decision.reading)
        return Followup.at(postponed, *decision.deadlines(), after=decision.reading.pending)

    async def _publish(self, decision: Decision) -> datetime | None:
        reading = decision.reading
        in_burst = max(reading.new, len(reading.pending)) >= BURST_SIZE and (
            bool(reading.pending) or await self.services.database.run(tasks.is_due, Task.pull(*self.key), 2)
        )
        return await self.publisher.publish(decision.report, decision.news, in_burst=in_burst)
