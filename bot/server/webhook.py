"""POST /webhook: verify, store, acknowledge."""

import asyncio
from typing import Any

import orjson
import sqlalchemy as sa
from aiohttp import web
from gidgethub import BadRequest, ValidationFailure, sansio

from bot.github.events import MalformedEvent, parse_event
from bot.logs import log
from bot.metrics import DELIVERIES
from bot.server.intake import Intake

MAX_BODY = 25 << 20  # GitHub sends nothing larger
STORE_SECONDS = 8  # GitHub waits for 10
MAX_DELIVERY_ID = 100


class Webhook:
    def __init__(self, intake: Intake, secret: str) -> None:
        self._intake = intake
        self._secret = secret

    async def handle(self, request: web.Request) -> web.Response:
        outcome, status, text = await self._receive(request)
        DELIVERIES.labels(outcome).inc()
        if status >= 400:
            log.warning("delivery refused", delivery=_delivery_id(request), status=status, reason=text)
        return web.Response(status=status, text=text)

    async def _receive(self, request: web.Request) -> tuple[str, int, str]:
        try:
            name, payload = self._open(request, await request.read())
        except (ValidationFailure, TypeError):  # the latter for a signature that is not ASCII
            return "unsigned", 401, "The signature is missing or wrong."
        except KeyError:
            return "malformed", 400, "An X-GitHub header is missing."
        except (BadRequest, ValueError, LookupError, RecursionError, web.RequestPayloadError):
            return "malformed", 400, "The body is not JSON, nor a form with JSON as its payload."
        try:
            event = parse_event(name, payload)
            async with asyncio.timeout(STORE_SECONDS):
                is_stored = event is not None and await self._intake.take(_delivery_id(request), event)
        except (sa.exc.OperationalError, sa.exc.InternalError, sa.exc.TimeoutError, TimeoutError, asyncio.QueueFull):
            return "unstored", 503, "The database did not take the event."
        except MalformedEvent as error:
            return "malformed", 400, ascii(str(error))[1:-1]
        except (sa.exc.IntegrityError, sa.exc.DataError, OverflowError):
            return "malformed", 400, "The payload holds a value that GitHub never sends."
        except Exception:
            log.exception("delivery could not be stored", delivery=_delivery_id(request))
            return "unstored", 503, "The event could not be stored."
        return ("stored", 202, "Stored.") if is_stored else ("ignored", 200, "Nothing to do.")

    def _open(self, request: web.Request, body: bytes) -> tuple[str, Any]:
        """gidgethub reads any form of delivery, but the usual one is read three times as fast without it."""
        headers = request.headers
        if headers.get("content-type") == "application/json" and (signature := headers.get("x-hub-signature-256")):
            sansio.validate_event(body, signature=signature, secret=self._secret)
            return headers["x-github-event"], orjson.loads(body)
        received = sansio.Event.from_http(headers, body, secret=self._secret)
        return received.event, received.data


def _delivery_id(request: web.Request) -> str:
    return request.headers.get("x-github-delivery", "")[:MAX_DELIVERY_ID].encode("ascii", "replace").decode()
