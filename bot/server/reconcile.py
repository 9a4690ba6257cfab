"""Reads a pull request's present state, decides, and makes the pull request match. Safe to repeat at any point."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

import sqlalchemy as sa
import structlog

from bot.ci.protocol import Commit
from bot.model import AUTOMATIC, Job, Pull, Report, Repository, RequestState, Rerun, RerunState, Result, Sentence, State
from bot.render.comment import render_comment
from bot.server.diagnoser import Reading
from bot.server.publisher import Publisher
from bot.server.requests import Requests
from bot.server.reruns import load_reruns, send_reruns
from bot.server.services import Services
from bot.server.tasks import Followup, Task
from bot.store import pulls, retests
from bot.store.pulls import PullRecord
from bot.triage.consequences import mark_consequences
from bot.triage.report import build_report
from bot.triage.reruns import PATIENCE
from bot.triage.retest import LONGEST_WAIT, Plan, Situation, plan_retests
from bot.triage.retest_notes import retest_notes

BURST_SIZE = 5  # new failures in one reconcile

log = structlog.get_logger()


async def reconcile(services: Services, repository: Repository, number: int) -> Followup:
    api, database, key = services.app.repository(repository), services.database, (repository.id, number)
    # Read before the pull request, so that the label of every stored request is on it.
    stored_requests = await database.run(retests.requests_of, key)
    pull = await api.pull(number)
    record = await database.run(_track, repository.id, pull)
    pull = replace(pull, pushed=record.pushed)
    if not (pull.is_open or stored_requests or record.label):
        return Followup()
    loaded = await services.configs.of(api)
    commit = Commit(api, pull.sha, loaded.config, pull)
    requests = Requests(services, commit, pull, record, stored_requests)
    await requests.review()
    if pull.is_open:
        return await _Round(services, commit, pull, record, requests, loaded.notes).run()
    if not services.settings.dry_run:
        await requests.answer()
        await requests.clear_label()
    return Followup()


def _track(connection: sa.Connection, repository_id: int, pull: Pull) -> PullRecord:
    """Done before CI is read, so that any change after the read brings another reconcile."""
    pulls.save(connection, repository_id, pull, tracked=pull.is_open)
    return pulls.get(connection, (repository_id, pull.number))


@dataclass
class _Round:
    services: Services
    commit: Commit
    pull: Pull
    record: PullRecord
    requests: Requests
    notes: Sequence[Sentence]

    async def run(self) -> Followup:
        services, commit = self.services, self.commit
        jobs = await services.systems.jobs(commit)
        reading = await services.diagnoser.diagnose(commit, jobs)
        results = mark_consequences(reading.results)
        reruns = await load_reruns(services, commit, jobs)
        if services.settings.dry_run:
            return await self._rehearse(reading, results, reruns)
        publisher = Publisher(services, commit.api, self.record)
        reruns = await self._retest(publisher, reading, results, reruns)
        situation, plan = self._plan(results, reruns)
        await self.requests.advance(plan.states)
        await self.requests.answer()
        postponed = await self._publish(publisher, reading, situation, plan)
        await (self.requests.show_label() if plan.wants_label or plan.orders else self.requests.clear_label())
        if not (publisher.has_comment or self.requests.any_open or any(map(_is_unsettled, jobs))):
            await services.database.run(pulls.update, (commit.api.repository.id, self.pull.number), tracked=False)
        delays = [(moment - situation.now).total_seconds() for moment in self._deadlines(reading, situation)]
        delays += [postponed] if postponed else []
        return Followup(max(1, min(delays)) if delays else None, reading.pending)

    async def _retest(
        self, publisher: Publisher, reading: Reading, results: list[Result], reruns: list[Rerun]
    ) -> list[Rerun]:
        situation, plan = self._plan(results, reruns)
        if not plan.orders:
            return reruns
        if any(AUTOMATIC in order.requests for order in plan.orders):
            # Writes are paced, and the comment must not wait behind the label and the rerun.
            intended = [rerun for order in plan.orders for rerun in order.reruns(situation.now)]
            await self._publish(publisher, reading, *self._plan(results, reruns + intended))
            await self.requests.show_label()
        # Rerunning a commit that is no longer the head could cancel the new head's run.
        present = await self.commit.api.pull(self.pull.number)
        is_head = present.is_open and present.sha == self.pull.sha
        return await send_reruns(self.services, self.commit, plan.orders) if is_head else reruns

    async def _rehearse(self, reading: Reading, results: list[Result], reruns: list[Rerun]) -> Followup:
        situation, plan = self._plan(results, reruns)
        report = self._report(reading, situation, plan)
        log.info(
            "dry run",
            comment=render_comment(report) if report.has_failure else None,
            reruns=[job.name for order in plan.orders for job in order.jobs],
            label=plan.wants_label,
        )
        await self.requests.drop()
        return Followup(after=reading.pending)

    def _plan(self, results: list[Result], reruns: list[Rerun]) -> tuple[Situation, Plan]:
        situation = Situation(results, reruns, datetime.now(UTC))
        return situation, plan_retests(situation, self.requests.on_head, self.commit.config)

    def _report(self, reading: Reading, situation: Situation, plan: Plan) -> Report:
        requests = [replace(each, state=plan.states.get(each.id, each.state)) for each in self.requests.on_head]
        notes = [*retest_notes(situation, plan, requests, self.commit.config), *self.notes]
        return build_report(
            self.commit.api.repository,
            self.pull,
            situation.results,
            earlier=reading.earlier,
            rerunning=situation.rerunning,
            notes=notes,
        )

    async def _publish(self, publisher: Publisher, reading: Reading, situation: Situation, plan: Plan) -> float | None:
        news = (
            [(each.id, each.state) for each in self.requests.on_head if each.state is not RequestState.DENIED],
            sorted({(each.run, each.request, each.state) for each in situation.reruns if each.reason}),
            sorted({(each.run, each.request) for each in situation.reruns}),
            sorted(restraint.name for restraint in plan.restrained),
            self.notes,
        )
        task = Task.pull(self.commit.api.repository.id, self.pull.number)
        in_burst = reading.new >= BURST_SIZE and (
            bool(reading.pending) or await self.services.queue.is_marked_again(task.key)
        )
        return await publisher.publish(self._report(reading, situation, plan), news, in_burst=in_burst)

    def _deadlines(self, reading: Reading, situation: Situation) -> Iterator[datetime]:
        """When something is due that no event will announce."""
        if reading.retry_at:
            yield reading.retry_at
        yield from (each.created + LONGEST_WAIT for each in self.requests.on_head if each.state is RequestState.WAITING)
        current = {result.job.id for result in situation.results}
        for rerun in situation.reruns:
            if rerun.job_id in current and rerun.state in (RerunState.SENDING, RerunState.DEFERRED):
                yield situation.now + timedelta(seconds=2) + (situation.now - rerun.created) / 2
            elif rerun.job_id in current and rerun.job_id in situation.rerunning:
                yield max(rerun.created + PATIENCE, situation.now + timedelta(minutes=1))


def _is_unsettled(job: Job) -> bool:
    return job.state in (State.RUNNING, State.FAILED)
