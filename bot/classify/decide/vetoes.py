"""The few things that are settled before the scorer is asked: which faults may excuse a step at all."""

import re
from collections.abc import Iterator

from bot.classify.decide.hosts import is_local, names_outside_host
from bot.classify.describe.failures import NEXT_TEST, Failures, leaves, name_of
from bot.classify.scan.hits import Hit, Scan
from bot.classify.scan.matcher import is_marked, marks
from bot.classify.scan.rulebook import CERTAIN_WEIGHT, PLAIN_WEIGHT, SERVICE_FAULTS, Role
from bot.classify.scan.step_log import FAR, StepLog, within
from bot.classify.scan.steps import Step
from bot.classify.scan.text import bare

_SAME_MESSAGE, _NEIGHBOURS = 15, 4  # lines
_UNREAL = {
    Role.QUOTE: "quoted",
    Role.ASSERTION: "part of a test's expectation",
    Role.STAGED: "staged by a test",
}
_LABEL = re.compile(r"\[(?!ERROR|FATAL|WARN|INFO|error|warn|info)([\w -]+)\] ")
_CAPTURED = re.compile(r"-+ Captured \w+")
_THROWN = re.compile(r"E\s|Caused by|panic: |#|terminate called|Errno::|\W*[\w.$:]*(?:Error|Exception)\b")
_IO_ERROR = re.compile(r"(?:IO|OS|FileNotFound|NoSuchFile|FileSystem)(?:Error|Exception)")
_NO_ANSWER = re.compile(  # a local port refuses instead
    r"(?i)connect(?:ion)? ?(?:timed? ?out|ETIMEDOUT)|handshake timeout|temporary failure|EAI_AGAIN|bad gateway"
)
_SOURCE = re.compile(r">\s|(?:self\.)?assert(?!ion )\w*[ (]|at \S|.* to enable device-side")
_QUOTATION = re.compile(
    r"""(?<!\w)(?!.https?:)(?:"[^"]*"|['\u2018`][^'\u2019`]*['\u2019`])|#\s*error.*|static.assert.*"""
)


def real_faults(log: StepLog) -> list[Hit]:
    """The faults that happened and could pass, as against those that were quoted, staged or bound to happen."""
    if not (faults := log.having(Role.FAULT)):
        return []
    permanent = [hit for hit in log.having(Role.ERROR) if hit.rule.weight == CERTAIN_WEIGHT]
    local = [hit for hit in faults if hit.rule.is_remote and is_local(hit.words)]
    branch_start = _last_output_start(log) if log.step.is_branch else 0

    def objections(fault: Hit) -> Iterator[str]:
        yield from (_UNREAL[rule.role] for rule in marks(fault.words) if rule.role in _UNREAL)
        is_permanent = within(permanent, fault.line - _SAME_MESSAGE, fault.line + _SAME_MESSAGE)
        if is_permanent and fault.rule.category in SERVICE_FAULTS:
            yield "no rerun could change it"
        if not fault.rule.is_remote:
            return
        # A fault that names no host concerns the one that its neighbours name.
        reach = 0 if names_outside_host([fault.words]) else _NEIGHBOURS
        if within(local, fault.line - reach, fault.line + reach):
            yield "one of the job's own services"
        if log.went_on_after(fault.line):
            yield "the step went on"
        if _is_other_branch(log, fault, branch_start):
            yield "in another branch"

    return [fault for fault in faults if not log.drop(fault, reason := next(objections(fault), ""), reason)]


def _last_output_start(log: StepLog) -> int:
    """Where the last run of output begins that no line of Jenkins's own interrupts."""
    last = log.tail[-2].line if len(log.tail) > 1 else 0
    return max((number for number, text in log.lines(last - FAR, last) if text.startswith("[Pipeline] ")), default=0)


def _is_other_branch(log: StepLog, fault: Hit, start: int) -> bool:
    """Jenkins mixes the output of parallel branches, and at most puts a branch's name before its lines."""
    if not log.step.is_branch:
        return False
    label = _LABEL.match(fault.text)
    return not log.step.name.endswith(f" {label[1]}") if label else fault.line < start


def is_verdict_on_code(hit: Hit) -> bool:
    """A failed assertion or a compiler's complaint, though it names no test or place."""
    rule = hit.rule
    return rule.role is Role.ERROR and rule.weight > PLAIN_WEIGHT and rule.category in ("test", "compile", "lint")


def fault_of_test(said: Scan) -> Hit | None:
    """The fault that a reported test died of, given its message and stack. A failed check has none."""
    if not said.having(Role.FAULT):
        return None
    log = StepLog(said, Step(1, said.last_line), {})
    story = {number: bare(text) for number, text in log.lines(1, said.last_line)}
    if _failed_by_itself(log, "", story) or any(is_marked(Role.STAGED, words) for words in story.values()):
        return None
    return next((fault for fault in real_faults(log) if _is_from_outside(fault, story)), None)


class FaultTracing:
    """Traces failed tests and diagnostics to faults. A single failure without one leaves them all to the code."""

    def __init__(self, log: StepLog, failures: Failures, faults: list[Hit]) -> None:
        self._log = log
        self._failures = failures
        self._faults = faults
        self.causes = self._causes() if self._faults else {}  # the fault behind each failure

    @property
    def has_failed_check(self) -> bool:
        """Whether a test failed its own check, though after a fault. Such a test is never excused."""
        tests = [hit for hit in self.causes if hit.rule.category == "test"]
        return any(_failed_by_itself(self._log, name_of(hit), self._story(hit)) for hit in tests)

    def _causes(self) -> dict[Hit, Hit]:
        failures, found = self._failures, dict[Hit, Hit]()
        for rule, lists in failures.lists.items():
            count = len(failures.fullest(rule))
            candidates = [leaves(hits) for hits in lists.values()]
            if rule.category == "test" and count == 1:  # the output of a lone test may come with its class's tally
                candidates += [[tally] for tally in failures.tallies if tally.rule.story == "before"]
            causes = (self._cause_of_each(hits) for hits in candidates if len(hits) == count)
            if rule in self._log.scan.capped or not (explained := next(filter(None, causes), None)):
                return {}
            found |= explained
        return found if failures.are_all_named else {}

    def _cause_of_each(self, hits: list[Hit]) -> dict[Hit, Hit]:
        """A full disk also fails tests in other words. Those pass as its doing if it is named by most of the rest."""
        causes, spare = {}, len(hits) // 2
        for hit in hits:
            faults = within(self._faults, *self._bounds(hit))[:5]
            if cause := next((fault for fault in faults if self._explains(fault, hit)), None):
                causes[hit] = cause
            elif (spare := spare - 1) < 0 or not self._failed_on_input_or_output(hit):
                return {}
        is_disk = all(cause.rule.category == "disk" for cause in causes.values())
        return causes if len(causes) == len(hits) or is_disk else {}

    def _bounds(self, failure: Hit) -> tuple[int, int]:
        """A runner that prints a test's raw output may do so between the line that starts it and its result."""
        first, last = self._failures.story(failure)
        if failure.rule.story == "output" and "message" not in failure.groups:
            above = self._log.lines(first - _SAME_MESSAGE, first - 1)
            starts = [row for row in above if NEXT_TEST.match(bare(row[1]))]
            if (
                starts
                and not within(self._failures.hits, starts[-1][0], first - 1)
                and starts[-1][1].endswith(f" {name_of(failure)}")
            ):
                first = starts[-1][0]
        return first, last

    def _story(self, failure: Hit) -> dict[int, str]:
        return {number: bare(text) for number, text in self._log.lines(*self._bounds(failure))}

    def _failed_on_input_or_output(self, failure: Hit) -> bool:
        story = self._story(failure)
        thrown = [words for words in story.values() if _THROWN.match(words)][:1]
        return any(map(_IO_ERROR.search, thrown)) and not _failed_by_itself(self._log, name_of(failure), story)

    def _explains(self, fault: Hit, failure: Hit) -> bool:
        if failure.rule.is_custom or (fault.rule.is_custom and failure.rule.category != "test"):
            return False
        if failure.rule.category != "test":
            return fault.line == failure.line and _is_diagnostics_own(fault)
        if fault.line == failure.line and not fault.pattern.search(fault.words.replace(name_of(failure), "").encode()):
            return False
        story = self._story(failure)
        if not _is_own(fault, failure, story) or any(is_marked(Role.STAGED, words) for words in story.values()):
            return False
        if within(self._log.having(Role.RECOVERY), fault.line, max(story, default=0)):
            return False
        is_kept = fault.line < failure.line or any(_CAPTURED.match(story[line]) for line in story if line < fault.line)
        if _failed_by_itself(self._log, name_of(failure), story):
            return is_kept and fault.rule.is_remote and names_outside_host(_nearby(fault, story))
        is_thrown = fault.line == failure.line or fault.text[0].isspace() or _THROWN.match(fault.words)
        return bool(is_kept or is_thrown or failure.rule.story == "output") and _is_from_outside(fault, story)


def _failed_by_itself(log: StepLog, name: str, story: dict[int, str]) -> bool:
    """Whether a test's output shows a failed check, or an error of the program's own."""
    first, last = min(story, default=0), max(story, default=0)
    faults = {hit.line for hit in within(log.having(Role.FAULT), first, last)}
    errors = (hit for hit in within(log.having(Role.ERROR), first, last) if hit.line not in faults)
    said = (words.replace(name, "") for words in story.values() if not _SOURCE.match(words))
    return any(hit.rule.category == "other" for hit in errors) or any(is_marked(Role.ASSERTION, text) for text in said)


def _is_from_outside(fault: Hit, story: dict[int, str]) -> bool:
    """Tests make connections fail all the time, so a network fault must be one that no local server gives."""
    if not fault.rule.is_remote:
        return True
    if fault.rule.weight > PLAIN_WEIGHT or names_outside_host(_nearby(fault, story)):
        return True
    return bool(_NO_ANSWER.search(fault.words)) and not any(map(is_local, story.values()))


def _nearby(fault: Hit, story: dict[int, str]) -> list[str]:
    return [words for number, words in story.items() if abs(number - fault.line) <= 2]


def _is_diagnostics_own(fault: Hit) -> bool:
    """A diagnostic quotes the source, so the fault must stand outside its quotation marks, and name any service."""
    is_unquoted = fault.pattern.search(_QUOTATION.sub("''", fault.words).encode())
    return bool(is_unquoted) and (not fault.rule.is_remote or names_outside_host([fault.words]))


def _is_own(fault: Hit, failure: Hit, story: dict[int, str]) -> bool:
    """Whether a fault in a test's story is the test's own output, and neither a neighbour's nor its title."""
    if fault.line >= failure.line:
        is_next = any(NEXT_TEST.match(words) for number, words in story.items() if failure.line < number < fault.line)
        return not (is_next or (failure.role is Role.LISTED and fault.text.endswith(":")))
    if failure.rule.story == "around":  # Go indents a test's messages, and prints them all on one side
        return fault.text[0].isspace() and "_test.go:" not in story.get(failure.line + 1, "")
    return bool(story and (NEXT_TEST.match(story[min(story)]) or _THROWN.match(fault.words)))
