"""Traces failed tests and diagnostics to faults. An excuse needs proof for each of them, and doubt needs less."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from bot.classify.decide import wording
from bot.classify.decide.hosts import names_outside_host, without_own_end
from bot.classify.decide.vetoes import IN_EXPECTATION, MAY_BE_OWN_BUG, real_faults
from bot.classify.describe.failures import NEXT_TEST, Failures, name_of
from bot.classify.describe.messages import is_thrown
from bot.classify.scan import PLAIN_WEIGHT, Hit, Role, Scan, Step, StepLog, is_marked, within

IN_DOUBT = 0.5  # the suspicion from which failed tests are no longer called a code failure
_SOME_DOUBT = 0.25  # which leaves them one, but not surely
_READS_LIKE_FAULT = 0.9  # the probability by wording from which an error that no rule knows is suspect
_MOST_TESTS = 1000  # that a fault may excuse
_CLEAR_LEAD = 3  # by which the tests without a fault must outnumber the others, for the rest to go unread
_RAW_OUTPUT, _NAMELESS_OUTPUT = 15, 60  # lines above a test's result, and above a bare list or count of tests
_CAPTURED = re.compile(r"-+ Captured \w+")
_IO_ERROR = re.compile(r"(?:IO|OS|FileNotFound|NoSuchFile|FileSystem)(?:Error|Exception)")
_NO_ANSWER = re.compile(  # a local port refuses instead
    r"(?i)connect(?:ion)? ?(?:timed? ?out|ETIMEDOUT)|handshake timeout|temporary failure|EAI_AGAIN|bad gateway"
)
_SOURCE = re.compile(r">\s|(?:self\.)?assert(?!ion )\w*[ (]|at \S|.* to enable device-side")
_QUOTATION = re.compile(
    r"""(?<!\w)(?!.https?:)(?:"[^"]*"|['\u2018`][^'\u2019`]*['\u2019`])|#\s*error.*|static.assert.*"""
)


class Trace(NamedTuple):
    cause: Hit | None = None  # a fault that is behind every failure
    suspicion: float = 0.0  # how likely a fault is behind them, where that is not proved
    line: int = 0  # that raises the suspicion


@dataclass
class Story:
    """A failed test's own output, in a log or in a report."""

    log: StepLog
    name: str
    lines: dict[int, str]
    is_own: bool = True  # False if the lines may as well be those of something else

    def hits(self, *roles: Role) -> list[Hit]:
        return [hit for hit in self.log.having(*roles) if hit.line in self.lines]

    @cached_property
    def failed_by_itself(self) -> bool:
        """Whether it shows a failed check, or an error of the program's own."""
        faults = {hit.line for hit in self.hits(Role.FAULT)}
        if any(hit.rule.category == "other" and hit.line not in faults for hit in self.hits(Role.ERROR)):
            return True
        # A report's first line is the message, even if it reads like quoted source.
        said = (words for line, words in self.lines.items() if line == 1 or not _SOURCE.match(words))
        return any(is_marked(Role.ASSERTION, words.replace(self.name, "")) for words in said)

    @property
    def failed_on_input_or_output(self) -> bool:
        return bool(_IO_ERROR.search(next(filter(is_thrown, self.lines.values()), ""))) and not self.failed_by_itself

    def trace(self) -> Trace:
        """A fault or a kill that the test met is suspect. A fault is its cause if the test shows no other."""
        met = next(filter(self._met, self.hits(Role.FAULT, Role.SYMPTOM)), None)
        line = met.line if met else self._error_like_fault()
        is_about_faults = is_marked("about-faults", self.name.rpartition("::")[2])
        if not line or self._has_mark(Role.STAGED) or (self.failed_by_itself and (is_about_faults or not self.is_own)):
            return Trace()
        if not met:
            return Trace(None, _SOME_DOUBT if is_about_faults or self._has_mark(Role.LOCAL) else 1.0, line)
        is_cause = met.role is Role.FAULT and met not in self.log.set_aside and not self.failed_by_itself
        return Trace(met if is_cause and self.is_own else None, 1.0, line)

    def _has_mark(self, role: Role) -> bool:
        return any(is_marked(role, without_own_end(words)) for words in self.lines.values())

    def _met(self, hit: Hit) -> bool:
        objection = self.log.set_aside.get(hit)
        is_passed_on = objection == IN_EXPECTATION and _is_unexpected(hit)
        if not (_is_mishap(hit) and (is_passed_on or objection in (None, MAY_BE_OWN_BUG))):
            return False
        is_title = not hit.pattern.occurs_in(hit.words.replace(self.name, "").encode())
        is_survived = any(recovery.line >= hit.line for recovery in self.hits(Role.RECOVERY))
        return not (is_title or is_survived) and (not hit.rule.is_remote or self._is_from_outside(hit))

    def _is_from_outside(self, fault: Hit) -> bool:
        """Tests make connections fail all the time, so a network fault must be one that no local server gives."""
        if names_outside_host(words for number, words in self.lines.items() if abs(number - fault.line) <= 2):
            return True
        is_unanswered = bool(_NO_ANSWER.search(fault.words)) and not self._has_mark(Role.LOCAL)
        return (fault.rule.weight > PLAIN_WEIGHT or is_unanswered) and not self.failed_by_itself

    def _error_like_fault(self) -> int:
        """Return the line of the last error, if it reads like a fault. A runner may put the test's name before it."""
        said = {line: words.rpartition(f"{self.name} - ")[2] for line, words in self.lines.items()}
        line = max((line for line, words in said.items() if is_thrown(words)), default=0)
        faults = [hit for hit in self.hits(Role.FAULT) if hit.line == line]
        if not line or any(hit in self.log.set_aside for hit in faults) or self.failed_by_itself:
            return 0
        _, network, runner, _ = wording.read(wording.terms(said[line]), wording.shipped()).kinds(wording.shipped())
        is_throttled = any(hit.rule.category == "rate-limit" for hit in faults)
        is_own = any(is_marked(mark, said[line]) for mark in (Role.LOCAL, "refusal", "server-bug"))
        return line if (is_throttled or network + runner >= _READS_LIKE_FAULT) and not is_own else 0


def of_log(failures: Failures) -> Trace:
    """Trace a step's failures. `real_faults` must have set aside those that can't be a cause."""
    others = [hit for hit in failures.hits if hit.rule.category != "test" or hit.rule.is_custom]
    if not all(_cause_of_diagnostic(failures.log, hit) for hit in others):
        return Trace()
    has_tests = len(others) < len(failures.hits) or not others
    trace = _of_tests(_logged_stories(failures)) if has_tests else Trace(_cause_of_diagnostic(failures.log, others[0]))
    is_whole = failures.are_all_named and failures.log.scan.capped.isdisjoint(failures.lists)
    return trace if is_whole else trace._replace(cause=None)


def of_report(tests: Iterable[tuple[str, Scan]]) -> Trace:
    """Trace reported tests, given each one's name, and its message and stack."""

    def story(name: str, said: Scan) -> Story:
        log = StepLog(said, Step(1, said.last_line), {})
        real_faults(log)
        return Story(log, name, log.words(1, said.last_line))

    return _of_tests(story(name, said) for name, said in tests)


def _of_tests(stories: Iterable[Story]) -> Trace:
    """One test that plainly failed by itself clears the suspicion.

    A full disk also fails tests in other words. Those pass as its doing if it is named by at least half.
    """
    suspect, clear = list[Trace](), list[Story]()
    for story in islice(stories, _MOST_TESTS):
        if (trace := story.trace()).suspicion:
            suspect.append(trace)
        elif story.failed_by_itself:
            return Trace()
        else:
            clear.append(story)
        if len(clear) >= len(suspect) + _CLEAR_LEAD:
            break
    if not suspect:
        return Trace()
    count = len(suspect) + len(clear)
    causes = {trace.cause and trace.cause.rule.category for trace in suspect}
    is_disk = causes == {"disk"} and len(clear) <= len(suspect)
    is_covered = all(is_disk and story.failed_on_input_or_output for story in clear)
    is_proved = is_covered and None not in causes and count < _MOST_TESTS
    suspicion = sum(trace.suspicion for trace in suspect) / count
    return Trace(suspect[0].cause if is_proved else None, suspicion, suspect[0].line)


def _logged_stories(failures: Failures) -> Iterator[Story]:
    """A test that is only listed or counted gets the lines above that, where a fault is a reason for doubt alone."""
    log, end = failures.log, max((hit.line for hit in (*failures.hits, *failures.tallies)), default=0)
    for rule in (rule for rule in failures.lists if rule.category == "test"):
        tests = list(failures.mentions(rule))
        if len(tests) == 1:  # the output of a lone test may come with its class's tally
            tests[0][1].extend(tally for tally in failures.tallies if tally.rule.story == "before")
        for hit, mentions in tests:
            lines = dict(sorted(row for mention in mentions for row in _own_lines(failures, mention).items()))
            is_bare = len(lines) == 1 and (hit.role is Role.TALLY or hit.groups.get("message") == "")
            yield Story(log, name_of(hit), log.words(end - _NAMELESS_OUTPUT, end) if is_bare else lines, not is_bare)


def _own_lines(failures: Failures, failure: Hit) -> dict[int, str]:
    """Return a failure's story without its neighbours' faults. Raw output may come above the test's result, too."""
    log, (first, last) = failures.log, failures.story(failure)
    if failure.rule.story == "output" and "message" not in failure.groups:
        above = log.words(first - _RAW_OUTPUT, first - 1)
        start = max((line for line, words in above.items() if NEXT_TEST.match(words)), default=0)
        if start and above[start].endswith(f" {name_of(failure)}") and not within(failures.hits, start, first - 1):
            first = start
    lines = log.words(first, last)
    mishaps = filter(_is_mishap, within(log.having(Role.FAULT, Role.SYMPTOM), first, last))
    foreign = {hit.line for hit in mishaps if not _is_own(hit, failure, lines)}
    return {line: words for line, words in lines.items() if line not in foreign}


def _is_mishap(hit: Hit) -> bool:
    return hit.role is Role.FAULT or hit.rule.category == "killed"


def _is_unexpected(fault: Hit) -> bool:
    """Whether a failed check passes on a fault that it did not look for. Many tests compare network errors."""
    return not is_marked("wanted", fault.words) and (_is_unquoted(fault) or not fault.rule.is_remote)


def _is_unquoted(fault: Hit) -> bool:
    return bool(fault.pattern.occurs_in(_QUOTATION.sub("''", fault.words).encode()))


def _cause_of_diagnostic(log: StepLog, diagnostic: Hit) -> Hit | None:
    """A diagnostic quotes the source, so the fault must stand outside its quotation marks, and name any service."""
    for fault in within(log.having(Role.FAULT), diagnostic.line, diagnostic.line):
        is_excuse = not (fault in log.set_aside or fault.rule.is_custom or diagnostic.rule.is_custom)
        if is_excuse and _is_unquoted(fault) and (not fault.rule.is_remote or names_outside_host([fault.words])):
            return fault
    return None


def _is_own(fault: Hit, failure: Hit, story: dict[int, str]) -> bool:
    """Whether a fault in a test's story is the test's own output, and neither a neighbour's nor its title."""
    if fault.line == failure.line:
        return True
    if failure.rule.story == "around":  # Go indents a test's messages, and prints them all on one side
        is_other_side = fault.line < failure.line and "_test.go:" in story.get(failure.line + 1, "")
        return fault.text[0].isspace() and not is_other_side
    if fault.line < failure.line:
        return bool(story and (NEXT_TEST.match(story[min(story)]) or is_thrown(fault.words)))
    between = [words for number, words in story.items() if failure.line < number < fault.line]
    is_title = failure.role is Role.LISTED and fault.text.endswith(":") and not any(": " in words for words in between)
    if is_title or any(map(NEXT_TEST.match, between)):
        return False
    is_raw_output = failure.rule.story == "output" or any(map(_CAPTURED.match, between))
    return is_raw_output or fault.text[0].isspace() or is_thrown(fault.words) or is_marked(Role.ASSERTION, fault.words)
