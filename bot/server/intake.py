"""Stores events before they are acknowledged. Those that arrive during one commit share the next."""

import asyncio
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

import sqlalchemy as sa

from bot.ci.systems import announced_state
from bot.features.commands.parsing import parse_commands
from bot.features.comment.wording import MARKER
from bot.github.app import App
from bot.github.events import CommentChanged, Event, JobFailed, PullChanged, RepositoryEvent
from bot.server.engine import Queue
from bot.server.routing import Delivered, route
from bot.services import Services
from bot.store import Mark, Task, TaskKind, repositories
from bot.text import Removal, find_removal

FLOOD_BATCH = 12
MAX_BATCH = 500
MAX_WAITING = 5000
CONFIG_AGE = timedelta(hours=1)  # after which it may have gained a `merge_check`, if no push tells of that


class Intake:
    def __init__(self, services: Services, app: App, queue: Queue) -> None:
        self._services = services
        self._app = app
        self._queue = queue
        self._waiting: asyncio.Queue[tuple[Delivered, asyncio.Future[None]]] = asyncio.Queue(MAX_WAITING)
        self._writer: asyncio.Task[None] | None = None

    async def take(self, delivery: str, event: Event) -> bool:
        """Return once the event is on disk, or False if it is of no interest. Raise QueueFull if too many wait."""
        if (delivered := await self._screen(delivery, event)) is None:
            return False
        stored = asyncio.get_running_loop().create_future()
        self._waiting.put_nowait((delivered, stored))
        if self._writer is None or self._writer.done():
            self._writer = asyncio.create_task(self._write_all())
        await asyncio.shield(stored)
        return True

    async def _screen(self, delivery: str, event: Event) -> Delivered | None:
        if isinstance(event, RepositoryEvent) and not self._services.settings.allows(event.repository.owner):
            return None
        if isinstance(event, PullChanged) and event.sender == self._app.known_login:
            return None
        if isinstance(event, JobFailed):
            self._services.recent["failed job", event.repository.id, event.id] = event.data
            return None
        if not isinstance(event, CommentChanged):
            return Delivered(delivery, event)
        body, is_own_doing = event.comment.body, event.sender == event.comment.author
        if event.comment.author.endswith("[bot]") and (event.before or body).startswith(MARKER):
            if event.action == "created" or (is_own_doing and event.action == "edited"):
                return None
            if is_own_doing:  # the bot deletes only a double of its comment
                return Delivered(delivery, event, removal=Removal())
            before, after = (body, "") if event.action == "deleted" else (event.before or "", body)
            return Delivered(delivery, event, removal=await asyncio.to_thread(find_removal, before, after))
        commands = await asyncio.to_thread(parse_commands, body) if event.action == "created" else {}
        return Delivered(delivery, event, commands) if commands or announced_state(body) else None

    async def _write_all(self) -> None:
        while size := min(self._waiting.qsize(), MAX_BATCH):
            batch = [self._waiting.get_nowait() for _ in range(size)]
            if len(batch) >= FLOOD_BATCH:  # GitHub waits for replies, and for nothing else
                self._queue.note_flood()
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
        events = [each.event for each in batch if isinstance(each.event, RepositoryEvent)]
        seen = {event.repository.id: event.repository for event in events}
        repositories.save(connection, seen.values())
        marks = route(connection, batch, self._services.settings)
        if self._app.may_write_checks:  # only a config that has been read can ask for a check on green pull requests
            marks += (Mark(Task(TaskKind.FIRST_CONFIG, each)) for each in seen if self._lacks_config(connection, each))
        self._services.schedule(connection, marks)

    def _lacks_config(self, connection: sa.Connection, repository_id: int) -> bool:
        read = repositories.config(connection, repository_id).read
        return not read or (not self._app.hears_pushes and datetime.now(UTC) - read > CONFIG_AGE)
