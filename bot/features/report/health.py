"""A repository's CI health over a period: what `ci-triage report` shows, and its JSON."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime

from bot.classify.describe.signatures import gist
from bot.groups import grouped
from bot.history.records import Sighting

KINDS = ("code", "flaky", "base", "infrastructure", "unknown")  # verdicts, after history has had its say
TOP = 10


@dataclass(frozen=True, slots=True)
class Day:
    date: date
    failures: Mapping[str, int]  # by kind


@dataclass(frozen=True, slots=True)
class Cost:
    kind: str
    summary: str
    example: str | None
    jobs: int
    pulls: int
    hours: float
    url: str | None


@dataclass(frozen=True, slots=True)
class FlakyTest:
    name: str
    flakes: int
    pulls: int
    last: datetime
    url: str | None


@dataclass(frozen=True, slots=True)
class Machine:
    name: str
    jobs: int
    faults: int
    cause: str
    last_fault: datetime
    url: str | None
    sick: str | None  # how its last jobs went, if it is sick now
    state: str  # sick, sick-when-last-used, passing or unclear


@dataclass(frozen=True, slots=True)
class Breakage:
    """A job whose latest result on a base branch is a failure."""

    branch: str
    job: str
    is_scheduled: bool
    summary: str
    since: datetime
    runs: int
    url: str | None
    last_pass: str | None
    commits: tuple[str, ...]  # those known to have come between the last pass and the first failure, newest first
    compare_url: str | None


@dataclass(frozen=True, slots=True)
class Retests:
    origin: str  # automatic, requested or elsewhere
    passed: int
    failed: int


@dataclass(frozen=True, slots=True)
class RuleRecord:
    rule: str
    verdict: str
    jobs: int
    reruns: int  # that ended
    passed: int
    withdrawn: int


@dataclass(frozen=True, slots=True)
class Unknown:
    line: str
    jobs: int
    url: str | None


@dataclass(frozen=True, slots=True)
class ReportedIncident:
    kind: str
    title: str
    began: datetime
    ended: datetime | None
    url: str | None  # of its issue


@dataclass(frozen=True, slots=True)
class RepositoryHealth:
    name: str
    passed: int
    failed: int
    failed_hours: float
    days: Sequence[Day]
    causes: Sequence[Cost]
    flaky_tests: Sequence[FlakyTest]
    machines: Sequence[Machine]
    broken: Sequence[Breakage]
    retests: Sequence[Retests]
    rules: Sequence[RuleRecord]
    unknown: Sequence[Unknown]
    incidents: Sequence[ReportedIncident]

    def total(self, kind: str) -> int:
        return sum(day.failures[kind] for day in self.days)


@dataclass(frozen=True, slots=True)
class Health:
    since: datetime
    until: datetime
    repositories: Sequence[RepositoryHealth]
    made_up: bool = False


def kind_of_cause(jobs: Counter[str], failed_again: int, signature: str | None) -> str:
    """From its jobs by kind. The base's own failures count as code, and so does a flake that nobody reran."""
    if jobs["base"]:
        return "base"
    return "flaky" if signature and jobs["flaky"] > failed_again else jobs.most_common(1)[0][0]


def flakiest(cured: Iterable[Sighting]) -> list[FlakyTest]:
    flaked = [(finding, sighting) for sighting in cured if sighting.is_flake for finding in sighting.evidence]
    by_finding = grouped((finding, sighting) for finding, sighting in flaked)
    tests = [
        FlakyTest(
            finding.test or flakes[-1].summary,
            len(flakes),
            len({flake.pull for flake in flakes} - {None}),
            flakes[-1].ended,
            flakes[-1].url,
        )
        for finding, flakes in by_finding.items()
    ]
    return sorted(tests, key=lambda test: (-test.flakes, test.name))[:TOP]


def commonest(lines: Iterable[Unknown]) -> list[Unknown]:
    """Lines that differ only in their numbers are one candidate for a rule."""
    counts, examples = Counter[str](), {}
    for each in lines:
        shape = gist(each.line)
        counts[shape] += each.jobs
        examples[shape] = each
    return [replace(examples[shape], jobs=jobs) for shape, jobs in counts.most_common(TOP)]
