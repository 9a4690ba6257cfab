"""Puts results into the history, and takes out what bears on a commit. Each function is one transaction."""

from collections import Counter
from collections.abc import Sequence, Set
from dataclasses import replace
from datetime import datetime
from operator import attrgetter

from bot.history.lookup import History
from bot.history.next_results import follow_up, of_removed_jobs
from bot.history.questions.others import SAME_TIME, is_queued_ahead
from bot.history.records import (
    NextResult,
    Origin,
    Pass,
    Sighting,
    identity,
    pass_of,
    precise_time,
    sighting_of,
)
from bot.history.store import branches, passes, sightings
from bot.judge import Evidence, Result, has_own_failure, mark_consequences
from bot.model import QUEUE_EVENT, State, Verdict
from bot.store import Connection, Mark, Task, TaskKind, pulls


def review_marks(repository_id: int, changed: Sequence[Sighting], delay: float) -> list[Mark]:
    """Return the reviews that new or changed sightings call for."""
    signatures = {found.signature for found in changed if found.signature and found.verdict is not Verdict.CANCELLED}
    marks = [Mark(Task(TaskKind.CAUSE, repository_id, signature), delay) for signature in sorted(signatures)]
    if any(found.branch or found.is_fault or found.is_timeout for found in changed):
        marks.append(Mark(Task(TaskKind.INCIDENTS, repository_id), delay))
    return marks


def store_results(
    connection: Connection, repository_id: int, origin: Origin, results: Sequence[Result], now: datetime
) -> list[Sighting]:
    """Return the sightings that are new, newly read, or have a new next result."""
    failed = _add_failures(connection, repository_id, origin, results, now)
    if origin.pull is not None:
        present = [result.job.id for result in results if result.job.state is State.FAILED]
        earlier = sightings.awaiting_result(connection, repository_id, origin.pull, present)
    else:
        earlier = sightings.unresolved(
            connection, repository_id, origin.branch or "", {identity(result.job)[1] for result in results}
        )
    followed = list(follow_up(earlier, results, origin, now))
    sightings.amend(connection, repository_id, followed, *sightings.NEXT_RESULT)
    # Webhooks tell of passes too, but only those of Actions name the machine.
    passes.add(connection, repository_id, filter(None, (pass_of(result.job, origin, now) for result in results)))
    return failed + followed


def store_base_results(
    connection: Connection, repository_id: int, sha: str, branch: str, results: Sequence[Result], now: datetime
) -> list[Sighting]:
    started = min(filter(None, (result.job.started or result.job.finished for result in results)), default=None)
    branches.note(connection, repository_id, [branches.BranchCommit(sha, branch, precise_time(started, now))])
    origin = Origin(sha, branch=branch, position=branches.position(connection, repository_id, sha, branch))
    return store_results(connection, repository_id, origin, mark_consequences(results), now)


def end_removed_jobs(
    connection: Connection, repository_id: int, sha: str, branch: str, results: Sequence[Result]
) -> list[Sighting]:
    """`results` are all of a stored commit's. A job that was removed or renamed will never pass."""
    earlier = sightings.unresolved(connection, repository_id, branch, {identity(result.job)[1] for result in results})
    removed = list(of_removed_jobs(earlier, results, sha, branches.position(connection, repository_id, sha, branch)))
    sightings.amend(connection, repository_id, removed, *sightings.NEXT_RESULT)
    return removed


def note_requeue(connection: Connection, repository_id: int, number: int, passed: Pass) -> list[Sighting]:
    """Take a job's pass in the merge queue for a cure of its failures there, unless a push came between."""
    pushed = pulls.get(connection, (repository_id, number)).pushed

    def is_cured(failed: Sighting) -> bool:
        is_requeued = (failed.event, failed.name) == (QUEUE_EVENT, passed.name) and failed.sha != passed.sha
        if not is_requeued or failed.ended > passed.ended or (pushed and pushed > failed.position):
            return False
        same = sightings.with_signature(connection, repository_id, failed.signature or "", failed.began - SAME_TIME)
        return not any(is_queued_ahead(other, failed) and not other.is_cured for other in same)

    cured = [
        replace(failed, next_result=NextResult.PASSED, next_at=passed.began, next_sha=passed.sha, next_url=passed.url)
        for failed in filter(is_cured, sightings.awaiting_result(connection, repository_id, number, ()))
    ]
    sightings.amend(connection, repository_id, cured, *sightings.NEXT_RESULT)
    return cured


def present_sightings(results: Sequence[Result], origin: Origin, now: datetime) -> list[Sighting]:
    return [sighting_of(result, origin, now) for result in results if has_own_failure(result)]


def with_pasts(
    connection: Connection,
    repository_id: int,
    origin: Origin,
    branch: str,
    results: Sequence[Result],
    now: datetime,
    *,
    is_base_read: bool = True,
) -> list[Result]:
    """Give each failed job its past. `branch` is the pull request's base."""
    assert origin.pull is not None
    if not (present := present_sightings(results, origin, now)):
        return list(results)
    history = History(connection, repository_id, now, present, is_base_read=is_base_read)
    own = sightings.of_pull(connection, repository_id, origin.pull)
    # A job that two pull requests share is stored as the first one's.
    own += [
        found
        for found in sightings.of_commit(connection, repository_id, origin.sha)
        if found.pull not in (None, origin.pull)
    ]
    # The base can't tell which of two jobs with one name it has failed.
    namesakes = Counter((identity(result.job), result.job.event) for result in results)
    evidence = {
        found.job_id: Evidence(
            past=history.past(found, branch if namesakes[found.identity, found.event] == 1 else None, own)
        )
        for found in present
    }
    return [
        replace(result, evidence=evidence[result.job.id]) if result.job.id in evidence else result for result in results
    ]


def note_judgements(
    connection: Connection, key: pulls.PullKey, sha: str, shown: Sequence[Result], held: Set[str]
) -> list[Sighting]:
    """Keep what the comment says of a commit's failures, and return those for which that is new.

    `held` are the ids of the jobs that only an outage keeps from being rerun.
    """
    # Not by id, since the result that stands for a failure may be a copy.
    by_job = {(identity(result.job), result.job.event): result for result in shown if has_own_failure(result)}
    changed = []
    for sighting in sightings.of_commit(connection, key[0], sha):
        noted = replace(sighting, answers=None, is_held=False)
        if result := by_job.get((sighting.identity, sighting.event)):
            answers, is_held = " ".join(sorted(result.evidence.past.topics)), result.job.id in held
            noted = replace(sighting, ground=result.ground, judged=result.verdict, answers=answers, is_held=is_held)
        if sighting.pull == key[1] and not sighting.next_result and noted != sighting:
            changed.append(noted)
    sightings.amend(connection, key[0], changed, *sightings.JUDGEMENT)
    return changed


def _add_failures(
    connection: Connection, repository_id: int, origin: Origin, results: Sequence[Result], now: datetime
) -> list[Sighting]:
    # On a base branch an unread failure is kept too, since it is the job's latest result.
    failed = [result for result in results if result.job.state is State.FAILED and (result.diagnosis or origin.branch)]
    stored = {
        found.job_id: found for found in (sightings.of_commit(connection, repository_id, origin.sha) if failed else ())
    }
    attempted = {
        (found.identity, found.event) for found in stored.values() if origin.branch or found.pull == origin.pull
    }
    owner = ("branch", "position", "trusted") if origin.branch else ("pull", "author")
    essentials = attrgetter(owner[0], "verdict", "signature", "rule", "errors")
    new, changed = [], []
    for result in failed:
        failure, before = sighting_of(result, origin, now), stored.get(result.job.id)
        if before is None:
            if not (result.job.copied and (failure.identity, failure.event) in attempted):
                new.append(failure)
            continue
        if origin.pull and before.pull:  # a job that two pull requests share stays the first one's
            failure = replace(failure, pull=before.pull, author=before.author)
        if failure.verdict and essentials(failure) != essentials(before):
            changed.append(failure)
    sightings.add(connection, repository_id, new)
    sightings.amend(connection, repository_id, changed, *owner, *sightings.DIAGNOSIS)
    return new + changed
