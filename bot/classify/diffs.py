"""Reads unified diffs. They may be cut short or pieced together, so the counts in hunks' headers are not trusted."""

import re
from collections.abc import Iterator

_LINE = re.compile(r"^(?!--- )[-+ @][^\r\n]*", re.MULTILINE)


def read_hunks(diff: str) -> Iterator[tuple[str, list[str]]]:
    """Yield the new name of each hunk's file, and the hunk's lines from its `@@` on."""
    for file in re.split(r"(?m)^\+\+\+ ", diff)[1:]:
        header, _, changes = file.partition("\n")
        for hunk in re.split(r"(?m)^(?=@@)", changes):
            if lines := _LINE.findall(hunk):
                yield header.partition("\t")[0].strip(), lines


def changed_paths(diff: str) -> set[str]:
    """Return the old and new names of its files, those that are only renamed or binary included."""
    headers = re.findall(r"(?m)^(?:diff --git a/(.+) b/(.+)|--- (?:a/)?([^\t\n]+).*\n\+\+\+ (?:b/)?([^\t\n]+))", diff)
    return {path for paths in headers for path in paths} - {"", "/dev/null"}
