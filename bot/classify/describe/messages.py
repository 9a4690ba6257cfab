"""Picks the error message out of a failed test's output."""

import re
from collections.abc import Sequence

from bot.classify.scan import is_marked, shown

_MOST_DETAILS = 4  # lines that are joined to the message
_THROWN = re.compile(
    r"(?:Uncaught |Exception in thread \S+ )?(?:\w+[.$:\\]+)*(?:[A-Z]\w*)?(?:Error|Exception|Failure|Exit|Interrupt)"
    r"(?: \[\w+\])?(?::\s+\S| at \S+$)|(?:\w+[.$:\\]+)*[A-Z]\w*(?:Error|Exception|Failure):?$|panic: |Error:\s*$"
)
_RAISED = re.compile(r"E\s|Caused by|panic: |#|terminate called|Errno::|\W*+[\w.$:]*(?:Error|Exception|Failure)\b")
_PANIC = re.compile(r"thread '.*' (?:\(\d+\) )?panicked at (?:'(?P<message>.*?)(?:', \S+)?$)?")
_ANNOUNCEMENT = re.compile(r"\S+:\d+: (?:Failure|FAILED:)$|Error Message:$")  # the message is on the next line
_GO_MESSAGE = re.compile(r"\w+\.go:\d+: (?=\S)")
_CRASH = re.compile(r"\b(?:SEGFAULT|ILLEGAL|NUMERICAL|SIG[A-Z]{3,4}|Timeout|TIMEOUT|(?:Subprocess|Child) aborted)\b")
_NOT_A_MESSAGE = re.compile(
    r"at \S|File \"|>? ?\d+ +\||\W*$|[✓✔√]|ok \d|(?:--- |\[ +)?(?:PASS|FAIL|OK|RUN)|Failure/Error:|(?:=== |\d+\) )"
    r"|\S+:\d+$|\d+/\d+ Test|Start +\d+:|Tests run:|\d+% tests|.* \.\.\. \w+$|(?i:failed|failure|(?:\w+ )?error)\W*$"
)
_DETAIL = re.compile(
    r"(?i)(?:expected|received|actual|left|right|got|want|but(?: was)?|which is|value of|with expansion)\b[\w ]{0,32}:"
    r"|\S+ !==? \S+$"
)


def thrown_in(lines: Sequence[str]) -> str | None:
    """The exception, panic or failed check, where the runner marks it. `lines` have no indentation."""
    if marked := _last_marked_by_pytest(lines):
        start = next((index for index, words in enumerate(marked) if _THROWN.match(words) or "assert " in words), 0)
        return with_details(marked[start:])
    starts = [index for index, words in enumerate(lines) if words.startswith("Traceback (most recent call")]
    for index in range(starts[-1] if starts else 0, len(lines)):
        words = lines[index]
        if _THROWN.match(words):
            causes = [line for line in lines[index:] if line.startswith("Caused by: ") and " " not in words]
            return with_details([f"{words}:", *causes[-1:]] if causes else lines[index:])
        if (panic := _PANIC.match(words)) and panic["message"]:
            return with_details([panic["message"], *lines[index + 1 :]])
        if (panic or _ANNOUNCEMENT.match(words)) and lines[index + 1 :]:
            return with_details(lines[index + 1 :])
    logged = [words[match.end() :] for words in lines if (match := _GO_MESSAGE.match(words))]
    return "; ".join(map(shown, logged[-_MOST_DETAILS:])) if logged else None


def complaint_in(lines: Sequence[str]) -> str | None:
    """The first line that reads like a complaint, for runners that mark none."""
    for index, words in enumerate(lines[:30]):
        if is_message(words) and any(is_marked(mark, words[:400]) for mark in ("complaint", "assertion")):
            return with_details(lines[index:])
    return None


def crash_in(listing: str) -> str | None:
    """How a test ended, where the runner's list says more than that it failed."""
    found = _CRASH.search(listing)
    return found[0] if found else None


def is_thrown(words: str) -> bool:
    """Whether a line is an exception or its cause, in any runner's form."""
    return bool(_RAISED.match(words))


def is_message(words: str) -> bool:
    return not _NOT_A_MESSAGE.match(words)


def with_details(lines: Sequence[str]) -> str:
    """The first line, and those below it that finish its sentence or give the values that were compared."""
    message = shown(lines[0])
    for words in lines[1 : 1 + _MOST_DETAILS]:
        if message.endswith(":") and is_message(words):
            message += " " + shown(words)
        elif _DETAIL.match(words) or ("equality of these values" in message and is_message(words)):
            message += ", " + shown(words)
        else:
            break
    return shown(" ".join(message.split()))


def _last_marked_by_pytest(lines: Sequence[str]) -> list[str]:
    """Of chained exceptions, the last is the one that failed the test."""
    marked: list[str] = []
    for before, words in zip(["", *lines], lines, strict=False):
        if words.startswith("E  "):
            marked = marked if before.split(" ", 1)[0] == "E" else []
            marked.append(words[1:].strip())
    return marked
