"""Reads of builds, which go on in the background when a server is slower than the comment can wait."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Hashable
from dataclasses import dataclass
from typing import Generic, TypeVar

import structlog
from cachetools import LRUCache

from bot.ci.protocol import Unavailable
from bot.model import Obstacle

PATIENCE_SECONDS = 1.5
REST_SECONDS = 3  # for a server in trouble, however many events arrive
MAX_KEPT = 2000

T = TypeVar("T")
log = structlog.get_logger()


@dataclass
class _Lookup(Generic[T]):
    task: asyncio.Task[T | Obstacle]
    started: float
    is_told: bool = False


class Lookups(Generic[T]):
    def __init__(self, name: str, patience: float) -> None:
        self._name = name
        self._patience = patience
        self._kept: LRUCache[Hashable, _Lookup[T]] = LRUCache(MAX_KEPT)

    async def get(self, key: Hashable, read: Callable[[], Awaitable[T]]) -> T | Obstacle:
        lookup = self._kept.get(key)
        if lookup is None or _is_worth_repeating(lookup):
            lookup = self._kept[key] = _Lookup(asyncio.create_task(self._attempt(read)), time.monotonic())
        if not lookup.task.done():
            await asyncio.wait([lookup.task], timeout=max(0, lookup.started + self._patience - time.monotonic()))
        if not lookup.task.done():
            return Unavailable(f"{self._name} is slow to answer").obstacle
        lookup.is_told = True
        return lookup.task.result()

    async def _attempt(self, read: Callable[[], Awaitable[T]]) -> T | Obstacle:
        try:
            return await read()
        except Unavailable as error:
            return error.obstacle
        except Exception:
            log.exception("build could not be read", system=self._name)
            return Obstacle(f"{self._name} gave an answer that could not be read")


def _is_worth_repeating(lookup: _Lookup[T]) -> bool:
    has_failed = lookup.is_told and isinstance(lookup.task.result(), Obstacle)
    return has_failed and time.monotonic() - lookup.started > REST_SECONDS
