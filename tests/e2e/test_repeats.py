"""A failure that only repeats a cause in the comment costs its log, and no reconcile."""

import asyncio

import pytest

from bot.server.engine import PATIENCE_SECONDS
from tests.support.checks import conclusions
from tests.support.logs import COMPILE_ERROR, DISK_FULL, actions_log, failed_tests
from tests.support.runs import CONFIG, failed_run
from tests.support.waiting import body, counts

UNREACHABLE = actions_log("curl: (6) Could not resolve host: files.example.com")


@pytest.fixture
def start_bot(start_bot):
    return lambda: start_bot(config_seconds=3600, settle_seconds=0.2)


def paths(github):
    return [call.path.removeprefix("/repos/acme/widgets") for call in github.calls if "/repos/" in call.path]


async def commented_run(bot, pull, log=COMPILE_ERROR):
    run = failed_run(pull, "mac", "win", linux=log)
    await bot.settled()
    bot.github.calls.clear()
    return run


@pytest.mark.parametrize("hears_jobs", [True, False])
async def test_a_repeat_costs_its_log_which_is_not_read_again(bot, repo, github, hears_jobs):
    if not hears_jobs:
        github.events.remove("workflow_job")
    pull = repo.open_pull()
    run = await commented_run(bot, pull)
    job = run.fail("mac", COMPILE_ERROR)
    await bot.settled()
    log = f"/actions/jobs/{job.id}/logs"
    assert paths(github) == ([log] if hears_jobs else [f"/actions/jobs/{job.id}", log])

    run.succeed("win")
    await bot.settled()
    assert counts(pull) == "1 code failure in 2 jobs"
    assert paths(github).count(log) == 1


async def test_a_repeat_is_counted_even_if_no_other_event_comes(bot, repo, later):
    pull = repo.open_pull()
    (await commented_run(bot, pull)).fail("mac", COMPILE_ERROR)
    await later(bot, minutes=6)
    assert counts(pull) == "1 code failure in 2 jobs, 1 still running"


async def test_a_new_cause_is_shown_at_once_from_one_read_of_its_log(bot, repo, github):
    pull = repo.open_pull()
    job = (await commented_run(bot, pull)).fail("mac", DISK_FULL, runner="elm")
    await bot.settled()
    assert counts(pull) == "1 code failure, 1 infrastructure fault, 1 still running"
    assert "Disk full on `elm`" in body(pull)
    assert paths(github).count(f"/actions/jobs/{job.id}/logs") == 1


async def test_a_new_cause_in_a_slow_log_is_shown_when_the_log_comes(bot, repo, github):
    pull = repo.open_pull()
    run = await commented_run(bot, pull)
    stall = github.faults.hang("GET .*/logs")
    run.fail("mac", DISK_FULL)
    await stall.reached.wait()
    await asyncio.sleep(PATIENCE_SECONDS + 0.2)
    stall.release()
    await bot.settled()
    assert counts(pull) == "1 code failure, 1 infrastructure fault, 1 still running"


async def test_a_verdict_in_doubt_still_gets_its_context(bot, repo):
    pull = repo.open_pull(files={"get.sh": "@@ -1 +1 @@\n+curl https://files.example.com/data.tar"})
    (await commented_run(bot, pull)).fail("mac", UNREACHABLE)
    await bot.settled()
    assert counts(pull) == "2 code failures, 1 still running"


async def test_the_bases_failure_in_one_job_does_not_hide_the_same_in_another(bot, repo):
    failed_run(repo.push("main"), linux=failed_tests("test_gear"), mac=None, win=None)
    pull = repo.open_pull()
    run = await commented_run(bot, pull, failed_tests("test_gear"))
    assert "code failure" not in counts(pull)
    run.fail("mac", failed_tests("test_gear"))
    await bot.settled()
    assert "1 code failure" in counts(pull)


async def test_a_repeat_fails_the_merge_check_at_once(bot, repo, github):
    github.permissions["checks"] = "write"
    repo.files[CONFIG] = "merge_check: [mac]"
    pull = repo.open_pull()
    (await commented_run(bot, pull)).fail("mac", COMPILE_ERROR)
    await bot.settled()
    assert conclusions(pull) == ["failure"]
