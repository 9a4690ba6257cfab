"""`ci-triage serve`."""

import asyncio
import signal

import click

from bot.environment import SettingsError
from bot.settings import Settings


@click.command("serve")
def command() -> None:
    """Run the App: POST /webhook, GET /healthz and GET /metrics.

    Settings come from the environment or a .env file; `ci-triage setup` writes one.
    """
    try:
        settings = Settings.load()
        if problems := settings.app_problems():
            raise SettingsError("\n".join([*problems, "`ci-triage setup` registers an App and writes these to .env."]))
        asyncio.run(_serve(settings))
    except SettingsError as error:
        raise click.ClickException(str(error)) from None


async def _serve(settings: Settings) -> None:
    import sqlalchemy as sa
    import structlog

    from bot.logs import configure_logs
    from bot.server.app import running_app
    from bot.store.database import DatabaseUrlError

    configure_logs()
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    try:
        async with running_app(settings) as (_, port):
            structlog.get_logger().info("listening", port=port, dry_run=settings.dry_run)
            await stop.wait()
    except DatabaseUrlError as error:
        raise SettingsError(str(error)) from None
    except sa.exc.OperationalError as error:
        raise SettingsError(f"DATABASE_URL: the database can't be opened: {error.orig}") from None
    except OSError as error:
        raise SettingsError(f"PORT: can't listen on {settings.host}:{settings.port}: {error.strerror}") from None
