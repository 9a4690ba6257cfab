"""Turns the scores of a job's failed steps into one verdict, under the vetoes."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum, auto
from itertools import chain

from bot.classify.decide import scorer, tracing, wording
from bot.classify.decide.candidates import Candidate, Proposal, endings, first_failure, propose
from bot.classify.decide.context import ContextReader
from bot.classify.decide.vetoes import is_verdict_on_code
from bot.classify.describe.failures import Failures, counted_in
from bot.classify.scan import (
    CERTAIN_WEIGHT,
    PIPELINE_END,
    PLAIN_WEIGHT,
    Hit,
    Role,
    Scan,
    Step,
    StepLog,
    built_in,
    failed_steps,
    within,
)
from bot.model import ACCESS_RULE, CONFIDENT, WORDING_RULE, Clues, Verdict

# An excuse must be likelier than not, and more so where no rule knows the fault.
_EXCUSE, _EXCUSE_BY_WORDING = 0.5, 0.7
# Blame needs less, unless it may well be a fault. These are odds of the code against a fault.
_BLAME, _BLAME_ODDS, _SURE_ODDS = 0.4, 2.5, 9.0
_SUREST = 0.95  # in cross-validation, verdicts that score higher are right no more often than this
_TRACED = 0.9  # for a fault that every failed test and diagnostic was traced to
_UNSURE = 0.75  # the most for a verdict that rests only on wording or on a generic rule
_SAME_MESSAGE = 25  # lines
_LIKELY = 0.1  # the share of a line that may well be the cause
_RULES_PART = 0.05  # of a verdict's probability, which a rule's line needs to give the verdict its name


class Basis(IntEnum):
    """What a verdict rests on. Of two accounts of one job, the later in this list prevails."""

    NOTHING = auto()
    INTERRUPTED = auto()
    WORDING = auto()
    GATE = auto()
    NO_ACCESS = auto()  # which yields to any mistake, since it is not the author's to mend
    SYMPTOM = auto()
    STOPPED = auto()
    RUNNER_LOST = auto()
    FAULT = auto()
    ERROR = auto()
    CANCELLED = auto()
    FAILURE = auto()
    MOOT = auto()  # the job never ran the code, or a newer run replaces it


@dataclass(slots=True)
class Decision:
    log: StepLog
    verdict: Verdict = Verdict.UNKNOWN
    confidence: float = 1.0
    basis: Basis = Basis.NOTHING
    hit: Hit | None = None  # of the rule that names the cause
    scores: list[scorer.Score] = field(default_factory=list)  # the best line for the verdict first
    failures: list[Failures] = field(default_factory=list)  # of the steps that failed the job, this one's first
    others: list["Decision"] = field(default_factory=list)  # on the other steps that failed
    explained: bool = False  # the fault accounts for failed tests or diagnostics
    suspect_line: int = 0  # of a fault that may be behind the failed tests
    was_cut_short: bool = False

    def probability(self, verdict: Verdict) -> float:
        return sum(score.allowed(verdict) for score in self.scores)

    @property
    def odds_of_code(self) -> float:
        """How many times likelier the code is than a fault, whether or not that fault may excuse the job."""
        fault = sum(score.shares.get(Verdict.INFRASTRUCTURE, 0.0) for score in self.scores)
        return self.probability(Verdict.CODE) / max(fault, 1e-6)


def decide(scan: Scan, clues: Clues, context: ContextReader) -> Decision:
    own, others = proposals(scan, clues, context)
    decision = _of_step(own, context)
    for other in others:
        decision = _combined(decision, _of_step([other], context))
    first = own[0].log
    rest = StepLog(scan, Step(first.step.last + 1, scan.last_line), first.set_aside)
    if decision.hit and decision.hit.role is Role.TALLY:
        decision = _with_printed_report(decision, rest, context)
    for hit in endings(rest):
        decision.was_cut_short = decision.was_cut_short or hit.rule.weight > 1
        basis = _basis(hit)
        if basis > decision.basis and (decision.basis < Basis.SYMPTOM or basis >= Basis.CANCELLED):
            decision = _stated(decision.log, hit)
    if decision.basis is Basis.FAILURE and decision.confidence <= 1 - tracing.IN_DOUBT:
        decision.verdict = Verdict.UNKNOWN
    return decision


def proposals(scan: Scan, clues: Clues, context: ContextReader) -> tuple[list[Proposal], list[Proposal]]:
    """Those whose lines compete for the verdict, and those of the other failed steps."""
    set_aside: dict[Hit, str] = {}
    first, *rest = (StepLog(scan, step, set_aside) for step in failed_steps(scan, clues))
    own, others = [propose(first, context.is_routine)], []
    for log in rest:
        is_work = not log.step.is_housekeeping and within(scan.hits, log.step.first, log.step.last - 1)
        if log.step.name == PIPELINE_END and not own[0].failures.hits:  # where Jenkins prints a step's exception
            own.append(propose(log, context.is_routine))
        elif is_work or log.having(Role.FAILURE, Role.TALLY):
            others.append(propose(log, context.is_routine))
    if len(own) > 1 and _is_own_exception(own[1]):
        for candidate in own[0].candidates:
            candidate.features.append("before-exception")
    return [proposal for proposal in own if proposal.failures.hits] or own, others


def _is_own_exception(end: Proposal) -> bool:
    """Whether a pipeline's end says more than that a script failed."""
    said = [candidate for candidate in end.candidates if not candidate.is_silent]
    return bool(said) and not any("exit" in candidate.marks for candidate in said)


def _of_step(parts: Sequence[Proposal], context: ContextReader) -> Decision:
    stops = [hit for part in parts for hit in part.endings]
    decision = _of_failures(parts[0], context) if parts[0].failures.hits else _of_lines(parts, context)
    custom = [hit for part in parts for hit in part.faults if hit.rule.is_custom and _is_last_word(part, hit)]
    if custom and decision.basis is not Basis.FAILURE:
        decision = replace(_stated(parts[0].log, custom[0]), explained=bool(parts[0].trace.cause))
    for hit in sorted(stops, key=lambda hit: -hit.rule.weight):
        if _prevails(hit, decision):
            decision = _stated(decision.log, hit)
    kills = [hit for part in parts for hit in part.log.having(Role.SYMPTOM) if hit.rule.verdict is Verdict.UNKNOWN]
    decision.was_cut_short = bool(stops) or any(not decision.log.went_on_after(hit.line) for hit in kills)
    return decision


def _scored(parts: Sequence[Proposal], context: ContextReader) -> Decision:
    candidates = [candidate for part in parts for candidate in part.candidates]
    scores = scorer.score(candidates, scorer.shipped(), wording.shipped()) if candidates else []
    return Decision(parts[0].log, scores=context.rescored(scores))


def _of_failures(step: Proposal, context: ContextReader) -> Decision:
    """Failed tests and diagnostics are the code's, as surely as their own output names no fault."""
    if fault := step.trace.cause:
        line = Candidate(step.log, fault.line, fault.text, fault.words, [fault])
        scores = [scorer.Score(line, {Verdict.INFRASTRUCTURE: _TRACED, Verdict.CODE: 1 - _TRACED}, {})]
        return Decision(step.log, Verdict.INFRASTRUCTURE, _TRACED, Basis.FAULT, fault, scores, explained=True)
    scores = sorted(_scored([step], context).scores, key=lambda score: -score.allowed(Verdict.CODE))
    is_counted = all(hit.role is Role.TALLY for hit in step.failures.hits)
    hit = step.failures.hits[-1] if is_counted else first_failure(step, context.is_routine)
    confidence = min(1 - step.trace.suspicion, _SUREST)
    return Decision(
        step.log, Verdict.CODE, confidence, Basis.FAILURE, hit, scores, [step.failures], suspect_line=step.trace.line
    )


def _of_lines(parts: Sequence[Proposal], context: ContextReader) -> Decision:
    decision = _scored(parts, context)
    if not decision.scores:
        return decision
    verdict = _verdict(decision)
    decision.scores.sort(key=lambda score: -(score.share if verdict is Verdict.UNKNOWN else score.allowed(verdict)))
    best, named = decision.scores[0].candidate, _naming(decision.scores, verdict)
    log, hit = (named.log, named.hit(verdict)) if named else (best.log, None)
    if not _is_enough(decision, verdict, hit) or (hit is None and _is_wording_off(best)):
        verdict, hit = Verdict.UNKNOWN, None
    confidence = _confidence(decision, verdict, hit)
    basis = _basis(hit) if hit else Basis.NOTHING if verdict is Verdict.UNKNOWN else Basis.WORDING
    if basis is Basis.ERROR and confidence < CONFIDENT:
        basis = Basis.SYMPTOM
    return Decision(log, verdict, confidence, basis, hit, decision.scores)


def _verdict(decision: Decision) -> Verdict:
    if decision.probability(Verdict.INFRASTRUCTURE) >= _EXCUSE:
        return Verdict.INFRASTRUCTURE
    is_code = decision.probability(Verdict.CODE) >= _BLAME and decision.odds_of_code >= _BLAME_ODDS
    return Verdict.CODE if is_code else Verdict.UNKNOWN


def _is_enough(decision: Decision, verdict: Verdict, hit: Hit | None) -> bool:
    """The less a rule knows of the line, the likelier its verdict has to be."""
    if verdict is Verdict.CODE:
        return decision.odds_of_code >= _SURE_ODDS or not _may_be_fault(decision, hit)
    return verdict is Verdict.UNKNOWN or hit is not None or decision.probability(verdict) >= _EXCUSE_BY_WORDING


def _may_be_fault(decision: Decision, hit: Hit | None) -> bool:
    """Whether the error speaks of the machine or the network, and no rule knows more than its form."""
    likely = [score.candidate for score in decision.scores if score.share >= _LIKELY or hit in score.candidate.hits]
    is_generic = hit is None or not (hit.rule.is_specific or is_verdict_on_code(hit))
    return is_generic and any("surroundings" in line.marks and Role.QUOTE not in line.marks for line in likely)


def _confidence(decision: Decision, verdict: Verdict, hit: Hit | None) -> float:
    """The scorer is too sure of output unlike what it was fitted to, so only a specific rule lets its figure stand."""
    is_specific = verdict is Verdict.UNKNOWN or (hit is not None and hit.rule.is_specific)
    probability = min(decision.probability(verdict), _SUREST if is_specific else _UNSURE)
    if verdict is Verdict.CODE and decision.odds_of_code >= _SURE_ODDS and not _may_be_fault(decision, hit):
        return max(probability, CONFIDENT)  # nothing points to a fault, whichever line is the cause
    return probability


def _naming(scores: list[scorer.Score], verdict: Verdict) -> Candidate | None:
    """The line whose rule gives the verdict its name: a likely one, or else one that sums up the likely ones."""
    least = _RULES_PART * sum(score.allowed(verdict) for score in scores)
    known = {score.candidate: hit.rule for score in scores if (hit := score.candidate.hit(verdict))}
    likely = [score.candidate for score in scores if score.candidate in known and score.allowed(verdict) >= least]
    if likely and verdict is Verdict.INFRASTRUCTURE:
        # The first of the weightiest faults in one message, so that a signature does not hang on which ranks best.
        nearby = [line for line in known if line.may_excuse and abs(line.line - likely[0].line) <= _SAME_MESSAGE]
        return max(nearby + likely, key=lambda line: ("warning" not in line.marks, known[line].weight, -line.line))
    recent = [line for line in known if line.log.is_recent(line.line) and "warning" not in line.marks]
    if denied := [line for line in recent if known[line].id == ACCESS_RULE]:
        # It explains the refusals and exceptions around it, and never a mistake that a tool found.
        found = [line for line in recent if known[line].category not in ("config", "other") and known[line].weight > 2]
        return (found or denied)[0]
    plain = [line for line in likely if known[line].weight >= PLAIN_WEIGHT or not known[line].near_end]
    summaries = (line for line, rule in known.items() if rule.is_summary and line.log.is_recent(line.line))
    return next(chain(plain, likely, summaries), None)


def _stated(log: StepLog, hit: Hit) -> Decision:
    """A verdict that the CI service or the repository's own rule gives, and that is not weighed."""
    return Decision(log, hit.rule.verdict or Verdict.UNKNOWN, 1.0, _basis(hit), hit)


def _basis(hit: Hit) -> Basis:
    rule = hit.rule
    if rule.id == ACCESS_RULE:
        return Basis.NO_ACCESS
    if rule.verdict is Verdict.CODE:
        plain = Basis.ERROR if rule.role is Role.ERROR else Basis.SYMPTOM
        return plain if rule.weight >= PLAIN_WEIGHT else Basis.WORDING
    if rule.verdict is Verdict.INFRASTRUCTURE:
        return Basis.FAULT if rule.role is Role.FAULT else Basis.RUNNER_LOST
    if rule.weight == CERTAIN_WEIGHT and not rule.is_custom:
        return Basis.MOOT
    if rule.verdict is Verdict.CANCELLED and not rule.is_custom:
        return Basis.CANCELLED
    return Basis.GATE if rule.role is Role.GATE else Basis.STOPPED if rule.weight > 1 else Basis.INTERRUPTED


def _prevails(ending: Hit, decision: Decision) -> bool:
    """A job that the service stopped is not blamed on whatever it had printed by then, short of a failed check."""
    basis = _basis(ending)
    if ending.rule.verdict is Verdict.INFRASTRUCTURE and ending.rule.weight < PLAIN_WEIGHT:
        return False  # a service also says this of a wrong image name, so it is a candidate like any other
    if decision.verdict is Verdict.CODE and decision.basis < Basis.FAILURE:
        return basis is not Basis.RUNNER_LOST or not (decision.hit and is_verdict_on_code(decision.hit))
    return decision.basis is Basis.WORDING or basis > decision.basis


def _is_last_word(proposal: Proposal, fault: Hit) -> bool:
    errors = within(proposal.log.having(Role.ERROR), fault.line + 1, proposal.log.step.last)
    is_survived = proposal.log.went_on_after(fault.line) or any(hit.rule.weight >= PLAIN_WEIGHT for hit in errors)
    return not is_survived and not proposal.is_code


def _is_wording_off(best: Candidate) -> bool:
    """Wording alone does not bring back the verdict of a rule that the repository has turned off."""
    disabled = best.log.scan.disabled
    rules = (rule for rule in built_in().rules if rule.id in disabled)
    nearby = best.log.lines(best.line - 2, best.line + 3) if disabled else []
    return WORDING_RULE in disabled or any(rule.matches(text) for rule in rules for _, text in nearby)


def _with_printed_report(decision: Decision, rest: StepLog, context: ContextReader) -> Decision:
    """Where a runner prints only a count, a later step often prints its report."""
    named = [hit for hit in rest.having(Role.FAILURE) if hit.rule.category == "test"]
    if len(named) < counted_in(decision.failures[0].tallies):
        return decision
    report = _of_step([propose(rest, context.is_routine)], context)
    return replace(report, others=[decision]) if report.hit else decision


def _combined(decision: Decision, other: Decision) -> Decision:
    """Another failed step can add a code failure, or doubt about an excuse, but never an excuse."""
    if other.verdict is Verdict.CODE:
        overrides_excuse = decision.verdict is Verdict.INFRASTRUCTURE and other.basis >= Basis.ERROR
        says_more = other.basis > decision.basis and (decision.basis < Basis.SYMPTOM or other.basis is Basis.FAILURE)
        if overrides_excuse or says_more:
            decision, other = other, decision
        elif decision.verdict is Verdict.INFRASTRUCTURE:
            decision.confidence *= 1 - other.confidence / 2  # it may be the fault's doing, or the real failure
        if decision.verdict is Verdict.CODE and other.verdict is Verdict.CODE and other.basis >= Basis.ERROR:
            decision.confidence = max(decision.confidence, other.confidence)
    decision.failures += other.failures
    decision.others += [other, *other.others]
    return decision
