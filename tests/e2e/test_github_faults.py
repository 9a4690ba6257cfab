import multiprocessing
from datetime import UTC, datetime, timedelta

import pytest
import sqlalchemy as sa

from bot.store import repositories
from bot.store.tables import metadata
from tests.support.logs import COMPILE_ERROR, DISK_FULL, compile_error
from tests.support.waiting import body, says, until


def failing_pull(repo, log=COMPILE_ERROR):
    pull = repo.open_pull(fork=True)
    pull.start_run("CI", ["linux"]).fail("linux", log)
    return pull


def stored_repositories(connection):
    tables = [table for table in metadata.tables.values() if {"repository_id", "touched"} <= set(table.c.keys())]
    return {found for table in tables for found in connection.scalars(sa.select(table.c.repository_id))}


@pytest.mark.parametrize("took_effect", [True, False])
async def test_a_comment_whose_reply_was_lost_appears_once(bot, repo, github, took_effect):
    github.faults.fail("POST .*/comments", 502, after=took_effect)
    pull = failing_pull(repo)
    for _ in range(100):  # a full page, whose ETag the bot's comment does not change
        pull.comment("maintainer", "Hm")
    await says(pull, "1 code failure")
    pull.start_run("More", ["mac"]).fail("mac", DISK_FULL)
    await says(pull, "1 infrastructure fault")
    await bot.settled()
    assert len(pull.bot_comments) == 1


async def test_an_outage_of_github_is_outlasted(bot, repo, github, later):
    github.faults.fail("GET .*/check-runs$", 503, times=5)
    github.faults.disconnect("DOWNLOAD")
    pull = failing_pull(repo)
    await later(bot, seconds=10)
    assert "1 code failure" in body(pull)


@pytest.mark.parametrize("is_announced", [True, False])
async def test_a_deleted_comment_returns_with_the_next_change(bot, repo, github, is_announced):
    pull = failing_pull(repo)
    await bot.settled()
    github.events -= set() if is_announced else {"issue_comment"}
    pull.delete_comment(pull.bot_comments[0])
    await bot.settled()
    assert pull.comments == []
    pull.start_run("More", ["mac"]).fail("mac", DISK_FULL)
    await bot.settled()
    assert "1 code failure, 1 infrastructure fault" in body(pull)


async def test_a_renamed_repository_keeps_its_comment_and_budget(bot, repo):
    repo.files[".github/ci-triage.yml"] = "auto_retest: true\n"
    pull = failing_pull(repo, DISK_FULL)
    await bot.settled()
    repo.rename("acme/gadgets")
    (run,) = pull.head.runs
    run.fail("linux", DISK_FULL)
    await bot.settled()
    assert "/acme/gadgets/" in body(pull)
    assert len(run.reruns) == 1


async def test_the_last_calls_go_to_the_comment_and_logs_wait(bot, repo, github, later):
    github.limits.enforced = True
    github.limits.exhaust(1, remaining=50, seconds=600)
    pull = failing_pull(repo)
    await later(bot, minutes=11)
    assert "1 code failure" in body(pull)
    assert "rate limit" in pull.bot_comments[0].history[0]


async def test_a_limited_installation_waits_and_holds_up_no_other(bot, repo, github):
    github.limits.enforced = True
    github.limits.exhaust(1, remaining=0, seconds=3600)
    limited = [failing_pull(repo) for _ in range(20)]
    await says(failing_pull(github.repository("other/widgets", installation=2)), "1 code failure")
    await bot.settled()
    assert not any(pull.comments for pull in limited)
    assert sum(call.status in (403, 429) for call in github.calls) <= 8  # those already under way


async def test_a_secondary_limit_is_waited_out(bot, repo, github):
    github.faults.fail("POST .*/comments", 403, "secondary rate limit", {"retry-after": "1"})
    await says(failing_pull(repo), "1 code failure")


async def test_a_stalled_installation_holds_up_no_other(bot, repo, github):
    stall = github.faults.hang("GET /repos/acme/", times=float("inf"))
    stalled = [failing_pull(repo) for _ in range(80)]
    await stall.reached.wait()
    await says(failing_pull(github.repository("other/widgets", installation=2)), "1 code failure")
    assert not any(pull.comments for pull in stalled)
    stall.release()


async def test_a_slow_or_oversized_log_holds_up_no_other_job(bot, repo, github):
    pull = repo.open_pull()
    run = pull.start_run("CI", ["slow", "huge", "linux"])
    slow = run.fail("slow", compile_error("cog"))
    stall = github.faults.hang(f"DOWNLOAD /logs/{slow.id}")
    run.fail("huge", "x" * 2_000_000)
    run.fail("linux", COMPILE_ERROR)
    await says(pull, "1 code failure, 1 unknown failure, 1 failure still being read")
    assert "the log is larger than 1 MB" in body(pull)
    stall.release()
    await says(pull, "2 code failures")
    assert len(github.downloads) == 3


async def test_a_dead_scan_worker_is_replaced(bot, repo):
    await says(failing_pull(repo), "1 code failure")  # after which a worker is alive, whatever test came before
    workers = multiprocessing.active_children()
    assert workers
    for worker in workers:
        worker.kill()
    await says(failing_pull(repo), "1 code failure")


async def test_missed_deliveries_are_asked_for_once(bot, repo, github, later):
    await bot.settled()
    github.webhooks.drop_rate = 1
    pull = failing_pull(repo, DISK_FULL)
    pull.comment("maintainer", "/retest")
    await github.delivered()
    github.webhooks.drop_rate = 0
    await later(bot, minutes=1)
    assert pull.head.runs[0].reruns
    rounds = len(github.calls)
    for _ in range(6):
        await later(bot, minutes=1)
    assert sum("/hook/deliveries" in call.path for call in github.calls[rounds:]) > 5
    again = [attempt.delivery.guid for attempt in github.webhooks.attempts if attempt.redelivery and attempt.ok]
    assert len(again) == len(set(again))


async def test_missed_deliveries_are_all_recovered_though_some_requests_for_them_fail(bot, repo, github, later):
    await bot.settled()
    github.webhooks.drop_rate = 1
    for _ in range(15):
        repo.open_pull().start_run("CI", ["linux"]).succeed("linux")
    pull = repo.open_pull()
    pull.head.check("last", "failure", app="other", summary="It failed")
    await github.delivered()
    github.webhooks.drop_rate, github.faults.failure_rate = 0, 0.15
    for _ in range(3):
        await later(bot, minutes=1)
    assert "It failed" in body(pull)


async def test_after_an_outage_the_ends_of_runs_come_before_their_jobs(start_bot, repo, github):
    github.webhook_url, github.webhooks.drop_rate = "http://127.0.0.1:1/webhook", 1
    jobs = [f"job {number}" for number in range(200)]
    pull = repo.open_pull()
    run = pull.start_run("CI", jobs)
    for job in jobs[:-1]:
        run.succeed(job)
    run.fail(jobs[-1], COMPILE_ERROR)
    await github.delivered()
    github.webhooks.drop_rate = 0
    await start_bot(write_interval_seconds=0.02)
    await says(pull, "1 code failure")
    assert sum(attempt.redelivery for attempt in github.webhooks.attempts) < len(jobs) / 2
    again = [attempt.delivery for attempt in github.webhooks.attempts if attempt.redelivery]
    assert ("workflow_run", "completed") in [(each.event, each.action) for each in again[: len(jobs) // 2]]


@pytest.mark.parametrize("is_announced", [True, False])
async def test_a_removed_installation_takes_its_data_along(bot, repo, github, is_announced):
    other = github.repository("other/widgets", installation=2)
    pull, _ = failing_pull(repo), failing_pull(other)
    pull.comment("maintainer", "/retest")
    await bot.settled()
    if is_announced:
        github.uninstall(1)
    else:
        pull.head.status("ci/other", "failure")
        with github.webhooks.muted():
            github.uninstall(1)
    await bot.settled()
    assert await bot.services.database.run(stored_repositories) == {other.id}


async def test_old_rows_are_pruned(bot, repo):
    failing_pull(repo).comment("maintainer", "/retest")
    await bot.settled()
    database = bot.services.database
    assert await database.run(repositories.prune, datetime.now(UTC) - timedelta(days=1)) == 0
    await database.run(repositories.prune, datetime.now(UTC) + timedelta(days=1))
    assert await database.run(stored_repositories) == set()


async def test_deliveries_refused_for_a_wrong_secret_are_recovered_once_it_is_mended(start_bot, repo, github):
    await start_bot(recovery_seconds=0.3)
    right, github.webhooks.secret = github.webhooks.secret, "wrong"
    pull = failing_pull(repo, DISK_FULL)
    pull.comment("maintainer", "/retest")
    await until(lambda: sum(attempt.redelivery for attempt in github.webhooks.attempts) > 1)
    assert len({attempt.delivery.guid for attempt in github.webhooks.attempts if attempt.redelivery}) == 1
    github.webhooks.secret = right
    await says(pull, "1 being rerun")


async def test_a_retired_api_version_deletes_nothing(bot, repo, github, later):
    failing_pull(repo)
    await bot.settled()
    github.retired_api_versions = set(github.api_versions)
    github.tokens.expire()
    pull = failing_pull(repo)
    await bot.settled()
    assert await bot.services.database.run(stored_repositories) == {repo.id}
    github.retired_api_versions = {"2022-11-28"}
    await later(bot, minutes=30)
    assert "1 code failure" in body(pull)


async def test_a_comment_that_is_refused_for_now_appears_later(bot, repo, github, later):
    github.faults.too_fast()
    hasty, locked = failing_pull(repo), repo.open_pull()
    locked.lock()
    locked.start_run("CI", ["linux"]).fail("linux", COMPILE_ERROR)
    await later(bot, minutes=1)
    assert (len(hasty.comments), locked.comments) == (1, [])
    locked.unlock()
    await bot.settled()
    assert "1 code failure" in body(locked)


async def test_a_delivery_that_is_listed_late_is_recovered(bot, repo, github, later):
    github.webhooks.listing_delay, github.webhooks.drop_rate = 400, 1
    pull = failing_pull(repo)
    await github.delivered()
    github.webhooks.drop_rate = 0
    for _ in range(3):
        await later(bot, minutes=6)
    assert "1 code failure" in body(pull)


async def test_a_spent_write_limit_delays_the_comment_but_no_read(bot, repo, github, later):
    github.limits.enforced, github.limits.writes_per_hour = True, 0
    first = failing_pull(repo)
    await bot.settled()
    second = failing_pull(repo)
    await bot.settled()
    assert (len(github.downloads), sum(call.status == 403 for call in github.calls)) == (2, 1)
    github.limits.writes_per_hour = 500
    await later(bot, minutes=61)
    assert all("1 code failure" in body(pull) for pull in (first, second))
