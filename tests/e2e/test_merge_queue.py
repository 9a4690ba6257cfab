import pytest

from tests.support.logs import COMPILE_ERROR, DISK_FULL, SUPERSEDED, failed_tests
from tests.support.runs import fail
from tests.support.waiting import body


def green_pull(repo):
    pull = repo.open_pull()
    pull.start_run("CI", ["unit"]).succeed_rest()
    return pull


async def test_a_queue_failure_is_shown_until_the_pull_request_is_queued_again(bot, repo):
    repo.files[".github/ci-triage.yml"] = "auto_retest: true"
    pull = green_pull(repo)
    await bot.settled()
    job = fail(pull.enqueue(), DISK_FULL)
    await bot.settled()
    assert " in the merge queue: 1 infrastructure fault" in body(pull)
    assert f"Disk full in [`CI / unit (merge queue)`]({job.url})" in body(pull)
    assert body(pull).endswith("Next: add this pull request to the merge queue again.")

    pull.comment("maintainer", "/retest")
    await bot.settled()
    assert "can't be rerun from here. Add the pull request to the merge queue again." in body(pull)
    assert job.run.reruns == []

    pull.enqueue()
    await bot.settled()
    assert "the one job passed" in body(pull)


async def test_a_push_ends_a_queue_failure_even_if_it_is_heard_of_again(bot, repo, github):
    with github.ago(minutes=5):
        pull = green_pull(repo)
        pull.enqueue().status("ci/farm", "failure", "a.c:3:1: error: expected ';' before '}' token")
    await bot.settled()
    assert "then add this pull request to the merge queue again." in body(pull)
    earlier = list(github.webhooks.attempts)
    pull.push()
    for attempt in earlier:
        github.webhooks.redeliver(attempt.delivery)
    await bot.settled()
    assert "merge queue" not in body(pull)


async def test_a_queue_run_from_before_the_bot_was_listening_is_found(bot, repo, github):
    with github.webhooks.muted():
        pull = green_pull(repo)
        run = pull.enqueue().start_run("CI", ["unit", "slow"])
    run.fail("unit", COMPILE_ERROR)
    await bot.settled()
    assert " in the merge queue: 1 code failure" in body(pull)


async def test_a_rebuilt_queue_or_a_forks_branch_name_starts_no_comment(bot, repo):
    pull = green_pull(repo)
    pull.enqueue().start_run("CI", ["unit"]).cancel("unit", annotations=[SUPERSEDED])
    forger = repo.open_pull(fork=True, branch=f"gh-readonly-queue/main/pr-{pull.number}-{'a' * 40}")
    fail(forger, COMPILE_ERROR, event="pull_request")
    await bot.settled()
    assert pull.comments == []
    assert "merge queue" not in body(forger)


@pytest.mark.parametrize("was_pushed_to", [False, True])
async def test_a_pass_after_queueing_again_shows_a_flake_unless_a_push_came_between(bot, repo, later, was_pushed_to):
    first, second = green_pull(repo), green_pull(repo)
    fail(first.enqueue(), failed_tests("test_race"))
    await later(bot, minutes=5)
    if was_pushed_to:
        first.push()
    first.enqueue().start_run("CI", ["unit"]).succeed_rest()
    await later(bot, hours=1)
    fail(second.enqueue(), failed_tests("test_race"))
    await bot.settled()
    assert ("passed when queued again 1 time" in body(second)) is not was_pushed_to
    assert ("fix the failing test" in body(second)) is was_pushed_to


@pytest.mark.parametrize("first_is_cured", [False, True])
async def test_only_a_cure_of_the_change_ahead_clears_both_in_a_queue(bot, repo, later, first_is_cured):
    ahead, behind = repo.open_pull("ann"), repo.open_pull("bob")
    for pull in (ahead, behind):
        fail(pull.enqueue(), failed_tests("test_race"))
        await later(bot, minutes=2)
    assert ("Probably not" in body(ahead), "Probably not" in body(behind)) == (False, True)
    cured, waiting = (ahead, behind) if first_is_cured else (behind, ahead)
    cured.enqueue().start_run("CI", ["unit"]).succeed_rest()
    await later(bot, minutes=6)
    assert ("Likely flaky" in body(waiting)) is first_is_cured
