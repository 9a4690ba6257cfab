"""Writes a decision down as a diagnosis."""

from dataclasses import replace

from bot.classify.decide.context import ContextReader
from bot.classify.decide.decision import Basis, Decision
from bot.classify.decide.excerpt import excerpt
from bot.classify.decide.hosts import outside_host
from bot.classify.decide.reports import beside_fault, fault_signature
from bot.classify.describe import findings, places, signatures
from bot.classify.scan import PLAIN_WEIGHT, Hit, Role, StepLog, bare
from bot.model import CONFIDENT, WORDING_RULE, ChangeLink, Diagnosis, Finding, Location, Verdict

_READS_LIKE = {
    "other": "Reads like a mistake in the repository",
    "network": "Reads like a network fault",
    "runner": "Reads like a fault of the machine",
}
_MOST_ALIKE = 100  # lines of one rule that become findings
_SURE_OF_MACHINE = 0.95  # above this, context is not worth fetching for a fault that no change to a URL could cause


def describe(decision: Decision) -> Diagnosis:
    scan, hit, verdict = decision.log.scan, decision.hit, decision.verdict
    if scan.is_blank:
        return Diagnosis(Verdict.UNKNOWN, "no-log", "No log", complete=False)
    line, lines = excerpt(decision)
    found = Diagnosis(verdict, "other", "Cause not recognised", None, places.host(scan, line), line, lines)
    found = replace(found, confidence=round(decision.confidence, 3), in_doubt=_is_in_doubt(decision))
    if hit is None:
        return _by_wording(found, decision)
    found = replace(found, category=hit.rule.category, summary=hit.rule.summary, rule=hit.rule.id)
    if hit.rule.verdict is Verdict.CODE:
        found = _with_findings(found, decision, hit)
        return found if verdict is Verdict.CODE else beside_fault(found)
    if decision.basis in (Basis.STOPPED, Basis.INTERRUPTED) and not hit.rule.is_custom:
        return replace(found, complete=False)
    return replace(found, signature=fault_signature(hit))


def with_change(diagnosis: Diagnosis, decision: Decision, context: ContextReader) -> Diagnosis:
    """Note whether the change brought in what failed. It can't have brought in a sick machine."""
    is_remote = diagnosis.category in ("network", "registry", "rate-limit", "other")
    if not (diagnosis.in_doubt and is_remote and decision.scores) or decision.verdict is not diagnosis.verdict:
        return diagnosis
    best = decision.scores[0].candidate
    nearby = [bare(text) for _, text in best.log.lines(best.line - 2, best.line + 2)]
    lines = [best.words, *([decision.hit.words] if decision.hit else [])]
    lines += [] if any(map(outside_host, lines)) else [text for text in nearby if not text.startswith(("+", "$"))]
    if context.added_name(lines):
        return replace(diagnosis, change_link=ChangeLink.ADDED)
    if diagnosis.verdict is not Verdict.CODE and context.edited_step(best.log, lines):
        return replace(diagnosis, change_link=ChangeLink.EDITED_STEP)
    return diagnosis


def _by_wording(unknown: Diagnosis, decision: Decision) -> Diagnosis:
    """Such a verdict is never complete, so history does not take it for the base branch's failure."""
    if not decision.scores:
        return replace(unknown, complete=False)
    best = decision.scores[0]
    is_specific = "exit" not in best.candidate.marks and best.reads_like.get("other", 0) < 0.5
    signature = signatures.digest(WORDING_RULE, signatures.gist(best.candidate.words))
    if decision.verdict is Verdict.UNKNOWN:
        return replace(unknown, signature=signature if is_specific else None, complete=False)
    is_code = decision.verdict is Verdict.CODE
    category = "other" if is_code else max(("network", "runner"), key=lambda kind: best.reads_like.get(kind, 0))
    summary = _READS_LIKE[category]
    return replace(unknown, category=category, summary=summary, rule=WORDING_RULE, signature=signature, complete=False)


def _is_in_doubt(decision: Decision) -> bool:
    """Whether context or a second opinion could change the verdict."""
    hit, best = decision.hit, decision.scores[0].candidate if decision.scores else None
    if best is None or decision.basis not in (Basis.NOTHING, Basis.WORDING, Basis.SYMPTOM, Basis.FAULT):
        return False
    if decision.verdict is Verdict.INFRASTRUCTURE:
        return hit is None or hit.rule.is_remote or decision.confidence < _SURE_OF_MACHINE
    return not _has_failures(best.log) and (hit is None or decision.confidence < CONFIDENT)


def _has_failures(log: StepLog) -> bool:
    return any(hit not in log.set_aside for hit in log.having(Role.FAILURE, Role.TALLY))


def _with_findings(diagnosis: Diagnosis, decision: Decision, hit: Hit) -> Diagnosis:
    """Add what failed, and where. `hit` is the line that was chosen to explain it."""
    log, rule = decision.log, hit.rule
    found: dict[Finding, Hit] = {}
    if decision.basis is not Basis.FAILURE and rule.weight >= PLAIN_WEIGHT:
        alike = [other for other in log.having(hit.role) if other.rule is rule]
        found = {findings.of_mistake(log, other): other for other in (hit, *alike[:_MOST_ALIKE])}
    for failures in decision.failures:
        found |= findings.of_failures(log, failures)
    tests = [finding for finding in found if finding.test]
    own = [finding for finding, source in found.items() if source.rule is rule]
    shown = [finding.signature for finding in own if found[finding] is hit] or [finding.signature for finding in own]
    return replace(
        diagnosis,
        location=_location(decision, hit, tests),
        signature=signatures.of_set(tests) if rule.category == "test" and tests else next(iter(shown), None),
        findings=tuple(found),
        complete=bool(found) and _is_complete(decision, hit),
    )


def _is_complete(decision: Decision, hit: Hit) -> bool:
    """A line such as "2 problems", or a hook's name, stands for findings that no rule could list."""
    is_capped = any(rule.role in (Role.FAILURE, Role.LISTED) or rule is hit.rule for rule in decision.log.scan.capped)
    if is_capped or decision.was_cut_short or any(other.basis is not Basis.FAILURE for other in decision.others):
        return False
    if decision.basis is not Basis.FAILURE:
        return hit.rule.category in ("dependency", "config", "other")
    are_all_named = all(failures.are_all_named for failures in decision.failures)
    has_other_mistake = hit.rule.category == "test" and decision.failures[0].have_other_mistake
    return are_all_named and not (has_other_mistake or findings.hide_errors(findings.of_each_run(decision.failures)))


def _location(decision: Decision, hit: Hit, tests: list[Finding]) -> Location | None:
    finder = places.Places(decision.log)
    is_listed = decision.basis is Basis.FAILURE
    if not is_listed or hit.rule.category != "test" or "line" in hit.groups:
        return finder.in_repository(finder.named_by(hit), hit) or (None if is_listed else finder.around(hit))
    origin = next((finding.origin for finding in tests if finding.origin), None)
    path = next((Location(finding.path) for finding in tests if finding.path), None)
    return origin or finder.in_lines(*decision.failures[0].story(hit)) or path
