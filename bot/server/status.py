"""GET /healthz and GET /metrics."""

from contextlib import suppress

import prometheus_client
import sqlalchemy as sa
from aiohttp import web

from bot.metrics import BACKLOG
from bot.server.heartbeat import Heartbeat
from bot.server.worker import Worker
from bot.store.queue import Queue

BACKLOG_SECONDS = 5


def status_routes(heartbeat: Heartbeat, queue: Queue, worker: Worker) -> list[web.RouteDef]:
    async def health(_: web.Request) -> web.Response:
        if heartbeat.is_healthy and queue.is_dispatching:
            return web.json_response({"status": "ok"})
        reason = "tasks can't be handed out" if heartbeat.is_healthy else "the database takes no writes"
        return web.json_response({"status": "failing", "reason": reason}, status=503)

    async def metrics(_: web.Request) -> web.Response:
        if heartbeat.is_healthy:
            with suppress(sa.exc.SQLAlchemyError):
                BACKLOG.set(await worker.backlog(BACKLOG_SECONDS))
        headers = {"content-type": prometheus_client.CONTENT_TYPE_PLAIN_0_0_4}
        return web.Response(body=prometheus_client.generate_latest(), headers=headers)

    # Google's front end may keep paths that end in z for itself.
    return [web.get("/healthz", health), web.get("/health", health), web.get("/metrics", metrics)]
