"""What every task works with."""

import asyncio
import pickle
import time
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar, cast
from weakref import WeakValueDictionary

from cachetools import TTLCache

from bot.ci.protocol import Commit
from bot.ci.systems import Systems
from bot.config import Config
from bot.github.repository import RepositoryAPI
from bot.llm.opinion import SecondOpinion
from bot.model import Pull
from bot.reads import Read, SlowReads
from bot.scanner import Scanner
from bot.settings.app import Settings
from bot.store import Database, Mark, Schedule

RECENT_BYTES = 32 << 20
FAILED_READ_SECONDS = 30  # for which an optional read that failed is not tried again
T = TypeVar("T")


class Author(Protocol):
    """Who the bot is on GitHub."""

    id: str  # of its App

    async def login(self) -> str | None: ...


@dataclass(frozen=True)
class Services:
    settings: Settings
    database: Database
    author: Author
    systems: Systems
    scanner: Scanner
    second_opinion: SecondOpinion
    schedule: Schedule = lambda _connection, _marks: None  # without a server, nothing runs later
    reads: SlowReads = field(default_factory=SlowReads)
    recent: TTLCache[Hashable, Any] = field(default_factory=lambda: TTLCache(RECENT_BYTES, 3600, getsizeof=_size))
    _semaphores: WeakValueDictionary[Hashable, asyncio.Semaphore] = field(default_factory=WeakValueDictionary)

    def commit(self, api: RepositoryAPI, sha: str, config: Config, pull: Pull | None = None) -> Commit:
        return Commit(api, sha, config, pull, reads=self.reads)

    def turns(self, key: Hashable, at_once: int = 1) -> asyncio.Semaphore:
        return self._semaphores.setdefault(key, asyncio.Semaphore(at_once))

    async def cached(self, key: Hashable, read: Read[T]) -> T:
        return cast("T", await self.reads.to_the_end.kept(self.recent, key, read))

    async def optional(self, api: RepositoryAPI, key: Hashable, read: Read[T], otherwise: T) -> T | None:
        """Make a cached read that a task can do without. Return `otherwise` if it fails, and None while it is slow."""

        async def attempt() -> None:
            if await api.optional(self.cached(key, read), None) is None:
                self.recent["failed", key] = time.time() + FAILED_READ_SECONDS

        is_due = key not in self.recent and self.recent.get(("failed", key), 0) < time.time()
        if is_due and not await self.reads.results({("optional", key): attempt}):
            return None
        api.has_gaps = api.has_gaps or key not in self.recent
        return cast("T", self.recent.get(key, otherwise))

    async def mark(self, marks: Sequence[Mark]) -> None:
        await self.database.run(self.schedule, marks)


def _size(value: object) -> int:
    return len(pickle.dumps(value)) + 500
