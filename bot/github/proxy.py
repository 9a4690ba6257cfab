"""The proxy that the environment names. aiohttp's own `trust_env` would also hand out the logins in `.netrc`."""

from contextlib import suppress
from ipaddress import ip_address, ip_network
from urllib.request import getproxies_environment

import aiohttp
from yarl import URL

THIS_MACHINE = ("localhost", "127.0.0.0/8", "::1")  # which a proxy would take for itself


class InvalidProxySetting(aiohttp.ClientError):
    """It has no text, since the setting may hold a password."""


def proxy_for(url: URL) -> URL | None:
    """Return the proxy that HTTPS_PROXY or HTTP_PROXY names for this address, unless NO_PROXY exempts it."""
    settings = getproxies_environment()
    address = settings.get(url.scheme, "").strip()
    exempt = [*THIS_MACHINE, *settings.get("no", "").lower().replace(",", " ").split()]
    if not address or any(_covers(entry, url) for entry in exempt):
        return None
    with suppress(ValueError):
        proxy = URL(address if "://" in address else f"http://{address}")
        if proxy.scheme in ("http", "https") and proxy.host:
            return proxy
    raise InvalidProxySetting


async def through_proxy(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
    """A session's middleware. It runs again after each redirect, whose host may need the other way."""
    request.update_proxy(proxy_for(request.url), None, None)
    return await send(request)


def _covers(entry: str, url: URL) -> bool:
    """An entry is `*`, an address, a range of them, or a domain with all below it. A port may follow."""
    host = (url.raw_host or "").lower()
    with suppress(ValueError):
        return ip_address(host) in ip_network(entry, strict=False)
    domain = entry.removesuffix(f":{url.port}").lstrip("*.")
    return entry == "*" or f".{host}".endswith(f".{domain}")
