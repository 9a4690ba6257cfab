"""Traces failed tests and diagnostics to faults. An excuse needs proof for each of them, and doubt needs less."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from bot.classify.decide import wording
from bot.classify.decide.hosts import is_local, names_outside_host
from bot.classify.decide.vetoes import IN_EXPECTATION, real_faults
from bot.classify.describe import messages
from bot.classify.describe.failures import NEXT_TEST, Failures, leaves, name_of
from bot.classify.scan.hits import Hit, Scan
from bot.classify.scan.matcher import is_marked
from bot.classify.scan.rulebook import PLAIN_WEIGHT, Role
from bot.classify.scan.step_log import StepLog, within
from bot.classify.scan.steps import Step
from bot.classify.scan.text import bare

IN_DOUBT = 0.5  # the suspicion from which failed tests are no longer called a code failure
_SOME_DOUBT = 0.25  # which leaves them one, but not surely
_READS_LIKE_FAULT = 0.9  # the probability by wording from which an error that no rule knows is suspect
_MOST_STORIES = 20  # that are read for doubt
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


class Suspicion(NamedTuple):
    """How likely it is that a fault failed some tests, and the line that says so."""

    level: float = 0.0
    line: int = 0


class Story:
    """A failed test's own output, in a log or in a report."""

    def __init__(self, log: StepLog, name: str, lines: dict[int, str]) -> None:
        self._log = log
        self._name = name
        self.lines = lines

    def hits(self, role: Role) -> list[Hit]:
        return [hit for hit in self._log.having(role) if hit.line in self.lines]

    @cached_property
    def failed_by_itself(self) -> bool:
        """Whether it shows a failed check, or an error of the program's own."""
        faults = {hit.line for hit in self.hits(Role.FAULT)}
        if any(hit.rule.category == "other" and hit.line not in faults for hit in self.hits(Role.ERROR)):
            return True
        # A report's first line is the message, even if it reads like quoted source.
        said = (words for line, words in self.lines.items() if line == 1 or not _SOURCE.match(words))
        return any(is_marked(Role.ASSERTION, words.replace(self._name, "")) for words in said)

    @cached_property
    def _is_staged(self) -> bool:
        return any(is_marked(Role.STAGED, words) for words in self.lines.values())

    @cached_property
    def _is_local(self) -> bool:
        return any(map(is_local, self.lines.values()))

    def met(self, fault: Hit) -> bool:
        """Whether the test really met the fault, and did not get past it."""
        is_title = not fault.pattern.occurs_in(fault.words.replace(self._name, "").encode())
        is_survived = any(hit.line >= fault.line for hit in self.hits(Role.RECOVERY))
        return not (is_title or is_survived or self._is_staged) and self._is_from_outside(fault)

    def _is_from_outside(self, fault: Hit) -> bool:
        """Tests make connections fail all the time, so a network fault must be one that no local server gives."""
        if not fault.rule.is_remote or (fault.rule.weight > PLAIN_WEIGHT and not self.failed_by_itself):
            return True
        if names_outside_host(words for number, words in self.lines.items() if abs(number - fault.line) <= 2):
            return True
        return bool(_NO_ANSWER.search(fault.words)) and not (self._is_local or self.failed_by_itself)

    def suspicion(self) -> Suspicion:
        """A fault or a kill that the test met is suspect, and so is an error that reads like a fault."""
        is_about_faults = is_marked("about-faults", self._name.rpartition("::")[2])
        if self._is_staged or (is_about_faults and self.failed_by_itself):
            return Suspicion()
        for hit in (hit for hit in _mishaps(self._log) if hit.line in self.lines):
            objection = self._log.set_aside.get(hit)
            if (objection is None or (objection == IN_EXPECTATION and _is_what_happened(hit))) and self.met(hit):
                return Suspicion(1.0, hit.line)
        errors = [line for line, words in self.lines.items() if messages.is_thrown(self._unnamed(words))]
        if self.failed_by_itself or not (errors and self._reads_like_fault(errors[-1])):
            return Suspicion()
        return Suspicion(_SOME_DOUBT if is_about_faults or self._is_local else 1.0, errors[-1])

    def _unnamed(self, words: str) -> str:
        """A runner may give the error after the test's name."""
        return words.rpartition(self._name)[2].removeprefix(" - ") if self._name else words

    def _reads_like_fault(self, line: int) -> bool:
        error = self._unnamed(self.lines[line])
        is_dismissed = any(hit.line == line and hit in self._log.set_aside for hit in self.hits(Role.FAULT))
        if is_dismissed or is_local(error) or is_marked("refusal", error) or is_marked("server-bug", error):
            return False
        _, network, runner, _ = wording.read(wording.terms(error), wording.shipped()).kinds(wording.shipped())
        return network + runner >= _READS_LIKE_FAULT


def _mishaps(log: StepLog) -> list[Hit]:
    """Return the faults and the kills."""
    return [hit for hit in log.having(Role.FAULT, Role.SYMPTOM) if hit.role is Role.FAULT or hit.rule.category == "killed"]


def _is_what_happened(fault: Hit) -> bool:
    """A failed check may pass on the error that it did not expect. What it compares is quoted, or marked as wanted."""
    return _is_unquoted(fault) and not is_marked("wanted", fault.words)


def _is_unquoted(fault: Hit) -> bool:
    return bool(fault.pattern.occurs_in(_QUOTATION.sub("''", fault.words).encode()))


def suspicion_of(stories: Iterable[Story]) -> Suspicion:
    """Return the mean suspicion. One test that plainly failed by itself clears it."""
    found = []
    for story in islice(stories, _MOST_STORIES):
        found.append(story.suspicion())
        if not found[-1].level and story.failed_by_itself:
            return Suspicion()
    if not found:
        return Suspicion()
    return max(found)._replace(level=sum(suspicion.level for suspicion in found) / len(found))


def logged_stories(failures: Failures) -> Iterator[Story]:
    """Yield each failed test's story, unless a diagnostic failed too. A bare list or count gets the lines above it."""
    if any(rule.category != "test" or rule.is_custom for rule in failures.lists):
        return
    log, end = failures.log, max((hit.line for hit in (*failures.hits, *failures.tallies)), default=0)
    for rule in failures.lists:
        for hit, mentions in failures.mentions(rule):
            lines = dict(sorted(row for mention in mentions for row in _own_lines(failures, mention).items()))
            if "message" in hit.groups or hit.role is Role.TALLY:
                is_bare = len(lines) == 1 and not hit.groups.get("message", "").strip()
                lines = _lines(log, end - _NAMELESS_OUTPUT, end) if is_bare else lines
            yield Story(log, name_of(hit), lines)


def reported_story(said: Scan, name: str) -> tuple[Story, Hit | None]:
    """Return the story in a reported test's message and stack, and the fault that the test died of."""
    log = StepLog(said, Step(1, said.last_line), {})
    story, faults = Story(log, name, _lines(log, 1, said.last_line)), real_faults(log)
    return story, next((fault for fault in faults if not story.failed_by_itself and story.met(fault)), None)


def causes(failures: Failures, faults: list[Hit]) -> list[Hit]:
    """Return the fault behind each failure of a log. A single failure without one leaves them all unexplained."""
    if not (faults and failures.are_all_named):
        return []
    found = []
    for rule, lists in failures.lists.items():
        count = len(failures.fullest(rule))
        listings = [leaves(hits) for hits in lists.values()]
        if rule.category == "test" and count == 1:  # the output of a lone test may come with its class's tally
            listings += [[tally] for tally in failures.tallies if tally.rule.story == "before"]
        traced = (_cause_of_each(failures, hits, faults) for hits in listings if len(hits) == count)
        if rule in failures.log.scan.capped or not (explained := next(filter(None, traced), None)):
            return []
        found += explained
    return found


def _cause_of_each(failures: Failures, hits: list[Hit], faults: list[Hit]) -> list[Hit]:
    """A full disk also fails tests in other words. Those pass as its doing if it is named by most of the rest."""
    found = []
    for count, hit in enumerate(hits, 1):
        story = Story(failures.log, name_of(hit), _own_lines(failures, hit))
        own = [fault for fault in faults if fault.line in story.lines]
        if cause := next((fault for fault in own[:5] if _explains(fault, hit, story)), None):
            found.append(cause)
        elif count - len(found) > len(hits) // 2 or not _failed_on_input_or_output(story):
            return []
    is_disk = all(cause.rule.category == "disk" for cause in found)
    return found if len(found) == len(hits) or is_disk else []


def _lines(log: StepLog, first: int, last: int) -> dict[int, str]:
    return {number: bare(text) for number, text in log.lines(first, last)}


def _own_lines(failures: Failures, failure: Hit) -> dict[int, str]:
    """Return a failure's story without its neighbours' faults. Raw output may come above the test's result, too."""
    log, (first, last) = failures.log, failures.story(failure)
    if failure.rule.story == "output" and "message" not in failure.groups:
        above = _lines(log, first - _RAW_OUTPUT, first - 1)
        start = max((line for line, words in above.items() if NEXT_TEST.match(words)), default=0)
        if start and above[start].endswith(f" {name_of(failure)}") and not within(failures.hits, start, first - 1):
            first = start
    lines = _lines(log, first, last)
    foreign = {hit.line for hit in within(_mishaps(log), first, last) if not _is_own(hit, failure, lines)}
    return {line: words for line, words in lines.items() if line not in foreign}


def _failed_on_input_or_output(story: Story) -> bool:
    thrown = next(filter(messages.is_thrown, story.lines.values()), "")
    return bool(_IO_ERROR.search(thrown)) and not story.failed_by_itself


def _explains(fault: Hit, failure: Hit, story: Story) -> bool:
    if failure.rule.is_custom:
        return False
    if failure.rule.category != "test":
        # A diagnostic quotes the source, so the fault must stand outside its quotation marks, and name any service.
        names_service = not fault.rule.is_remote or names_outside_host([fault.words])
        return fault.line == failure.line and not fault.rule.is_custom and names_service and _is_unquoted(fault)
    return not story.failed_by_itself and story.met(fault)


def _is_own(fault: Hit, failure: Hit, story: dict[int, str]) -> bool:
    """Whether a fault in a test's story is the test's own output, and neither a neighbour's nor its title."""
    if fault.line == failure.line:
        return True
    if failure.rule.story == "around":  # Go indents a test's messages, and prints them all on one side
        is_other_side = fault.line < failure.line and "_test.go:" in story.get(failure.line + 1, "")
        return fault.text[0].isspace() and not is_other_side
    if fault.line < failure.line:
        return bool(story and (NEXT_TEST.match(story[min(story)]) or messages.is_thrown(fault.words)))
    between = [words for number, words in story.items() if failure.line < number < fault.line]
    if any(map(NEXT_TEST.match, between)) or (failure.role is Role.LISTED and fault.text.endswith(":")):
        return False
    is_raw_output = failure.rule.story == "output" or any(map(_CAPTURED.match, between))
    return is_raw_output or fault.text[0].isspace() or messages.is_thrown(fault.words)
