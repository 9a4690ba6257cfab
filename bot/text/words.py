"""Pieces of English that sentences are built from."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from bot.model import Job, Name, Sentence

T = TypeVar("T")


def count(number: int, noun: str) -> str:
    return f"{number:,} {plural(noun, number)}"


def plural(noun: str, number: int) -> str:
    return noun if number == 1 else f"{noun}s"


def listed(items: Sequence[T], most: int = 4) -> tuple[T | str, ...]:
    """The parts of "a, b and c", or of "a, b, c and 7 more"."""
    shown: list[T | str] = [*items] if len(items) <= most else [*items[: most - 1], f"{len(items) - most + 1:,} more"]
    separators = [", "] * (len(shown) - 2) + [" and "] * (len(shown) > 1) + [""]
    return tuple(part for pair in zip(shown, separators, strict=False) for part in pair if part != "")


def joined(items: Sequence[str], most: int = 4) -> str:
    return "".join(listed(items, most))


def written(parts: Iterable[str | T], show: Callable[[T], str]) -> str:
    """A sentence as text. The bot's own words stay as they are, and `show` writes each other part."""
    return "".join(part if isinstance(part, str) else show(part) for part in parts)


def duration(seconds: float) -> str:
    hours, minutes = divmod(round(seconds / 60), 60)
    if seconds < 90:
        return f"{seconds:.0f} s"
    return " ".join([f"{hours} h"] * (hours > 0) + [f"{minutes} min"] * (minutes > 0))


def names(jobs: Sequence[Job]) -> Sentence:
    return listed([Name(job.name) for job in jobs])


def printable(text: str) -> str:
    """A stranger's text, unable to move the cursor or start a line."""
    return "".join(character if character.isprintable() else " " for character in text.expandtabs(4))
