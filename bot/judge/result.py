"""A job with all that is known of it. Its judgement follows from that, so no other code can set one."""

from dataclasses import dataclass
from functools import cached_property

from bot.judge.evidence import NO_EVIDENCE, Evidence
from bot.judge.table import Ground, Judgement, judge
from bot.model import Diagnosis, Job, Name, Sentence, Verdict


@dataclass(frozen=True)
class Result:
    job: Job
    diagnosis: Diagnosis | None = None  # the classifier's reading; None unless the job failed and its log was read
    evidence: Evidence = NO_EVIDENCE
    provisional: bool = False  # more is expected soon, and no rerun should be decided without it
    consequence: bool = False  # it failed only because another job did
    ignored: bool = False  # the repository's config says that it never counts
    blocks_merge: bool = False  # the base branch requires it
    why_blocking: Sentence | None = None  # though its failure is known or the base's

    @property
    def reading(self) -> Diagnosis:
        """The diagnosis of a job that is known to have one."""
        assert self.diagnosis
        return self.diagnosis

    @cached_property
    def judgement(self) -> Judgement:
        return judge(self.reading, self.evidence)

    @property
    def verdict(self) -> Verdict | None:
        return self.judgement.verdict if self.diagnosis else None

    @property
    def ground(self) -> Ground | None:
        return self.judgement.ground if self.diagnosis else None

    @property
    def is_read(self) -> bool:
        return self.diagnosis is not None and not self.provisional

    @property
    def is_flaky(self) -> bool:
        return self.diagnosis is not None and self.judgement.is_flaky

    @property
    def is_on_base(self) -> bool:
        return self.ground in (Ground.ON_BASE, Ground.FIXED_ON_BASE)

    @property
    def known_issue(self) -> Name | None:
        """The open issue that covers all that failed in it."""
        return self.evidence.known.issue if self.ground is Ground.KNOWN else None

    @property
    def wants_retest(self) -> bool:
        """Whether its known issue asks for an automatic rerun."""
        return self.ground is Ground.KNOWN and self.evidence.known.wants_retest
