"""Shows that this replica lives, and takes over the work of those that don't."""

import asyncio
import time

import sqlalchemy as sa

from bot.github.limits import WritePace
from bot.logs import log
from bot.server.engine import Queue
from bot.store import Database, shared_time, upsert
from bot.store.tables import replicas

BEAT_SECONDS = 2.5
DEAD_AFTER_SECONDS = 8
MARGIN_SECONDS = 1.5
EVERY_REPLICA = sa.select(replicas)


class Heartbeat:
    def __init__(self, database: Database, queue: Queue, pace: WritePace) -> None:
        self._database = database
        self._queue = queue
        self._pace = pace
        self._last_beat = time.monotonic()
        self._judge_from = 0.0
        self.is_healthy = False

    async def run(self) -> None:
        self._last_beat = time.monotonic()
        while True:
            try:
                await asyncio.wait_for(self.beat(), DEAD_AFTER_SECONDS - BEAT_SECONDS - MARGIN_SECONDS)
            except Exception as error:
                log.warning("heartbeat failed", reason=error)
                self.is_healthy = False
                self._stand_back_if_silent()
            await asyncio.sleep(BEAT_SECONDS)

    async def beat(self) -> None:
        self._stand_back_if_silent()
        silences = await self._database.run(record_beat, self._queue.replica)
        self._last_beat, self.is_healthy = time.monotonic(), True
        self._pace.replicas = sum(seconds <= DEAD_AFTER_SECONDS for seconds in silences.values())
        for replica, seconds in silences.items():
            if seconds > DEAD_AFTER_SECONDS and time.monotonic() > self._judge_from:
                await self._queue.take_over(replica)
                await self._database.run(
                    lambda c, dead: c.execute(sa.delete(replicas).where(replicas.c.id == dead)), replica
                )
                log.info("took over from a stopped replica", replica=replica)

    def _stand_back_if_silent(self) -> None:
        """Others may be about to take this replica's tasks. And if the database was down, they were silent too."""
        if time.monotonic() - self._last_beat > DEAD_AFTER_SECONDS - MARGIN_SECONDS:
            self._queue.interrupt()
            self._judge_from = time.monotonic() + 2 * DEAD_AFTER_SECONDS


def record_beat(connection: sa.Connection, replica: str) -> dict[str, float]:
    """Tells for how many seconds each replica has been silent."""
    now = shared_time(connection)
    upsert(connection, replicas, [{"id": replica, "beat": now}])
    return {row.id: now - row.beat for row in connection.execute(EVERY_REPLICA)}


def retire(connection: sa.Connection, replica: str) -> None:
    """Let the others take over at once."""
    upsert(connection, replicas, [{"id": replica, "beat": 0}])
