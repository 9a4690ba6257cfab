"""The comments of Sandia's AutoTester, as raw HTML or as text copied from a browser."""

import html
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, auto

from bot.ci.outcome import ABORTED, SUPERSEDED, JobOutcome, cancelled, fault, unclear
from bot.model import Clues, FailedTest, State, TestResults

SYSTEM = "AutoTester"
TESTING, INSPECTION, REVIEW = "Pull Request AutoTester", "Pre-Test Inspection", "Pre-Merge Inspection"


class MessageKind(Enum):
    STARTED = auto()
    PASSED = auto()
    FAILED = auto()
    BROKE_OFF = auto()  # an error of its own ended the round
    SUPERSEDED = auto()
    RETEST = auto()
    UNINSPECTED = auto()
    INSPECTED = auto()


FAILURES = (MessageKind.FAILED, MessageKind.BROKE_OFF)
OPENINGS = (  # the first that fits decides
    (TESTING, "Testing Jenkins Projects", MessageKind.STARTED),
    (TESTING, "Jenkins Testing: all Jobs PASSED", MessageKind.PASSED),
    (TESTING, "Jenkins Testing: 1 or more Jobs FAILED", MessageKind.FAILED),
    (TESTING, "Error: Jenkins Jobs - A user has commit", MessageKind.SUPERSEDED),
    (TESTING, "Error:", MessageKind.BROKE_OFF),
    (TESTING, "Failure:", MessageKind.BROKE_OFF),
    (TESTING, "User Requested Retest", MessageKind.RETEST),
    (INSPECTION, "This Pull Request Requires Inspection", MessageKind.UNINSPECTED),
    (INSPECTION, "", MessageKind.INSPECTED),
)
STATES = {"STARTED": State.RUNNING, "PASSED": State.PASSED, "SUCCESS": State.PASSED, "SKIPPED": State.SKIPPED}

FLAG = re.compile(r"\s{0,20}Status Flag .([\w -]{1,40}). -[ -]{0,9}(.{0,100})")
TAG = re.compile(r"</?[a-z][a-z0-9]{0,9}(?: [^<>]{0,300})?>")
FIELD = re.compile(r"(Test Name|Job|Build Num|Build #|Status|Result|URL|SHA): (.+)")
SOURCE_SHA = re.compile(r"\w{1,99}_SOURCE_SHA(?: (\w+))?")
SHA = re.compile(r"[0-9a-f]{7,64}")
CONSOLE = re.compile(r"Console Output \(last \d+ lines\) : (.{1,300}?) # (\d+)")
NOT_STARTED = re.compile(r"waiting for job (.{1,300}?) to start")
TERMINATED = re.compile(r"Terminating Build #(\d+) of Jenkins job (.{1,300}?) on Jenkins server")
ORIGINAL_SHA = re.compile(r"original testing SHA = ([0-9a-f]{7,64})")

NO_AGENT = fault("scheduler", "Timed out waiting to start", "autotester-not-started")
OWN_ERRORS = {
    "Timed out waiting for job": NO_AGENT,
    "Cannot retrieve build running status": fault("ci-service", "AutoTester lost Jenkins", "autotester-lost-jenkins"),
    "Does Not Exist": unclear("AutoTester asked for a Jenkins job that does not exist"),
}
SIBLING_STOPPED = cancelled("fail-fast", "Stopped because another job did not start", "autotester-terminated")


@dataclass(frozen=True, slots=True)
class Console:
    text: str
    offset: int  # how many lines of the comment come before it


@dataclass(frozen=True, slots=True)
class Message:
    kind: MessageKind
    builds: tuple[JobOutcome, ...] = ()
    shas: frozenset[str] = frozenset()  # of the commits under test, perhaps abbreviated
    consoles: Mapping[str, Console] = field(default_factory=dict)  # by the build's id

    def tested(self, sha: str) -> bool:
        return any(sha.startswith(named) for named in self.shas)


def kind_of(comment: str) -> MessageKind | None:
    """Only the opening words count, since a pasted console may hold anything."""
    if not (flag := FLAG.match(comment)):
        return None
    words = " ".join(flag[2].lower().split())
    fitting = (kind for name, opening, kind in OPENINGS if name == flag[1] and words.startswith(opening.lower()))
    return next(fitting, None)


def parse_message(comment: str) -> Message | None:
    kind = kind_of(comment)
    if kind is MessageKind.BROKE_OFF:
        return Message(kind, tuple(_abandoned_builds(comment)))
    if kind is MessageKind.SUPERSEDED:
        return Message(kind, shas=frozenset(ORIGINAL_SHA.findall(comment)))
    if kind not in (MessageKind.STARTED, MessageKind.PASSED, MessageKind.FAILED):
        return Message(kind) if kind else None
    lines = comment.split("\n")
    headings = [(index, found) for index, line in enumerate(lines) if (found := _console_heading(line))]
    rows = [row for line in lines[: headings[0][0] if headings else None] if (row := _plain(line))]
    builds = list(_builds(rows, kind))
    if not builds or (kind is MessageKind.FAILED and all(build.state is not State.FAILED for build in builds)):
        builds.append(JobOutcome(TESTING, TESTING, _state("", kind)))
    consoles: dict[str, Console] = {}
    for (start, build), (end, _) in zip(headings, [*headings[1:], (len(lines), "")], strict=False):
        consoles.setdefault(build, _console(lines[start + 1 : end], start + 1))
    return Message(kind, tuple(builds), frozenset(_shas(rows)), consoles)


def in_context(messages: Iterable[Message]) -> Iterator[Message]:
    """Gives each result what only the start of its round said: the commit, or the builds that were superseded."""
    started = Message(MessageKind.STARTED)
    for message in messages:
        if message.kind is MessageKind.STARTED:
            started = message
        elif message.kind is MessageKind.SUPERSEDED:
            stopped = (replace(build, state=State.FAILED, clues=Clues(reason=SUPERSEDED)) for build in started.builds)
            whole = JobOutcome(TESTING, TESTING, State.FAILED, clues=Clues(reason=SUPERSEDED))
            message = replace(message, builds=tuple(stopped) or (whole,))
        if message.kind in (MessageKind.PASSED, MessageKind.SUPERSEDED, *FAILURES):
            message = replace(message, shas=message.shas or started.shas)
            started = Message(MessageKind.STARTED)
        yield message


def _plain(line: str) -> str:
    return " ".join(html.unescape(TAG.sub(" ", line)).split()).lstrip("•*-·◦ ")


def _console_heading(line: str) -> str | None:
    found = CONSOLE.match(_plain(line)) if "Console" in line else None
    return f"{found[1]}#{found[2]}" if found else None


def _builds(rows: list[str], kind: MessageKind) -> Iterator[JobOutcome]:
    blocks: list[tuple[dict[str, str], list[str]]] = []
    for before, row in zip(["", *rows], rows, strict=False):
        found = FIELD.fullmatch(row)
        key, value = found.groups() if found else ("", "")
        if key in ("Test Name", "Job") and not value.startswith("- "):
            blocks.append(({"name": value}, []))
        elif blocks and found:
            blocks[-1][0].setdefault(key, value)
        elif blocks and "Result" in blocks[-1][0] and row.rpartition(" ")[2] == "FAILED":  # in a table of tests
            blocks[-1][1].append(row.rpartition(" ")[0] or before)
    for fields, tests in blocks:
        name, number = fields["name"], fields.get("Build Num") or fields.get("Build #", "")
        state = _state(fields.get("Status") or fields.get("Result", ""), kind)
        reason = ABORTED if fields.get("Job", "").endswith("ABORTED") else None
        results = TestResults(tuple(FailedTest(test) for test in dict.fromkeys(tests)))
        url = fields.get("URL", "").rpartition(" ")[2] or None
        yield JobOutcome(f"{name}#{number}", name, state, url, Clues((), None, results, None, True, reason))


def _state(status: str, kind: MessageKind) -> State:
    if kind is MessageKind.STARTED:
        return State.RUNNING
    state = STATES.get(status, State.PASSED if kind is MessageKind.PASSED else State.FAILED)
    return State.SKIPPED if state is State.RUNNING else state


def _shas(rows: list[str]) -> Iterator[str]:
    for row, after in zip(rows, [*rows[1:], ""], strict=True):
        found = SOURCE_SHA.fullmatch(row)
        value = (found[1] or after) if found else row.removeprefix("SHA: ") if row.startswith("SHA: ") else ""
        if SHA.fullmatch(value):
            yield value


def _console(lines: list[str], offset: int) -> Console:
    text = "\n".join(lines)
    before, is_raw, rest = text.partition("<pre>")
    if is_raw:
        code = (rest.rpartition("</pre>")[0] or rest).removeprefix("<code>").removesuffix("</code>")
        return Console(html.unescape(code), offset + before.count("\n"))
    # In a copied page, other people's comments follow the last console.
    ends = (index + 1 for index, line in enumerate(lines) if line.startswith(("Finished: ", "Copy link")))
    return Console("\n".join(lines[: next(ends, None)]), offset)


def _abandoned_builds(comment: str) -> Iterator[JobOutcome]:
    late = NOT_STARTED.search(comment)
    name = late[1] if late else TESTING
    known = (reason for words, reason in OWN_ERRORS.items() if words in comment)
    reason = next(known, unclear("AutoTester stopped with an error of its own"))
    yield JobOutcome(name, name, State.FAILED, clues=Clues(reason=reason))
    for number, sibling in TERMINATED.findall(comment):
        yield JobOutcome(f"{sibling}#{number}", sibling, State.FAILED, clues=Clues(reason=SIBLING_STOPPED))
