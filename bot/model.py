"""The frozen records that every other package speaks in."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Any


class Verdict(StrEnum):
    CODE = "code"
    UNKNOWN = "unknown"
    INFRASTRUCTURE = "infrastructure"
    CANCELLED = "cancelled"
    PASSED = "passed"


CATEGORIES: Mapping[Verdict, tuple[str, ...]] = {
    Verdict.CODE: (
        *("compile", "link", "test", "lint", "typecheck"),
        *("dependency", "config", "docs", "coverage", "other"),
    ),
    Verdict.UNKNOWN: ("timeout", "killed", "no-log", "other"),
    Verdict.INFRASTRUCTURE: (
        *("disk", "memory", "network", "registry", "rate-limit", "runner"),
        *("container", "hardware", "scheduler", "license", "ci-service"),
    ),
    Verdict.CANCELLED: ("superseded", "fail-fast", "manual"),
    Verdict.PASSED: (),
}

# Rules whose meaning goes beyond their verdict, which is `unknown`.
GATE_RULE = "gate"  # the job only reported that other jobs failed
APPROVAL_RULE = "needs-approval"  # the job refused to run a stranger's code, and a rerun would approve it


@dataclass(frozen=True, slots=True)
class Line:
    line: int | None  # None for text from outside the log, such as an annotation
    text: str


@dataclass(frozen=True, slots=True)
class Location:
    path: str  # relative to the repository's root where the log shows that root
    line: int | None = None


@dataclass(frozen=True, slots=True)
class Finding:
    """One failed test or diagnostic. Equal findings are the same problem, whichever commit or machine had it."""

    signature: str
    test: str | None = None
    path: str | None = field(default=None, compare=False)


@dataclass(frozen=True, slots=True)
class Diagnosis:
    """Why a job stopped. Its text is free of terminal codes and secrets, but still a stranger's."""

    verdict: Verdict
    category: str | None
    summary: str
    rule: str | None = None
    host: str | None = None
    line: int | None = None
    excerpt: tuple[Line, ...] = ()
    location: Location | None = None
    signature: str | None = None  # equal for one cause; None if the evidence is as generic as "exit code 1"
    findings: tuple[Finding, ...] = ()
    complete: bool = True  # False if `findings` may lack some: a cap was reached, or only part of the log was read
    suspects: tuple[str, ...] = ()  # the commits that the CI system says are new in this build

    @property
    def tests(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(finding.test for finding in self.findings if finding.test))


@dataclass(frozen=True, slots=True)
class Annotation:
    """A message that a CI system attaches to a job: an annotation, a check's output, a status's description."""

    text: str
    is_failure: bool = True
    location: Location | None = None


@dataclass(frozen=True, slots=True)
class FailedTest:
    name: str
    message: str = ""


@dataclass(frozen=True, slots=True)
class Clues:
    """What a CI system says about a job, besides its log."""

    annotations: tuple[Annotation, ...] = ()
    failed_step: str | None = None
    failed_tests: tuple[FailedTest, ...] = ()
    host: str | None = None
    partial_log: bool = False  # the log is only a tail or an extract
    # The service's own account. It stands unless the log tells more, and a fault here never hides a code failure.
    reason: Diagnosis | None = None


@dataclass(frozen=True, slots=True)
class CustomRule:
    """A rule from a repository's config."""

    id: str
    pattern: str
    verdict: Verdict
    category: str
    summary: str
    examples: tuple[str, ...] = ()
    counterexamples: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class RuleChoices:
    """How a repository changes the built-in rules."""

    added: tuple[CustomRule, ...] = ()
    disabled: frozenset[str] = frozenset()


class State(StrEnum):
    RUNNING = "running"
    WAITING = "waiting"  # for a person's approval or inspection
    FAILED = "failed"  # or cancelled: the diagnosis tells which
    PASSED = "passed"
    SKIPPED = "skipped"  # also neutral, and allowed to fail


@dataclass(frozen=True, slots=True)
class Job:
    """One attempt at one job."""

    system: str
    id: str  # unique within the system, and new for every attempt
    name: str
    state: State
    url: str | None = None
    workflow: str = ""
    event: str = ""
    attempt: int = 1
    run: str = ""  # jobs that are rerun through one request share it; empty if the job can't be rerun from here
    run_finished: bool = True  # False while a rerun has to wait for the rest of the run
    copied: bool = False  # repeats the result of an earlier attempt under a new id, without having run again
    host: str | None = None
    started: datetime | None = None
    finished: datetime | None = None
    remark: str | None = None  # shown beside the name: the machine's make, or that the result predates the last push
    rerun_hint: str | None = None  # how a person gets a rerun of a job that has no `run`
    handle: Mapping[str, Any] = field(default_factory=dict, compare=False)  # private to the job's system

    @property
    def key(self) -> str:
        """Names the job across attempts and commits."""
        return "\x1f".join((self.system, self.workflow, self.event, self.name))


@dataclass(frozen=True, slots=True)
class Result:
    """A job with its diagnosis, which every failed job has."""

    job: Job
    diagnosis: Diagnosis | None = None
