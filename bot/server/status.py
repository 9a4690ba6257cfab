"""GET /healthz and GET /metrics."""

from contextlib import suppress

import prometheus_client
import sqlalchemy as sa
from aiohttp import web

from bot.features.incidents import queries as incidents
from bot.metrics import BACKLOG, INCIDENTS
from bot.server.engine import Queue
from bot.server.heartbeat import Heartbeat
from bot.store import Database

BACKLOG_SECONDS = 5


def status_routes(heartbeat: Heartbeat, queue: Queue, database: Database) -> list[web.RouteDef]:
    async def health(_: web.Request) -> web.Response:
        if heartbeat.is_healthy:
            return web.json_response({"status": "ok"})
        return web.json_response({"status": "failing", "reason": "the database takes no writes"}, status=503)

    async def metrics(_: web.Request) -> web.Response:
        if heartbeat.is_healthy:
            with suppress(sa.exc.SQLAlchemyError):
                BACKLOG.set(await queue.backlog(BACKLOG_SECONDS))
                for kind, number in (await database.run(incidents.count_open)).items():
                    INCIDENTS.labels(kind).set(number)
        headers = {"content-type": prometheus_client.CONTENT_TYPE_PLAIN_0_0_4}
        return web.Response(body=prometheus_client.generate_latest(), headers=headers)

    # Google's front end may keep paths that end in z for itself.
    return [web.get("/healthz", health), web.get("/health", health), web.get("/metrics", metrics)]
