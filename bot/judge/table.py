"""The one place that sets a verdict. The first row whose condition holds decides; docs/history.md prints the table."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import StrEnum

from bot.judge.case import Case
from bot.judge.evidence import NO_EVIDENCE, Evidence, Fact
from bot.model import CONFIDENT, Diagnosis, Verdict


class Ground(StrEnum):
    """The rows' names. The history stores them."""

    NO_ACCESS = "no-access"
    ADDED = "added"
    KNOWN = "known"
    CORRECTED = "corrected"
    ON_BASE = "on-base"
    FIXED_ON_BASE = "fixed-on-base"
    EDITED_STEP = "edited-step"
    UNPAID = "unpaid"
    LONE_FAULT = "lone-fault"
    LASTING_FAULT = "lasting-fault"
    OUTAGE = "outage"
    MACHINE = "machine"
    CHANGED_FILE = "changed-file"
    CURED = "cured"
    FLAKY = "flaky"
    SHARED = "shared"
    OPINION = "opinion"
    DOCUMENTS_ONLY = "documents-only"
    EVERY_TIME = "every-time"
    LOG_ALONE = "log-alone"


class Blame(StrEnum):
    CHANGE = "this change"
    ELSEWHERE = "probably not this change"
    UNCLEAR = "nothing shows which"


@dataclass(frozen=True, slots=True)
class Row:
    ground: Ground
    condition: Callable[[Case], Fact | None]
    verdict: Verdict | None = None  # None leaves the one that the reading, a maintainer or the model gave
    blame: Blame | None = None  # None is "probably not" for a fault, and otherwise "nothing shows which"
    why_futile: str | None = None  # why a retest will not help


CODE, FAULT, UNKNOWN = Verdict.CODE, Verdict.INFRASTRUCTURE, Verdict.UNKNOWN
TABLE = (
    Row(Ground.NO_ACCESS, Case.no_access, UNKNOWN, Blame.ELSEWHERE, "a fork has no access"),
    Row(Ground.ADDED, Case.added, CODE, Blame.CHANGE, "this change added what failed"),
    Row(Ground.KNOWN, Case.known, None, Blame.ELSEWHERE),
    Row(Ground.CORRECTED, Case.corrected),
    Row(Ground.ON_BASE, lambda case: case.past.on_base, CODE, Blame.ELSEWHERE, "the base has it"),
    Row(
        Ground.FIXED_ON_BASE,
        lambda case: case.past.fixed_on_base,
        CODE,
        Blame.ELSEWHERE,
        "a rerun lacks the base's fix",
    ),
    Row(Ground.EDITED_STEP, Case.edited_step, CODE, Blame.CHANGE),
    Row(Ground.UNPAID, Case.unpaid, FAULT, Blame.ELSEWHERE, "the account is unpaid"),
    Row(Ground.LONE_FAULT, Case.lone_fault, UNKNOWN, Blame.UNCLEAR),
    Row(Ground.LASTING_FAULT, Case.lasting_fault, UNKNOWN, Blame.UNCLEAR),
    Row(Ground.OUTAGE, lambda case: case.past.outage, FAULT, Blame.ELSEWHERE),
    Row(Ground.MACHINE, lambda case: case.past.machine, None, Blame.ELSEWHERE),
    Row(Ground.CHANGED_FILE, Case.changed_file, CODE, Blame.CHANGE),
    Row(Ground.CURED, Case.cured, FAULT, Blame.ELSEWHERE),
    Row(Ground.FLAKY, Case.flaky, None, Blame.ELSEWHERE),
    Row(Ground.SHARED, Case.shared, None, Blame.ELSEWHERE),
    Row(Ground.OPINION, Case.opinion),
    Row(Ground.DOCUMENTS_ONLY, Case.documents_only, None, Blame.ELSEWHERE),
    Row(Ground.EVERY_TIME, Case.every_time, CODE, Blame.CHANGE),
    Row(Ground.LOG_ALONE, Case.log_alone),
)
# The category and summary of a failure that the reading describes as something else.
DESCRIPTIONS = {
    Ground.ADDED: ("config", "Something that this change added could not be reached or found"),
    Ground.EDITED_STEP: ("config", "A step that this change edited failed"),
    Ground.CURED: ("ci-service", "Intermittent failure"),
}


@dataclass(frozen=True, slots=True)
class Judgement:
    ground: Ground
    verdict: Verdict
    category: str | None
    summary: str
    confidence: float
    blame: Blame
    reason: Fact  # its text is empty where the log's own lines are all the reason
    notes: tuple[Fact, ...]  # the evidence that did not decide
    why_futile: str | None  # why a retest will not help, if anything shows that
    is_flaky: bool
    is_held: bool  # an automatic rerun has to wait for an outage to end
    is_sure: bool  # enough for an automatic rerun


def judge(reading: Diagnosis, evidence: Evidence = NO_EVIDENCE) -> Judgement:
    case, past = Case(reading, evidence), evidence.past
    row, reason, verdict = _first_row(case)
    confidence = 1.0 if case.correction else reason.confidence or reading.confidence
    flake = case.flaky() if row.ground in (Ground.FLAKY, Ground.KNOWN) and not past.on_base else None
    # Forks can't vouch for a rerun, but neither do they stand in the way of one that the log alone would get.
    is_trusted = (flake or reason).is_trusted or (reading.verdict is FAULT and not past.lone_fault)
    category, summary = DESCRIPTIONS.get(row.ground) or _description(case, row, verdict)
    return Judgement(
        ground=row.ground,
        verdict=verdict,
        category=category,
        summary=summary,
        confidence=confidence,
        blame=row.blame or (Blame.ELSEWHERE if verdict is FAULT else Blame.UNCLEAR),
        reason=reason,
        notes=tuple(note for note in case.notes() if note.topic != reason.topic),
        why_futile=row.why_futile or (case.why_retest_is_futile() if verdict is CODE else None),
        is_flaky=flake is not None,
        is_held=verdict is FAULT and past.outage is not None,
        is_sure=is_trusted and (flake is not None or confidence >= CONFIDENT),
    )


def _first_row(case: Case) -> tuple[Row, Fact, Verdict]:
    """A row that would contradict a maintainer is passed over."""
    reading, called = case.reading, case.correction and case.correction.verdict
    for row in TABLE:
        given = reading.opinion.verdict if row.ground is Ground.OPINION and reading.opinion else None
        verdict = row.verdict or given or called or reading.verdict
        if called in (None, verdict) and (reason := row.condition(case)):
            return row, reason, verdict
    raise AssertionError("the last row always holds")


def _description(case: Case, row: Row, verdict: Verdict) -> tuple[str | None, str]:
    reading = case.reading
    if verdict is reading.verdict:
        return reading.category, reading.summary
    if row.ground is Ground.OPINION and reading.opinion:
        category = reading.opinion.category
        likely = "Likely infrastructure fault" if verdict is FAULT else "Likely code failure"
        return category, likely if category == "other" else f"{likely} ({category})"
    summary = "A cause that a maintainer recognised" if case.correction and not reading.signature else reading.summary
    return "ci-service" if verdict is FAULT else "other", summary


def as_judged(reading: Diagnosis, judgement: Judgement) -> Diagnosis:
    """Return a copy of the reading for display, in the judgement's terms."""
    opinion = reading.opinion if judgement.ground is Ground.OPINION else None
    return replace(
        reading,
        verdict=judgement.verdict,
        category=judgement.category,
        summary=judgement.summary,
        confidence=judgement.confidence,
        rule=None if opinion else reading.rule,
        line=(opinion and opinion.line) or reading.line,
        opinion=opinion,
    )
