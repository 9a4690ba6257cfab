"""Starts and stops the App's parts, in order."""

import asyncio
import uuid
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress

import aiohttp
import prometheus_client
import sqlalchemy as sa
from aiohttp import web

from bot.ci.systems import Systems
from bot.github.app import App
from bot.metrics import BACKLOG
from bot.scanner import Scanner
from bot.server.configs import Configs
from bot.server.diagnoser import Diagnoser
from bot.server.heartbeat import Heartbeat
from bot.server.intake import Intake
from bot.server.services import Services
from bot.server.tasks import Task
from bot.server.webhook import MAX_BODY, Webhook
from bot.server.worker import RECURRING, Worker
from bot.settings import Settings
from bot.store import replicas
from bot.store.database import Database
from bot.store.queue import Mark, Queue

# Together well within the 30 s that Heroku allows after SIGTERM.
REPLY_GRACE_SECONDS = 3
TASK_GRACE_SECONDS = 5


@asynccontextmanager
async def running_app(settings: Settings) -> AsyncIterator[tuple[Services, int]]:
    """Yields the services, and the port that is being listened on."""
    assert settings.github_webhook_secret
    async with AsyncExitStack() as stack:
        services = await _services(settings, stack)
        heartbeat = await _start_work(services, stack)
        application = web.Application(client_max_size=MAX_BODY)
        webhook = Webhook(Intake(services), settings.github_webhook_secret.get_secret_value())
        application.router.add_post("/webhook", webhook.handle)
        _add_status_routes(application, services, heartbeat)
        runner = web.AppRunner(
            application, access_log=None, shutdown_timeout=REPLY_GRACE_SECONDS, auto_decompress=False
        )
        await runner.setup()
        stack.push_async_callback(runner.cleanup)
        await web.TCPSite(runner, settings.host, settings.port, backlog=1024).start()
        # Only now, so that the deliveries that are asked for again find the port open.
        await services.database.run(services.queue.mark, [Mark(Task(kind).key) for kind in RECURRING])
        yield services, runner.addresses[0][1]


async def _services(settings: Settings, stack: AsyncExitStack) -> Services:
    assert settings.github_app_id
    database = Database(settings.database_url.get_secret_value())
    stack.callback(database.close)
    scanner = stack.enter_context(Scanner(settings.scan_workers, settings.max_log_megabytes))
    database.migrate()
    connector = aiohttp.TCPConnector(limit=0)  # each client bounds its own calls, so that none starves another
    session = aiohttp.ClientSession(connector=connector, cookie_jar=aiohttp.DummyCookieJar())
    await stack.enter_async_context(session)
    key, interval = settings.private_key(), settings.write_interval_seconds
    app = App(session, settings.github_api_url, settings.github_app_id, key, interval)
    systems = Systems(session, settings)
    diagnoser = Diagnoser(database, systems, scanner)
    stack.callback(diagnoser.cancel)
    queue, configs = Queue(database, uuid.uuid4().hex), Configs(database, settings.config_seconds)
    return Services(settings, database, queue, app, systems, configs, diagnoser)


async def _start_work(services: Services, stack: AsyncExitStack) -> Heartbeat:
    database, queue = services.database, services.queue

    async def retire() -> None:
        beating.cancel()
        with suppress(sa.exc.SQLAlchemyError, TimeoutError):
            await asyncio.wait_for(database.run(replicas.retire, queue.replica), 2)

    await database.run(replicas.beat, queue.replica)  # before any work is taken, so that a crash leaves a trace
    await queue.start(Worker(services).handle)
    heartbeat = Heartbeat(database, queue)
    await heartbeat.beat()
    beating = asyncio.create_task(heartbeat.run())
    stack.push_async_callback(retire)
    stack.push_async_callback(queue.stop, TASK_GRACE_SECONDS)
    return heartbeat


def _add_status_routes(application: web.Application, services: Services, heartbeat: Heartbeat) -> None:
    async def health(_: web.Request) -> web.Response:
        if heartbeat.is_healthy:
            return web.json_response({"status": "ok"})
        return web.json_response({"status": "failing", "reason": "the database takes no writes"}, status=503)

    async def metrics(_: web.Request) -> web.Response:
        if heartbeat.is_healthy:
            with suppress(sa.exc.SQLAlchemyError):
                BACKLOG.set(await services.queue.backlog())
        headers = {"content-type": prometheus_client.CONTENT_TYPE_PLAIN_0_0_4}
        return web.Response(body=prometheus_client.generate_latest(), headers=headers)

    application.router.add_get("/healthz", health)
    application.router.add_get("/health", health)  # Google's front end may keep paths that end in z for itself
    application.router.add_get("/metrics", metrics)
