"""Starts and stops the App's parts, in order."""

import asyncio
import uuid
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass

import aiohttp
import sqlalchemy as sa
from aiohttp import web

from bot.ci.systems import Systems
from bot.github.app import App
from bot.github.client import new_session
from bot.scanner import Scanner
from bot.server.configs import Configs
from bot.server.diagnoser import Diagnoser
from bot.server.heartbeat import Heartbeat
from bot.server.intake import Intake
from bot.server.rests import Rests
from bot.server.services import Services
from bot.server.status import status_routes
from bot.server.webhook import MAX_BODY, Webhook
from bot.server.worker import RECURRING, Worker
from bot.settings.app import Settings
from bot.store import replicas, tasks
from bot.store.database import Database
from bot.store.queue import Queue
from bot.store.tasks import Mark, Task

# Together well within the 30 s that Heroku allows after SIGTERM.
REPLY_GRACE_SECONDS = 3
TASK_GRACE_SECONDS = 5


@dataclass(frozen=True)
class Running:
    services: Services
    worker: Worker
    port: int


@asynccontextmanager
async def running_app(settings: Settings) -> AsyncIterator[Running]:
    assert settings.github_webhook_secret
    async with AsyncExitStack() as stack:
        services = await _services(settings, stack)
        worker = Worker(services)
        heartbeat = await _start_work(services, worker, stack)
        application = web.Application(client_max_size=MAX_BODY)
        webhook = Webhook(Intake(services), settings.github_webhook_secret.get_secret_value())
        application.router.add_post("/webhook", webhook.handle)
        application.add_routes(status_routes(heartbeat, services.queue, worker))
        runner = web.AppRunner(
            application, access_log=None, shutdown_timeout=REPLY_GRACE_SECONDS, auto_decompress=False
        )
        await runner.setup()
        stack.push_async_callback(runner.cleanup)
        await web.TCPSite(runner, settings.host, settings.port, backlog=1024).start()
        # Only now, so that the deliveries that are asked for again find the port open.
        await services.database.run(tasks.mark, [Mark(Task(kind)) for kind in RECURRING])
        yield Running(services, worker, runner.addresses[0][1])


async def _services(settings: Settings, stack: AsyncExitStack) -> Services:
    assert settings.github_app_id
    database = Database(settings.database_url.get_secret_value())
    stack.callback(database.close)
    scanner = stack.enter_context(Scanner(settings.scan_workers, settings.max_log_megabytes))
    database.migrate()
    connector = aiohttp.TCPConnector(limit=0)  # each client bounds its own calls, so that none starves another
    session = await stack.enter_async_context(new_session(connector))
    key, interval = settings.private_key(), settings.write_interval_seconds
    app = App(session, settings.github_api_url, settings.github_app_id, key, interval)
    systems = Systems(session, settings, app=app)
    diagnoser = Diagnoser(database, systems, scanner)
    stack.callback(diagnoser.cancel)
    queue, configs = Queue(database, uuid.uuid4().hex), Configs(database, settings.config_seconds)
    return Services(settings, database, queue, app, systems, configs, diagnoser, Rests(settings.settle_seconds))


async def _start_work(services: Services, worker: Worker, stack: AsyncExitStack) -> Heartbeat:
    database, queue = services.database, services.queue

    async def retire() -> None:
        beating.cancel()
        with suppress(sa.exc.SQLAlchemyError, TimeoutError):
            await asyncio.wait_for(database.run(replicas.retire, queue.replica), 2)

    await database.run(replicas.beat, queue.replica)  # before any work is taken, so that a crash leaves a trace
    await queue.start(worker.handle)
    heartbeat = Heartbeat(database, queue)
    await heartbeat.beat()
    beating = asyncio.create_task(heartbeat.run())
    stack.push_async_callback(retire)
    stack.push_async_callback(queue.stop, TASK_GRACE_SECONDS)
    return heartbeat
