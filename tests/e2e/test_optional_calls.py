"""Only the pull request and its list of results are needed for a comment, a check and a command."""

import pytest
import stamina

from tests.support.checks import checks, conclusions, start_with_check, trusted_flake
from tests.support.logs import COMPILE_ERROR, failed_tests
from tests.support.runs import CONFIG, failed_run, failing_pull
from tests.support.waiting import counts, until

FILES = "GET .*/files"
OPTIONAL = [
    FILES,
    "GET .*/issues$",
    "GET .*/contents/",
    "GET .*/(rules|branches)/",
    "GET .*/runs/\\d+/(jobs|artifacts)",
    "GET .*/actions/(jobs|workflows|runs)/\\d+$",
    "GET .*/workflows/\\d+/runs",
    "GET .*/annotations",
    "GET .*/compare/",
    "POST .*/reactions",
]


@pytest.fixture
async def bot(start_bot, repo):
    with stamina.set_testing(True):  # no pauses between the tries of a call
        yield await start_with_check(start_bot, repo, "merge_check: [unit]")


@pytest.mark.parametrize("status", [422, 500])
@pytest.mark.parametrize("route", OPTIONAL)
async def test_a_route_that_keeps_failing_silences_nothing(bot, repo, github, route, status):
    repo.open_pull()
    await bot.settled()
    trusted_flake(repo)
    github.faults.fail(route, status, times=float("inf"))
    pull = repo.open_pull()
    failed_run(pull, unit=COMPILE_ERROR, race=failed_tests("test_race"))
    await bot.settled()
    assert (conclusions(pull), "sprocket" in pull.bot_comments[0].body) == (["failure"], True)
    pull.comment("maintainer", "/ci-triage override it is urgent")
    await bot.settled()
    assert (conclusions(pull), "it is urgent" in pull.bot_comments[0].body) == (["success"], True)


async def test_nothing_is_excused_without_the_changed_files_until_they_come(bot, repo, github, later):
    trusted_flake(repo)
    fault = github.faults.fail(FILES, 503, times=float("inf"))
    pull = failing_pull(repo, failed_tests("test_race"))
    await bot.settled()
    assert (counts(pull), conclusions(pull)) == ("1 code failure", ["failure"])
    fault.release()
    await later(bot, minutes=1)
    assert (counts(pull), conclusions(pull)) == ("1 known issue", ["success"])


async def test_a_file_list_that_hangs_holds_up_no_comment(bot, repo, github):
    fault = github.faults.hang(FILES)
    pull = failing_pull(repo, COMPILE_ERROR, files=["src/gear.cpp"])
    await until(lambda: pull.bot_comments, 10)  # sooner than the call would time out
    fault.release()
    await bot.settled()
    assert "(a changed file)" in pull.bot_comments[0].body


async def test_a_request_whose_access_cannot_be_looked_up_waits_alone(bot, repo, github, later):
    repo.files[CONFIG] = ""
    fault = github.faults.fail("GET .*/permission", 500, times=float("inf"))
    pull = failing_pull(repo, COMPILE_ERROR)
    asked = pull.comment("maintainer", "/retest")
    await bot.settled()
    assert (counts(pull), asked.reactions) == ("1 code failure", [])
    fault.release()
    await later(bot, minutes=1)
    assert (counts(pull), asked.reactions) == ("1 being rerun", ["+1"])


async def test_a_rerun_waits_for_a_first_comment_that_failed_but_the_check_does_not(bot, repo, github, later):
    fault = github.faults.fail("POST .*/comments", 500, times=float("inf"))
    pull = repo.open_pull()
    run = failed_run(pull, unit=COMPILE_ERROR)
    pull.comment("maintainer", "/retest")
    await until(lambda: checks(pull))
    assert run.reruns == []
    fault.release()
    await later(bot, minutes=1)
    assert (len(run.reruns), counts(pull)) == (1, "1 being rerun")
