"""One installation's standing with GitHub's rate limits."""

import asyncio
import time
from collections.abc import Mapping

from bot.github.errors import RateLimited

RESERVE = 100  # calls kept for comments and reruns once the hour's allowance runs low
SECONDARY_WAIT = 60
LONGEST_WAIT = 3600


class Limits:
    def __init__(self, write_interval: float) -> None:
        self.reserve = RESERVE
        self._write_interval = write_interval
        self._next_write = 0.0
        self._paused_until = 0.0
        self._scarce_until = 0.0
        self._strikes = 0

    async def admit(self, *, write: bool) -> None:
        if write:
            now = time.monotonic()
            turn = max(now, self._next_write)
            self._next_write = turn + self._write_interval
            await asyncio.sleep(turn - now)
        _raise_before(self._paused_until)

    def admit_optional(self) -> None:
        """Refuse a call that the comment can do without, while few calls are left."""
        _raise_before(self._scarce_until)

    def observe(self, status: int, headers: Mapping[str, str], body: bytes) -> None:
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
            is_repeat = time.time() - self._paused_until < SECONDARY_WAIT
            self._strikes = self._strikes + (time.time() >= self._paused_until) if is_repeat else 0
            wait = SECONDARY_WAIT * 2 ** min(self._strikes, 6)
        else:
            return
        wait = min(max(wait, 1), LONGEST_WAIT)
        if is_core:
            self._paused_until = time.time() + wait
        raise RateLimited(wait)


def _raise_before(moment: float) -> None:
    if (wait := moment - time.time()) > 0:
        raise RateLimited(wait)


def _number(headers: Mapping[str, str], name: str) -> int | None:
    value = headers.get(name, "")
    return int(value) if value.isdecimal() else None
