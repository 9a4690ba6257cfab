"""Sets a log's case against what the CI system says, and writes the diagnosis of the one that prevails."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from bot.classify import places, signatures
from bot.classify.evidence import Evidence
from bot.classify.excerpt import excerpt
from bot.classify.faults import is_remote, outside_host
from bot.classify.judge import Case, Strength, judge
from bot.classify.matcher import Matcher
from bot.classify.rulebook import Role
from bot.classify.scan import Hit, Scan, scan
from bot.classify.text import pasted, shown
from bot.model import Clues, Diagnosis, Finding, Line, Location, Verdict

_UNEXPLAINED = Diagnosis(Verdict.UNKNOWN, "other", "Cause not recognised")
_NO_LOG = Diagnosis(Verdict.UNKNOWN, "no-log", "No log")
_STRENGTH_OF_REASON = {
    Verdict.CODE: Strength.SYMPTOM,
    Verdict.INFRASTRUCTURE: Strength.RUNNER_FAILED,
    Verdict.CANCELLED: Strength.CANCELLED,
    Verdict.UNKNOWN: Strength.STOPPED,
    Verdict.PASSED: Strength.NOTHING,
}


@dataclass(frozen=True, slots=True)
class Reasoning:
    diagnosis: Diagnosis
    case: Case  # the log's own, which need not have prevailed


def diagnose(log: Iterable[bytes], clues: Clues, matchers: Sequence[Matcher], disabled: frozenset[str]) -> Reasoning:
    scanned = scan(log, matchers, disabled)
    case = judge(scanned, {}, clues.failed_step)
    has_clues = bool(clues.annotations or clues.failed_tests or clues.reason)
    if success := _success(scanned, case, clues):
        return Reasoning(replace(success, host=clues.host or places.host(scanned, None)), case)
    diagnosis = _NO_LOG if scanned.is_blank else _written(case)
    if has_clues:
        diagnosis = _with_clues(diagnosis, case, clues, matchers, disabled)
    host = clues.host or diagnosis.host or places.host(scanned, diagnosis.line)
    suspects = clues.reason.suspects if clues.reason else ()
    complete = diagnosis.complete and not clues.partial_log
    return Reasoning(replace(diagnosis, host=host and shown(host), suspects=suspects, complete=complete), case)


def _success(scanned: Scan, case: Case, clues: Clues) -> Diagnosis | None:
    """Actions and Azure print no verdict, but they do mark every failure."""
    if clues.failed_tests or clues.failed_step or clues.reason or any(note.is_failure for note in clues.annotations):
        return None
    reports = scanned.having(Role.PASSED)[-1:]
    if not reports or scanned.last_line - reports[0].line > 30:
        if case.strength is not Strength.NOTHING or case.evidence.step.is_closed or scanned.having(Role.STEP):
            return None
        tail = [number for number, _ in islice(scanned.transcript.lines(1, scanned.last_line, backwards=True), 6)]
        reports = [hit for hit in scanned.having(Role.RECOVERY)[-1:] if hit.rule.id == "all-passed"]
        if not reports or reports[0].line not in (tail if "BUILD" in reports[0].text else tail[:1]):
            return None
    report = reports[0]
    failures = [hit for hit in scanned.having(Role.STEP_FAILED) if hit.line > report.line or ":" not in report.text]
    if failures or (clues.partial_log and "orphan" in report.text):
        return None
    return Diagnosis(Verdict.PASSED, None, "Passed", line=report.line, excerpt=(Line(report.line, shown(report.text)),))


def _with_clues(
    from_log: Diagnosis, case: Case, clues: Clues, matchers: Sequence[Matcher], disabled: frozenset[str]
) -> Diagnosis:
    accounts = [(case.strength, from_log)]
    if reason := clues.reason:
        is_vague = reason.verdict is Verdict.UNKNOWN and reason.category in ("other", "no-log") and not reason.rule
        strength = Strength.INTERRUPTED if is_vague else _STRENGTH_OF_REASON[reason.verdict]
        strength = Strength.MOOT if reason.category == "superseded" else strength
        if not (is_vague and from_log.excerpt):
            accounts.append((Strength.FAILURE if reason.findings else strength, reason))
    # Annotations repeat a log's errors without their context, so beside a log they add only what it cannot say.
    log_tells = case.strength >= Strength.SYMPTOM
    for texts, is_failure in _notes(clues):
        noted = judge(scan(["\n".join(texts).encode(errors="replace")], matchers, disabled), {})
        is_ending = noted.hit is not None and noted.hit.role is Role.ENDING
        warns_of_disk = noted.strength is Strength.FAULT and noted.hit is not None and noted.hit.rule.category == "disk"
        if is_ending or (not log_tells and (is_failure or warns_of_disk)):
            accounts.append((noted.strength, _outside_log(_written(noted), clues)))
    if clues.failed_tests:
        accounts.append(_from_test_report(clues, case, matchers, disabled))
    strength, best = max(accounts, key=lambda account: account[0])
    if strength is Strength.NOTHING and not from_log.excerpt:
        return replace(from_log, excerpt=next((account.excerpt for _, account in accounts if account.excerpt), ()))
    was_stopped = any(other in (Strength.STOPPED, Strength.RUNNER_FAILED, Strength.CANCELLED) for other, _ in accounts)
    if best is from_log and clues.failed_tests and best.verdict is Verdict.CODE:
        # The report names every test, and in its own way: it replaces the log's list.
        findings = accounts[-1][1].findings + tuple(finding for finding in best.findings if not finding.test)
        best = replace(best, findings=findings or best.findings)
    return replace(best, complete=best.complete and not was_stopped)


def _notes(clues: Clues) -> list[tuple[list[str], bool]]:
    groups = [([note.text for note in clues.annotations if note.is_failure is flag], flag) for flag in (True, False)]
    return [(texts, is_failure) for texts, is_failure in groups if texts]


def _from_test_report(
    clues: Clues, case: Case, matchers: Sequence[Matcher], disabled: frozenset[str]
) -> tuple[Strength, Diagnosis]:
    """Each test is judged as a log of its own would be, so that a fault excuses them only if it is behind them all."""
    tests = clues.failed_tests
    faults = []
    for test in tests[:200]:
        noted = judge(scan([f"not ok - -\n{test.message}".encode(errors="replace")], matchers, disabled), {})
        if noted.strength is not Strength.FAULT:
            break
        faults.append(noted)
    if len(faults) == len(tests):
        fault = _outside_log(_written(faults[0]), clues)
        return Strength.FAULT, replace(fault, excerpt=(Line(None, shown(pasted(tests[0].name))), *fault.excerpt[1:]))
    findings = tuple(dict.fromkeys(signatures.of_test(test.name) for test in tests))
    texts = [text for test in tests[:5] for text in (test.name, *test.message.strip().split("\n")[:3]) if text.strip()]
    lines = tuple(Line(None, shown(pasted(text[:4000]))) for text in texts)
    signature = _of_set(findings)
    return Strength.FAILURE, Diagnosis(
        Verdict.CODE, "test", "Test failure", excerpt=lines, signature=signature, findings=findings
    )


def _outside_log(diagnosis: Diagnosis, clues: Clues) -> Diagnosis:
    located = (note.location for note in clues.annotations if note.is_failure and diagnosis.verdict is Verdict.CODE)
    lines = tuple(Line(None, line.text) for line in diagnosis.excerpt)
    location = diagnosis.location or next(filter(None, located), None)
    # Services keep only the first few annotations.
    return replace(diagnosis, line=None, excerpt=lines, location=location, complete=False)


def _written(case: Case) -> Diagnosis:
    line, lines = excerpt(case)
    hit, evidence = case.hit, case.evidence
    if hit is None or hit.rule.verdict is None:
        return replace(_UNEXPLAINED, line=line, excerpt=lines, complete=False)
    rule = hit.rule
    diagnosis = Diagnosis(
        hit.rule.verdict, rule.category, rule.summary, rule.id, places.host(evidence.scan, line), line, lines
    )
    if rule.verdict is Verdict.CODE:
        return _with_findings(diagnosis, case, hit)
    if case.strength in (Strength.STOPPED, Strength.INTERRUPTED) and not rule.is_custom:
        return replace(diagnosis, complete=False)
    service = outside_host(hit.words) if hit.role is Role.FAULT and is_remote(hit) else None
    return replace(diagnosis, signature=signatures.digest(rule.id, service))


def _with_findings(diagnosis: Diagnosis, case: Case, hit: Hit) -> Diagnosis:
    evidence, rule = case.evidence, hit.rule
    found: dict[Finding, Hit] = {}
    if case.strength is not Strength.FAILURE and rule.weight >= 5:
        found = {signatures.of_mistake(evidence, other): other for other in (hit, *case.related)}
    for failures in case.failures:
        found |= signatures.of_failures(evidence, failures)
    findings = tuple(found)
    tests = [finding for finding in findings if finding.test]
    own = [finding for finding, source in found.items() if source.rule is rule]
    signature = _of_set(tests) if rule.category == "test" and tests else own[0].signature if own else None
    # A summary such as "2 problems" or a hook's name stands for findings that no rule could list.
    is_listed = (
        rule.weight > 5 if case.strength is Strength.FAILURE else rule.category in ("dependency", "config", "other")
    )
    is_whole = all(failures.named_all_tests() for failures in case.failures) and not case.was_cut_short
    is_capped = any(capped.role in (Role.FAILURE, Role.LISTED) or capped is rule for capped in evidence.scan.capped)
    complete = bool(findings) and is_listed and is_whole and not is_capped
    location = _location(evidence, case, hit, found)
    return replace(diagnosis, location=location, signature=signature, findings=findings, complete=complete)


def _location(evidence: Evidence, case: Case, hit: Hit, found: dict[Finding, Hit]) -> Location | None:
    finder = places.Places(evidence)
    if case.strength is not Strength.FAILURE:
        return finder.of_diagnostic(hit) or finder.in_lines(hit.line - 2, hit.line + 2)
    if hit.rule.category != "test" or "line" in hit.groups:
        return finder.of_diagnostic(hit)
    path = next((finding.path for finding in found if finding.test and finding.path), None)
    return finder.in_lines(*case.failures[0].story(hit), prefer=path) or (Location(path) if path else None)


def _of_set(findings: Iterable[Finding]) -> str:
    return signatures.digest(*sorted(finding.signature for finding in findings))
