"""gidgethub's client, made safe to leave running: credentials, redirects, retries, limits and a cache."""

import asyncio
import json
import re
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing, suppress
from dataclasses import dataclass
from typing import Any, Protocol

import aiohttp
import stamina
from cachetools import LRUCache
from gidgethub import abc, sansio
from yarl import URL

from bot.github.errors import RateLimited, Rejected, Unreachable
from bot.github.limits import LONGEST_WAIT, Limits, Need, WritePace
from bot.github.proxy import through_proxy
from bot.github.replies import Reply, ReplyCache
from bot.metrics import GITHUB_CALLS

USER_AGENT = "ci-triage"
JSON_HEADERS = {**sansio.create_headers(USER_AGENT), "content-type": "application/json"}
API_VERSIONS = ("2026-03-10", "2022-11-28")  # an Enterprise Server may have only the second
API_TIMEOUT = aiohttp.ClientTimeout(total=15, sock_connect=5)
DOWNLOAD_TIMEOUT = aiohttp.ClientTimeout(total=900, sock_connect=10, sock_read=30)
NETWORK_ERRORS = (aiohttp.ClientError, TimeoutError)
REDIRECTS = (301, 302, 303, 307, 308)
MAX_REDIRECTS = 3
CONCURRENT_CALLS = 8
CHUNK_BYTES = 256 << 10
FIRST_422_WAIT = 5
LASTING_422 = re.compile(rb"too long|blank|missing_field|invalid", re.IGNORECASE)


class Credentials(Protocol):
    async def token(self) -> str | None: ...

    def distrust(self, token: str | None, refusal: Reply) -> bool:
        """Note that GitHub refused `token`, and tell whether another try can help."""


@dataclass(frozen=True)
class FixedToken:
    secret: str | None = None

    async def token(self) -> str | None:
        return self.secret

    def distrust(self, token: str | None, refusal: Reply) -> bool:
        return False


class _NotAdmitted(Unreachable):
    """The request had no effect, so even a POST can be sent again."""


def new_session(connector: aiohttp.TCPConnector | None = None) -> aiohttp.ClientSession:
    """Without cookies, which would pass between the installations and servers that share it."""
    return aiohttp.ClientSession(connector=connector, cookie_jar=aiohttp.DummyCookieJar(), middlewares=[through_proxy])


class Client(abc.GitHubAPI):
    def __init__(
        self,
        session: aiohttp.ClientSession,
        base_url: str,
        credentials: Credentials,
        *,
        pace: WritePace | None = None,
        cache: ReplyCache | None = None,
        cache_key: int = 0,
        versions: list[str] | None = None,
    ) -> None:
        """`versions` are those of the API that the server has not refused. Its clients can share the list."""
        super().__init__(USER_AGENT, base_url=base_url)
        self.session = session
        self.calls = 0
        self.limits = Limits(pace or WritePace())
        self.versions = list(API_VERSIONS) if versions is None else versions
        self._credentials = credentials
        self._too_fast: LRUCache[URL, int] = LRUCache(1000)  # how often in a row each comment route has said so
        self._replies = ReplyCache() if cache is None else cache
        self._cache_key = cache_key
        self._origin = URL(base_url).origin()
        self._turns = asyncio.Semaphore(CONCURRENT_CALLS)

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def query(self, query: str, **variables: Any) -> Any:
        """Reads through GraphQL. What does not exist is None in the result."""
        url = f"{self.base_url.rstrip('/').removesuffix('/v3')}/graphql"
        body = json.dumps({"query": query, "variables": variables}).encode()
        reply = json.loads((await self._exchange("POST", url, JSON_HEADERS, body, follow=())).body)
        for error in reply.get("errors", ()):
            if error.get("type") == "FORBIDDEN":
                raise Rejected(403, error["message"])
            if error.get("type") != "NOT_FOUND":
                raise Unreachable(f"GitHub could not answer a query: {error.get('message')}")
        return reply["data"]

    async def create(self, path: str, variables: Mapping[str, Any], data: object) -> bool:
        """A POST that is safe to repeat. False if what it makes was there already."""
        url = sansio.format_url(path, variables, base_url=self.base_url)
        return (await self._request("POST", url, JSON_HEADERS, json.dumps(data).encode()))[0] == 201

    async def download(self, path: str, variables: Mapping[str, Any]) -> AsyncGenerator[bytes, None]:
        """Stream what a route redirects to, wherever that is, without credentials."""
        url = sansio.format_url(path, variables, base_url=self.base_url)
        reply = await self._exchange("GET", url, sansio.create_headers(USER_AGENT), b"", follow=(301, 307, 308))
        if reply.status not in REDIRECTS:
            yield reply.body
            return
        async with aclosing(self.fetch(_target(URL(url, encoded=True), reply))) as chunks:
            async for chunk in chunks:
                yield chunk

    async def fetch(self, url: URL) -> AsyncGenerator[bytes, None]:
        """Stream a URL that GitHub gave out, without credentials. It may be signed, so no error names it."""
        try:
            async with self.session.get(url, timeout=DOWNLOAD_TIMEOUT) as response:
                if response.status in (404, 410):
                    raise Rejected(response.status, "the file is missing")
                if response.status != 200:
                    raise Unreachable(f"GitHub's file store answered {response.status}")
                async for chunk in response.content.iter_chunked(CHUNK_BYTES):
                    yield chunk
        except NETWORK_ERRORS as error:
            raise Unreachable(f"the download failed: {type(error).__name__}") from None

    async def _request(
        self, method: str, url: str, headers: Mapping[str, str], body: bytes = b""
    ) -> tuple[int, Mapping[str, str], bytes]:
        key = self._cache_key, url
        known = self._replies.get(key) if method == "GET" else None
        if known:
            headers = {**headers, "if-none-match": known.headers["etag"]}
        reply = await self._exchange(method, url, headers, body, follow=REDIRECTS)
        if reply.status == 304 and known:
            reply = known
        elif reply.status >= 300:
            raise Rejected(reply.status, "a redirect that leaves the API")
        elif method == "GET":
            self._replies.keep(key, reply)
        return reply.status, reply.headers, reply.body

    async def _exchange(
        self, method: str, url: str, headers: Mapping[str, str], body: bytes, follow: tuple[int, ...]
    ) -> Reply:
        """Redirects are followed by hand, since aiohttp would turn a redirected POST into a GET."""
        address = URL(url, encoded=True)
        if address.origin() != self._origin:
            raise Rejected(400, "a link that leaves the API")
        send = stamina.retry(
            on=_NotAdmitted if method == "POST" else Unreachable, attempts=4, wait_initial=0.2, wait_jitter=0.1
        )(self._send)
        for _ in range(MAX_REDIRECTS):
            reply = await send(method, address, headers, body)
            if reply.status not in follow or (address := _target(address, reply)).origin() != self._origin:
                break
        return reply

    async def _send(self, method: str, url: URL, headers: Mapping[str, str], body: bytes) -> Reply:
        need = _need(method, url)
        await self.limits.admit(need)
        token = await self._credentials.token()
        async with self._turns:
            self.limits.refuse_if_paused(need)  # GitHub may have refused another call while this one waited
            reply = await self._call_in_known_version(method, url, {**headers, **_authorisation(token)}, body)
            self.limits.observe(need, reply.status, reply.headers, reply.body)
        if reply.status == 401 and self._credentials.distrust(token, reply):
            raise _NotAdmitted("GitHub refused the token")
        if reply.status >= 500:
            raise Unreachable(f"GitHub answered {reply.status}")
        refusals = self._too_fast.pop(url, 0) if need is not Need.READ else 0
        makes_content = need is not Need.READ and {"comments", "issues"} & {*url.parts[-2:]}
        if reply.status == 422 and makes_content and not LASTING_422.search(reply.body):
            self._too_fast[url] = refusals + 1
            raise RateLimited(min(FIRST_422_WAIT * 2**refusals, LONGEST_WAIT))
        if reply.status >= 400:
            raise Rejected(reply.status, _message(reply.body))
        return reply

    async def _call_in_known_version(self, method: str, url: URL, headers: Mapping[str, str], body: bytes) -> Reply:
        """Once every version has been refused, the server is left to choose."""
        for version in list(self.versions):
            reply = await self._call(method, url, {**headers, "x-github-api-version": version}, body)
            if not _refuses_version(reply):
                return reply
            with suppress(ValueError):
                self.versions.remove(version)
        if _refuses_version(reply := await self._call(method, url, headers, body)):
            self.versions[:] = API_VERSIONS
            raise Unreachable("GitHub accepts no version of its API that this version of ci-triage knows")
        return reply

    async def _call(self, method: str, url: URL, headers: Mapping[str, str], body: bytes) -> Reply:
        self.calls += 1
        try:
            async with self.session.request(
                method, url, headers=headers, data=body or None, allow_redirects=False, timeout=API_TIMEOUT
            ) as response:
                reply = Reply(response.status, response.headers, await response.read())
        except NETWORK_ERRORS as error:
            GITHUB_CALLS.labels(method, "none").inc()
            raise Unreachable(f"GitHub did not answer: {type(error).__name__}") from None
        GITHUB_CALLS.labels(method, str(reply.status)).inc()
        return reply


def _need(method: str, url: URL) -> Need:
    if method == "GET" or url.name == "graphql":
        return Need.READ
    if url.name == "attempts":
        return Need.REDELIVERY
    is_urgent = url.name != "reactions" if method == "POST" else url.parent.name == "check-runs"
    return Need.URGENT_WRITE if is_urgent else Need.ROUTINE_WRITE


def _authorisation(token: str | None) -> dict[str, str]:
    return {"authorization": f"Bearer {token}"} if token else {}


def _refuses_version(reply: Reply) -> bool:
    """With 400 if the server lacks the version, and with 410 once it is retired."""
    return reply.status in (400, 410) and b"version" in reply.body.lower()


def _target(url: URL, redirect: Reply) -> URL:
    return url.join(URL(redirect.headers.get("location", ""), encoded=True))


def _message(body: bytes) -> str:
    try:
        return str(json.loads(body)["message"])
    except (ValueError, KeyError, TypeError):
        return "no reason given"
