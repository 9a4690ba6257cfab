"""Gists, which an installation's token may not read."""

from contextlib import suppress

import aiohttp
from yarl import URL

from bot.github.client import Client, FixedToken
from bot.github.errors import Rejected, Unreachable
from bot.reads import first_bytes

MAX_BYTES = 10 << 20  # the most that GitHub serves of a gist's file
RAW_HOSTS = {"https://api.github.com": "https://gist.githubusercontent.com"}


class Gists:
    def __init__(self, session: aiohttp.ClientSession, api_url: str) -> None:
        self._client = Client(session, api_url, FixedToken())
        self._raw_host = RAW_HOSTS.get(api_url)

    async def text(self, owner: str, gist_id: str) -> str:
        """Its first file. The API allows 60 anonymous calls an hour, so the raw address is tried first."""
        if self._raw_host:
            with suppress(Rejected, Unreachable):
                return await self._download(URL(self._raw_host) / owner / gist_id / "raw")
        gist = await self._client.getitem("/gists/{id}", {"id": gist_id})
        for file in gist["files"].values():
            return (
                await self._download(URL(file["raw_url"], encoded=True)) if file["truncated"] else str(file["content"])
            )
        return ""

    async def _download(self, url: URL) -> str:
        content = await first_bytes(self._client.fetch(url), MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise Rejected(413, "the gist is too large")
        return content.decode(errors="replace")
