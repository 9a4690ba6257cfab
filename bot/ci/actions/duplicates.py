"""A workflow can run again on one commit, as for a new label. What that run leaves out keeps its earlier result."""

from collections.abc import Sequence
from dataclasses import replace

from bot.model import Job, State


def lacks_results(jobs: Sequence[Job]) -> bool:
    """Whether a run was skipped or cancelled in part, and not because one of its jobs failed."""
    has_failure = any(job.state is State.FAILED and not _was_cancelled(job) for job in jobs)
    return not has_failure and any(job.did_not_run or _was_cancelled(job) for job in jobs)


def with_earlier_results(jobs: Sequence[Job], earlier: Sequence[Job]) -> list[Job]:
    """Replace each job that never started with what an earlier run made of it."""
    started = {job.name for job in jobs if not _never_started(job)}
    spare = [job for job in earlier if job.name not in started and not _never_started(job)]
    passed = {job.sharded_name for job in earlier if job.state is State.PASSED}
    merged: dict[str, Job] = {}
    for job in jobs:
        if _never_started(job):
            replacements = [other for other in spare if job.is_whole_run or job.stands_for(other)]
            merged |= {other.id: other for other in replacements or [job]}
        else:
            # Only its diagnosis can tell a job that was superseded from one that timed out.
            merged[job.id] = replace(job, passed_in_other_run=job.passed_in_other_run or job.sharded_name in passed)
    return list(merged.values())


def _was_cancelled(job: Job) -> bool:
    reported = job.handle["run"] if job.is_whole_run else job.handle["check"].handle
    return bool(reported.get("conclusion") == "cancelled")


def _never_started(job: Job) -> bool:
    return job.did_not_run or (_was_cancelled(job) and (job.is_whole_run or "${{" in job.name))
