"""The one merge of runs of tests, whether a log, a report file or a CI system's API tells of them."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto

from bot.model import FailedTest, Location, TestResults

MAX_TESTS = 1000  # of each kind that are kept
MAX_TEXT = 20_000  # of a test's message, and of its details
INCOMPLETE = TestResults(complete=False)
VSTEST_FAILURES = ("Failed", "Error", "Timeout", "Aborted")  # outcomes in TRX files and on Azure Pipelines


class Outcome(Enum):
    PASSED = auto()
    FAILED = auto()
    FLAKY = auto()  # its runner says that it passed on a retry
    ALLOWED = auto()  # its runner says that it may fail


@dataclass(frozen=True, slots=True)
class TestRun:
    """One run of one test. A skipped test has none."""

    __test__ = False  # for pytest, which would collect it

    name: str
    outcome: Outcome
    suite: Hashable = None  # within which runs are in order; None if the source mixes suites or keeps no order
    message: str = ""
    details: str = ""
    location: Location | None = None


def merge(runs: Iterable[TestRun], *, are_all: bool = True) -> TestResults:
    """Each test failed, passed on a retry, was allowed to fail, or passed. In doubt it failed, and the list says so.

    `are_all` is False where the source shows that it left some runs out.
    """
    suites = defaultdict[Hashable, defaultdict[Hashable, list[TestRun]]](lambda: defaultdict(list))
    for run in runs:
        suites[run.suite][run.name, run.location].append(run)
    results = combined(part for suite, tests in suites.items() for part in _of_suite(suite, list(tests.values())))
    return results if are_all else replace(results, complete=False)


def combined(parts: Iterable[TestResults]) -> TestResults:
    """A test that failed in one part has failed, even if a namesake passed in another."""
    failed: dict[tuple[str, str], FailedTest] = {}
    flaky: dict[str, None] = {}
    allowed: list[FailedTest] = []
    passed, complete = 0, True
    for part in parts:
        for test in part.failed:
            if len(failed) <= MAX_TESTS:
                failed.setdefault((test.name, test.message or test.details), test)
        flaky |= dict.fromkeys(part.flaky)
        allowed += part.allowed[: MAX_TESTS - len(allowed)]
        passed += part.passed
        complete = complete and part.complete
    names = {name for name, _ in failed}
    return TestResults(
        failed=tuple(failed.values())[:MAX_TESTS],
        flaky=tuple(name for name in flaky if name not in names)[:MAX_TESTS],
        passed=passed,
        complete=complete and len(failed) <= MAX_TESTS,
        allowed=tuple(test for test in allowed if test.name not in names),
    )


def full_name(owner: str, name: str) -> str:
    """Some runners put the class or the file into a test's own name as well."""
    owner, name = owner.strip()[:500], name.strip()[:500]
    if owner in name and (" " in owner or "." in owner or owner == name):
        return name
    return ".".join(filter(None, (owner, name)))


def _of_suite(suite: Hashable, tests: Sequence[Sequence[TestRun]]) -> Iterator[TestResults]:
    # A retry repeats only what failed. A suite that repeats other tests too holds namesakes, as of several browsers.
    has_namesakes = any(1 < len(runs) == len(_having(Outcome.PASSED, runs)) for runs in tests)
    for runs in tests:
        yield _of_test(runs, is_ordered=suite is not None, has_namesakes=has_namesakes)


def _of_test(runs: Sequence[TestRun], *, is_ordered: bool, has_namesakes: bool) -> TestResults:
    failures = _having(Outcome.FAILED, runs)
    if not failures:
        flaky = (runs[0].name,) if _having(Outcome.FLAKY, runs) else ()
        return TestResults(flaky=flaky, passed=1, allowed=_as_failed(_having(Outcome.ALLOWED, runs)))
    # What comes before a last failure does not matter: pytest writes its earlier attempts as passes.
    if len(failures) == len(runs) or (is_ordered and runs[-1].outcome is Outcome.FAILED):
        return TestResults(_as_failed(failures))
    only_passed_later = all(run.outcome in (Outcome.PASSED, Outcome.FLAKY) for run in runs[len(failures) :])
    if is_ordered and only_passed_later and not has_namesakes:
        return TestResults(flaky=(runs[0].name,), passed=1)
    return TestResults(_as_failed(failures), complete=False)


def _having(outcome: Outcome, runs: Sequence[TestRun]) -> list[TestRun]:
    return [run for run in runs if run.outcome is outcome]


def _as_failed(runs: Sequence[TestRun]) -> tuple[FailedTest, ...]:
    return tuple(FailedTest(run.name[:1000], _cut(run.message), _cut(run.details), run.location) for run in runs)


def _cut(text: str) -> str:
    """Runners put the error first or last, so the middle goes, in whole lines lest half a secret stay unmasked."""
    if len(text) <= MAX_TEXT:
        return text
    start, end = text[: MAX_TEXT // 2], text[-MAX_TEXT // 2 :]
    return (start.rpartition("\n")[0] or start) + "\n" + end.partition("\n")[2]
