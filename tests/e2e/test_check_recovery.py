"""The merge check when events are late or lost, and when GitHub refuses it."""

import pytest

from bot.github import limits
from tests.support.checks import check, conclusions, start_with_check
from tests.support.logs import COMPILE_ERROR
from tests.support.runs import fail, failing_pull


@pytest.fixture
async def bot(start_bot, repo):
    return await start_with_check(start_bot, repo, "merge_check: [unit*]", write_interval_seconds=1e-6)


@pytest.fixture
async def green(bot, repo):
    pull = repo.open_pull()
    pull.start_run("CI", ["unit"]).succeed_rest()
    await bot.settled()
    assert conclusions(pull) == ["success"]
    return pull


async def test_a_pass_is_taken_back_before_any_other_write(bot, green, github):
    before = len(github.calls)
    with github.webhooks.muted():
        green.start_run("More", ["unit"]).fail("unit", COMPILE_ERROR)
    green.comment("maintainer", "/retest")
    await bot.settled()
    writes = [call.path for call in github.calls[before:] if call.method != "GET"]
    assert "/check-runs" in writes[0]
    assert len(writes) > 2


async def test_a_pass_is_taken_back_when_the_hours_writes_are_spent(bot, green, repo, github, monkeypatch):
    monkeypatch.setitem(limits.WRITES_PER_SECONDS, 3600, 20)
    github.limits.enforced, github.limits.writes_per_hour = True, 19
    others = [failing_pull(repo, COMPILE_ERROR) for _ in range(12)]
    await bot.settled()
    assert not all(pull.comments for pull in others)
    green.start_run("More", ["unit"]).fail("unit", COMPILE_ERROR)
    await bot.settled()
    assert conclusions(green) == ["failure"]


@pytest.mark.parametrize("status", [404, 422, None])
async def test_a_check_that_cannot_be_changed_is_replaced(bot, green, github, status):
    if status:
        github.faults.fail("PATCH .*/check-runs", status, times=float("inf"))
    else:
        check(green).delete()
    green.start_run("More", ["unit"]).fail("unit", COMPILE_ERROR)
    await bot.settled()
    assert conclusions(green) == ["failure"]
    assert "Checks: write" not in green.bot_comments[0].body


@pytest.mark.parametrize("status", [403, 404, 422, 500])
async def test_a_refused_check_is_tried_again_and_holds_up_no_comment(bot, repo, github, later, status):
    fault = github.faults.fail("POST .*/check-runs", status, times=float("inf"))
    pull = failing_pull(repo, COMPILE_ERROR)
    await bot.settled()
    assert pull.bot_comments
    fault.release()
    await later(bot, minutes=1)
    assert conclusions(pull) == ["failure"]


async def test_a_queue_commits_check_ends_though_its_last_events_are_lost(bot, green, github, later):
    queued = green.enqueue()
    run = queued.start_run("CI", ["unit"])
    await bot.settled()
    with github.webhooks.muted():
        run.succeed_rest()
    await later(bot, minutes=3)
    assert conclusions(queued) == ["success"]


async def test_a_queue_commit_of_which_no_event_tells_is_found(bot, green, github, later):
    green.announce("enqueued", "maintainer")
    await later(bot, minutes=3)
    with github.webhooks.muted():
        queued = green.build_in_queue()
        queued.start_run("CI", ["unit"]).succeed_rest()
    await later(bot, minutes=4)
    assert conclusions(queued) == ["success"]


async def test_the_news_of_queueing_may_come_after_the_queues_run(bot, green, later):
    queued = green.build_in_queue()
    run = queued.start_run("CI", ["unit"])
    await later(bot, minutes=15)
    green.announce("enqueued", "maintainer")
    run.fail("unit", COMPILE_ERROR)
    await bot.settled()
    assert conclusions(queued) == ["failure"]
    assert "in the merge queue: 1 code failure" in green.bot_comments[0].body
    assert "override" not in check(queued).summary


async def test_a_queue_commit_that_cannot_be_read_leaves_the_head_alone(bot, green, github):
    queued = green.enqueue()
    github.faults.fail(f"GET .*/commits/{queued.sha}", 422, times=float("inf"))
    fail(green, COMPILE_ERROR)
    await bot.settled()
    assert conclusions(green) == ["failure"]
