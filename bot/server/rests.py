"""Spaces out the looks at a commit with many failures, whose events may trickle in long after it was read."""

import asyncio
import time
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from cachetools import LRUCache

from bot.model import State
from bot.server.diagnoser import Reading
from bot.server.followup import Followup
from bot.store.pulls import PullKey

FAILURES_PER_SETTLE = 10  # each so many failures add the usual wait for further events
LONGEST = 20  # times that wait


@dataclass(frozen=True, slots=True)
class _Rest:
    sha: str
    until: float
    reads: Collection[asyncio.Task[Any]]


class Rests:
    def __init__(self, settle_seconds: float) -> None:
        self._settle_seconds = settle_seconds
        self._rests: LRUCache[PullKey, _Rest] = LRUCache(100)

    def __contains__(self, key: PullKey) -> bool:
        return key in self._rests

    def begin(self, key: PullKey, sha: str, reading: Reading) -> None:
        failures = sum(result.job.state is State.FAILED for result in reading.results)
        if settles := min(failures // FAILURES_PER_SETTLE, LONGEST):
            self._rests[key] = _Rest(sha, time.monotonic() + settles * self._settle_seconds, reading.pending)

    def remaining(self, key: PullKey, head: str | None) -> Followup | None:
        """A push ends a rest, and so do the logs that the last look was waiting for."""
        rest = self._rests.get(key)
        if rest is None or rest.sha != head or (rest.reads and all(read.done() for read in rest.reads)):
            return None
        seconds = rest.until - time.monotonic()
        return Followup(seconds, rest.reads) if seconds > 0 else None
