"""What is known of a failed job from outside its own output. None of it edits the classifier's reading."""

from collections.abc import Set
from dataclasses import dataclass

from bot.judge.changes import ChangedFiles
from bot.model import Finding, Name, Sentence, Verdict


@dataclass(frozen=True, slots=True)
class Fact:
    """One piece of evidence, in the words that the comment gives it."""

    topic: str  # equal for facts that say the same, whatever they count or link to
    text: Sentence
    is_trusted: bool = True  # False if it rests on what a fork or two printed
    confidence: float | None = None  # in the verdict that it leads to; None leaves the reading's


@dataclass(frozen=True, slots=True)
class Change:
    """What a pull request's author did and said."""

    files: ChangedFiles | None = None  # None unless they are all known
    closes: Set[int] = frozenset()  # the issues that it says it fixes
    is_fork: bool = False


@dataclass(frozen=True, slots=True)
class Siblings:
    """The other jobs of a job's matrix."""

    passed: int = 0
    all_fail_alike: bool = False


@dataclass(frozen=True, slots=True)
class Past:
    """What the sightings say of one failure."""

    on_base: Fact | None = None
    fixed_on_base: Fact | None = None  # by a commit that this run lacks
    near_base: Fact | None = None  # the base has a part of it, or had it
    long_red: Fact | None = None
    others: Fact | None = None  # unrelated changes met it at about the same time
    outage: Fact | None = None
    machine: Fact | None = None
    cures: Fact | None = None
    lone_fault: Fact | None = None  # it keeps stopping this pull request, and no other
    lasting_fault: Fact | None = None
    is_repeat: bool = False  # the job's attempt before, on this pull request, failed alike
    on_rerun: frozenset[str] = frozenset()  # the signatures of the findings of its earlier attempts on this commit
    is_probe: bool = False  # it was chosen to try whether its outage is over
    awaits_pass: bool = False  # the job's next pass elsewhere would change these answers
    inherited: frozenset[Finding] = frozenset()  # those of its findings that the base has, if it has only some
    usual_seconds: float | None = None  # how long the job takes when it passes

    @property
    def topics(self) -> set[str]:
        """The answers that other commits' results can change."""
        base = self.on_base, self.fixed_on_base, self.near_base, self.long_red
        return {fact.topic for fact in (*base, self.others, self.outage, self.machine, self.cures) if fact}


@dataclass(frozen=True, slots=True)
class KnownFailure:
    """What the open known issues say of a job that matches one."""

    issue: Name | None  # set if they cover all that failed
    note: Fact | None = None
    wants_retest: bool = False
    doubt: Sentence | None = None  # why the merge check must not excuse the job


@dataclass(frozen=True, slots=True)
class Correction:
    """A maintainer's verdict on a cause, which holds in the whole repository."""

    cause: str
    verdict: Verdict
    actor: str
    pull: int  # where it was asked for


@dataclass(frozen=True, slots=True)
class Evidence:
    job_name: str = ""
    change: Change = Change()
    siblings: Siblings = Siblings()
    past: Past = Past()
    known: KnownFailure = KnownFailure(None)
    correction: Correction | None = None


NO_EVIDENCE = Evidence()
