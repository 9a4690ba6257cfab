"""The classifier from end to end: scan, decide, describe, weigh the clues, ask the plug-ins."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

from bot.classify.decide.clues import weigh
from bot.classify.decide.context import ContextReader
from bot.classify.decide.decision import Basis, Decision, decide
from bot.classify.decide.diagnosis import describe, with_change
from bot.classify.describe import places
from bot.classify.describe.completion import why_unfinished
from bot.classify.describe.job_facts import with_job_facts
from bot.classify.plugins import reconsidered
from bot.classify.scan import CERTAIN_WEIGHT, Hit, Role, Scan, built_in, custom, scan, shown
from bot.model import Clues, Context, Diagnosis, Line, RuleChoices, Verdict


@dataclass(frozen=True, slots=True)
class Reasoning:
    diagnosis: Diagnosis
    decision: Decision  # the log's own, which need not have prevailed


def reason(
    log: Iterable[bytes] | None, clues: Clues, choices: RuleChoices, context: Context | None = None
) -> Reasoning:
    scanned, reader = _scan(log or (), choices), ContextReader(context or Context())
    decision = decide(scanned, clues, reader)
    if report := _success(decision, clues):
        lines = (Line(report.line, shown(report.text)),)
        diagnosis = Diagnosis(Verdict.PASSED, None, "Passed", line=report.line, excerpt=lines)
    else:
        diagnosis = with_change(describe(decision), decision, reader)
        diagnosis = reconsidered(weigh(diagnosis, decision, clues, partial(read, choices)), decision)
    diagnosis = with_job_facts(diagnosis, decision.log)
    host = shown(clues.host) if clues.host else diagnosis.host or places.host(scanned, None)
    suspects = clues.reason.suspects if clues.reason else diagnosis.suspects
    complete = diagnosis.complete and not clues.partial_log
    if diagnosis.verdict is Verdict.CODE and not clues.partial_log:
        failed_steps = {each.log.step: each.log for each in (decision, *decision.others)}
        diagnosis = replace(diagnosis, why_unfinished=why_unfinished(list(failed_steps.values()), clues))
    return Reasoning(replace(diagnosis, host=host, suspects=suspects, complete=complete), decision)


def load() -> None:
    """Reads the rules and weights now, and not on first use."""
    reason([b"error: warming up"], Clues(), RuleChoices())


def read(choices: RuleChoices, text: str) -> Scan:
    """Scan a text as if it were a log."""
    return _scan([text.encode(errors="replace")], choices)


def _scan(log: Iterable[bytes], choices: RuleChoices) -> Scan:
    own = custom.compiled(choices.added) if choices.added else None
    return scan(log, [built_in(), own] if own else [built_in()], choices.disabled)


def _success(decision: Decision, clues: Clues) -> Hit | None:
    """The line with which the log reports success, unless anything says otherwise."""
    if clues.failed_tests or clues.failed_step or clues.reason or any(note.is_failure for note in clues.annotations):
        return None
    scanned = decision.log.scan
    marks, steps = scanned.having(Role.STEP_FAILED), scanned.having(Role.STEP)
    passes = scanned.having(Role.PASSED)
    reports = [hit for hit in passes if hit.rule.weight > 1 and not (marks and marks[-1].line > hit.line)][-1:]
    lines_after = 30
    if not (reports or marks or clues.partial_log or scanned.having(Role.TALLY) or scanned.having(Role.ENDING)):
        if len(steps) > 2:
            reports = passes[-1:]
        elif decision.basis <= Basis.WORDING and not steps:
            reports = [hit for hit in scanned.having(Role.RECOVERY)[-1:] if hit.rule.weight == CERTAIN_WEIGHT]
            lines_after = 5 if reports and "BUILD" in reports[0].text else 0
    for report in reports:
        if not list(islice(scanned.transcript.lines(report.line + 1, scanned.last_line), lines_after, lines_after + 1)):
            return report
    return None
