"""Builds sentences, and keeps strangers' text inert in them."""

from bot.text.removals import (
    PLACEHOLDER,
    Removal,
    clean_comment,
    clean_diagnosis,
    clean_finding,
    find_removal,
    has_removed_text,
    unless_removed,
    without_removed,
)
from bot.text.words import count, duration, joined, listed, names, plural, printable, written

__all__ = [
    "PLACEHOLDER",
    "Removal",
    "clean_comment",
    "clean_diagnosis",
    "clean_finding",
    "count",
    "duration",
    "find_removal",
    "has_removed_text",
    "joined",
    "listed",
    "names",
    "plural",
    "printable",
    "unless_removed",
    "without_removed",
    "written",
]
