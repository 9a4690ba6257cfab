"""What a commit's present results say about earlier failures."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime

from bot.history.records import NextResult, Origin, Sighting, identity, precise_time
from bot.judge import Result
from bot.model import Job, State, Verdict


def follow_up(
    failures: Sequence[Sighting], results: Sequence[Result], origin: Origin, now: datetime
) -> Iterator[Sighting]:
    """Yields those of a pull request's or a base branch's failures whose next result has just become known."""
    present = {result.job.id for result in results}
    attempts = {(identity(each.job), each.job.event): each for each in results}
    failing = {identity(each.job) for each in results if each.job.state is State.FAILED}
    # On a base branch a push answers a nightly run. A pull request's head says nothing of its merge queue.
    passed = (each.job for each in results if each.job.state is State.PASSED)
    passes = {identity(job) if origin.branch else (identity(job), job.event): job for job in passed}
    for failure in failures:
        if failure.next_result:
            continue
        rerun = attempts.get((failure.identity, failure.event))
        if failure.sha == origin.sha and failure.job_id not in present and rerun and _is_later(rerun.job, failure, now):
            next_result = _of_rerun(rerun)
            # A base branch stays red until the job passes, and only an open failure is ended by that pass.
            if next_result and not (failure.branch and next_result is NextResult.VOID):
                yield _with(failure, next_result, rerun.job, origin.sha, precise_time(rerun.job.started, now))
        elif (job := passes.get(failure.identity if origin.branch else (failure.identity, failure.event))) is None:
            continue
        elif failure.sha == origin.sha:
            if failure.branch and job.event != failure.event and _is_later(job, failure, now):
                yield _with(failure, NextResult.GONE, job, origin.sha, precise_time(job.started, now))
        elif failure.identity not in failing and (at := origin.position or now) > failure.position:
            yield _with(failure, NextResult.GONE, job, origin.sha, at)


def of_removed_jobs(
    failures: Sequence[Sighting], results: Sequence[Result], sha: str, position: datetime
) -> Iterator[Sighting]:
    """Yields a base branch's failures in jobs that a later, green run of their pipeline no longer has."""
    jobs = [each.job for each in results if each.job.pipeline]
    passes = {(identity(job)[:2], job.event): job for job in jobs if job.state is State.PASSED and job.run_finished}
    unsettled = {identity(job)[:2] for job in jobs if job.state not in (State.PASSED, State.SKIPPED)}
    kept = {identity(job) for job in jobs}
    for failure in failures:
        pipeline = failure.identity[:2]
        passed = passes.get((pipeline, failure.event))
        # A matrix that is skipped shows one job, without the names of its parts.
        is_kept = failure.identity in kept or (*pipeline, failure.name.partition(" (")[0]) in kept
        if passed and position > failure.position and pipeline not in unsettled and not is_kept:
            yield _with(failure, NextResult.GONE, passed, sha, position)


def _is_later(job: Job, failure: Sighting, now: datetime) -> bool:
    return precise_time(job.finished, now) >= failure.ended


def _of_rerun(result: Result) -> NextResult | None:
    job = result.job
    is_next_night = job.event == "schedule" and job.attempt == 1
    if job.state is State.PASSED:
        is_new_merge = job.event.startswith("pull_request") and job.attempt == 1  # a new run has the base as it is now
        return NextResult.GONE if is_next_night or is_new_merge else NextResult.PASSED
    if job.state is State.SKIPPED:
        return NextResult.VOID
    if job.copied or is_next_night or result.diagnosis is None:
        return None
    return NextResult.VOID if result.consequence or result.verdict is Verdict.CANCELLED else NextResult.FAILED


def _with(failure: Sighting, next_result: NextResult, job: Job, sha: str, at: datetime) -> Sighting:
    return replace(failure, next_result=next_result, next_at=at, next_sha=sha, next_url=job.url)
