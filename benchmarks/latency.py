"""With default settings: the time from a lone failure to its comment, and what a green PR and a large matrix cost."""

import asyncio
import random
import re
import statistics
import time

from benchmarks.rig import VERSIONS, rig, writes
from tests.support.logs import COMPILE_ERROR, DISK_FULL, compile_error
from tests.support.waiting import says, until

EXIT = ["Process completed with exit code 2."]


def work(calls):
    """Leaves out the periodic look at the App's own deliveries, which no pull request causes."""
    return [call for call in calls if not call.path.startswith("/app/hook")]


async def lone_failures(github):
    times, jitter = [], random.Random(0)
    for number in range(20):
        pull = github.repository(f"acme/widgets{number}").open_pull(fork=True)
        run = pull.start_run("CI", ["linux", "mac"])
        await asyncio.sleep(1 + jitter.random())
        github.calls.clear()
        started = time.perf_counter()
        run.fail("linux", (COMPILE_ERROR, DISK_FULL)[number % 2], annotations=EXIT)
        await says(pull, "CI on")
        times.append(time.perf_counter() - started)
    print(f"lone failure: median {statistics.median(times):.2f} s, slowest {max(times):.2f} s,", end=" ")
    print(f"{len(work(github.calls))} calls in a repository not seen before")


async def new_causes(github):
    times = []
    for number in range(20):
        pull = github.repository(f"acme/gadgets{number}").open_pull()
        run = pull.start_run("CI", ["linux", "mac", "win"])
        run.fail("linux", COMPILE_ERROR, annotations=EXIT)
        await says(pull, "CI on")
        await asyncio.sleep(1)  # the pause between writes
        started = time.perf_counter()
        run.fail("mac", DISK_FULL, annotations=EXIT)
        await says(pull, "Disk full")
        times.append(time.perf_counter() - started)
    print(f"new cause: median {statistics.median(times):.2f} s, slowest {max(times):.2f} s")


async def green(github, server):
    await server.drained()
    github.calls.clear()
    pull = github.repository("acme/widgets").open_pull()
    pull.start_run("CI", [f"job {number}" for number in range(250)]).succeed_rest()
    await server.drained()
    print(f"250 passing jobs: {len(work(github.calls))} calls")


async def matrix(github, server, causes):
    github.calls.clear()
    pull = github.repository("acme/widgets").open_pull(fork=True)
    run = pull.start_run("CI", [f"job {number}" for number in range(250)])
    started = time.perf_counter()
    for number in range(250):
        run.fail(f"job {number}", compile_error(f"name{number % causes}"), annotations=EXIT)
    await until(
        lambda: pull.bot_comments and re.search(r"250 (code failures|jobs)(\*\*)?\n", pull.bot_comments[0].body)
    )
    seconds = time.perf_counter() - started
    await server.drained()
    calls = work(github.calls)
    print(f"250 failures, {causes} causes: {len(calls)} calls, {len(writes(calls))} writes, {seconds:.1f} s")


async def main(version):
    print(version)
    async with rig(version=version) as (github, server):
        await lone_failures(github)
        await new_causes(github)
        await green(github, server)
        await matrix(github, server, causes=1)
        await matrix(github, server, causes=250)


if __name__ == "__main__":
    for each in VERSIONS:
        asyncio.run(main(each))
