"""The frozen records that every other package speaks in: a job, and why it stopped."""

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
UNREAD_RULE = "unread"  # the job's evidence could not be fetched

HUNCH_RULE = "hunch"  # no rule knew the failure, and the verdict rests on its words
QUEUE_EVENT = "merge_group"  # the `event` of every job in a merge queue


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


@dataclass(frozen=True, slots=True)
class Name:
    """A stranger's text within a sentence. It is shown as code, and as a link if it has a URL."""

    text: str
    url: str | None = None


Sentence = tuple[str | Name, ...]  # the plain strings are the bot's own words


@dataclass(frozen=True, slots=True)
class Repository:
    id: int
    name: str  # owner/name
    url: str
    private: bool
    default_branch: str
    installation: int = 0

    @property
    def owner(self) -> str:
        return self.name.partition("/")[0]


@dataclass(frozen=True, slots=True)
class Pull:
    number: int
    sha: str
    base: str
    author: str
    url: str
    is_open: bool = True
    is_fork: bool = False
    labels: frozenset[str] = frozenset()  # in lower case
    pushed: datetime | None = None  # known only if the push was heard of


class State(StrEnum):
    RUNNING = "running"
    WAITING = "waiting"  # for a person's approval or inspection
    FAILED = "failed"  # or cancelled: the diagnosis tells which
    PASSED = "passed"
    SKIPPED = "skipped"  # also neutral, and allowed to fail


class Reach(StrEnum):
    """Which of a run's failed jobs its CI system can rerun with one request."""

    ANY = "any"
    ONE_OR_ALL = "one-or-all"
    ALL = "all"


@dataclass(frozen=True, slots=True)
class Obstacle:
    """Why a job's evidence could not be read."""

    reason: str  # the bot's own words
    retries: int = 0


@dataclass(frozen=True, slots=True)
class Job:
    """One attempt at one job."""

    system: str  # as people call it: "GitHub Actions"
    id: str  # unique within the repository, and new for every attempt
    name: str
    state: State
    url: str | None = None
    workflow: str = ""
    event: str = ""
    attempt: int = 1
    run: str = ""  # shared by the jobs that one request reruns; empty if the job can't be rerun from here
    reach: Reach = Reach.ALL
    run_finished: bool = True  # False while a rerun has to wait for the rest of the run
    rerun_hint: Sentence = ()  # how a person gets a rerun of a job that has no `run`
    copied: bool = False  # repeats the result of an earlier attempt under a new id, without having run again
    host: str | None = None
    started: datetime | None = None
    finished: datetime | None = None
    remark: str | None = None  # shown beside the name: the machine's make, or that the result predates the last push
    quotable: bool = True  # False if nothing from its log may be shown to the repository's readers
    obstacle: Obstacle | None = None
    handle: Mapping[str, Any] = field(default_factory=dict, compare=False)  # private to the job's system

    @property
    def key(self) -> str:
        """Names the job across attempts and commits."""
        return "\x1f".join((self.system, self.workflow, self.event, self.name))


@dataclass(frozen=True, slots=True)
class Result:
    """A job, with its diagnosis if it failed, and what other jobs and the history add to that."""

    job: Job
    diagnosis: Diagnosis | None = None  # None for a failed job whose log is still being read
    provisional: bool = False  # its log is expected soon, and no rerun should be decided without it
    consequence: bool = False  # it failed only because another job did
    on_base: bool = False  # the base branch fails in the same way
    base_fixed: bool = False  # or did, until a commit that this run lacks
    flaky: bool = False
    held: bool = False  # an automatic retest has to wait for an outage to end
    probe: bool = False  # held, but chosen to try whether it has
    notes: tuple[Sentence, ...] = ()

    @property
    def verdict(self) -> Verdict | None:
        return self.diagnosis.verdict if self.diagnosis else None

    @property
    def is_read(self) -> bool:
        return self.diagnosis is not None and not self.provisional
