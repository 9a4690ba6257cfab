"""Reads a pull request's results, records them, and gives each failure its past."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from bot.ci.protocol import Commit
from bot.features.reconciliation import QueuedCommit
from bot.history.recording import present_sightings, review_marks, store_results, with_pasts
from bot.history.records import Origin
from bot.history.store import branches
from bot.judge import Result, mark_consequences
from bot.model import QUEUE_EVENT, Job, Pull, Sentence
from bot.reconcile.backfill import backfill_base
from bot.reconcile.diagnoses import DiagnosedJobs, diagnose, with_removed_text
from bot.services import Services
from bot.store import Connection, PullRecord

QUEUE_HINT: Sentence = ("Add the pull request to the merge queue again.",)
LATE_EVENT = timedelta(minutes=10)  # by which the news of a pull request's queueing may follow the queue's commit


async def read_results(
    services: Services, commit: Commit, pull: Pull, record: PullRecord, jobs: Sequence[Job]
) -> tuple[DiagnosedJobs, QueuedCommit | None]:
    head = await _read_commit(services, commit, pull, jobs)
    queued = await services.database.run(branches.last_queued, commit.api.repository.id, pull.number)
    if queued is None:
        return head, None
    reset = record.queue_reset or queued.position
    is_current = queued.position >= reset
    needs_check = bool(commit.config.checked_jobs) and pull.is_open and queued.position >= reset - LATE_EVENT
    if not (needs_check or (is_current and queued.failed)):
        return head, None
    merged = services.commit(commit.api, queued.sha, commit.config)
    if (queue_jobs := await commit.api.optional(services.systems.jobs(merged), None)) is None:
        return head, None
    in_queue = await _read_commit(services, merged, pull, queue_jobs)
    retry_at = min(filter(None, (head.retry_at, in_queue.retry_at)), default=None)
    return replace(head, retry_at=retry_at), QueuedCommit(queued.sha, queued.position, in_queue.results, is_current)


async def _read_commit(services: Services, commit: Commit, pull: Pull, jobs: Sequence[Job]) -> DiagnosedJobs:
    repository_id = commit.api.repository.id
    origin = Origin(commit.sha, pull.number, trusted=not pull.is_fork, author=pull.author)
    diagnosed = await diagnose(services, commit, jobs)
    results = mark_consequences(diagnosed.results)
    if commit.pull is None:
        results = [_from_queue(result) for result in results]

    def record(connection: Connection) -> None:
        """In a transaction of its own, so that of two reconciles at once, one sees the other's failures."""
        changed = store_results(connection, repository_id, origin, results, datetime.now(UTC))
        services.schedule(connection, review_marks(repository_id, changed, services.settings.settle_seconds))

    await services.database.run(record)
    results = await with_removed_text(services, commit, results)  # only now, so that the history never gets it
    backfill = await backfill_base(services, commit, pull.base, present_sightings(results, origin, datetime.now(UTC)))
    results = await services.database.run(
        with_pasts, repository_id, origin, pull.base, results, datetime.now(UTC), is_base_read=backfill.is_complete
    )
    return DiagnosedJobs(results, diagnosed.earlier, diagnosed.retry_at or backfill.retry_at)


def _from_queue(result: Result) -> Result:
    """Its branch is deleted once it has failed, so it can't be rerun."""
    return replace(result, job=replace(result.job, event=QUEUE_EVENT, run="", rerun_hint=QUEUE_HINT))
