"""Nothing leaves a comment missing or stale, and no pull request starves the others."""

import asyncio
from datetime import UTC, datetime, timedelta

import pytest

from bot.server.routing import UNPRIVILEGED_COMMANDS_PER_HOUR
from bot.store import repositories
from tests.support.logs import COMPILE_ERROR, DISK_FULL, actions_log
from tests.support.runs import CONFIG, failed_run
from tests.support.waiting import body, counts

RIG_RULE = (
    "rules:\n"
    "  - {id: rig, pattern: 'rig \\w+ is asleep', verdict: infrastructure, category: hardware,\n"
    "     summary: Test rig asleep, examples: [rig b is asleep]}\n"
)


@pytest.mark.parametrize("is_announced", [True, False])
async def test_a_new_rule_applies_to_open_pull_requests(start_bot, repo, github, later, is_announced):
    bot = await start_bot(config_seconds=60)
    github.events -= set() if is_announced else {"push"}
    pulls = [repo.open_pull(), repo.open_pull()]
    runs = [failed_run(pull, linux=actions_log("rig seven is asleep")) for pull in pulls]
    await bot.settled()
    repo.push("main", files={CONFIG: RIG_RULE})
    await later(bot, seconds=0 if is_announced else 61)
    pulls[0].comment("maintainer", "/retest infra")
    await bot.settled()
    assert len(runs[0].reruns) == 1
    assert "Test rig asleep" in body(pulls[1])


async def test_a_workflow_that_fails_to_start_without_an_event_is_found(bot, repo, github, later):
    new, red, green = repo.open_pull(), repo.open_pull(), repo.open_pull()
    failed_run(red, linux=COMPILE_ERROR)
    green.start_run("CI", ["linux"])
    await bot.settled()
    red.push()
    await bot.settled()
    with github.webhooks.muted():
        for pull in (new, red):
            pull.start_run("CI", [], conclusion="startup_failure")
    await later(bot, minutes=4)
    assert all("failed to start" in body(pull) for pull in (new, red))
    assert not [call for call in github.calls if green.sha in call.path or call.path.endswith(f"/{green.number}")]


async def test_a_run_that_the_list_lacks_or_shows_late_is_read(bot, repo):
    unlisted, lagging = repo.open_pull(), repo.open_pull()
    unlisted.start_run("CI", [], conclusion="startup_failure", listed=False)
    run = lagging.start_run("CI", ["linux", "mac"])
    run.fail("linux", DISK_FULL)
    lagging.comment("maintainer", "/retest")
    await bot.settled()
    run.lag()
    run.succeed("mac")
    await bot.settled()
    assert "failed to start" in body(unlisted)
    assert len(run.reruns) == 1


async def test_a_delivery_that_is_listed_late_is_recovered(bot, repo, github, later):
    pull = repo.open_pull()
    run = pull.start_run("CI", ["linux"])
    await bot.settled()
    github.webhooks.listing_delay, github.webhooks.drop_rate = 400, 1
    run.fail("linux", COMPILE_ERROR)
    await github.delivered()
    github.webhooks.listing_delay = github.webhooks.drop_rate = 0
    for _ in range(6):
        repo.open_pull().start_run("CI", ["linux"])  # later deliveries, which are listed at once
        await later(bot, minutes=2)
    assert counts(pull) == "1 code failure"


async def test_a_green_push_ends_a_comment_that_outlived_its_row(bot, repo, github):
    with github.ago(days=100):
        pull = repo.open_pull()
    failed_run(pull, linux=COMPILE_ERROR)
    await bot.settled()
    await bot.services.database.run(repositories.prune, datetime.now(UTC) + timedelta(days=1))
    pull.push()
    pull.start_run("CI", ["linux"]).succeed("linux")
    await bot.settled()
    assert "passed" in body(pull)
    assert "code failure" not in body(pull)


async def test_a_merged_pull_request_gets_its_last_result(bot, repo, github, later):
    at_once, afterwards = repo.open_pull(), repo.open_pull()
    runs = [failed_run(pull, linux=DISK_FULL) for pull in (at_once, afterwards)]
    await bot.settled()
    for run in runs:
        run.rerun_failed()
    await bot.settled()
    runs[0].succeed("linux")
    for pull in (at_once, afterwards):
        pull.close(merged=True)
    await bot.settled()
    assert "passed on attempt 2" in body(at_once)
    runs[1].succeed("linux")
    await later(bot, minutes=3)
    assert "passed on attempt 2" in body(afterwards)
    github.calls.clear()
    await later(bot, hours=2)
    assert not [call for call in github.calls if "/repos" in call.path]


async def test_a_comment_that_was_refused_is_written_once_it_can_be(bot, repo, github, later):
    locked, hurried = repo.open_pull(), repo.open_pull()
    locked.lock()
    failed_run(locked, linux=COMPILE_ERROR)
    await bot.settled()
    github.faults.too_fast()
    failed_run(hurried, linux=COMPILE_ERROR)
    await bot.settled()
    assert locked.comments == hurried.comments == []
    locked.unlock()
    await later(bot, minutes=5)
    assert counts(locked) == counts(hurried) == "1 code failure"


async def test_a_status_that_keeps_changing_spends_only_its_own_budget(bot, repo, github, later):
    """Without `settled`, which skips the waits that are tested here."""
    pull = repo.open_pull()
    pull.head.status("ci/farm", "failure", "error: step 0 failed")
    await bot.settled()
    for number in range(1, 81):
        pull.head.status("ci/farm", "failure", f"error: part{'x' * number} failed")
        await github.delivered()
        await asyncio.sleep(0.02)
    calls = [call for call in github.calls if "/repos" in call.path and "/contents/" not in call.path]
    assert len(pull.bot_comments[0].history) <= 10
    assert len(calls) <= 100
    await later(bot, seconds=31)
    assert "x" * 80 in body(pull)


async def test_a_strangers_commands_stop_costing_calls_and_others_still_count(bot, repo, github):
    pull = repo.open_pull()
    run = failed_run(pull, linux=DISK_FULL)
    for number in range(UNPRIVILEGED_COMMANDS_PER_HOUR):
        pull.comment("stranger", "/retest" if number % 2 else "/ci-triage help")
    await bot.settled()
    github.calls.clear()
    repo.open_pull().comment("stranger", "/retest")
    await bot.settled()
    assert not [call for call in github.calls if "/repos" in call.path]
    pull.comment("maintainer", "/retest")
    await bot.settled()
    assert len(run.reruns) == 1


async def test_a_job_that_is_no_longer_ignored_gets_its_comment(bot, repo):
    repo.files[CONFIG] = "ignore_jobs: [linux]\n"
    pull = repo.open_pull()
    failed_run(pull, linux=COMPILE_ERROR)
    await bot.settled()
    assert pull.comments == []
    repo.push("main", files={CONFIG: "{}\n"})
    await bot.settled()
    assert counts(pull) == "1 code failure"
