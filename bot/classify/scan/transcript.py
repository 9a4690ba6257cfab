"""Cuts a stream into blocks of whole lines, and keeps the blocks worth reading again in bounded memory."""

import re
from bisect import bisect_right
from codecs import BOM_UTF8
from collections import deque
from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import lru_cache
from operator import methodcaller

from bot.classify.scan.text import unstamped

BLOCK_SIZE = 256 * 1024
LINE_LENGTH = 3000  # how much of a line is read on either side of a match
_RECENT_BLOCKS = 48
_PINNED_BLOCKS = 64
_CARRIAGE_RETURN = ord("\r")  # a number is found several times faster than a string of one byte


def blocks(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """The same blocks however the stream was chunked. Only a line longer than a block is cut."""
    pending: list[memoryview] = []
    size = 0
    for chunk in chunks:
        view, start = memoryview(chunk), 0
        while (limit := start + BLOCK_SIZE - size) <= len(chunk):
            end = chunk.rfind(b"\n", start, limit) + 1 or limit
            full = b"".join([*pending, view[start:end]])
            cut = full.rfind(b"\n") + 1
            yield full[: cut or BLOCK_SIZE]
            pending = [memoryview(full[cut or -LINE_LENGTH :])]  # the overlap keeps a match across a cut
            size, start = len(pending[0]), end
        pending.append(view[start:])
        size += len(chunk) - start
    if size:
        yield b"".join(pending)


class Transcript:
    """The end of a log, and the blocks that were pinned on the way there."""

    def __init__(self) -> None:
        self._firsts: list[int] = []
        self._blocks: list[bytes] = []
        self._unpinned: deque[bytes] = deque()
        self._split = lru_cache(maxsize=3)(methodcaller("split", b"\n"))

    def add(self, first_line: int, block: bytes, pin: bool) -> None:
        self._firsts.append(first_line)
        self._blocks.append(block)
        if pin and len(self._blocks) - len(self._unpinned) < _PINNED_BLOCKS:
            if self._unpinned and self._unpinned[-1] is self._blocks[-2]:
                self._unpinned.pop()  # what led up to a line matters too
            return
        self._unpinned.append(block)
        if len(self._unpinned) > _RECENT_BLOCKS:
            oldest = self._unpinned.popleft()
            index = next(index for index, kept in enumerate(self._blocks) if kept is oldest)
            del self._firsts[index], self._blocks[index]

    def lines(self, first: int, last: int, backwards: bool = False) -> Iterator[tuple[int, str]]:
        """The kept lines in that range that are not blank, as a terminal would leave them, without timestamps."""
        indexes = range(max(bisect_right(self._firsts, first) - 1, 0), bisect_right(self._firsts, last))
        for index in reversed(indexes) if backwards else indexes:
            start = self._firsts[index]
            if self._firsts[index + 1 : index + 2] == [start] or self._blocks[index].isspace():
                continue
            rows = self._split(self._blocks[index])
            numbers = range(max(first, start), min(last + 1, start + len(rows)))
            for number in reversed(numbers) if backwards else numbers:
                if (row := rows[number - start]) and (text := _visible(row)):
                    yield number, text

    def count(self, words: bytes, first: int, last: int) -> int:
        """How often the words occur in the kept lines of that range."""
        total = 0
        for index in range(max(bisect_right(self._firsts, first) - 1, 0), bisect_right(self._firsts, last)):
            start, block = self._firsts[index], self._blocks[index]
            if words in block:
                total += b"\n".join(self._split(block)[max(first - start, 0) : last + 1 - start]).count(words)
        return total

    def search(self, pattern: re.Pattern[bytes]) -> Iterator[re.Match[bytes]]:
        """The matches in the last two blocks, which are the end of the log."""
        return (match for block in self._blocks[-2:] for match in pattern.finditer(block))

    def time(self, line: int) -> datetime | None:
        """When a kept line was printed, if it begins with a timestamp in UTC."""
        index = bisect_right(self._firsts, line) - 1
        rows = self._split(self._blocks[index])[line - self._firsts[index] :][:1] if index >= 0 else []
        try:
            return datetime.fromisoformat(rows[0].removeprefix(BOM_UTF8)[:19].decode() + "Z")
        except (IndexError, ValueError):
            return None


def _visible(row: bytes) -> str:
    if _CARRIAGE_RETURN not in (row := row.removesuffix(b"\r")):
        return unstamped(row[:LINE_LENGTH])
    return next(filter(None, (unstamped(part[:LINE_LENGTH]) for part in reversed(row.rsplit(b"\r", 4)))), "")
