"""The failed tests of a log that passed on a retry or were allowed to fail, by their runner's own words."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from bot.classify.describe.signatures import class_first, of_test
from bot.classify.scan import Hit, Role, Scan, Step, StepLog, bare, within
from bot.classify.test_runs import Outcome, TestRun, merge

RETRY = "retry"  # the category of the rules that tell of retries
_START = "test-run-starts"
_LIST_LINES = 5000  # of a list of flaky tests
_RERUN_LINES = 100  # in which the pass after a rerun is looked for
_REASON = "the test passed on a retry, or was allowed to fail"


@dataclass(slots=True)
class Retries:
    let_off: set[Hit] = field(default_factory=set)  # the lines that name such tests as failed
    spans: list[range] = field(default_factory=list)  # the lines of each run of a runner in which no other test failed
    last_line: int = 0  # of what the runners say about such tests
    flaky: list[str] = field(default_factory=list)

    def covers(self, line: int) -> bool:
        return any(line in span for span in self.spans)


class _Said(NamedTuple):
    line: int
    name: str  # with its package or browser, where the runner gives one
    outcome: Outcome


@dataclass(frozen=True, slots=True)
class _Suite:
    """One run of a test runner. A pass in another run is no retry, as that may test another build."""

    log: StepLog
    start: Hit | None
    remarks: list[Hit]
    failures: list[Hit]

    def failures_above(self, remark: Hit) -> list[Hit]:
        """Those since the remark before it."""
        earlier = within(self.remarks, 0, remark.line - 1)
        return within(self.failures, earlier[-1].line if earlier else 0, remark.line)


def read_retries(log: StepLog) -> Retries:
    """Also sets aside what those tests printed. Nothing is let off where lines are missing or mixed with others."""
    retries = Retries()
    has_gaps = any(rule.category == RETRY or rule.role is Role.FAILURE for rule in log.scan.capped)
    if has_gaps or log.step.is_branch:
        return retries
    for suite in _suites(log):
        _settle(suite, retries)
    for hit in retries.let_off.union(*(within(log.scan.hits, span[0], span[-1]) for span in retries.spans)):
        log.drop(hit, hit.rule.verdict and hit.role is not Role.ENDING, _REASON)
    return retries


def flaky_tests(scan: Scan) -> list[str]:
    """Those of the whole job, since the step that retried them has usually passed."""
    if not any(hit.rule.id in _READERS for hit in scan.having(Role.WRAPPER)):
        return []
    return read_retries(StepLog(scan, Step(1, scan.last_line), {})).flaky


def _suites(log: StepLog) -> Iterator[_Suite]:
    wrappers = log.having(Role.WRAPPER)
    starts = [hit for hit in wrappers if hit.rule.id == _START]
    bounds = [log.step.first, *(hit.line for hit in starts), log.step.last + 1]
    remarks: dict[int, list[Hit]] = {}
    for hit in wrappers:
        if hit.rule.id in _READERS:
            remarks.setdefault(bisect_right(bounds, hit.line) - 1, []).append(hit)
    failures = [hit for hit in log.having(Role.FAILURE) if hit.rule.category == "test"] if remarks else []
    for index, own in remarks.items():
        start = starts[index - 1] if index else None
        yield _Suite(log, start, own, within(failures, bounds[index], bounds[index + 1] - 1))


def _settle(suite: _Suite, retries: Retries) -> None:
    said = [word for remark in suite.remarks for word in _READERS[remark.rule.id](suite, remark)]
    allowed = {word.line for word in said if word.outcome is Outcome.ALLOWED}
    names = _full_names(suite.failures, {word.name for word in said})
    said += [_Said(hit.line, names[hit], Outcome.FAILED) for hit in suite.failures if hit.line not in allowed]
    results = merge(TestRun(word.name, word.outcome, suite=0) for word in sorted(said, key=lambda word: word.line))
    shown = {name: hit.groups.get("test", name) for hit, name in names.items() if "package" in hit.groups}
    retries.flaky += [of_test(shown.get(name, name)).test or name for name in results.flaky]
    tolerated = {*results.flaky, *(test.name for test in results.allowed)}
    let_off = _mentions(names, tolerated)
    if not let_off:
        return
    last = max(suite.remarks[-1].line, *(word.line for word in said if word.name in tolerated))
    first = suite.start.line if suite.start else min(let_off[0].line, suite.remarks[0].line)
    if _has_no_other_failure(within(suite.failures, first, last), let_off):
        retries.spans.append(range(first, last + 1))
        let_off = within(suite.failures, first, last)
    retries.let_off.update(let_off)
    retries.last_line = last


def _full_names(failures: Sequence[Hit], known: set[str]) -> dict[Hit, str]:
    """Playwright adds the step that failed to a test's name."""
    names = {}
    for hit in failures:
        parts = _name(hit).split(" \u203a ")
        shorter = (" \u203a ".join(parts[:count]) for count in range(len(parts), 0, -1))
        names[hit] = next((name for name in shorter if name in known), _name(hit))
    return names


def _name(hit: Hit) -> str:
    name = class_first(hit.groups.get("test") or hit.words)
    return f"{hit.groups['package']} {name}" if "package" in hit.groups else name


def _mentions(names: dict[Hit, str], tolerated: set[str]) -> list[Hit]:
    """A line may leave out the test's package. It is then let off only if the test of every package is."""
    in_packages = {name.partition(" ")[2] for name in tolerated}
    in_packages -= {name.partition(" ")[2] for name in names.values() if name not in tolerated}
    return [hit for hit, name in names.items() if name in tolerated or (name in in_packages and " " not in name)]


def _has_no_other_failure(failures: Sequence[Hit], let_off: Sequence[Hit]) -> bool:
    """Where a runner relays its programs' raw output, only its own lines tell what failed in the end."""
    relays = all(hit.rule.story == "output" for hit in let_off)
    own = {hit.pattern for hit in let_off}
    return {hit for hit in failures if not relays or hit.pattern in own} <= set(let_off)


def _named(outcome: Outcome, _suite: _Suite, remark: Hit) -> Iterator[_Said]:
    yield _Said(remark.line, _name(remark), outcome)


def _rerun(suite: _Suite, remark: Hit) -> Iterator[_Said]:
    """Only a later line tells how the rerun ended."""
    name = _name(remark)
    below = (f"{bare(text)} " for _, text in suite.log.lines(remark.line + 1, remark.line + _RERUN_LINES))
    if any(f"PASSED {name} " in words or words.startswith(f"{name} PASSED ") for words in below):
        yield _Said(remark.line, name, Outcome.FLAKY)


def _listed_below(suite: _Suite, remark: Hit) -> Iterator[_Said]:
    name = ""
    for line, text in suite.log.scan.transcript.lines(remark.line + 1, remark.line + _LIST_LINES):
        if not (row := re.match(remark.rule.telling or "", bare(text))):
            return
        if name := row["test"] or name:  # the rows below a name tell of its attempts
            yield _Said(line, class_first(name), Outcome.FLAKY)


def _last_round(suite: _Suite, remark: Hit) -> Iterator[_Said]:
    """gotestsum lists each failure with its round. A test that did not fail in the last round had passed by then."""
    listed = [hit for hit in suite.failures_above(remark) if "package" in hit.groups]
    rounds = {_name(hit): int(hit.groups.get("rerun", 0)) + 1 for hit in listed}
    gave_up = any(bare(text).startswith("ERROR") for _, text in suite.log.lines(remark.line + 1, remark.line + 2))
    for name, last in rounds.items():
        if last < int(remark.groups.get("count", 1)) and not gave_up:
            yield _Said(remark.line, name, Outcome.FLAKY)
        else:  # for good, whatever a later command finds
            yield _Said(suite.log.step.last + 1, name, Outcome.FAILED)


def _all_allowed(suite: _Suite, remark: Hit) -> Iterator[_Said]:
    for hit in suite.failures_above(remark):
        if re.search(remark.rule.telling or "", hit.words):
            yield _Said(hit.line, _name(hit), Outcome.ALLOWED)


def _allowed_before_fault(suite: _Suite, remark: Hit) -> Iterator[_Said]:
    """A build may put up with failed tests so that a later command can fail on them. A test may print a build, too."""
    if remark.text == remark.words and within(suite.log.having(Role.FAULT), remark.line, suite.log.step.last):
        yield from _all_allowed(suite, remark)


_READERS: dict[str, Callable[[_Suite, Hit], Iterator[_Said]]] = {
    "test-passed-on-retry": partial(_named, Outcome.FLAKY),
    "test-passed-again": partial(_named, Outcome.PASSED),
    "test-rerun": _rerun,
    "playwright-flaky-tests": _listed_below,
    "surefire-flaky-tests": _listed_below,
    "gotestsum-done": _last_round,
    "catch2-failed-as-expected": _all_allowed,
    "gradle-succeeded": _allowed_before_fault,
}
