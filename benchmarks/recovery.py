"""How long work that was cut short takes to be finished, and how long SIGTERM takes while a task hangs."""

import asyncio
import signal
import time

from benchmarks.rig import rig
from tests.support.logs import COMPILE_ERROR
from tests.support.replica import Replica
from tests.support.waiting import says


async def stalled_pull(github):
    stall = github.faults.hang("GET .*/check-runs$")
    pull = github.repository("acme/widgets").open_pull()
    pull.start_run("CI", ["linux"]).fail("linux", COMPILE_ERROR)
    await stall.reached.wait()
    return pull


async def timed(what, *steps):
    started = time.perf_counter()
    for step in steps:
        await step
    print(f"{what}: {time.perf_counter() - started:.1f} s")


async def main():
    async with rig() as (github, server):
        pull = await stalled_pull(github)
        await server.kill()
        await timed("from the restart after SIGKILL to the comment", server.start(), says(pull, "CI on"))
        await stalled_pull(github)
        await timed("from SIGTERM to the exit", server.kill(signal.SIGTERM))
    async with rig("postgres") as (github, first):
        pull = await stalled_pull(github)
        first.process.send_signal(signal.SIGSTOP)  # keeps its task while the second one starts
        second = Replica(github, first.database_url, first.log.parent)
        died = time.perf_counter()
        async with second:
            await says(pull, "CI on")
        print(f"from a replica's last sign of life to another's comment: {time.perf_counter() - died:.1f} s")


if __name__ == "__main__":
    asyncio.run(main())
