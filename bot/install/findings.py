"""What one of the doctor's checks found."""

from dataclasses import dataclass
from enum import StrEnum


class Level(StrEnum):
    OK = "ok"
    NOTE = "note"
    SKIPPED = "skipped"
    PROBLEM = "PROBLEM"


@dataclass(frozen=True, slots=True)
class Finding:
    level: Level
    text: str
    remedy: str = ""


def ok(text: str) -> Finding:
    return Finding(Level.OK, text)


def note(text: str, remedy: str = "") -> Finding:
    return Finding(Level.NOTE, text, remedy)


def skipped(needs: str) -> Finding:
    return Finding(Level.SKIPPED, f"Needs {needs}.")


def problem(text: str, remedy: str) -> Finding:
    return Finding(Level.PROBLEM, text, remedy)
