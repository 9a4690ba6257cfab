"""A workflow can run again on one commit, as for a new label. What that run leaves out keeps its earlier result."""

from collections.abc import Sequence
from dataclasses import replace

from bot.model import Job, State


def lacks_results(jobs: Sequence[Job]) -> bool:
    return any(job.did_not_run or _was_cancelled(job) for job in jobs)


def with_earlier_results(jobs: Sequence[Job], earlier: Sequence[Job]) -> list[Job]:
    started = {job.name for job in jobs if not _never_started(job)}
    spare = [job for job in earlier if job.name not in started]
    passed = {job.sharded_name for job in earlier if job.state is State.PASSED}
    is_over = all(job.run_finished for job in earlier)
    merged: dict[str, Job] = {}
    for job in jobs:
        if _never_started(job):
            merged |= {other.id: other for other in _in_place_of(job, spare, is_over=is_over)}
        else:
            # Only its diagnosis can tell a job that was superseded from one that timed out.
            merged[job.id] = replace(job, passed_in_other_run=job.passed_in_other_run or job.sharded_name in passed)
    return list(merged.values())


def _in_place_of(job: Job, earlier: Sequence[Job], *, is_over: bool) -> list[Job]:
    """Return what an earlier run made of a job that never started."""
    namesakes = [other for other in earlier if job.is_whole_run or job.stands_for(other)]
    if not (namesakes or is_over):  # that run may yet list it
        return [replace(job, state=State.RUNNING, run_finished=False, finished=None)]
    if job.is_whole_run or not all(map(_never_started, namesakes)):
        return namesakes or [job]
    # Of two skips, the later one may have followed a failure that the other did not.
    return [max([job, *namesakes], key=lambda other: other.finished.timestamp() if other.finished else 0)]


def _was_cancelled(job: Job) -> bool:
    return job.report.conclusion == "cancelled"


def _never_started(job: Job) -> bool:
    return job.did_not_run or (_was_cancelled(job) and (job.is_whole_run or "${{" in job.name))
