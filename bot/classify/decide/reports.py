"""Joins a job's test results to what its log says, so that no failed test of either is lost."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from bot.classify.decide import tracing
from bot.classify.decide.hosts import outside_host
from bot.classify.describe import signatures
from bot.classify.describe.failures import counted_in
from bot.classify.describe.findings import of_reported_tests
from bot.classify.scan import Hit, Role, Scan, pasted, shown
from bot.model import ACCESS_RULE, APPROVAL_RULE, CONFIDENT, Diagnosis, FailedTest, Finding, Line, TestResults, Verdict

TESTS_BESIDE_FAULT = "tests-beside-fault"  # the rule of failed tests that a fault may be behind
_MOST_TESTS, _MOST_TEXT = 200, 2000  # in which a log's nameless findings are looked for

Read = Callable[[str], Scan]  # scans a text as if it were a log


def with_report(diagnosis: Diagnosis, results: TestResults, read: Read, excused: Iterable[Finding] = ()) -> Diagnosis:
    """Return the diagnosis with a job's test results. `excused` are the log's failures that a fault accounts for."""
    if results == TestResults() or diagnosis.category == "superseded" or diagnosis.rule == APPROVAL_RULE:
        return diagnosis
    is_in_doubt = diagnosis.rule == TESTS_BESIDE_FAULT
    logged = diagnosis.findings or tuple(excused)
    unjudged = _not_among(logged if is_in_doubt or excused else (), results.failed)
    reported = _judged(unjudged, read) if unjudged else None
    if reported and reported.verdict is Verdict.CODE:
        diagnosis = _with_failures(replace(diagnosis, findings=logged), results, read, reported)
    elif diagnosis.verdict is Verdict.CODE or is_in_doubt:
        diagnosis = _with_failures(diagnosis, results, read, None)
    elif reported and _is_unexplained(diagnosis):
        if reported.verdict is Verdict.INFRASTRUCTURE and not results.complete:
            reported = beside_fault(of_reported_tests(unjudged))
        diagnosis = replace(_overruled(diagnosis, reported), findings=reported.findings, complete=reported.complete)
    flaky = [*diagnosis.flaky_tests, *(_plain(name) for name in results.flaky)]
    return with_flaky_tests(replace(diagnosis, complete=diagnosis.complete and results.complete), flaky)


def beside_fault(failed: Diagnosis) -> Diagnosis:
    """Return the failed tests as a failure that is neither blamed nor excused."""
    return replace(
        failed,
        verdict=Verdict.UNKNOWN,
        category="other",
        summary="Tests failed beside a fault, which may not be the reason",
        rule=TESTS_BESIDE_FAULT,
        confidence=tracing.IN_DOUBT,
        complete=False,
    )


def fault_signature(hit: Hit) -> str:
    return signatures.digest(hit.rule.id, outside_host(hit.words) if hit.rule.is_remote else None)


def _judged(tests: Sequence[FailedTest], read: Read) -> Diagnosis:
    """Return what the reported tests say by themselves. A fault excuses them only if it is behind them all."""
    trace = tracing.of_report((test.name, read(f"{test.message}\n{test.details}")) for test in tests)
    if fault := trace.cause:
        lines = tuple(Line(None, shown(pasted(text))) for text in (tests[0].name, fault.text))
        found = Diagnosis(Verdict.INFRASTRUCTURE, fault.rule.category, fault.rule.summary, fault.rule.id, excerpt=lines)
        return replace(found, signature=fault_signature(fault), confidence=CONFIDENT)
    found = replace(of_reported_tests(tests), confidence=1 - trace.suspicion)
    return beside_fault(found) if trace.suspicion >= tracing.IN_DOUBT else found


def _is_unexplained(diagnosis: Diagnosis) -> bool:
    """Whether nothing is known to have gone wrong, so that a report can tell the whole story."""
    is_open = diagnosis.verdict is Verdict.UNKNOWN and diagnosis.category in ("other", "no-log")
    return is_open and diagnosis.rule != TESTS_BESIDE_FAULT


def with_flaky_tests(diagnosis: Diagnosis, names: Iterable[str]) -> Diagnosis:
    """Each is named once, as it was first spelled, and not at all if the job also failed by it."""
    known = signatures.Spellings(diagnosis.tests)
    flaky = []
    for name in dict.fromkeys(names):
        if not known.of(name):
            known.add(name)
            flaky.append(name)
    return replace(diagnosis, flaky_tests=tuple(flaky))


def _not_among(logged: Iterable[Finding], tests: Sequence[FailedTest]) -> list[FailedTest]:
    """The reported tests that the log does not name."""
    names = signatures.Spellings(finding.test for finding in logged if finding.test)
    unnamed = {name for name in dict.fromkeys(test.name for test in tests) if not names.take(_plain(name))}
    return [test for test in tests if test.name in unnamed]


def _overruled(diagnosis: Diagnosis, reported: Diagnosis) -> Diagnosis:
    """The report's verdict, with what the log told of the job besides its cause."""
    return replace(
        diagnosis,
        verdict=reported.verdict,
        category=reported.category,
        summary=reported.summary,
        excerpt=reported.excerpt,
        confidence=reported.confidence,
        rule=reported.rule,
        signature=reported.signature,
        in_doubt=False,
        line=None,
        step_line=None,
        location=None,
        opinion=None,
        running=None,
    )


def _with_failures(diagnosis: Diagnosis, results: TestResults, read: Read, blamed: Diagnosis | None) -> Diagnosis:
    """`blamed` is the report's verdict on failed tests with no fault behind them, which overrules any excuse."""
    reported = of_reported_tests(results.failed)
    logged = _without_repeats(diagnosis, results)
    kept, added = _paired(logged, reported.findings, [*results.flaky, *(test.name for test in results.allowed)])
    # The log's failure may be a namesake of the test that the report lets off.
    is_agreed = len(kept) == len(logged)
    if not (kept or added):
        return replace(diagnosis, complete=diagnosis.complete and is_agreed)
    if blamed and not (kept and diagnosis.verdict is Verdict.CODE and diagnosis.rule != ACCESS_RULE):
        # Where a log names no test, the runner's own count is in its excerpt.
        counted = counted_in(read("\n".join(line.text for line in diagnosis.excerpt)).having(Role.TALLY))
        is_whole = _is_unexplained(diagnosis) or (diagnosis.category == "test" and counted <= len(added))
        diagnosis = replace(_overruled(diagnosis, blamed), complete=is_whole)
    findings = (*kept, *added)
    diagnosis = replace(diagnosis, findings=findings, complete=diagnosis.complete and reported.complete and is_agreed)
    tests = [finding for finding in findings if finding.test]
    if diagnosis.category != "test" or not tests:
        return diagnosis
    origin = next((finding.origin for finding in tests if finding.origin), None)
    location = diagnosis.location if is_agreed and diagnosis.location else origin
    return replace(diagnosis, signature=signatures.of_set(tests), location=location)


def _without_repeats(diagnosis: Diagnosis, results: TestResults) -> list[Finding]:
    """Some runners print a failed check without its test's name. A reported test then has its place or its words."""
    if diagnosis.category != "test":
        return list(diagnosis.findings)
    tests = (*results.failed, *results.allowed)[:_MOST_TESTS]
    said = " ".join(f"{test.message[:_MOST_TEXT]} {test.details[:_MOST_TEXT]}" for test in tests)
    said = " ".join(said.split()) + " "

    def is_repeat(finding: Finding) -> bool:
        if finding.path and finding.line:
            return any(f"{finding.path.rpartition('/')[2]}:{finding.line}{end}" in said for end in " :")
        return bool(finding.message) and " ".join(str(finding.message).split()) + " " in said

    return [finding for finding in diagnosis.findings if finding.test or not is_repeat(finding)]


def _paired(
    logged: Sequence[Finding], reported: Sequence[Finding], let_off: Sequence[str]
) -> tuple[list[Finding], list[Finding]]:
    """The log's findings that stand, and those that only the report has.

    A test that both name keeps the log's name for it, by which the history knows it.
    """
    twins = {finding.test or "": finding for finding in reported}
    failed, tolerated = signatures.Spellings(twins), signatures.Spellings(map(_plain, let_off))
    kept, paired = [], set()
    for finding in logged:
        if finding.test and (name := failed.take(finding.test)):
            twin = twins[name]
            told = finding if finding.message and not finding.message.endswith("...") else twin
            kept.append(replace(finding, message=told.message, error=told.error, origin=finding.origin or twin.origin))
            paired.add(twin)
        elif not (finding.test and tolerated.take(finding.test)):
            kept.append(finding)
    return kept, [finding for finding in reported if finding not in paired]


def _plain(name: str) -> str:
    return signatures.of_test(name).test or ""
