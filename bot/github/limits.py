"""Keeps one installation within GitHub's rate limits."""

import asyncio
import time
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from enum import Enum, auto

from bot.github.errors import RateLimited

RESERVE = 100  # calls kept for comments and reruns once the hour's allowance runs low
SECONDARY_WAIT = 60
LONGEST_WAIT = 3600
WRITES_PER_SECONDS = {60: 80, 3600: 500}


class Need(Enum):
    READ = auto()
    ROUTINE_WRITE = auto()  # an edit or a reaction
    URGENT_WRITE = auto()  # such as a rerun, or a first comment
    REDELIVERY = auto()  # which creates no content


# Of GitHub's limits on writes. What is left after these is kept for taking back a merge check's pass.
SHARES = {Need.ROUTINE_WRITE: 0.8, Need.URGENT_WRITE: 0.95, Need.REDELIVERY: 1}
_is_first = ContextVar("is_first", default=False)


@contextmanager
def ahead_of_other_writes(applies: bool) -> Iterator[None]:
    """Writes in this block wait for no turn, and only GitHub's own refusal holds them back."""
    token = _is_first.set(applies)
    try:
        yield
    finally:
        _is_first.reset(token)


@dataclass
class WritePace:
    interval: float = 0  # with none, writes are not counted either, and only GitHub's refusals hold them back
    replicas: int = 1  # each takes an equal share of the limits


class Limits:
    def __init__(self, pace: WritePace) -> None:
        self.reserve = RESERVE
        self._pace = pace
        self._next_write = 0.0
        self._writes: deque[float] = deque(maxlen=max(WRITES_PER_SECONDS.values()))  # their times
        self._paused_until = 0.0
        self._writes_paused_until = 0.0
        self._scarce_until = 0.0
        self._strikes = 0

    async def admit(self, need: Need) -> None:
        if need is not Need.READ and self._pace.interval:
            self._refuse_if_limited(need)
            now = time.monotonic()
            turn = max(now, self._next_write)
            self._next_write = turn + self._pace.interval * self._pace.replicas
            await asyncio.sleep(0 if _is_first.get() else turn - now)
        self._refuse_if_limited(need)
        if need in (Need.ROUTINE_WRITE, Need.URGENT_WRITE) and self._pace.interval:
            self._writes.append(time.time())

    def admit_optional(self) -> None:
        """Refuse a call that the comment can do without, while few calls are left."""
        _raise_before(self._scarce_until)

    def refuse_if_paused(self, need: Need) -> None:
        _raise_before(self._pause_end(need))

    def observe(self, need: Need, status: int, headers: Mapping[str, str], body: bytes) -> None:
        """Learn from a reply, and raise RateLimited if that is what it says."""
        remaining, reset = _number(headers, "x-ratelimit-remaining"), _number(headers, "x-ratelimit-reset") or 0
        is_core = headers.get("x-ratelimit-resource", "core") == "core"
        if remaining is not None and is_core:
            self._scarce_until = reset if remaining < self.reserve else 0
        if status not in (403, 429):
            return
        if (retry_after := _number(headers, "retry-after")) is not None:
            wait: float = retry_after
        elif remaining == 0:
            wait = reset - time.time()
        elif status == 429 or b"secondary rate" in body.lower():
            since_pause = time.time() - max(self._paused_until, self._writes_paused_until)
            self._strikes = self._strikes + (since_pause >= 0) if since_pause < SECONDARY_WAIT else 0
            wait = SECONDARY_WAIT * 2 ** min(self._strikes, 6)
        else:
            return
        wait = min(max(wait, 1), LONGEST_WAIT)
        if need is not Need.READ and remaining != 0:
            self._writes_paused_until = time.time() + wait
        elif is_core:
            self._paused_until = time.time() + wait
        raise RateLimited(wait)

    def _pause_end(self, need: Need) -> float:
        return self._paused_until if need is Need.READ else max(self._paused_until, self._writes_paused_until)

    def _refuse_if_limited(self, need: Need) -> None:
        free_at = [self._pause_end(need)]
        if need is not Need.READ and not _is_first.get():
            for seconds, most in WRITES_PER_SECONDS.items():
                allowed = max(1, int(most * SHARES[need]) // self._pace.replicas)
                if len(self._writes) >= allowed:
                    free_at.append(self._writes[-allowed] + seconds)
        _raise_before(max(free_at))


def _raise_before(moment: float) -> None:
    if (wait := moment - time.time()) > 0:
        raise RateLimited(wait)


def _number(headers: Mapping[str, str], name: str) -> int | None:
    value = headers.get(name, "")
    return int(value) if value.isdecimal() else None
