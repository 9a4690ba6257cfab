"""Makes one judgement of each failed job from all the evidence. It touches no network, clock or database."""

from bot.judge.causes import (
    CUT_SHORT,
    DIAGNOSTICS,
    cause_line,
    cause_of,
    has_listed_failures,
    may_hide_failures,
    was_stopped,
)
from bot.judge.changes import ChangedFiles, is_foreign, plain_path
from bot.judge.consequences import mark_consequences
from bot.judge.evidence import Change, Correction, Evidence, Fact, KnownFailure, Past
from bot.judge.gathering import has_own_failure, matrices, matrix_of, with_evidence
from bot.judge.grouping import JobNames, Trait, by_cause, by_message, merged_findings
from bot.judge.result import Result
from bot.judge.table import Blame, Ground, Judgement, as_judged, judge

__all__ = [
    "CUT_SHORT",
    "DIAGNOSTICS",
    "Blame",
    "Change",
    "ChangedFiles",
    "Correction",
    "Evidence",
    "Fact",
    "Ground",
    "JobNames",
    "Judgement",
    "KnownFailure",
    "Past",
    "Result",
    "Trait",
    "as_judged",
    "by_cause",
    "by_message",
    "cause_line",
    "cause_of",
    "has_listed_failures",
    "has_own_failure",
    "is_foreign",
    "judge",
    "mark_consequences",
    "matrices",
    "matrix_of",
    "may_hide_failures",
    "merged_findings",
    "plain_path",
    "was_stopped",
    "with_evidence",
]
