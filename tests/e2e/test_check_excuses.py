"""A failure passes the merge check only if all the rest was tested, and it is no look-alike of a known one."""

import pytest

from bot.fakes.github.commits import Step
from tests.support.checks import FLAKY, check, conclusions, known_issue, start_with_check, trusted_flake
from tests.support.logs import COMPILE_ERROR, FAIL_FAST, actions_log, failed_tests
from tests.support.runs import CONFIG, fail, failing_pull
from tests.support.waiting import body, counts

RACE = failed_tests("test_race")
LINT = actions_log("gear.py:1:8: F401 `os` imported but unused", "Found 1 error.", script="ruff check .")


@pytest.fixture
async def bot(start_bot, repo):
    return await start_with_check(start_bot, repo, "merge_check: [unit*]")


def jest_log(*error):
    lines = ["FAIL cart.test.js", "  ● builds the order", "", *error, "", "Test Suites: 1 failed, 1 total"]
    return actions_log(*lines, "Tests:       1 failed, 3 passed, 4 total", script="npx jest")


async def test_the_bases_failure_is_no_excuse_for_steps_that_never_ran(bot, repo):
    def lint_fails(subject, *later_steps):
        steps = [Step("Set up Python"), Step("Windows only", "skipped"), Step("Lint", "failure"), *later_steps]
        subject.start_run("CI", ["unit"]).fail("unit", LINT, steps=[*steps, Step("Post Set up Python", "skipped")])
        return subject

    lint_fails(repo.push("main"))
    await bot.settled()
    untested = lint_fails(repo.open_pull(), Step("Build", "skipped"), Step("Test", "skipped"))
    tested = lint_fails(repo.open_pull(), Step("Build"), Step("Test"))
    unlisted = repo.open_pull()
    unlisted.start_run("CI", ["unit"]).fail("unit", LINT, step=None)
    await bot.settled()
    assert conclusions(untested, tested, unlisted) == ["failure", "success", "failure"]
    assert all(
        "later steps were skipped (`Build`, `Test`)" in text for text in (check(untested).summary, body(untested))
    )


async def test_the_bases_compile_error_is_no_excuse(bot, repo):
    fail(repo.push("main"), COMPILE_ERROR)
    await bot.settled()
    pull = failing_pull(repo, COMPILE_ERROR)
    await bot.settled()
    assert (counts(pull), conclusions(pull)) == ("1 already failing on `main`", ["failure"])


async def test_known_covers_that_error_and_no_other(bot, repo):
    flake = jest_log("    expect(received).toEqual(expected) // deep equality", "", "    - Expected  - 1")
    first = failing_pull(repo, flake)
    first.comment("maintainer", "/ci-triage known unit")
    await bot.settled()
    again, broken = failing_pull(repo, flake), failing_pull(repo, jest_log("    TypeError: total is not a function"))
    await bot.settled()
    assert (counts(again), counts(broken)) == ("1 being rerun", "1 code failure")
    assert conclusions(again, broken) == [None, "failure"]


@pytest.mark.parametrize("words", ["Fixes #1", "closes: acme/widgets#1", "Resolves {url}/issues/1."])
async def test_an_issue_does_not_cover_the_pull_request_that_fixes_it(bot, repo, words):
    trusted_flake(repo)
    pull = failing_pull(repo, RACE)
    pull.edit("contributor", "See #1. Fixes #11 and fixes acme/other#1")
    await bot.settled()
    assert conclusions(pull) == ["success"]
    pull.edit("contributor", words.format(url=repo.url))
    await bot.settled()
    assert conclusions(pull) == ["failure"]
    assert "says that it fixes that issue" in body(pull)


async def test_a_known_issue_is_rerun_and_a_look_alike_that_fails_again_is_stopped(bot, repo):
    known_issue(repo)
    pull = repo.open_pull()
    run = fail(pull, RACE).run
    await bot.settled()
    assert (len(run.reruns), conclusions(pull)) == (1, [None])
    run.fail("unit", RACE)
    await bot.settled()
    assert (len(run.reruns), conclusions(pull)) == (1, ["failure"])
    assert "failed again on a rerun" in check(pull).summary


@pytest.mark.parametrize(("fork", "expected"), [(False, "success"), (True, "failure")])
async def test_a_known_issue_that_fails_again_passes_if_a_trusted_change_has_it_too(bot, repo, fork, expected):
    failing_pull(repo, RACE, author="someone", fork=fork)
    await bot.settled()
    known_issue(repo)
    pull = repo.open_pull()
    run = fail(pull, RACE).run
    await bot.settled()
    run.fail("unit", RACE)
    await bot.settled()
    assert conclusions(pull) == [expected]


async def test_a_known_issue_that_gets_no_rerun_fails_with_advice_that_works(bot, repo):
    repo.files[CONFIG] = "merge_check: [unit]\nauto_retest_limit: 0"
    repo.rulesets["main"] = ["ci-triage"]
    known_issue(repo)
    pull = repo.open_pull()
    run = fail(pull, RACE).run
    await bot.settled()
    assert conclusions(pull) == ["failure"]
    assert "Next: comment `/retest flaky`" in body(pull)
    pull.comment("contributor", "/retest flaky")
    await bot.settled()
    run.succeed_rest()
    await bot.settled()
    assert conclusions(pull) == ["success"]


async def test_a_known_flake_under_fail_fast_waits_for_its_rerun_and_ends_green(bot, repo):
    known_issue(repo)
    pull, matrix = repo.open_pull(), ["unit (linux)", "unit (mac)"]
    run = pull.start_run("CI", [*matrix, "unit-e2e", "docs"], needs={"unit-e2e": matrix})
    run.fail("unit (linux)", RACE)
    run.cancel("unit (mac)", annotations=[FAIL_FAST])
    await bot.settled()
    assert conclusions(pull) == [None]
    run.succeed("docs")
    await bot.settled()
    assert (run.reruns, conclusions(pull)) == ([("failed", [*matrix, "unit-e2e"])], [None])
    run.succeed_rest()
    await bot.settled()
    assert conclusions(pull) == ["success"]


async def test_jenkinss_report_counts_beside_its_console(start_bot, repo, jenkins):
    bot = await start_with_check(start_bot, repo, "merge_check: [unit]", **jenkins.settings(), jenkins_public_logs=True)
    trusted_flake(repo, "'*test_race'")
    console, pulls = f"FAILED {FLAKY} - assert 1 == 2\n=== 1 failed, 4 passed in 0.21s ===\n", []
    for names in (["test_race"], ["test_race", "test_turn"]):
        pulls.append(pull := repo.open_pull())
        tests = {f"tests.{name}.{name}": "FAILED" for name in names}
        jenkins.start(f"widgets/PR-{pull.number}", pull.head, "unit").finish("UNSTABLE", console, tests=tests)
    await bot.settled()
    assert conclusions(*pulls) == ["success", "failure"]
    assert "test_turn" in body(pulls[1])


async def test_a_flake_on_the_base_does_not_get_round_the_known_issues_guards(bot, repo):
    known_issue(repo)
    fail(repo.push("main"), RACE)
    await bot.settled()
    bystander, touching, fixing = repo.open_pull(), repo.open_pull(files=["tests/test_race.py"]), repo.open_pull()
    fixing.edit("contributor", "Fixes #1")
    run, *_ = [fail(pull, RACE).run for pull in (bystander, touching, fixing)]
    await bot.settled()
    assert conclusions(bystander, touching, fixing) == [None, "failure", "failure"]
    run.fail("unit", RACE)
    await bot.settled()
    assert conclusions(bystander) == ["success"]
