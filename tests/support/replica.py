"""`ci-triage serve` as a process of its own, for tests and benchmarks that kill or measure it."""

import asyncio
import os
import signal
import socket
import sys
from contextlib import suppress
from pathlib import Path

import aiohttp
from prometheus_client.parser import text_string_to_metric_families

UNPACED = {"WRITE_INTERVAL_SECONDS": 0}
INHERITED = ("PATH", "HOME", "XDG_CACHE_HOME", "PYTHONPATH")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def with_clock_ahead(seconds):
    """The command for a replica whose clock is wrong."""
    shift = f"import time, time_machine; time_machine.travel(time.time() + {seconds}).start()"
    return "-c", f"{shift}; from bot.cli import main; main(['serve'])"


class Replica:
    def __init__(self, github, database_url, folder, command=("-m", "bot", "serve"), **settings):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.log = Path(folder, f"replica-{self.port}.log")
        self.database_url = database_url
        self._github = github
        self._command = command
        own = {"HOST": "127.0.0.1", "PORT": self.port, "DATABASE_URL": database_url, "TMPDIR": folder, **settings}
        inherited = {name: os.environ[name] for name in INHERITED if name in os.environ}
        self._environment = inherited | github.environment() | {name: str(value) for name, value in own.items()}

    async def __aenter__(self):
        await self.start()
        return self

    async def __aexit__(self, *_):
        await self.kill()

    async def start(self):
        with self.log.open("ab") as log:
            self.process = await asyncio.create_subprocess_exec(
                sys.executable, *self._command, env=self._environment, cwd=self.log.parent, stdout=log, stderr=log
            )
        async with asyncio.timeout(120):
            while await self.get("/healthz") is None:
                assert self.process.returncode is None, self.log.read_text()
                await asyncio.sleep(0.05)

    def receive_webhooks(self):
        self._github.webhook_url = f"{self.url}/webhook"

    async def kill(self, how=signal.SIGKILL):
        with suppress(ProcessLookupError):
            self.process.send_signal(how)
        return await self.process.wait()

    async def get(self, path):
        """The status and the text, or None if nothing listens."""
        with suppress(aiohttp.ClientError):
            async with aiohttp.request("GET", self.url + path) as response:
                return response.status, await response.text()
        return None

    async def metric(self, name):
        families = text_string_to_metric_families((await self.get("/metrics"))[1])
        return sum(sample.value for family in families for sample in family.samples if sample.name == name)

    async def drained(self):
        """Returns once all webhooks are delivered and no task is running or about to."""
        while True:
            await self._github.delivered()
            heard = len(self._github.webhooks.attempts)
            if not await self.metric("ci_triage_backlog") and heard == len(self._github.webhooks.attempts):
                return
            await asyncio.sleep(0.2)

    def children(self):
        tasks = Path(f"/proc/{self.process.pid}/task")
        return [int(pid) for listing in tasks.glob("*/children") for pid in listing.read_text().split()]

    def peak_megabytes(self):
        """The sum of the peak resident sizes of the server and its workers."""
        statuses = (Path(f"/proc/{pid}/status").read_text() for pid in (self.process.pid, *self.children()))
        return sum(int(status.partition("VmHWM:")[2].split()[0]) for status in statuses) / 1024

    def cpu_seconds(self):
        stats = (Path(f"/proc/{pid}/stat").read_text().split() for pid in (self.process.pid, *self.children()))
        return sum(int(stat[13]) + int(stat[14]) for stat in stats) / os.sysconf("SC_CLK_TCK")
