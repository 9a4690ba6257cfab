import asyncio
import re

import aiohttp
from click.testing import CliRunner

from bot.cli import main

PATIENCE = 120  # only ends a test that would otherwise hang


class Running:
    def __init__(self, process):
        self.process = process
        self.output = ""

    async def prints(self, pattern):
        async with asyncio.timeout(PATIENCE):
            while not (match := re.search(pattern, self.output)):
                line = await self.process.stdout.readline()
                assert line, f"it ended without {pattern}:\n{self.output}"
                self.output += line.decode()
        return match

    async def listening(self):
        port = (await self.prints(r'"port": (\d+).*"listening"'))[1]
        return f"http://127.0.0.1:{port}"

    async def ended(self):
        async with asyncio.timeout(PATIENCE):
            self.output += (await self.process.stdout.read()).decode()
            return await self.process.wait()


async def invoke(*arguments):
    """Runs a command in this process, while the local GitHub goes on answering."""
    return await asyncio.to_thread(CliRunner().invoke, main, arguments, catch_exceptions=False)


async def fetch(url, form=None, **options):
    async with (
        aiohttp.ClientSession() as session,
        session.request("POST" if form else "GET", url, data=form, **options) as reply,
    ):
        reply.page = await reply.text()
        return reply


def assert_no_secret(output, github):
    assert github.webhook_secret not in output
    assert not any(line in output for line in github.private_key.splitlines()[1:-2])
    assert "Traceback" not in output
