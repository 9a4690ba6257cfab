"""Runs the server until it is told to stop, and turns a failure to start into the setting at fault."""

import asyncio
import gc
import signal
import sys
from contextlib import AsyncExitStack

import sqlalchemy as sa
import structlog
from alembic.script.revision import ResolutionError
from alembic.util import CommandError

from bot.install.database_checks import NEWER_RELEASE, UPGRADE
from bot.install.findings import inert
from bot.logs import configure_logs
from bot.server.app import running_app
from bot.settings.app import Settings
from bot.settings.environment import SettingsError


async def serve(settings: Settings) -> None:
    configure_logs()
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with AsyncExitStack() as stack:
        port = await _start(settings, stack)
        gc.freeze()  # walking the imported modules would hold up replies for 100 ms
        # A large commit makes many objects and few cycles, and keeps a thread busy while replies need the interpreter.
        gc.set_threshold(20_000)
        sys.setswitchinterval(0.0005)
        structlog.get_logger().info("listening", port=port, dry_run=settings.dry_run)
        await stop.wait()


async def _start(settings: Settings, stack: AsyncExitStack) -> int:
    try:
        running = await stack.enter_async_context(running_app(settings))
    except sa.exc.DBAPIError as error:
        raise SettingsError(f"DATABASE_URL: the database can't be used: {inert(error.orig)}") from None
    except CommandError as error:
        if isinstance(error.__cause__, ResolutionError):
            raise SettingsError(f"{NEWER_RELEASE} {UPGRADE}") from None
        raise
    except OSError as error:
        if error.filename:
            raise SettingsError(f"{error.filename}: {error.strerror}") from None
        raise SettingsError(f"HOST and PORT: can't listen on {settings.host}:{settings.port}: {error}") from None
    return running.port
