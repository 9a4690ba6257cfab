"""HTTP to a configured CI server. Credentials stay at its origin, and nothing it says leads to an internal address."""

import asyncio
import base64
import json
import socket
import time
from collections.abc import AsyncGenerator, AsyncIterator, Iterable, Mapping
from contextlib import AsyncExitStack
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import Any

import aiohttp
from yarl import URL

from bot.ci.protocol import NoLog, Unavailable, Unconfirmed
from bot.github.client import CHUNK_BYTES, DOWNLOAD_TIMEOUT, NETWORK_ERRORS, REDIRECTS, USER_AGENT, new_session
from bot.github.proxy import InvalidProxySetting, proxy_for
from bot.reads import first_bytes

READ_TIMEOUT = aiohttp.ClientTimeout(total=60, sock_connect=10)
WRITE_TIMEOUT = aiohttp.ClientTimeout(total=15, sock_connect=5)
MAX_JSON_MEGABYTES = 64
MAX_REDIRECTS = 4
CONCURRENT_READS = 8
BUSY = (429, 503)  # the request was not carried out
RESET_HEADERS = ("Retry-After", "RateLimit-Reset", "RateLimit-User-Reset")
MAX_PAUSE_SECONDS = 60
# A request that fails so has not reached its server.
NOT_SENT = (
    aiohttp.ClientConnectorError,
    aiohttp.ConnectionTimeoutError,
    aiohttp.ClientHttpProxyError,
    InvalidProxySetting,
)
LEADS_TO_IPV4 = ip_network("64:ff9b::/96")


class Refused(Unavailable):
    """A 4xx, which asking again would not change."""

    def __init__(self, reason: str, status: int) -> None:
        super().__init__(reason, temporary=False)
        self.status = status


def is_public(host: str) -> bool:
    """Whether this is an IP address on the open internet."""
    try:
        address = ip_address(host)
    except ValueError:
        return False
    if isinstance(address, IPv6Address):
        translated = IPv4Address(address.packed[-4:]) if address in LEADS_TO_IPV4 else None
        address = address.ipv4_mapped or address.sixtofour or translated or address
    is_site_local = isinstance(address, IPv6Address) and address.is_site_local
    return address.is_global and not (address.is_multicast or address.is_reserved or is_site_local)


def origin(url: URL) -> tuple[str, str | None, int | None]:
    return url.scheme, url.raw_host and url.raw_host.lower(), url.port


class Http:
    def __init__(self, session: aiohttp.ClientSession, name: str, root: str, headers: Mapping[str, str]) -> None:
        self._session = session
        self._name = name
        self._root = root
        self._origin = origin(URL(root))
        self._headers = headers
        self._turns = asyncio.Semaphore(CONCURRENT_READS)
        self._paused_until = 0.0

    async def json(self, path: str | URL, query: Mapping[str, Any] | None = None) -> Any:
        """A path is relative to the root, and percent-encoded already. An empty answer is an empty object."""
        chunks = self._get(self._url(path, query), "application/json", READ_TIMEOUT)
        async with self._turns:
            body = await first_bytes(chunks, (MAX_JSON_MEGABYTES << 20) + 1)
        if len(body) > MAX_JSON_MEGABYTES << 20:
            raise Unavailable(f"{self._name}'s answer is larger than {MAX_JSON_MEGABYTES} MB", temporary=False)
        try:
            return await asyncio.to_thread(json.loads, body.decode(errors="replace").removeprefix("\ufeff") or "{}")
        except (ValueError, RecursionError):
            raise Unavailable(f"{self._name}'s answer is not JSON") from None

    def stream(self, path: str, query: Mapping[str, Any] | None = None) -> AsyncIterator[bytes]:
        return self._get(self._url(path, query), "text/plain", DOWNLOAD_TIMEOUT)

    async def send(self, method: str, path: str, query: Mapping[str, Any] | None = None, **body: Any) -> None:
        """Ask for a rerun, once. `body` is aiohttp's `json` or `data`."""
        self._check_pause()
        url, headers = self._url(path, query), {"User-Agent": USER_AGENT, **self._headers}
        try:
            async with self._session.request(
                method, url, headers=headers, allow_redirects=False, timeout=WRITE_TIMEOUT, **body
            ) as response:
                status, location = response.status, response.headers.get("Location", "")
        except NOT_SENT:
            raise Unavailable(f"{self._name} did not answer") from None
        except NETWORK_ERRORS:
            raise Unconfirmed from None
        is_queued = status in (302, 303) and "/queue/item/" in location  # Jenkins had an equal build waiting
        if not is_queued and (status in (302, 303) or (status >= 500 and status not in BUSY)):
            raise Unconfirmed
        if not is_queued:
            self._check(response)

    def _url(self, path: str | URL, query: Mapping[str, Any] | None) -> URL:
        return path if isinstance(path, URL) else URL(f"{self._root}/{path}", encoded=True).with_query(query)

    async def _get(self, url: URL, accept: str, timeout: aiohttp.ClientTimeout) -> AsyncGenerator[bytes, None]:
        """Redirects are followed by hand, since aiohttp would pass a token's header on to another host."""
        self._check_pause()
        session, plain = self._session, {"User-Agent": USER_AGENT, "Accept": accept}
        try:
            async with AsyncExitStack() as stack:
                for _ in range(MAX_REDIRECTS + 1):
                    if session is not self._session or origin(url) != self._origin:
                        session = await stack.enter_async_context(await self._public_session(url))
                    headers = {**plain, **self._headers} if session is self._session else plain
                    request = session.get(url, headers=headers, allow_redirects=False, timeout=timeout)
                    response = await stack.enter_async_context(request)
                    if response.status not in REDIRECTS:
                        break
                    response.release()
                    url = url.join(URL(response.headers.get("Location", ""), encoded=True))
                self._check(response)
                if response.content_type == "text/html":
                    raise Unavailable(f"{self._name} answered with a web page, such as a login form", temporary=False)
                async for chunk in response.content.iter_chunked(CHUNK_BYTES):
                    yield chunk
        except (_Internal, aiohttp.NonHttpUrlClientError):
            raise Unavailable(f"{self._name} pointed to an internal address", temporary=False) from None
        except (*NETWORK_ERRORS, ValueError):
            raise Unavailable(f"{self._name} did not answer") from None

    async def _public_session(self, url: URL) -> aiohttp.ClientSession:
        """Return a session that reaches `url` only if it is on the open internet."""
        if not proxy_for(url):
            return new_session(aiohttp.TCPConnector(socket_factory=_public_socket, happy_eyeballs_delay=None))
        # The proxy looks the name up again, and may be told another address. Only a certificate would show that.
        if url.scheme != "https":
            raise Unavailable(f"{self._name} pointed to another host without HTTPS", temporary=False)
        try:
            targets = await asyncio.get_running_loop().getaddrinfo(url.raw_host, url.port)
        except OSError:
            raise Unavailable(f"{self._name} pointed to a host that the bot can't look up") from None
        if not all(is_public(str(address[0])) for *_, address in targets):
            raise _Internal
        return new_session()

    def _check_pause(self) -> None:
        if time.monotonic() < self._paused_until:
            raise Unavailable(f"{self._name}'s rate limit is spent")

    def _check(self, response: aiohttp.ClientResponse) -> None:
        status = response.status
        if status == 429:
            waits = [int(text) for name in RESET_HEADERS if (text := response.headers.get(name, "")[:12]).isdecimal()]
            self._paused_until = time.monotonic() + min(max(waits, default=0), MAX_PAUSE_SECONDS)
            raise Unavailable(f"{self._name}'s rate limit is spent")
        if status in (401, 403, 203):  # Azure answers 203 with its login page
            raise Refused(f"{self._name} refused the bot access ({status})", status)
        if status >= 500 or status == 408:
            raise Unavailable(f"{self._name} answered {status}")
        if status >= 300:
            raise Refused(f"{self._name} answered {status}", status)


def basic_auth(user: str, token: str) -> dict[str, str]:
    return {"Authorization": "Basic " + base64.b64encode(f"{user}:{token}".encode()).decode()}


async def joined_logs(logs: Iterable[AsyncIterator[bytes]]) -> AsyncIterator[bytes]:
    try:
        for index, log in enumerate(logs):
            yield b"\n" if index else b""
            async for chunk in log:
                yield chunk
    except Refused as error:
        if error.status not in (404, 410):
            raise
        raise NoLog(may_appear=error.status == 404) from None


async def text_log(text: str) -> AsyncIterator[bytes]:
    yield text.encode(errors="replace")


class _Internal(Exception):
    pass


def _public_socket(target: aiohttp.AddrInfoType) -> socket.socket:
    """Sees the very address that is about to be connected to, however its name or number was spelled."""
    family, kind, protocol, _, address = target
    if not is_public(str(address[0])):
        raise _Internal
    return socket.socket(family, kind, protocol)
