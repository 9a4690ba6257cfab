"""Starts and stops the App's parts, in order."""

import asyncio
import uuid
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, closing, suppress
from dataclasses import dataclass

import aiohttp
import sqlalchemy as sa
from aiohttp import web

from bot.ci.systems import Systems
from bot.github.app import App
from bot.github.client import new_session
from bot.llm.opinion import SecondOpinion
from bot.scanner import Scanner
from bot.server.engine import Queue
from bot.server.heartbeat import Heartbeat, record_beat, retire
from bot.server.intake import Intake
from bot.server.report import report_routes
from bot.server.status import status_routes
from bot.server.webhook import MAX_BODY, Webhook
from bot.server.worker import RECURRING, Worker
from bot.services import Services
from bot.settings.app import Settings
from bot.store import Database, Mark, Task

# Together well within the 30 s that Heroku allows after SIGTERM.
REPLY_GRACE_SECONDS = 3
TASK_GRACE_SECONDS = 5


@dataclass(frozen=True)
class Running:
    services: Services
    queue: Queue
    port: int


@asynccontextmanager
async def running_app(settings: Settings, scanner: Scanner | None = None) -> AsyncIterator[Running]:
    assert settings.github_webhook_secret
    assert settings.github_app_id
    async with AsyncExitStack() as stack:
        database = stack.enter_context(closing(Database(settings.database_url.get_secret_value())))
        scanner = scanner or stack.enter_context(Scanner(settings.scan_workers, settings.max_log_megabytes))
        database.migrate()
        connector = aiohttp.TCPConnector(limit=0)  # each client bounds its own calls, so that none starves another
        session = await stack.enter_async_context(new_session(connector))
        key, interval = settings.private_key(), settings.write_interval_seconds
        app = App(session, settings.github_api_url, settings.github_app_id, key, interval)
        queue = Queue(database, uuid.uuid4().hex)
        systems, second_opinion = Systems(session, settings, app), SecondOpinion(session, settings)
        services = Services(settings, database, app, systems, scanner, second_opinion, queue.schedule)
        heartbeat = await _start_work(Worker(services, app, queue), stack)

        application = web.Application(client_max_size=MAX_BODY)
        webhook = Webhook(Intake(services, app, queue), settings.github_webhook_secret.get_secret_value())
        application.router.add_post("/webhook", webhook.handle)
        application.add_routes(status_routes(heartbeat, queue, database) + report_routes(settings))
        runner = web.AppRunner(
            application, access_log=None, shutdown_timeout=REPLY_GRACE_SECONDS, auto_decompress=False
        )
        await runner.setup()
        stack.push_async_callback(runner.cleanup)
        await web.TCPSite(runner, settings.host, settings.port, backlog=1024).start()
        # Only now, so that the deliveries that are asked for again find the port open.
        await services.mark([Mark(Task(kind)) for kind in RECURRING])
        yield Running(services, queue, runner.addresses[0][1])


async def _start_work(worker: Worker, stack: AsyncExitStack) -> Heartbeat:
    database, queue = worker.services.database, worker.queue

    async def stop_beating() -> None:
        beating.cancel()
        with suppress(sa.exc.SQLAlchemyError, TimeoutError):
            await asyncio.wait_for(database.run(retire, queue.replica), 2)

    await database.run(record_beat, queue.replica)  # before any work is taken, so that a crash leaves a trace
    await queue.start(worker.handle)
    heartbeat = Heartbeat(database, queue, worker.app.pace)
    await heartbeat.beat()
    beating = asyncio.create_task(heartbeat.run())
    stack.push_async_callback(stop_beating)
    stack.push_async_callback(queue.stop, TASK_GRACE_SECONDS)
    await queue.book_stranded()
    return heartbeat
