"""What the history keeps of each job: a sighting of a failure, or a pass."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from enum import StrEnum
from functools import cached_property
from hashlib import sha256

from bot.judge import CUT_SHORT, Ground, Result, cause_of, has_listed_failures
from bot.model import Diagnosis, Finding, Job, Name, State, Verdict, named_machine

Identity = tuple[str, str, str]  # system, pipeline and name with shard: one job, whichever event started it

SEVERAL_AUTHORS = 3
MOST_FLAKES = 10  # when more tests fail and pass together, the machine is a likelier cause than each of them
LOCAL = ("disk", "memory", "hardware")  # faults that are a machine's own, even while others have them too
UNRECORDED_ERROR = "unrecorded"  # of a test that was stored before errors were


class NextResult(StrEnum):
    """What followed a failure."""

    PASSED = "passed"  # on a rerun of the same commit, or when that was queued again
    FAILED = "failed"  # likewise
    VOID = "void"  # the rerun was cancelled or skipped
    GONE = "gone"  # the job passed on a later commit or night, or its pipeline did without it


@dataclass(frozen=True, slots=True)
class Origin:
    """Whose commit a job ran on."""

    sha: str
    pull: int | None = None
    branch: str | None = None  # set for a base branch
    trusted: bool = True  # False for a fork's code, which can print anything
    position: datetime | None = None  # when the base branch got the commit
    author: str | None = None  # of the pull request


@dataclass(frozen=True)
class Sighting:
    """One failed attempt at a job, as the classifier read it. It stays true whatever the judgement was."""

    sha: str
    job_id: str
    system: str
    workflow: str  # its pipeline, or else its name
    name: str
    event: str
    began: datetime
    ended: datetime
    position: datetime  # orders commits, which a late rerun must not upset
    url: str | None = None
    pull: int | None = None
    branch: str | None = None
    trusted: bool = True
    quotable: bool = True
    verdict: Verdict | None = None  # None while unread; `cancelled` also for a mere consequence
    category: str | None = None
    rule: str | None = None
    summary: str = ""
    signature: str | None = None
    findings: tuple[Finding, ...] = ()
    complete: bool = False
    host: str | None = None
    quote: str | None = None  # the decisive line
    suspects: tuple[str, ...] = ()
    probed: datetime | None = None  # when it was chosen to try whether an outage is over
    next_result: NextResult | None = None
    next_at: datetime | None = None  # when the rerun began, or the later commit came
    next_sha: str | None = None
    next_url: str | None = None
    author: str | None = None
    workflow_name: str | None = None  # as people call it
    shard: str | None = None
    # What its pull request's comment last made of it.
    ground: Ground | None = None
    judged: Verdict | None = None
    answers: str | None = None  # the topics of its past, with spaces; None while the comment does not show it
    is_held: bool = False  # nothing but an outage keeps it from being rerun

    @property
    def is_fault(self) -> bool:
        return self.verdict is Verdict.INFRASTRUCTURE

    @property
    def is_timeout(self) -> bool:
        return self.verdict is Verdict.UNKNOWN and self.category == "timeout"

    @property
    def is_cured(self) -> bool:
        """A rerun elsewhere than on Actions can pick up a fixed base, which is no cure."""
        return self.next_result is NextResult.PASSED and self.ground not in (Ground.ON_BASE, Ground.FIXED_ON_BASE)

    @property
    def may_be_flake(self) -> bool:
        """Whether all that failed is a few tests or diagnostics, each of which can have a record of its own."""
        return has_listed_failures(self.category, self.findings) and 0 < len(self.evidence) <= MOST_FLAKES

    @property
    def is_flake(self) -> bool:
        return self.is_cured and self.may_be_flake

    def is_unrelated_to(self, other: "Sighting") -> bool:
        return self.sha != other.sha and (self.pull is None or self.pull != other.pull)

    def is_like(self, other: "Sighting") -> bool:
        """Whether it has all that the other has. A time-out is known only by its job."""
        if not self.signature or self.signature != other.signature:
            return False
        if self.category in CUT_SHORT:
            return self.identity == other.identity
        return other.found_errors <= self.found_errors

    @property
    def identity(self) -> Identity:
        return self.system, self.workflow, self.name

    @cached_property
    def found_errors(self) -> frozenset[tuple[str, str | None]]:
        return frozenset(map(with_error, self.findings))

    @cached_property
    def evidence(self) -> frozenset[Finding]:
        """All that went wrong; empty unless that is known in full and is more than "exit code 1"."""
        if self.verdict is not Verdict.CODE or not (self.signature and self.complete):
            return frozenset()
        return frozenset(self.findings or [Finding(self.signature)])

    @cached_property
    def errors(self) -> frozenset[tuple[str, str | None]]:
        """Its evidence, with the error of each test."""
        return frozenset(map(with_error, self.evidence))

    @property
    def job(self) -> Job:
        """As far as its names go."""
        name, shard = self.name.removesuffix(f" [{self.shard}]"), self.shard or ""
        job = Job(self.system, self.job_id, name, State.FAILED, self.url, self.workflow_name or "", self.event)
        return replace(job, pipeline=self.workflow, shard=shard)

    @property
    def title(self) -> str:
        return " / ".join(filter(None, (self.workflow_name, self.name)))

    @property
    def place(self) -> Name:
        """Links to the job. A link to its pull request would leave a backlink there."""
        return Name(self.branch or f"PR {self.pull}", self.url)


@dataclass(frozen=True, slots=True)
class Pass:
    """A job that passed, as far as a webhook's payload describes it."""

    sha: str
    name: str
    finished: datetime  # as its CI system gave it, which tells a copy or a second report from a new pass
    ended: datetime
    workflow: str | None = None  # None if unknown
    host: str | None = None
    url: str | None = None
    seconds: float | None = None
    run: int | None = None  # of Actions, whose own event tells the pipeline

    @property
    def began(self) -> datetime:
        return self.ended - timedelta(seconds=self.seconds or 0)


def is_credible(evidence: Collection[Sighting]) -> bool:
    """A fork's code can print anything, so one stranger's results show nothing."""
    authors = {each.author for each in evidence if each.author}
    return any(each.trusted for each in evidence) or len(authors) >= SEVERAL_AUTHORS


def count_sources(found: Iterable[Sighting]) -> int:
    """The pull requests and base commits behind them, where all of one author's forks count as one."""
    return len({(each.pull or each.sha) if each.trusted else each.author for each in found} - {None})


def with_error(finding: Finding) -> tuple[str, str | None]:
    """Equal for two failures in the same way. A diagnostic's signature holds its message already."""
    return finding.signature, finding.error if finding.test else None


def shortened(name: str) -> str:
    """A name that fits an index, and stays distinct."""
    return name if len(name) <= 200 else f"{name[:180]}…{sha256(name.encode(errors='replace')).hexdigest()[:16]}"


def precise_time(moment: datetime | None, now: datetime) -> datetime:
    """GitHub cuts times to the second. What is heard of within that second keeps the order in which it came."""
    return now if moment is None or now - moment < timedelta(seconds=1) else moment + timedelta(seconds=1)


def identity(job: Job) -> Identity:
    return job.system, shortened(job.pipeline or job.workflow), shortened(job.sharded_name)


def pass_of(job: Job, origin: Origin, now: datetime) -> Pass | None:
    """Return None unless the job passed on a named machine."""
    if not (job.state is State.PASSED and job.finished and (host := named_machine(job.host))):
        return None
    _, workflow, name = identity(job)
    ended, seconds = precise_time(job.finished, now), (job.finished - (job.started or job.finished)).total_seconds()
    return Pass(origin.sha, name, job.finished, ended, workflow, shortened(host), job.url, seconds or None)


def sighting_of(result: Result, origin: Origin, now: datetime) -> Sighting:
    job, diagnosis = result.job, result.diagnosis
    began = precise_time(job.started or job.finished, now)
    failure = Sighting(
        *(origin.sha, job.id, *identity(job), job.event, began, precise_time(job.finished, now)),
        position=origin.position or began,
        url=job.url,
        pull=origin.pull,
        branch=origin.branch,
        trusted=origin.trusted,
        quotable=job.quotable,
        author=origin.author,
        workflow_name=shortened(job.workflow),
        shard=job.shard or None,
    )
    if diagnosis is None:
        return failure
    return replace(
        failure,
        verdict=Verdict.CANCELLED if result.consequence else diagnosis.verdict,
        category=diagnosis.category,
        rule=diagnosis.rule,
        summary=diagnosis.summary,
        signature=_signature(job, diagnosis),
        findings=diagnosis.findings,
        complete=diagnosis.complete,
        host=diagnosis.host and shortened(diagnosis.host),
        quote=next((row.text for row in diagnosis.excerpt if row.line == diagnosis.line), None),
        suspects=diagnosis.suspects,
    )


def _signature(job: Job, diagnosis: Diagnosis) -> str | None:
    if diagnosis.verdict is Verdict.INFRASTRUCTURE or diagnosis.category in CUT_SHORT:
        return diagnosis.signature or diagnosis.rule
    if has_listed_failures(diagnosis.category, diagnosis.findings):
        return diagnosis.signature
    # A check such as a contributor's agreement fails for many authors at once, and passes once each has signed.
    if job.is_check or diagnosis.category == "no-log":
        return None
    return diagnosis.signature or cause_of(diagnosis)
