"""A rerun, and what became of it, given its commit's jobs as they are now."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from enum import StrEnum

from bot.model import Job

# A rerun that has not replaced its job's result by then is not waited for, nor tried again.
PATIENCE = timedelta(hours=4)
AUTOMATIC = "automatic"  # stands for the request of a rerun that nobody asked for


class RerunState(StrEnum):
    SENDING = "sending"
    DEFERRED = "deferred"  # known not to have started, and to be tried again
    STARTED = "started"
    UNCONFIRMED = "unconfirmed"
    REFUSED = "refused"


@dataclass(frozen=True, slots=True)
class Rerun:
    """The rerun of one job attempt for one request."""

    job_id: str
    job_key: str
    run: str
    request: str
    created: datetime
    state: RerunState = RerunState.SENDING
    repeatable: bool = False  # sending it twice can't start two reruns
    asked: bool = True  # False if the CI system could not leave the job out
    reason: str | None = None  # why it was refused or deferred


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
