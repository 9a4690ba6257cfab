"""What the stored reruns of a commit mean, given its jobs as they are now."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from bot.model import Job, Rerun, RerunState

# A rerun that has not replaced its job's result by then is not waited for, nor tried again.
PATIENCE = timedelta(hours=4)


def settle(rerun: Rerun, jobs: Iterable[Job], now: datetime) -> Rerun:
    """Decide what became of a rerun whose sending was cut short, or that can't be sent."""
    if rerun.state is RerunState.DEFERRED and now - rerun.created > PATIENCE:
        return replace(rerun, state=RerunState.REFUSED)
    if rerun.state is not RerunState.SENDING:
        return rerun
    if not any(job.id == rerun.job_id and job.run_finished for job in jobs):
        return replace(rerun, state=RerunState.STARTED)
    return replace(rerun, state=RerunState.DEFERRED if rerun.repeatable else RerunState.UNCONFIRMED)


def under_way(reruns: Sequence[Rerun], now: datetime) -> set[str]:
    """The ids of the job attempts that a rerun is about to replace."""
    return {
        rerun.job_id
        for rerun in reruns
        if rerun.state in (RerunState.SENDING, RerunState.STARTED) and now - rerun.created < PATIENCE
    }
