"""Adds to a code failure's diagnosis what failed, and where."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from bot.classify.describe import findings, places, signatures
from bot.classify.describe.failures import Failures
from bot.classify.scan.hits import Hit
from bot.classify.scan.rulebook import PLAIN_WEIGHT, Role
from bot.classify.scan.step_log import StepLog
from bot.model import Diagnosis, FailedTest, Finding, Line, Location, Verdict


@dataclass(frozen=True, slots=True)
class CodeCause:
    """The rule's hit that was chosen to explain a code failure."""

    log: StepLog
    hit: Hit
    is_listed: bool  # the hit is one of `failures[0]`: a failed test, a diagnostic or their count
    alike: Sequence[Hit] = ()  # the other hits of its rule, if it is not listed
    failures: Sequence[Failures] = ()  # of each step that failed the job, the hit's own first
    is_whole: bool = True  # False if the job was cut short, or another step failed without a list


def with_findings(diagnosis: Diagnosis, cause: CodeCause) -> Diagnosis:
    log, hit, rule = cause.log, cause.hit, cause.hit.rule
    found: dict[Finding, Hit] = {}
    if not cause.is_listed and rule.weight >= PLAIN_WEIGHT:
        found = {findings.of_mistake(log, other): other for other in (hit, *cause.alike)}
    for failures in cause.failures:
        found |= findings.of_failures(log, failures)
    tests = [finding for finding in found if finding.test]
    own = [finding for finding, source in found.items() if source.rule is rule]
    if rule.category == "test" and tests:
        signature: str | None = signatures.of_set(tests)
    else:
        signature = next(
            (finding.signature for finding in own if found[finding] is hit), own[0].signature if own else None
        )
    return replace(
        diagnosis,
        location=_location(cause, tests),
        signature=signature,
        findings=tuple(found),
        complete=bool(found) and _is_complete(cause),
    )


def of_reported_tests(tests: Sequence[FailedTest]) -> Diagnosis:
    """The code failure that a test report shows."""
    every = [findings.of_reported_test(test) for test in tests]
    found = tuple(dict.fromkeys(every))
    lines = tuple(Line(None, text) for finding in found[:10] for text in (finding.test, finding.message) if text)
    location = next((finding.origin for finding in found if finding.origin), None)
    diagnosis = Diagnosis(Verdict.CODE, "test", "Test failure", excerpt=lines, location=location, findings=found)
    return replace(diagnosis, signature=signatures.of_set(found), complete=not findings.hide_errors(every))


def _is_complete(cause: CodeCause) -> bool:
    """A line such as "2 problems", or a hook's name, stands for findings that no rule could list."""
    if cause.is_listed:
        are_all_named = all(failures.are_all_named for failures in cause.failures)
        has_namesakes = findings.hide_errors(findings.of_each_run(cause.failures))
        is_listed = are_all_named and not has_namesakes and not _has_other_mistake(cause)
    else:
        is_listed = cause.hit.rule.category in ("dependency", "config", "other")
    is_capped = any(
        rule.role in (Role.FAILURE, Role.LISTED) or rule is cause.hit.rule for rule in cause.log.scan.capped
    )
    return is_listed and cause.is_whole and not is_capped


def _has_other_mistake(cause: CodeCause) -> bool:
    """Such as a crash after the last failed test, or low coverage, which a runner reports before its summary."""
    if cause.hit.rule.category != "test":
        return False
    failures = cause.failures[0]
    ends = [failures.story(failures.hits[-1])[1], failures.retries.last_line]
    end = max(*ends, *(tally.line for tally in failures.tallies))
    mistakes = (hit for hit in cause.log.having(Role.ERROR, Role.SYMPTOM) if hit.rule.weight >= PLAIN_WEIGHT)
    return any(hit.line > end or hit.rule.category == "coverage" for hit in mistakes)


def _location(cause: CodeCause, tests: list[Finding]) -> Location | None:
    finder, hit = places.Places(cause.log), cause.hit
    if not cause.is_listed:
        return finder.of_diagnostic(hit) or finder.around(hit)
    if hit.rule.category != "test" or "line" in hit.groups:
        return finder.of_diagnostic(hit)
    origin = next((finding.origin for finding in tests if finding.origin), None)
    path = next((Location(finding.path) for finding in tests if finding.path), None)
    return origin or finder.in_lines(*cause.failures[0].story(hit)) or path
