"""What large logs cost the others: another installation's small log, and the replies to webhooks."""

import argparse
import asyncio
import itertools
import random
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from benchmarks.acknowledgements import failure_requests, send
from benchmarks.rig import VERSIONS, rig
from tests.support.logs import COMPILE_ERROR
from tests.support.waiting import says, until


@contextmanager
def large_log(megabytes):
    """Lines like those of many tools, in a random order so that they are not trivial to scan or pack."""
    chance, examples = random.Random(0), Path(__file__).parents[1] / "training/examples/other.tsv"
    lines = [line + b"\n" for line in examples.read_bytes().replace(b"\t", b"\n").splitlines() if b"##[" not in line]
    with tempfile.NamedTemporaryFile() as log:
        while log.tell() < megabytes << 20:
            log.writelines(chance.choices(lines, k=20_000))
        log.write(COMPILE_ERROR.encode())
        log.flush()
        yield Path(log.name)


async def small_failure(github, owner):
    pull, started = github.repository(f"{owner}/widgets", installation=2).open_pull(), time.perf_counter()
    pull.start_run("CI", ["linux"]).fail("linux", COMPILE_ERROR)
    await says(pull, "1 code failure", 300)
    return time.perf_counter() - started


async def fairness(version, log):
    async with rig(version=version) as (github, _):
        await small_failure(github, "warm-up")
        await asyncio.sleep(2)
        alone = await small_failure(github, "first")
        github.downloads.clear()
        run = github.repository("acme/widgets").open_pull().start_run("CI", list("abcdefgh"))
        for name in "abcdefgh":
            run.fail(name, log)
        await until(lambda: len(github.downloads) == 8)
        delays = []
        for number in range(3):
            await asyncio.sleep(1)
            delays.append(await small_failure(github, f"other{number}") - alone)
        print(f"{version}: eight 100 MB logs delay another installation's comment by at most {max(delays):.2f} s")


async def replies(version, log):
    async with rig(version=version) as (github, server):
        (request,) = await failure_requests(github, 1)
        pull = github.repository("acme/widgets").open_pull()
        pull.start_run("CI", ["linux"]).fail("linux", log)
        started, commented = time.perf_counter(), asyncio.create_task(says(pull, "1 code failure", 900))
        requests = itertools.takewhile(lambda _: not commented.done(), itertools.repeat(request))
        times = await send(server.port, requests, 0.01)
        await commented
        print(
            f"{version}: a 500 MB log is in the comment after {time.perf_counter() - started:.1f} s; "
            f"slowest of {len(times)} replies {max(times) * 1000:.0f} ms; {server.peak_megabytes():.0f} MB"
        )


async def main(runs):
    with large_log(100) as log:
        for version in VERSIONS:
            await fairness(version, log)
    with large_log(500) as log:
        for _, version in itertools.product(range(runs), VERSIONS):
            await replies(version, log)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=10)
    asyncio.run(main(parser.parse_args().runs))
