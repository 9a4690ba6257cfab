"""GitHub's manifest flow: a loopback page sends the browser to GitHub, which sends it back with a code."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass

import aiohttp
from aiohttp import web
from gidgethub import GitHubException
from yarl import URL

from bot.github.errors import GitHubError, Rejected
from bot.github.payloads import Json
from bot.github.registration import Permission, Site, manifest
from bot.install import pages
from bot.install.adoption import Adopted, adopt
from bot.install.findings import inert

LOOPBACK = "127.0.0.1"
HEADERS = {
    "cache-control": "no-store",
    "content-security-policy": "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'",
}


@dataclass(frozen=True, slots=True)
class AppRequest:
    site: Site
    organisation: str | None
    name: str
    webhook_url: URL
    public: bool
    permissions: Mapping[str, Permission]


class Flow:
    def __init__(self, session: aiohttp.ClientSession, request: AppRequest, warn: Callable[[str], None]) -> None:
        self.origin = URL()
        self.adopted: asyncio.Future[Adopted] = asyncio.Future()
        self._session = session
        self._request = request
        self._warn = warn
        self._state = secrets.token_urlsafe(16)
        self._turn = asyncio.Lock()
        self._returns: set[asyncio.Task[web.Response]] = set()

    @property
    def start_url(self) -> URL:
        """Not to be guessed, since the page holds the state and other users of the machine can reach it."""
        return self.origin / self._state

    @property
    def portable_url(self) -> str:
        return pages.portable_start_page(*self._form())

    @asynccontextmanager
    async def listening(self, port: int) -> AsyncIterator[None]:
        application = web.Application()
        application.router.add_get(f"/{self._state}", self._start)
        application.router.add_get("/created", self._created, allow_head=False)
        runner = web.AppRunner(application, access_log=None, shutdown_timeout=2)
        await runner.setup()
        try:
            await web.TCPSite(runner, LOOPBACK, port).start()
            self.origin = URL.build(scheme="http", host=LOOPBACK, port=runner.addresses[0][1])
            yield
        finally:
            await asyncio.gather(*self._returns)  # even after Ctrl-C, a key that is on its way gets saved
            await runner.cleanup()

    def come_back(self, query: Mapping[str, str]) -> asyncio.Task[web.Response]:
        """Takes the query of the address that GitHub sent the browser to."""
        task = asyncio.create_task(self._finish(query.get("state", ""), query.get("code", "")))
        self._returns.add(task)
        task.add_done_callback(self._returns.discard)
        return task

    async def _start(self, _: web.Request) -> web.Response:
        return _html(pages.start_page(*self._form(), self._request.permissions.values()))

    async def _created(self, request: web.Request) -> web.Response:
        return await asyncio.shield(self.come_back(request.query))

    async def _finish(self, state: str, code: str) -> web.Response:
        if not code or not secrets.compare_digest(state.encode(errors="replace"), self._state.encode()):
            return self._refuse(400, "That address does not belong to this run of `ci-triage setup`.")
        try:
            async with self._turn:  # a code works once, and a browser may ask twice
                if not self.adopted.done():
                    self.adopted.set_result(
                        await adopt(self._session, self._request.site, code, public=self._request.public)
                    )
        except (GitHubError, GitHubException, KeyError, TypeError, ValueError) as error:
            return self._refuse(502, self._no_key(error))
        app = self.adopted.result().registration
        return _html(
            pages.message_page(f"{app.slug} is registered", "The terminal says what is next.", app.install_page)
        )

    def _no_key(self, error: Exception) -> str:
        reason = inert(error) if isinstance(error, GitHubError) else "the reply is not GitHub's"
        is_spent = isinstance(error, Rejected) and error.is_missing
        retry = "The code works once, for an hour." if is_spent else "Reload the page, or paste its address, to retry."
        return (
            f"{self._request.site.api} did not hand over the App's key ({reason}). {retry} "
            "To start again, first delete the App in GitHub's developer settings."
        )

    def _refuse(self, status: int, reason: str) -> web.Response:
        self._warn(reason)
        return _html(pages.message_page("Set-up is not finished", reason), status)

    def _form(self) -> tuple[URL, Json]:
        request = self._request
        target = (request.site.apps_page(request.organisation) / "new").with_query(state=self._state)
        return target, manifest(
            request.name,
            request.webhook_url,
            self.origin / "created",
            public=request.public,
            permissions=request.permissions,
        )


def _html(page: str, status: int = 200) -> web.Response:
    return web.Response(text=page, status=status, content_type="text/html", headers=HEADERS)
