"""Reads that are made once. A task waits a moment for a slow one, then goes on and is woken when it ends."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable, Coroutine, Hashable, Mapping, MutableMapping
from contextlib import aclosing
from dataclasses import dataclass, field
from typing import Any, TypeVar

K = TypeVar("K", bound=Hashable)
T = TypeVar("T")
Read = Callable[[], Coroutine[Any, Any, T]]


def once(started: MutableMapping[K, asyncio.Future[Any]], key: K, read: Callable[[], Awaitable[T]]) -> Awaitable[T]:
    """Share a read, and its failure too, for as long as `started` holds it."""
    if key not in started:
        started[key] = asyncio.ensure_future(read())
    return asyncio.shield(started[key])


async def first_bytes(chunks: AsyncGenerator[bytes, None], most: int) -> bytes:
    content = bytearray()
    async with aclosing(chunks):
        async for chunk in chunks:
            content += chunk
            if len(content) >= most:
                break
    return bytes(content[:most])


@dataclass(frozen=True)
class SlowReads:
    """One task's view of the reads in its process. Tasks that need the same one share it."""

    patience: float | None = None  # in seconds; None waits to the end
    running: dict[Hashable, asyncio.Task[Any]] = field(default_factory=dict)
    left: set[asyncio.Task[Any]] = field(default_factory=set)  # those that this task went on without

    @property
    def to_the_end(self) -> "SlowReads":
        """Return a view that waits for every read, for use inside a read."""
        return SlowReads(None, self.running)

    async def results(self, reads: Mapping[K, Read[T]], *, wait: bool = True) -> dict[K, T]:
        """Return the results of the reads that end in time. Each must store its own, for the task's next run."""
        tasks = {key: self._join(key, read) for key, read in reads.items()}
        if tasks and (wait or self.patience is None):
            await asyncio.wait(tasks.values(), timeout=self.patience)
        self.left.update(task for task in tasks.values() if not task.done())
        return {key: task.result() for key, task in tasks.items() if task.done()}

    async def result(self, key: Hashable, read: Read[T]) -> T | None:
        return (await self.results({key: read})).get(key)

    async def kept(self, values: MutableMapping[K, T], key: K, read: Callable[[], Awaitable[T]]) -> T | None:
        """Return a value, which is read and kept if `values` lacks it, or None while that is slow."""

        async def keep() -> T:
            value = values[key] = await read()
            return value

        return values[key] if key in values else await self.result(key, keep)

    def _join(self, key: Hashable, read: Read[T]) -> asyncio.Task[T]:
        if key not in self.running:
            self.running[key] = asyncio.create_task(read())
            self.running[key].add_done_callback(lambda _: self.running.pop(key))
        return self.running[key]
