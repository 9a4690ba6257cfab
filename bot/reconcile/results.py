"""A pull request's results, as the history judges them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

import sqlalchemy as sa

from bot.ci.protocol import Commit
from bot.history.policy.flaky import earlier_flakes
from bot.history.policy.judge import History, Judgement, judge, present_failures
from bot.history.recording import load_history, store_results
from bot.history.records import Origin
from bot.history.store import branches
from bot.history.store.branches import BranchCommit
from bot.judge.consequences import mark_consequences
from bot.model import QUEUE_EVENT, Job, Pull, Result, Sentence, State, Verdict
from bot.reconcile.backfill import backfill_base
from bot.reconcile.context import pull_diff
from bot.reconcile.diagnoses import DiagnosedJobs, diagnose, with_removed_text
from bot.services import Services
from bot.store.pulls import PullRecord

QUEUE_NOTE: Sentence = ("In the merge queue, which tests this change together with the base and those ahead of it.",)
QUEUE_HINT: Sentence = ("Add the pull request to the merge queue again.",)
LATE_EVENT = timedelta(minutes=10)  # by which the news of a pull request's queueing may follow the queue's commit


@dataclass(frozen=True)
class PullResults:
    reading: DiagnosedJobs  # of the head, with its judged results
    head: Judgement
    queue: Judgement | None = None
    queued: BranchCommit | None = None
    shows_queue: bool = False  # False once the pull request has been pushed to, or queued again

    @property
    def judgements(self) -> list[Judgement]:
        return [self.head, self.queue] if self.queue else [self.head]


async def read_results(services: Services, commit: Commit, record: PullRecord, jobs: Sequence[Job]) -> PullResults:
    pull = commit.pull
    assert pull
    reading, head = await _judge_commit(services, commit, pull, jobs)
    queued = await services.database.run(branches.last_queued, commit.api.repository.id, pull.number)
    if queued is None:
        return PullResults(reading, head)
    reset = record.queue_reset or queued.position
    is_current = queued.position >= reset
    needs_check = bool(commit.config.checked_jobs) and pull.is_open and queued.position >= reset - LATE_EVENT
    if not (needs_check or (is_current and queued.failed)):
        return PullResults(reading, head)
    merged = services.commit(commit.api, queued.sha, commit.config)
    if (queue_jobs := await commit.api.optional(services.systems.jobs(merged), None)) is None:
        return PullResults(reading, head)
    in_queue, queue = await _judge_commit(services, merged, pull, queue_jobs)
    retry_at = min(filter(None, (reading.retry_at, in_queue.retry_at)), default=None)
    return PullResults(replace(reading, retry_at=retry_at), head, queue, queued, is_current)


def shown_from_queue(results: Sequence[Result]) -> list[Result]:
    """A queue cancels its runs whenever a pull request ahead leaves it, so only real failures are shown."""
    failed = [result for result in results if result.job.state is State.FAILED and not result.consequence]
    return [replace(r, notes=(QUEUE_NOTE, *r.notes)) for r in failed if r.verdict is not Verdict.CANCELLED]


async def _judge_commit(
    services: Services, commit: Commit, pull: Pull, jobs: Sequence[Job]
) -> tuple[DiagnosedJobs, Judgement]:
    repository_id = commit.api.repository.id
    origin = Origin(commit.sha, pull.number, trusted=not pull.is_fork, author=pull.author)
    reading = await diagnose(services, commit, jobs)
    results = mark_consequences(reading.results)
    if commit.pull is None:
        results = [_from_queue(result) for result in results]

    def record(connection: sa.Connection) -> None:
        """In a transaction of its own, so that of two reconciles at once, one sees the other's failures."""
        recorded = store_results(connection, repository_id, origin, results, datetime.now(UTC))
        services.schedule(connection, recorded.marks(repository_id, services.settings.settle_seconds))

    async def load() -> History:
        return await services.database.run(load_history, repository_id, origin, pull.base, results, datetime.now(UTC))

    await services.database.run(record)
    results = await with_removed_text(services, commit, results)  # only now, so that the history never gets it
    history = await load()
    present = list(present_failures(results, origin, history.now).values())
    backfill = await backfill_base(services, commit, pull.base, present, history)
    history = await load() if backfill.was_read else history
    # Without the changed files nothing is flaky, so nothing is rerun before the base is known.
    if backfill.is_complete and any(earlier_flakes(each, history.flakes) for each in present):
        diff = await pull_diff(services, replace(commit, pull=pull, sha=pull.sha))
        history = replace(history, changed_files=diff.paths if diff else None)
    judgement = judge(results, origin, history)
    return DiagnosedJobs(judgement.results, reading.earlier, reading.retry_at or backfill.retry_at), judgement


def _from_queue(result: Result) -> Result:
    """Its branch is deleted once it has failed, so it can't be rerun."""
    return replace(result, job=replace(result.job, event=QUEUE_EVENT, run="", rerun_hint=QUEUE_HINT))
