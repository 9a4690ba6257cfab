"""One pull request with 60 jobs of 400 failed tests, without known issues and with 200. Webhooks go on meanwhile."""

import asyncio
import hmac
import multiprocessing
import time
import uuid
from concurrent.futures import ProcessPoolExecutor
from urllib.request import Request, urlopen

from benchmarks.rig import percentile, rig
from tests.support.checks import LABEL, block
from tests.support.logs import failed_tests
from tests.support.replica import UNPACED
from tests.support.runs import CONFIG
from tests.support.waiting import until

JOBS, TESTS, BLOCKS = 60, 400, 10
PROBE_SECONDS = 15


def probe(url, secret, body):
    """Return the time of each reply. It runs in a process of its own, so that the local GitHub can't delay it."""
    signature = "sha256=" + hmac.new(secret.encode(), body, "sha256").hexdigest()
    headers = {"Content-Type": "application/json", "X-GitHub-Event": "status", "X-Hub-Signature-256": signature}
    times, end = [], time.monotonic() + PROBE_SECONDS
    while (started := time.monotonic()) < end:
        urlopen(Request(url, body, headers | {"X-GitHub-Delivery": str(uuid.uuid4())})).close()
        times.append(time.monotonic() - started)
        time.sleep(0.02)
    return times


def issue_body(number):
    """Whole names, globs and patterns in turn. Every tenth issue is refused."""
    forms = ("test: tests/test_{0}.py::test_{0}", "test: '*::test_{0}'", "pattern: broker {0} is gone")
    blocks = [forms[index % 3].format(f"j{number % JOBS}_t{number + index}") for index in range(BLOCKS)]
    return "\n".join(map(block, blocks if number % 10 else [*blocks[1:], "test: 'tests/*'"]))


async def measure(issues):
    async with rig(**UNPACED) as (github, server):
        github.permissions["checks"] = "write"
        repo = github.repository("acme/widgets")
        with github.webhooks.muted():
            repo.files[CONFIG] = "merge_check: ['*']"
            for number in range(issues):
                repo.open_issue("maintainer", "Flaky", issue_body(number), [LABEL])
        github.repository("acme/other").open_pull().head.status("docs", "pending")
        await server.drained()
        status = next(each.delivery for each in github.webhooks.attempts if each.delivery.event == "status")
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            await asyncio.wrap_future(pool.submit(percentile, [0], 0))
            replies = pool.submit(probe, github.webhook_url, github.webhook_secret, status.body)
            pull, started = repo.open_pull(), time.perf_counter()
            run = pull.start_run("CI", [f"unit ({job})" for job in range(JOBS)])
            for job in range(JOBS):
                run.fail(f"unit ({job})", failed_tests(*(f"test_j{job}_t{test}" for test in range(TESTS))))
            await until(lambda: any(check.title == f"Blocked by {JOBS} jobs" for check in pull.head.checks))
            await server.drained()
            seconds, times = time.perf_counter() - started, await asyncio.wrap_future(replies)
    milliseconds = [round(1000 * percentile(times, share)) for share in (0.5, 0.99, 1)]
    print(f"{issues} issues: settled in {seconds:.1f} s; replies (median, 99%, slowest): {milliseconds} ms")
    return seconds


async def main():
    without, with_issues = await measure(0), await measure(200)
    print(f"ratio: {with_issues / without:.2f}")


if __name__ == "__main__":
    asyncio.run(main())
