"""GET /report: the health report, for whoever knows REPORT_PASSWORD."""

import asyncio
import hmac
from base64 import b64decode
from contextlib import closing
from datetime import UTC, datetime

import sqlalchemy as sa
from aiohttp import web

from bot.features.report.page import render_page
from bot.features.report.queries import DEFAULT_DAYS, MOST_DAYS, UnknownRepository, read_health, repositories_named
from bot.settings.app import Settings
from bot.store import Database

HEADERS = {
    "cache-control": "no-store",
    "content-security-policy": "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'",
}


def report_routes(settings: Settings) -> list[web.RouteDef]:
    if not settings.report_password:
        return []
    password, one_at_a_time = settings.report_password.get_secret_value().encode(), asyncio.Lock()

    async def report(request: web.Request) -> web.Response:
        if not hmac.compare_digest(_given_password(request), password):
            raise web.HTTPUnauthorized(headers={"www-authenticate": 'Basic realm="ci-triage", charset="UTF-8"'})
        days = request.query.get("days", str(DEFAULT_DAYS))
        if not (days.isdecimal() and len(days) < 9 and 1 <= int(days) <= MOST_DAYS):
            raise web.HTTPBadRequest(text=f"days must be a number from 1 to {MOST_DAYS}")
        async with one_at_a_time:
            page = await asyncio.to_thread(_page, settings, request.query.getall("repo", []), int(days))
        return web.Response(
            body=page.encode(errors="replace"), content_type="text/html", charset="utf-8", headers=HEADERS
        )

    return [web.get("/report", report)]


def _given_password(request: web.Request) -> bytes:
    """Any user name will do."""
    scheme, _, credentials = request.headers.get("authorization", "").partition(" ")
    try:
        return b64decode(credentials).partition(b":")[2] if scheme.lower() == "basic" else b""
    except ValueError:
        return b""


def _page(settings: Settings, names: list[str], days: int) -> str:
    """On a connection of its own, since it reads for seconds and webhooks can't wait."""
    try:
        with closing(Database(settings.database_url.get_secret_value())) as database:
            chosen = database.transact(repositories_named, names)
            return render_page(database.transact(read_health, chosen, days, datetime.now(UTC)))
    except UnknownRepository as error:
        raise web.HTTPNotFound(text=str(error)) from None
    except sa.exc.SQLAlchemyError:
        raise web.HTTPServiceUnavailable(text="the database can't be read") from None
