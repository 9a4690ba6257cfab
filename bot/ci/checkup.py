"""Tries each configured CI server, for `ci-triage doctor`."""

import asyncio

import aiohttp

from bot.ci.http import Refused
from bot.ci.protocol import Unavailable
from bot.ci.remote import RemoteSystem
from bot.ci.servers import Server
from bot.ci.systems import remote_systems
from bot.settings.ci import CiSettings

PATIENCE_SECONDS = 15


async def check_servers(session: aiohttp.ClientSession, settings: CiSettings) -> list[tuple[str, str | None]]:
    """Each server's name, and its problem with how to mend it."""
    servers = [(system, server) for system in remote_systems(session, settings) for server in system.servers]
    problems = await asyncio.gather(*(_problem(system, server, settings) for system, server in servers))
    return [
        (f"{system.name} at {server.settings.url}", found)
        for (system, server), found in zip(servers, problems, strict=True)
    ]


async def _problem(system: RemoteSystem, server: Server, settings: CiSettings) -> str | None:
    def setting(name: str) -> str:
        return (
            f"its `{name}` in CI_SERVERS" if server.settings in settings.ci_servers else f"{system.kind}_{name}".upper()
        )

    try:
        await asyncio.wait_for(server.http.json(system.probe), PATIENCE_SECONDS)
    except TimeoutError:
        return f"no answer in {PATIENCE_SECONDS} s. Check {setting('url')}, and that this machine can reach it."
    except Unavailable as error:
        if not (isinstance(error, Refused) and error.status in (203, 401, 403)):
            return f"{error}. Check {setting('url')}, and that this machine can reach it."
        if server.settings.token:
            return f"{error}. Check that {setting('token')} is an API token that has not expired and may read builds."
        if system.kind in ("jenkins", "buildkite"):  # the others show public projects to anyone
            return f"{error}. Set {setting('token')}."
    return None
