"""The real server, connected to the local GitHub."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

from bot.fakes.github import LocalGitHub
from bot.scanner import Scanner
from bot.server.app import running_app
from bot.server.engine import Queue
from bot.services import Services
from bot.settings.app import Settings
from bot.store import tasks

# The waits that spare GitHub and its readers would only slow a story down.
UNHURRIED = {"settle_seconds": 0, "write_interval_seconds": 0, "config_seconds": 0}
SOON_SECONDS = 1.5


@dataclass(frozen=True)
class Stage:
    github: LocalGitHub
    services: Services
    queue: Queue
    url: str

    async def settled(self) -> None:
        """Returns once the bot has heard everything, and has done, without waiting, what the next second holds."""
        async with asyncio.timeout(120):
            while True:
                await self.github.delivered()
                heard = len(self.github.webhooks.attempts)
                await self.services.database.run(lambda c: self.queue.schedule(c, tasks.hurried(c, SOON_SECONDS)))
                is_idle = not await self.queue.backlog(SOON_SECONDS)
                await self.github.delivered()
                if is_idle and heard == len(self.github.webhooks.attempts):
                    return
                await asyncio.sleep(0.02)


@asynccontextmanager
async def staged(
    github: LocalGitHub, database_url: str, scanner: Scanner | None = None, **overrides: Any
) -> AsyncIterator[Stage]:
    values: dict[str, Any] = {name.lower(): value for name, value in github.environment().items()}
    values |= {"host": "127.0.0.1", "port": 0, "database_url": database_url, "scan_workers": 1, **UNHURRIED}
    async with running_app(Settings.only(**values | overrides), scanner) as running:
        stage = Stage(github, running.services, running.queue, f"http://127.0.0.1:{running.port}")
        github.webhook_url = f"{stage.url}/webhook"
        try:
            yield stage
        finally:
            github.webhook_url = None
