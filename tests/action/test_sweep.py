import math

import pytest

from bot.action import ActionError, workflow
from bot.github.errors import RateLimited
from bot.github.replies import PAGE
from tests.support.logs import COMPILE_ERROR, DISK_FULL
from tests.support.runs import failed_run
from tests.support.workflow import OWN_PATH


def record_sweep(repo, conclusion="success"):
    """The run that a scheduled sweep leaves on GitHub."""
    repo.branches["main"].start_run("ci-triage", [], path=OWN_PATH, event="schedule", conclusion=conclusion)


async def test_it_catches_what_no_event_announced(action, repo):
    red, asked, status = repo.open_pull(fork=True), repo.open_pull(), repo.open_pull()
    failed_run(red, linux=COMPILE_ERROR)
    await action(run := failed_run(asked, linux=DISK_FULL))
    asked.comment("maintainer", "/retest")
    status.head.status("tests", "failure", "3 tests failed")
    await action()
    assert "sprocket" in action.comment(red).body
    assert "`tests`" in action.comment(status).body
    assert len(run.reruns) == 1
    red.push()
    failed_run(red, linux=None)
    await action()
    assert "✅" in action.comment(red).body


async def test_it_is_cheap_when_nothing_has_changed(action, repo):
    assert (await action(), len(action.calls)) == ("", 2)
    for _ in range(30):
        failed_run(repo.open_pull(), linux=None)
    run = failed_run(repo.open_pull(), linux=COMPILE_ERROR)
    await action(run)
    assert (await action(), len(action.calls)) == ("", 4 + 2 * 31)
    action.wait(hours=25)
    record_sweep(repo)
    assert (await action(), len(action.calls)) == ("", 4)


@pytest.mark.parametrize("hours", [4, 12, 30, 24 * 20])
async def test_a_late_sweep_misses_nothing(action, repo, hours):
    record_sweep(repo)
    action.wait(minutes=1)
    red, rerun, *external = (repo.open_pull() for _ in range(9))
    failed_run(red, linux=COMPILE_ERROR)
    run = failed_run(rerun, linux=DISK_FULL)
    await action(rerun.comment("maintainer", "/retest"))
    run.succeed("linux")
    for pull in external:
        pull.head.status("tests", "failure", "3 tests failed")
    action.wait(hours=hours)
    await action()
    assert "sprocket" in action.comment(red).body
    assert "✅" in action.comment(rerun).body
    assert all("`tests`" in action.comment(pull).body for pull in external)


async def test_a_command_waits_for_a_late_sweep(action, repo):
    run = failed_run(pull := repo.open_pull(), linux=DISK_FULL)
    pull.comment("maintainer", "/retest")
    action.wait(hours=20)
    await action()
    assert len(run.reruns) == 1


async def test_a_slow_build_is_found_although_sweeps_came_between(action, repo):
    pull = repo.open_pull()
    for _ in range(10):
        action.wait(hours=1)
        record_sweep(repo)
    pull.head.status("tests", "failure", "3 tests failed")
    await action()
    assert "`tests`" in action.comment(pull).body


async def test_it_reads_on_past_the_first_page(action, repo):
    failed_run(pull := repo.open_pull(), linux=COMPILE_ERROR)
    action.wait(minutes=1)
    for _ in range(PAGE):
        repo.open_pull()
        failed_run(repo.branches["main"], linux=DISK_FULL)
    await action()
    assert "sprocket" in action.comment(pull).body


async def test_the_first_sweep_leaves_old_failures_alone(action, repo):
    failed_run(repo.open_pull(), linux=COMPILE_ERROR)
    action.wait(hours=25)
    assert await action() == ""


async def test_a_sweep_that_failed_does_not_count(action, repo):
    record_sweep(repo)
    failed_run(pull := repo.open_pull(), linux=COMPILE_ERROR)
    for _ in range(5):
        action.wait(days=1)
        record_sweep(repo, "failure")
    await action()
    assert "sprocket" in action.comment(pull).body


async def test_a_backlog_is_worked_off_by_the_next_sweeps_however_late(action, repo, monkeypatch):
    monkeypatch.setattr(workflow, "SWEEP_CALLS", 80)
    record_sweep(repo)
    pulls = [repo.open_pull() for _ in range(8)]
    for pull in pulls:
        failed_run(pull, linux=COMPILE_ERROR)
    summaries = []
    for _ in range(3):
        action.wait(days=2)
        summaries.append(await action())
        assert len(action.calls) < 110
        record_sweep(repo)
    assert [workflow.CUT_SHORT in summary for summary in (summaries[0], summaries[-1])] == [True, False]
    assert [len(pull.comments) for pull in pulls] == [1] * 8


@pytest.fixture
def three_pulls(repo):
    """The sweep takes the first one first, since it holds a command."""
    first, red, external = (repo.open_pull() for _ in range(3))
    failed_run(first, linux=COMPILE_ERROR)
    first.comment("maintainer", "/retest")
    failed_run(red, linux=COMPILE_ERROR)
    external.head.status("tests", "failure", "3 tests failed")
    return first, red, external


@pytest.mark.parametrize(
    ("call", "status", "advice"),
    [
        ("GET .*/pulls/{number}$", 500, "log of this step"),
        ("GET .*/commits/{sha}/check-runs", 422, "log of this step"),
        ("POST .*/issues/{number}/comments", 403, "needs these permissions"),
    ],
)
async def test_one_pull_requests_error_is_reported_and_stops_no_other(
    action, github, three_pulls, call, status, advice
):
    broken, *others = three_pulls
    github.faults.fail(call.format(number=broken.number, sha=broken.head.sha), status, times=math.inf)
    with pytest.raises(ActionError, match=f"pull request {broken.number}\\. .*{advice}"):
        await action()
    assert all(map(action.comment, others))


async def test_nor_does_an_error_in_the_look_at_other_ci_systems(action, github, repo):
    pulls = [repo.open_pull() for _ in range(4)]
    for pull in pulls:
        pull.head.status("tests", "failure", "3 tests failed")
    for pull in pulls[:2]:
        github.faults.fail(f"GET .*/commits/{pull.head.sha}/status", 422, times=math.inf)
    with pytest.raises(ActionError, match=r"pull requests 1, 2\."):
        await action()
    assert all(map(action.comment, pulls[2:]))


async def test_nor_does_a_comment_that_github_puts_off(action, github, three_pulls):
    refused, *others = three_pulls
    github.faults.too_fast(f"POST .*/issues/{refused.number}/comments", times=math.inf)
    with pytest.raises(RateLimited):
        await action()
    assert all(map(action.comment, others))


async def test_nor_does_the_comment_of_an_app_that_has_gone(action, repo):
    record_sweep(repo)
    served, red = repo.open_pull(), repo.open_pull()
    served.comment("ci-triage[bot]", "<!-- ci-triage -->\nA verdict")
    action.wait(days=2)
    served.comment("maintainer", "/retest")
    failed_run(red, linux=COMPILE_ERROR)
    await action()
    assert action.comment(red)


async def test_a_file_list_that_fails_costs_no_comment(action, repo, github):
    github.faults.fail("GET .*/files", 422, times=float("inf"))
    pulls = [repo.open_pull() for _ in range(2)]
    for pull in pulls:
        failed_run(pull, linux=COMPILE_ERROR)
    await action()
    assert all("sprocket" in action.comment(pull).body for pull in pulls)
