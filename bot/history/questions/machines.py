"""Is a machine sick? It is when faults concentrate on it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from bot.history.records import LOCAL, Pass, Sighting, count_sources, is_credible
from bot.judge import Fact
from bot.model import Name, named_machine

WINDOW = timedelta(days=7)
IDLE = timedelta(hours=24)  # with no fault, after which a machine is taken to be out of use
RECENT_JOBS = 15
FAULTS = 5
SHARE = 0.8


@dataclass(frozen=True, slots=True)
class Sickness:
    host: str
    faults: tuple[Sighting, ...]
    jobs: int

    @property
    def cause(self) -> str:
        return Counter(job.summary for job in self.faults).most_common(1)[0][0]

    @property
    def record(self) -> str:
        return f"failed {len(self.faults)} of its last {self.jobs} jobs"

    def fact(self, *, is_quotable: bool) -> Fact:
        cause = self.cause[:1].lower() + self.cause[1:] if self.cause[1:2].islower() else self.cause
        machine, link = Name(self.host) if is_quotable else "this job's machine", Name(cause, self.faults[-1].url)
        return Fact("sick", ("**Sick machine:** ", machine, f" {self.record}: ", link, ". It needs an administrator."))


def find_sickness(host: str, jobs: Sequence[Sighting | Pass], others: Sequence[Sighting] = ()) -> Sickness | None:
    """`jobs` are the machine's, oldest first. `others` are failures anywhere, which may show a shared cause."""
    if not named_machine(host):
        return None
    recent = jobs[-RECENT_JOBS:]
    suspect = [job for job in recent if isinstance(job, Sighting) and (job.is_fault or job.is_timeout)]
    # The longest run of its last jobs that qualifies, since it may have been well until an hour ago.
    for start in range(len(recent)):
        faults = [job for job in suspect if job in recent[start:]]
        if len(faults) < FAULTS or not is_credible(faults):
            break
        if len(faults) >= SHARE * (len(recent) - start):
            is_own = not (_is_one_changes(faults, jobs) or _is_shared(faults, others))
            return Sickness(host, tuple(faults), len(recent) - start) if is_own else None
    return None


def _is_one_changes(faults: Sequence[Sighting], jobs: Sequence[Sighting | Pass]) -> bool:
    """One change can hang, or fill the disk or the memory, in every one of its jobs."""
    signatures = {job.signature for job in faults}
    return count_sources(job for job in jobs if isinstance(job, Sighting) and job.signature in signatures) < 2


def _is_shared(faults: Sequence[Sighting], others: Sequence[Sighting]) -> bool:
    remote = {job.signature for job in faults if job.category not in LOCAL}
    elsewhere = [job for job in others if job.signature in remote and job.host != faults[0].host]
    return 2 * sum(job.ended >= faults[0].began for job in elsewhere) >= len(faults)
