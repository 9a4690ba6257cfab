"""The App itself: its identity, its webhook deliveries, and a client for each installation."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from email.utils import parsedate_to_datetime
from typing import Any

import aiohttp
import jwt
import stamina
from cachetools import LRUCache, TTLCache

from bot.github.client import Client
from bot.github.errors import Rejected, Uninstalled, Unreachable
from bot.github.limits import WritePace
from bot.github.replies import Reply, ReplyCache
from bot.github.repository import RepositoryAPI
from bot.model import Repository

MAX_INSTALLATIONS = 1000
JWT_SECONDS = 7 * 60
DRIFT_SECONDS = 60  # between this clock and GitHub's, which a signature allows for
TOKEN_SECONDS = 55 * 60
REPLICATION_SECONDS = 5  # for which GitHub may refuse a token that it has just made


@dataclass(frozen=True, slots=True)
class Delivery:
    id: int
    guid: str
    time: datetime
    status: int
    event: str
    action: str | None
    is_repeat: bool


class App:
    def __init__(
        self, session: aiohttp.ClientSession, base_url: str, app_id: str, private_key: str, write_interval: float = 1
    ) -> None:
        self.id = app_id
        self._description: Any = None
        self.pace = WritePace(write_interval)
        signature = _Signature(app_id, private_key)
        self.client = Client(session, base_url, signature)
        self._paced_client = Client(
            session,
            base_url,
            signature,
            pace=self.pace,
            cache=ReplyCache(0),
            versions=self.client.versions,
        )
        self._installations: LRUCache[int, Client] = LRUCache(MAX_INSTALLATIONS)
        self._replies = ReplyCache()

    def installation(self, installation: int) -> Client:
        if installation not in self._installations:
            self._installations[installation] = Client(
                self.client.session,
                self.client.base_url,
                _InstallationToken(self.client, installation),
                pace=self.pace,
                cache=self._replies,
                cache_key=installation,
                versions=self.client.versions,
            )
        return self._installations[installation]

    def repository(self, repository: Repository) -> RepositoryAPI:
        return RepositoryAPI(self.installation(repository.installation), repository, self.id)

    async def describe(self) -> Any:
        self._description = self._description or await self.client.getitem("/app")
        return self._description

    async def owner(self) -> str:
        """In lower case."""
        return str(((await self.describe()).get("owner") or {}).get("login", "")).lower()

    @property
    def known_login(self) -> str | None:
        """The login, if it costs no call."""
        return f"{self._description['slug']}[bot]" if self._description else None

    @property
    def may_write_checks(self) -> bool:
        """Assumed until the App has been described."""
        return not self._description or self._description.get("permissions", {}).get("checks") == "write"

    @property
    def hears_pushes(self) -> bool:
        """Likewise."""
        return not self._description or "push" in self._description.get("events", ())

    async def login(self) -> str | None:
        """The name under which the App comments and labels."""
        await self.describe()
        return self.known_login

    async def deliveries(self) -> AsyncIterator[Delivery]:
        """The last three days' attempts to deliver a webhook, newest first."""
        async for item in self._paced_client.getiter("/app/hook/deliveries?per_page=100"):
            delivered = datetime.fromisoformat(item["delivered_at"])
            details = (item[key] for key in ("status_code", "event", "action", "redelivery"))
            yield Delivery(item["id"], item["guid"], delivered, *details)

    async def redeliver(self, delivery_id: int) -> None:
        await self._paced_client.post(f"/app/hook/deliveries/{delivery_id}/attempts", data=b"")


class _Signature:
    def __init__(self, app_id: str, private_key: str) -> None:
        self._app_id = app_id
        self._private_key = private_key
        self._cache: TTLCache[None, str] = TTLCache(1, JWT_SECONDS, time.time)
        self._lag = 0.0  # by which this clock is behind GitHub's

    async def token(self) -> str:
        if (signed := self._cache.get(None)) is None:
            # Loading the key takes long enough to delay a webhook's reply.
            signed = self._cache[None] = await asyncio.to_thread(self._sign, int(time.time() + self._lag))
        return signed

    def distrust(self, token: str | None, refusal: Reply) -> bool:
        """GitHub judges a signature's times by its own clock, which its reply shows."""
        self._cache.clear()
        with suppress(KeyError, ValueError):
            self._lag = parsedate_to_datetime(refusal.headers["date"]).timestamp() - time.time()
        return abs(self._lag) > DRIFT_SECONDS / 2

    def _sign(self, now: int) -> str:
        claims = {"iat": now - DRIFT_SECONDS, "exp": now + JWT_SECONDS + 2 * DRIFT_SECONDS, "iss": self._app_id}
        return jwt.encode(claims, self._private_key, algorithm="RS256")


class _InstallationToken:
    def __init__(self, app_client: Client, installation: int) -> None:
        self._app_client = app_client
        self._installation = installation
        self._cache: TTLCache[None, str] = TTLCache(1, TOKEN_SECONDS, time.time)
        self._doubted_since: float | None = None
        self._made = 0.0
        self._lock = asyncio.Lock()

    async def token(self) -> str:
        async with self._lock:
            if (token := self._cache.get(None)) is None:
                token = self._cache[None] = await self._create()
                self._made, self._doubted_since = time.time(), None
            return token

    def distrust(self, token: str | None, refusal: Reply) -> bool:
        if token == self._cache.get(None):
            now = time.time()
            self._doubted_since = self._doubted_since or now
            if now - self._made > REPLICATION_SECONDS or now - self._doubted_since > 0.5:
                self._cache.clear()
        return True

    @stamina.retry(on=Unreachable, attempts=3, wait_initial=0.2, wait_jitter=0.1)
    async def _create(self) -> str:
        try:
            reply = await self._app_client.post(f"/app/installations/{self._installation}/access_tokens", data=b"")
        except Rejected as error:
            if error.status == 404 and await self._is_app_known():
                raise Uninstalled(f"installation {self._installation} is gone") from None
            # Not Rejected: callers would take it for GitHub's answer about what they asked for.
            raise Unreachable(f"no installation token: {error}") from None
        return str(reply["token"])

    async def _is_app_known(self) -> bool:
        """A wrong App id, or a proxy in front of GitHub, gives 404 too."""
        with suppress(Rejected):
            return bool(await self._app_client.getitem("/app"))
        return False
