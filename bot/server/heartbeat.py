"""Shows that this replica lives, and takes over the work of those that don't."""

import asyncio
import time

import structlog

from bot.store import replicas
from bot.store.database import Database
from bot.store.queue import Queue

BEAT_SECONDS = 1
DEAD_AFTER_SECONDS = 6

log = structlog.get_logger()


class Heartbeat:
    def __init__(self, database: Database, queue: Queue) -> None:
        self._database = database
        self._queue = queue
        self._last_beat = time.monotonic()
        self._judge_from = 0.0
        self.is_healthy = False

    async def run(self) -> None:
        self._last_beat = time.monotonic()
        while True:
            try:
                await asyncio.wait_for(self.beat(), DEAD_AFTER_SECONDS - 2 * BEAT_SECONDS)
            except Exception as error:
                log.warning("heartbeat failed", reason=error)
                self.is_healthy = False
                self._stand_back_if_silent()
            await asyncio.sleep(BEAT_SECONDS)

    async def beat(self) -> None:
        self._stand_back_if_silent()
        silences = await self._database.run(replicas.beat, self._queue.replica)
        self._last_beat, self.is_healthy = time.monotonic(), True
        for replica, seconds in silences.items():
            if seconds > DEAD_AFTER_SECONDS and time.monotonic() > self._judge_from:
                await self._queue.take_over(replica)
                await self._database.run(replicas.remove, replica)
                log.info("took over from a stopped replica", replica=replica)

    def _stand_back_if_silent(self) -> None:
        """Others may be about to take this replica's tasks. And if the database was down, they were silent too."""
        if time.monotonic() - self._last_beat > DEAD_AFTER_SECONDS - BEAT_SECONDS:
            self._queue.interrupt()
            self._judge_from = time.monotonic() + 2 * DEAD_AFTER_SECONDS
