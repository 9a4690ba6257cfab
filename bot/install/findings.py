"""What `doctor` and `setup` found, and how it is printed."""

from dataclasses import dataclass
from enum import StrEnum

from bot.classify.redact import redact
from bot.text import printable

MAX_LINE = 1000


class Level(StrEnum):
    OK = "ok"
    NOTE = "note"
    SKIPPED = "skipped"
    PROBLEM = "PROBLEM"


@dataclass(frozen=True, slots=True)
class CheckResult:
    level: Level
    text: str
    remedy: str = ""


def ok(text: str) -> CheckResult:
    return CheckResult(Level.OK, text)


def note(text: str, remedy: str = "") -> CheckResult:
    return CheckResult(Level.NOTE, text, remedy)


def skipped(needs: str) -> CheckResult:
    return CheckResult(Level.SKIPPED, f"Needs {needs}.")


def problem(text: str, remedy: str) -> CheckResult:
    return CheckResult(Level.PROBLEM, text, remedy)


def inert(text: object) -> str:
    """Another server's text as one line, with no control character or credential."""
    return " ".join(redact(printable(str(text))).split())[:MAX_LINE]
