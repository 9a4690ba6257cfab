"""How a job ended, in the terms that every CI system's answers are parsed into."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from bot.classify.test_runs import Outcome, TestRun, full_name
from bot.groups import grouped
from bot.model import Clues, Diagnosis, Job, Location, State, Verdict

Json = Mapping[str, Any]


@dataclass(frozen=True, slots=True)
class JobOutcome:
    """One attempt at one job, as its CI system describes it."""

    id: str
    name: str
    state: State
    url: str | None = None
    clues: Clues = field(default_factory=Clues)
    logs: tuple[str, ...] = ()  # what its system needs to fetch the log
    shard: str = ""
    tests: Any = None  # what its system needs to find its test results
    log_url: str | None = None

    def job(self, system: str) -> Job:
        return Job(system, self.id, self.name, self.state, self.url, host=self.clues.host, shard=self.shard)


def number_namesakes(jobs: Iterable[tuple[JobOutcome, str]]) -> list[JobOutcome]:
    """Jobs that share a name are numbered in the order of the text beside each, which a retry must not change."""
    listed = list(jobs)
    namesakes = grouped(((job.name, job.shard), (order, index)) for index, (job, order) in enumerate(listed))
    groups = (sorted(group) for group in namesakes.values() if len(group) > 1)
    numbers = {index: number for group in groups for number, (_, index) in enumerate(group, 1)}
    return [
        replace(job, shard=f"{job.shard}.{numbers[index]}".lstrip(".")) if index in numbers else job
        for index, (job, _) in enumerate(listed)
    ]


def reported_run(
    owner: str | None,
    name: str | None,
    *,
    has_failed: bool,
    suite: Hashable = None,
    message: str | None = None,
    details: str | None = None,
    path: str | None = None,
) -> TestRun:
    """One run of one test, as a CI system has it from a job's test report. `owner` is its class or file."""
    details = (details or "").strip()
    return TestRun(
        name=full_name(owner or "", name or "") or "(unnamed test)",
        outcome=Outcome.FAILED if has_failed else Outcome.PASSED,
        suite=suite,
        message=(message or "").strip() or details.partition("\n")[0],
        details=details,
        location=Location(path.removeprefix("./")) if path else None,
    )


def fault(category: str, summary: str, rule: str) -> Diagnosis:
    return Diagnosis(Verdict.INFRASTRUCTURE, category, summary, rule, signature=rule)


def cancelled(category: str, summary: str, rule: str) -> Diagnosis:
    return Diagnosis(Verdict.CANCELLED, category, summary, rule, signature=rule)


def unclear(summary: str, category: str = "other") -> Diagnosis:
    return Diagnosis(Verdict.UNKNOWN, category, summary)


def as_failure(diagnosis: Diagnosis) -> Diagnosis:
    """For a job that its CI system says has failed."""
    return unclear("Failed, though its output reports success") if diagnosis.verdict is Verdict.PASSED else diagnosis


TIMED_OUT = unclear("Timed out", "timeout")
UNEXPLAINED_STOP = unclear("Cancelled, with no reason given")
ABORTED = unclear("Aborted, with no reason given", "killed")
AGENT_LOST = fault("runner", "Agent lost", "agent-lost")
SUPERSEDED = cancelled("superseded", "Superseded by a newer run", "superseded")
STOPPED_BY_HAND = cancelled("manual", "Cancelled by a person", "cancelled-by")


def each(data: Json, key: str) -> list[Json]:
    """The objects in a list that may be absent, null or hold nulls."""
    return [item for item in data.get(key) or () if item]
