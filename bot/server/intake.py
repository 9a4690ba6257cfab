"""Stores events before they are acknowledged. Those that arrive during one commit share the next."""

import asyncio
from collections.abc import Sequence

import sqlalchemy as sa

from bot.ci.systems import announced_state
from bot.github.events import CommentChanged, Event, PullChanged, Removed
from bot.render.comment import MARKER
from bot.server.routing import Delivered, route
from bot.server.services import Services
from bot.store import repositories, tasks
from bot.triage.commands import retest_scopes

FLOOD_BATCH = 12
MAX_BATCH = 500
MAX_WAITING = 5000


class Overloaded(Exception):
    pass


class Intake:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._waiting: list[tuple[Delivered, asyncio.Future[None]]] = []
        self._writer: asyncio.Task[None] | None = None

    async def take(self, delivery: str, event: Event) -> bool:
        """Returns once the event is on disk, or False if it is of no interest."""
        if (delivered := await self._screen(delivery, event)) is None:
            return False
        if len(self._waiting) >= MAX_WAITING:
            raise Overloaded
        stored = asyncio.get_running_loop().create_future()
        self._waiting.append((delivered, stored))
        if self._writer is None or self._writer.done():
            self._writer = asyncio.create_task(self._write_all())
        await asyncio.shield(stored)
        return True

    async def _screen(self, delivery: str, event: Event) -> Delivered | None:
        if not isinstance(event, Removed) and not self._services.settings.allows(event.repository.owner):
            return None
        if isinstance(event, PullChanged) and event.sender == self._services.app.known_login:
            return None
        if not isinstance(event, CommentChanged):
            return Delivered(delivery, event)
        body = event.comment.body
        if body.startswith(MARKER):
            return Delivered(delivery, event) if event.action == "deleted" else None
        scopes = await asyncio.to_thread(retest_scopes, body) if event.action == "created" else ()
        return Delivered(delivery, event, scopes) if scopes or announced_state(body) else None

    async def _write_all(self) -> None:
        while self._waiting:
            batch, self._waiting = self._waiting[:MAX_BATCH], self._waiting[MAX_BATCH:]
            if len(batch) >= FLOOD_BATCH:  # GitHub waits for replies, and for nothing else
                self._services.queue.give_way()
            await self._write(batch)

    async def _write(self, batch: Sequence[tuple[Delivered, asyncio.Future[None]]]) -> None:
        try:
            await self._services.database.run(self._store, [delivered for delivered, _ in batch])
        except Exception as error:
            if len(batch) > 1 and not isinstance(error, sa.exc.OperationalError | sa.exc.TimeoutError):
                for item in batch:  # one bad event must not fail the others
                    await self._write([item])
                return
            for _, stored in batch:
                stored.set_exception(error)
        else:
            for _, stored in batch:
                stored.set_result(None)

    def _store(self, connection: sa.Connection, batch: Sequence[Delivered]) -> None:
        events = [each.event for each in batch if not isinstance(each.event, Removed)]
        repositories.save(connection, {event.repository.id: event.repository for event in events}.values())
        tasks.mark(connection, route(connection, batch, self._services.settings))
