"""Weighs the evidence of a log, and names the line that decided."""

import math
import re
from dataclasses import dataclass, field
from enum import IntEnum

from bot.classify.evidence import FAR, Evidence, within
from bot.classify.failures import Failures
from bot.classify.faults import NEAR, UNSETTLED, is_remote, on_path, real_faults
from bot.classify.matcher import is_marked
from bot.classify.rulebook import Role
from bot.classify.scan import Hit, Scan
from bot.classify.steps import Step, failed_steps
from bot.classify.text import bare
from bot.model import APPROVAL_RULE, Verdict


class Strength(IntEnum):
    """Which account of a job prevails over which."""

    NOTHING = 0
    INTERRUPTED = 1
    GUESS = 2
    GATE = 3
    SYMPTOM = 4
    STOPPED = 5
    RUNNER_FAILED = 6
    FAULT = 7
    ERROR = 8
    CANCELLED = 9
    FAILURE = 10
    MOOT = 11  # the job never ran the code, or a newer run replaces it


@dataclass(slots=True)
class Case:
    strength: Strength
    evidence: Evidence
    hit: Hit | None = None
    related: list[Hit] = field(default_factory=list)  # other lines that a reader should see
    failures: list[Failures] = field(default_factory=list)
    others: list["Case"] = field(default_factory=list)  # of the other steps that failed
    was_cut_short: bool = False


def judge(scan: Scan, set_aside: dict[Hit, str], failed_step: str | None = None) -> Case:
    first, *later = steps = failed_steps(scan, failed_step)
    case = _judge_step(Evidence(scan, first, set_aside))
    for step in later[:20]:
        if not step.is_housekeeping and within(scan.hits, step.first, step.last - 1):
            case = _combined(case, _judge_step(Evidence(scan, step, set_aside)))
    if case.hit and case.hit.role is Role.TALLY:
        case = _with_printed_report(case, Evidence(scan, Step(first.last + 1, scan.last_line), set_aside))
    for hit in _endings(Evidence(scan, Step(first.last + 1, scan.last_line), set_aside)):
        case.was_cut_short = case.was_cut_short or hit.rule.weight > 1
        strength = strength_of_ending(hit)
        if strength > case.strength and (case.strength < Strength.SYMPTOM or strength >= Strength.CANCELLED):
            case = Case(strength, case.evidence, hit)
    for hit in scan.hits:
        if hit.rule.verdict and not any(
            step.first <= hit.line <= step.last and not step.is_housekeeping for step in steps
        ):
            set_aside.setdefault(hit, "before the failed step" if hit.line < first.first else "after the failure")
    return case


def strength_of_ending(hit: Hit) -> Strength:
    rule = hit.rule
    if rule.id == APPROVAL_RULE or (rule.category == "superseded" and not rule.is_custom):
        return Strength.MOOT
    if rule.verdict is Verdict.CANCELLED:
        return Strength.STOPPED if rule.is_custom else Strength.CANCELLED
    if rule.verdict is Verdict.INFRASTRUCTURE:
        return Strength.RUNNER_FAILED
    return Strength.STOPPED if rule.weight > 1 else Strength.INTERRUPTED


def _with_printed_report(case: Case, rest: Evidence) -> Case:
    """Where a runner prints only a count, a later step often prints its report."""
    named = [hit for hit in rest.having(Role.FAILURE) if hit.rule.category == "test"]
    counted = max(int(tally.groups.get("count", "1")[:9]) for tally in case.failures[0].tallies)
    return _judge_step(rest) if len(named) >= counted else case


def _combined(case: Case, later: Case) -> Case:
    """A later step can add a code failure, but no excuse. Jenkins alone reports a step's exception at the very end."""
    if later.hit is None:
        return case
    is_code = later.hit.rule.verdict is Verdict.CODE
    hides_failure = later.strength is Strength.FAILURE and case.strength < Strength.FAILURE
    says_more = case.strength <= Strength.GUESS and later.strength > case.strength
    if hides_failure or (says_more and (is_code or later.evidence.step.name == "End of Pipeline")):
        case, later = later, case
    case.failures += later.failures
    case.others += [later, *later.others]
    return case


def _judge_step(evidence: Evidence) -> Case:
    endings = [hit for hit in _endings(evidence) if evidence.distance(hit) < FAR]
    kills = [hit for hit in evidence.spoken(Role.KILL)[-20:] if not evidence.went_on_after(hit)]
    kills = [hit for hit in kills if evidence.distance(hit) < FAR or not evidence.having(Role.ERROR, Role.SYMPTOM)]
    cases = [Case(strength_of_ending(hit), evidence, hit) for hit in sorted(endings, key=lambda hit: -hit.rule.weight)]
    failures = Failures(evidence)
    faults = real_faults(evidence)
    if not failures.hits:
        cases += _cases_without_failures(evidence, faults, endings, kills)
    elif causes := failures.causes(faults):
        cases.append(Case(Strength.FAULT, evidence, _clearest(causes), failures.hits[:3]))
        evidence.set_aside.update(dict.fromkeys(failures.hits, "brought about by the fault"))
    else:
        cases.append(Case(Strength.FAILURE, evidence, _first_failure(evidence, failures), failures=[failures]))
        failures.faults_beside = [fault for fault in faults if not is_remote(fault)]
        for fault in faults:
            evidence.drop(fault, True, "does not account for every failure")
    case = max(cases, key=lambda case: case.strength, default=Case(Strength.NOTHING, evidence))
    case.was_cut_short = bool(endings or kills)
    return case


def _cases_without_failures(evidence: Evidence, faults: list[Hit], endings: list[Hit], kills: list[Hit]) -> list[Case]:
    mistakes = _mistakes(evidence)
    stops = [hit for hit in endings if hit.rule.verdict is Verdict.UNKNOWN]
    cases = []
    if causes := on_path(evidence, faults, mistakes, was_stopped=bool(stops)):
        return [Case(Strength.FAULT, evidence, _clearest(causes), causes[-2:])]
    best = max(mistakes, key=lambda hit: _promise(evidence, hit), default=None)
    if kills and not (best and best.role is Role.ERROR and best.rule.weight >= 5 and best.line > kills[-1].line):
        cases.append(Case(Strength.STOPPED, evidence, _clearest(kills)))
    elif best and not endings:
        best = next(
            hit for hit in mistakes if hit.rule is best.rule and _promise(evidence, hit) > _promise(evidence, best) - 1
        )
        promise = _promise(evidence, best)
        is_sure = best.role is Role.ERROR and promise >= 4 and evidence.step.is_closed
        strength = Strength.ERROR if is_sure else Strength.SYMPTOM if promise >= 3 else Strength.GUESS
        is_doubtful = best.rule.weight < 5 and any(evidence.set_aside.get(fault) == UNSETTLED for fault in faults)
        is_doubtful = is_doubtful or (best.rule.weight < 5 and is_marked(Role.OUTSIDE, best.words))
        if promise > 0 and not is_doubtful:
            cases.append(Case(strength, evidence, best, [hit for hit in mistakes if hit.rule is best.rule]))
    if not (cases or faults or endings or evidence.having(Role.FETCH)):
        purposes = [hit for hit in evidence.having(Role.PURPOSE) if hit.line == evidence.step.first]
        has_output = evidence.step.last - max(evidence.step.first, evidence.step.script_last) > 1
        cases += [Case(Strength.GUESS, evidence, hit) for hit in purposes if has_output and evidence.step.is_closed]
    # In an echoed script, a comparison of results is a gate only in a job that has no code checked out.
    gates = evidence.spoken(Role.GATE)
    if evidence.scan.having(Role.WORKSPACE) or len(within(evidence.scan.having(Role.STEP), 1, evidence.step.first)) > 2:
        gates = [hit for hit in gates if hit.line > evidence.step.script_last and hit.words[0] not in '"[i']
    return cases + [Case(Strength.GATE, evidence, hit) for hit in gates[-1:]]


def _endings(evidence: Evidence) -> list[Hit]:
    endings = evidence.spoken(Role.ENDING)
    return [hit for hit in endings if not evidence.drop(hit, is_marked(Role.ASSERTION, hit.words), "an expectation")]


def _mistakes(evidence: Evidence) -> list[Hit]:
    """Errors and symptoms. A vague rule yields to any other that knows the same line."""
    hits = evidence.having(Role.ERROR, Role.SYMPTOM)
    hits = hits[:100] + hits[100:][-200:]
    known = {hit.line for hit in evidence.having(Role.WRAPPER, Role.FETCH, Role.SYMPTOM, Role.GATE, Role.ENDING)}

    def is_idle(hit: Hit) -> bool:
        if hit.role is Role.ERROR and hit.rule.weight < 5 and hit.line in known:
            return True
        is_warning = hit.rule.category != "docs" and re.match(r"(?i)\W*(?:npm )?warn", hit.text)
        return evidence.drop(hit, is_warning, "a warning") or evidence.drop(
            hit, is_marked(Role.QUOTE, hit.words), "quoted"
        )

    return [hit for hit in hits if not is_idle(hit)]


def _promise(evidence: Evidence, hit: Hit) -> float:
    """A hit's weight, less what speaks against its being the reason for the failure."""
    lines_to_end = evidence.step.last - hit.line
    distance = 0 if lines_to_end <= NEAR or evidence.distance(hit) <= NEAR else math.log10(lines_to_end / 10)
    return hit.rule.weight + 0.1 * (hit.role is Role.ERROR) - 1.5 * distance - 3 * evidence.went_on_after(hit)


def _first_failure(evidence: Evidence, failures: Failures) -> Hit:
    def promise(hits: list[Hit]) -> float:
        last = hits[-1]
        return last.rule.weight - 0.5 * math.log10(evidence.step.last - last.line + 10) - evidence.went_on_after(last)

    rule = max(failures.lists, key=lambda rule: max(map(promise, failures.lists[rule].values())))
    return failures.first(rule)


def _clearest(hits: list[Hit]) -> Hit:
    """The first of the weightiest, an error before a warning."""
    return max(hits[:50], key=lambda hit: (not is_marked(Role.WARNING, bare(hit.text)), hit.rule.weight))
