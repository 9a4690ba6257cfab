"""The server as a real process: killed, stopped, doubled, and cut off from its database."""

import asyncio
import json
import os
import re
import resource
import signal
from pathlib import Path

import pytest

from benchmarks.faults import differences
from tests.conftest import require_postgres
from tests.support import pgbouncer
from tests.support.logs import COMPILE_ERROR, DISK_FULL
from tests.support.postgres import Postgres
from tests.support.replica import UNPACED, Replica
from tests.support.waiting import body, says, until

pytestmark = pytest.mark.thorough

QUICK = {"SETTLE_SECONDS": 0, "SCAN_WORKERS": 1, "RECOVERY_SECONDS": 6, **UNPACED}


@pytest.fixture
async def server(github, database_url, tmp_path):
    async with Replica(github, database_url, tmp_path, **QUICK) as replica:
        replica.receive_webhooks()
        yield replica


@pytest.fixture(params=["postgres", "pgbouncer"])
def shared_url(request, postgres):
    """Of a new database that several replicas can use."""
    if request.param == "postgres":
        yield postgres.new_database()
        return
    if not pgbouncer.program():
        (pytest.fail if os.environ.get("REQUIRE_POSTGRES") else pytest.skip)("PgBouncer is not installed")
    with pgbouncer.PgBouncer(postgres) as pooler:
        yield pooler.new_database()


def errors(replica):
    return [line for line in replica.log.read_text().splitlines() if '"level": "error"' in line]


def failed_run(repo, log=DISK_FULL):
    pull = repo.open_pull(fork=True)
    run = pull.start_run("CI", ["linux"])
    run.fail("linux", log)
    return pull, run


def is_alive(pid):
    stat = Path(f"/proc/{pid}/stat")
    return stat.exists() and stat.read_text().split()[2] != "Z"


async def health_becomes(server, status):
    async with asyncio.timeout(60):
        while (await server.get("/healthz"))[0] != status:
            await asyncio.sleep(0.1)


async def test_a_kill_at_any_write_loses_nothing_and_repeats_nothing(server, github):
    """Each pull request is stopped at another step, before or after it takes effect, and one kill cuts them all."""
    steps = [
        "GET .*/logs",
        "POST .*/comments",
        "POST .*/rerun",
        "DELETE .*/labels",
        "POST .*/reactions",
    ]
    stories, stalls = [], []
    for number, (step, after) in enumerate((step, after) for step in steps for after in (False, True)):
        repo = github.repository(f"org{number}/widgets", installation=number + 1)
        is_asked, is_labelled = "reactions" in step, "labels" in step
        repo.files[".github/ci-triage.yml"] = f"auto_retest: {not (is_asked or is_labelled)}\n"
        stalls.append(github.faults.hang(step.replace(" ", f" /repos/org{number}/"), after=after))
        pull, run = failed_run(repo)
        if is_labelled:
            pull.label("maintainer", "retest")
        stories.append((pull, run, pull.comment("maintainer", "/retest") if is_asked else None))
    await until(lambda: all(stall.reached.is_set() for stall in stalls))
    workers = server.children()
    await server.kill()
    await until(lambda: not any(map(is_alive, workers)))
    await server.start()
    await until(lambda: all(run.reruns for _, run, _ in stories))
    for _, run, _ in stories:
        run.succeed("linux")
    for pull, _, _ in stories:
        await says(pull, "passed on attempt 2")
    await server.drained()
    for pull, run, command in stories:
        assert (len(pull.bot_comments), len(run.reruns), pull.labels) == (1, 1, [])
        assert command is None or command.reactions == ["+1"]


async def test_sigterm_ends_cleanly_and_what_came_meanwhile_is_recovered(server, github, repo):
    stall = github.faults.hang("GET .*/check-runs$")
    interrupted, _ = failed_run(repo, COMPILE_ERROR)
    await stall.reached.wait()
    assert await server.kill(signal.SIGTERM) == 0
    missed, run = failed_run(repo)
    missed.comment("maintainer", "/retest")
    await github.delivered()
    await server.start()
    await says(interrupted, "1 code failure")
    await until(lambda: run.reruns)

    log = server.log.read_text()
    entries = [json.loads(line) for line in log.splitlines()]
    deliveries = {attempt.delivery.guid for attempt in github.webhooks.attempts}
    assert any(entry["event"] == "comment written" and entry["delivery"] in deliveries for entry in entries)
    assert errors(server) == []
    assert not re.search(f"ghs_|PRIVATE KEY|sig=|{github.webhook_secret}", log)


async def test_replicas_start_together_share_the_work_and_survive_each_other(github, repo, shared_url, tmp_path):
    replicas = [Replica(github, shared_url, tmp_path, **QUICK) for _ in range(3)]
    try:
        await asyncio.gather(*(replica.start() for replica in replicas))
        stories = []
        for replica in replicas * 4:
            replica.receive_webhooks()
            stories.append(failed_run(repo))
            stories[-1][0].comment("maintainer", "/retest")
            await github.delivered()
        for attempt, replica in zip(list(github.webhooks.attempts), replicas * 1000, strict=False):
            replica.receive_webhooks()
            github.webhooks.redeliver(attempt.delivery)
            await github.delivered()
        await replicas[0].drained()
        assert [(len(pull.bot_comments), len(run.reruns)) for pull, run in stories] == [(1, 1)] * 12

        survivor, *others = replicas
        await others.pop().kill()
        survivor.process.send_signal(signal.SIGSTOP)  # so that the other one takes the task
        await asyncio.sleep(0.5)
        others[0].receive_webhooks()
        stall = github.faults.hang("GET .*/check-runs$")
        pull, _ = failed_run(repo, COMPILE_ERROR)
        await stall.reached.wait()
        await others[0].kill()
        survivor.process.send_signal(signal.SIGCONT)
        survivor.receive_webhooks()
        assert "1 code failure" in await says(pull, "CI on")
        assert list(map(errors, replicas)) == [[], [], []]
    finally:
        for replica in replicas:
            await replica.kill()


async def test_a_database_that_is_down_gives_503_and_loses_nothing(github, repo, tmp_path):
    require_postgres()
    with Postgres() as database:
        async with Replica(github, database.new_database(), tmp_path, **QUICK) as server:
            server.receive_webhooks()
            await survives(server, github, repo, database.stop, database.start)


async def test_a_database_that_is_full_gives_503_and_loses_nothing(github, repo, tmp_path):
    async with Replica(github, f"sqlite:///{tmp_path}/state.sqlite", tmp_path, **QUICK) as server:
        server.receive_webhooks()
        await server.drained()

        def limit_files_to(size):
            resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

        await survives(server, github, repo, lambda: limit_files_to(1), lambda: limit_files_to(resource.RLIM_INFINITY))


async def survives(server, github, repo, fail, recover):
    stall = github.faults.hang("GET .*/check-runs$")
    under_way, _ = failed_run(repo, COMPILE_ERROR)
    await stall.reached.wait()
    await github.delivered()
    fail()
    stall.release()
    refused, run = failed_run(repo)
    refused.comment("maintainer", "/retest")
    await github.delivered()
    assert github.webhooks.attempts[-1].status_code == 503
    await health_becomes(server, 503)
    recover()
    await health_becomes(server, 200)
    await says(under_way, "1 code failure")
    await until(lambda: run.reruns)
    await server.drained()
    assert (len(run.reruns), "1 code failure" in body(under_way)) == (1, True)


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
async def test_a_short_fault_run_ends_like_one_without_faults(database):
    if database == "postgres":
        require_postgres()
    assert await differences(database, count=40, kills=2, seed=1) == []
