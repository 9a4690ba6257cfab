"""The frozen records that every other package speaks in: a job, and why it stopped."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum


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

# Rules whose meaning goes beyond their verdict.
GATE_RULE = "gate"  # the job only reported that other jobs failed
APPROVAL_RULE = "needs-approval"  # the job refused to run a stranger's code, and a rerun would approve it
BILLING_RULE = "billing"  # a fault that no retest cures: the account may not start jobs until its owner pays
ACCESS_RULE = "no-access"  # the job lacks a secret or write access
UNREAD_RULE = "unread"  # the job's evidence could not be fetched

WORDING_RULE = "hunch"  # no rule knew the failure, and the verdict rests on its words
CONFIDENT = 0.8  # the `confidence` that a verdict needs before the bot acts on it unasked
KNOWN_ISSUE_LABEL = "ci-known-issue"
QUEUE_EVENT = "merge_group"  # the `event` of every job in a merge queue
# Hosted runners reuse these names for new machines. Any other single-use name never comes back.
SINGLE_USE = re.compile(r"GitHub Actions \d|Hosted Agent|Azure Pipelines( \d|$)|fv-az\d|runnervm")
DEPLOYMENT_EVENTS = ("deployment", "deployment_status")


@dataclass(frozen=True, slots=True)
class Name:
    """A stranger's text within a sentence. It is shown as code, and as a link if it has a URL."""

    text: str
    url: str | None = None


Sentence = tuple[str | Name, ...]  # the plain strings are the bot's own words
END_NOT_SHOWN: Sentence = ("its log does not show that the rest of the job ran",)


@dataclass(frozen=True, slots=True)
class Line:
    line: int | None  # None for text from outside the log, such as an annotation
    text: str


@dataclass(frozen=True, slots=True)
class Location:
    path: str  # relative to the repository's root where the log shows that root
    line: int | None = None
    is_partial: bool = field(default=False, compare=False)  # only the end of the path is known, as in a Java stack


@dataclass(frozen=True, slots=True)
class Finding:
    """One failed test or diagnostic. Equal findings are the same problem, whichever commit or machine had it."""

    signature: str
    test: str | None = None
    path: str | None = field(default=None, compare=False)
    error: str | None = field(default=None, compare=False)  # equal for one error, whatever varies between runs
    message: str | None = field(default=None, compare=False)
    line: int | None = field(default=None, compare=False)  # in the file at `path`
    origin: Location | None = field(default=None, compare=False)  # the repository's line that is nearest to the error


class ChangeLink(StrEnum):
    """What the change has to do with the lines that failed."""

    ADDED = "added"  # the host, URL, image, package or command that they name
    EDITED_STEP = "edited-step"


@dataclass(frozen=True, slots=True)
class Opinion:
    """What a language model made of a job's excerpt."""

    verdict: Verdict
    category: str | None
    confidence: float
    reason: str
    line: int | None = None


@dataclass(frozen=True, slots=True)
class Diagnosis:
    """The classifier's reading of why a job stopped. Its text has no secrets, but is still a stranger's."""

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
    confidence: float = 1.0  # the share of such verdicts that are right
    in_doubt: bool = False  # context or a second opinion could change the verdict
    change_link: ChangeLink | None = None  # evidence for the judgement, like `opinion`, and no part of `verdict`
    opinion: Opinion | None = None
    running: str | None = None  # the test or command that a time-out cut short
    flaky_tests: tuple[str, ...] = ()  # failed, and then passed on a retry within the job
    artifacts: tuple[int, ...] = ()  # the ids of those that the log says it uploaded
    step_line: int | None = None  # `line`, counted from the start of its step
    why_unfinished: Sentence | None = END_NOT_SHOWN  # None only if all the rest of the job is shown to have run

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
    details: str = ""  # its stack trace or output
    location: Location | None = None


@dataclass(frozen=True, slots=True)
class TestResults:
    """What a job's test reports say."""

    __test__ = False  # for pytest, which would collect it

    failed: tuple[FailedTest, ...] = ()
    flaky: tuple[str, ...] = ()  # passed on a retry
    passed: int = 0
    complete: bool = True  # False if a report was too large, broken, ambiguous or out of reach
    allowed: tuple[FailedTest, ...] = ()  # failed, but were allowed to


@dataclass(frozen=True, slots=True)
class Context:
    """What is known of a failed job from outside its own run."""

    diff: str = ""  # the change, as a unified diff
    passed_log: bytes = b""  # of the job's last pass
    sibling_passed_step: bool = False  # another job of the run passed the step that failed here


@dataclass(frozen=True, slots=True)
class JobStep:
    """A step as its CI system lists it. One whose failure was tolerated is listed as not failed."""

    name: str
    failed: bool
    started: datetime | None = None
    finished: datetime | None = None
    number: int | None = None


@dataclass(frozen=True, slots=True)
class Clues:
    """What a CI system says about a job, besides its log."""

    annotations: tuple[Annotation, ...] = ()
    failed_step: str | None = None
    test_results: TestResults = TestResults()
    host: str | None = None
    partial_log: bool = False  # the log is only a tail or an extract
    # The service's own account. It stands unless the log tells more, and a fault here never hides a code failure.
    reason: Diagnosis | None = None
    steps: tuple[JobStep, ...] = ()  # all of them, in order, where the CI system lists them
    skipped_steps: tuple[str, ...] | None = None  # those after the first that failed; None if that is not known

    @property
    def failed_tests(self) -> tuple[FailedTest, ...]:
        return self.test_results.failed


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
    branch: str = ""  # its head, in the repository that it comes from
    head_repository: int | None = None  # None if a fork has been deleted
    title: str = ""
    created: datetime | None = None
    is_draft: bool = False
    is_merged: bool = False
    is_locked: bool = False
    closed: datetime | None = None
    updated: datetime | None = None
    closes: frozenset[int] = frozenset()  # the issues that it says it fixes
    has_conflicts: bool = False


class State(StrEnum):
    RUNNING = "running"
    WAITING = "waiting"  # for a person's approval or inspection
    FAILED = "failed"  # or cancelled: the diagnosis tells which
    PASSED = "passed"
    SKIPPED = "skipped"  # also neutral, and allowed to fail


class RerunScope(StrEnum):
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
class GitHubReport:
    """What a check run or a commit status says, besides its name and state."""

    id: int = 0
    conclusion: str | None = None  # of a check run that has ended
    suite: int = 0
    title: str = ""  # or a status's description
    summary: str = ""
    text: str = ""
    annotations: int | None = 0  # how many it has; None if that is not known
    created: datetime | None = None
    covers_build: bool | None = None  # False if it links to one job of a CI server's build; None if to no such server


@dataclass(frozen=True, slots=True)
class Job:
    """One attempt at one job."""

    system: str  # as people call it: "GitHub Actions"
    id: str  # unique within the repository, and new for every attempt
    name: str
    state: State
    url: str | None = None
    workflow: str = ""  # as people call it
    event: str = ""
    attempt: int = 1
    run: str = ""  # shared by the jobs that one request reruns; empty if the job can't be rerun from here
    rerun_scope: RerunScope = RerunScope.ALL
    run_finished: bool = True  # False while a rerun has to wait for the rest of the run
    rerun_hint: Sentence = ()  # how a person gets a rerun of a job that has no `run`
    copied: bool = False  # repeats the result of an earlier attempt under a new id, without having run again
    host: str | None = None
    started: datetime | None = None
    finished: datetime | None = None
    remark: str | None = None  # shown beside the name: the machine's make, or that the result predates the last push
    obstacle: Obstacle | None = None
    pipeline: str = ""  # what identifies the workflow where its name does not, such as its file
    shard: str = ""  # tells apart the jobs of one pipeline that share a name
    started_by_pull: bool = True  # False for a job that the pull request shows but did not start, as a push does
    is_check: bool = False  # a check with a message of its own, and no job behind it
    log_url: str | None = None  # a link to a line of its log, with `{line}` or `{step_line}` in it
    quote_hint: Sentence = ()  # set if its log may not be quoted, to say how the operator can allow that
    pull: int | None = None  # for which it ran, where each pull request with this head gets a run of its own
    passed_in_other_run: bool = False  # an earlier one, of its workflow and event, on this commit
    is_whole_run: bool = False  # stands for a run that is queued, awaits approval, or ended before its jobs began
    report: GitHubReport = field(default=GitHubReport(), compare=False)  # empty if GitHub has none on this job
    clues: Clues = field(default=Clues(), compare=False)  # those that came with the list of jobs
    source: object = field(default=None, compare=False)  # a record of its system's own, to read and rerun it by

    @property
    def quotable(self) -> bool:
        """Whether its log may be shown to the repository's readers."""
        return not self.quote_hint

    @property
    def did_not_run(self) -> bool:
        """Whether a condition or a failed dependency skipped it. False for one that was merely allowed to fail."""
        return self.state is State.SKIPPED and self.report.conclusion in ("skipped", "neutral")

    @property
    def key(self) -> str:
        """Names the job across attempts and commits."""
        trigger = f"{self.event}#{self.pull}" if self.pull else self.event
        return "\x1f".join((self.system, self.pipeline or self.workflow, trigger, self.sharded_name))

    @property
    def sharded_name(self) -> str:
        return f"{self.name} [{self.shard}]" if self.shard else self.name

    @property
    def part_prefixes(self) -> tuple[str, ...]:
        """A matrix or a called workflow that never starts is listed as one job. Its parts' names would begin so."""
        stem, expression, _ = self.name.partition("${{")
        if expression:
            return (stem,)
        return (f"{stem} (", f"{stem} / ") if self.did_not_run else ()

    def stands_for(self, other: "Job") -> bool:
        return other.name == self.name or other.name.startswith(self.part_prefixes)


def named_machine(host: str | None) -> str | None:
    """The name, unless it is that of a single-use runner."""
    return host if host and not SINGLE_USE.match(host) else None
