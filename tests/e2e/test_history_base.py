"""Failures that the base branch has too."""

import pytest

from bot.server import engine
from tests.e2e.test_comment import repository_calls
from tests.support.logs import COMPILE_ERROR, SILENT, actions_log, compile_error, failed_tests
from tests.support.runs import fail
from tests.support.waiting import body, comes_to_count, counts, says


async def test_a_broken_base_is_counted_apart_until_it_is_fixed(bot, repo):
    broken = fail(repo.push(), failed_tests("test_old"))
    await bot.settled()
    pull = repo.open_pull(fork=True)
    run = pull.start_run("CI", ["unit", "linux"])
    run.fail("unit", failed_tests("test_old"))
    run.fail("linux", COMPILE_ERROR)
    await bot.settled()
    assert counts(pull) == "1 code failure, 1 already failing on `main`"
    assert "say nothing about this change" in body(pull)
    assert f"> [`main`]({broken.url}) fails in the same way" in body(pull)
    assert "once `main` is fixed" in body(pull)

    fix = repo.push()
    fix.start_run("CI", ["unit"]).succeed_rest()
    await bot.settled()
    assert "1 already failing on `main`" in body(pull)
    assert f"passes since [`{fix.sha[:7]}`]" in body(pull)
    assert "update this branch, since `main` has been fixed" in body(pull)

    relapse = repo.open_pull()
    fail(relapse, failed_tests("test_old"))
    await bot.settled()
    assert counts(relapse) == "1 code failure"


async def test_an_old_failure_never_hides_a_new_one(bot, repo):
    fail(repo.push(), failed_tests("test_old", "test_older"))
    await bot.settled()
    adding, mending = repo.open_pull(), repo.open_pull()
    fail(adding, failed_tests("test_old", "test_older", "test_new"))
    fail(mending, failed_tests("test_old"))
    await bot.settled()
    assert counts(adding) == "1 code failure"
    assert "has 2 of these failures too, but `tests/test_new.py::test_new` is new." in body(adding)
    assert counts(mending) == "1 already failing on `main`"


async def test_what_does_not_excuse(bot, repo, github):
    with github.ago(days=8):
        fail(repo.push(), COMPILE_ERROR, "stale")
    tip = repo.push()
    run = tip.start_run("CI", ["generic", "matrix (3.11)"])
    run.fail("generic", SILENT)
    run.fail("matrix (3.11)", COMPILE_ERROR)
    fail(tip, COMPILE_ERROR, "manual", event="workflow_dispatch")
    fail(repo.push("topic"), COMPILE_ERROR, "topic")
    fail(repo.open_pull(fork=True, branch="main"), COMPILE_ERROR, "forged")
    await bot.settled()
    pull = repo.open_pull()
    logs = dict.fromkeys(["stale", "matrix (3.12)", "manual", "topic", "forged"], COMPILE_ERROR) | {"generic": SILENT}
    run = pull.start_run("CI", list(logs))
    for name, log in logs.items():
        run.fail(name, log)
    await bot.settled()
    assert counts(pull) == "1 code failure in 5 jobs, 1 unknown failure"


async def test_the_comment_follows_a_base_that_fails_later(bot, repo):
    pull = repo.open_pull(base="release/2")
    fail(pull, COMPILE_ERROR)
    await bot.settled()
    assert counts(pull) == "1 code failure"
    fail(repo.branches["release/2"], COMPILE_ERROR, event="schedule")
    await bot.settled()
    assert counts(pull) == "1 already failing on `release/2`"


async def test_a_fix_that_is_heard_of_first_still_counts(bot, repo, github):
    with github.ago(minutes=20):
        slow = repo.push().start_run("CI", ["unit"])
    with github.ago(minutes=10):
        repo.push().start_run("CI", ["unit"]).succeed_rest()
    await bot.settled()
    slow.fail("unit", COMPILE_ERROR)
    await bot.settled()
    pull = repo.open_pull()
    fail(pull, COMPILE_ERROR)
    await bot.settled()
    assert counts(pull) == "1 code failure"


async def test_on_the_first_day_only_the_logs_that_matter_are_read(bot, repo, github):
    with github.webhooks.muted():
        run = repo.push().start_run("CI", ["unit", "docs"])
        run.fail("unit", failed_tests("test_old"))
        run.fail("docs", COMPILE_ERROR)
        repo.push().start_run("CI", ["unit", "docs"])
    pull = repo.open_pull()
    fail(pull, failed_tests("test_old"))
    await comes_to_count(pull, "1 already failing on `main`")
    await bot.settled()
    assert len(github.downloads) == 2

    other = repo.open_pull()
    fail(other, COMPILE_ERROR, "docs")
    await comes_to_count(other, "1 already failing on `main`")


@pytest.mark.thorough
async def test_a_large_matrix_is_cheap_on_an_unread_broken_base(start_bot, repo, github):
    bot = await start_bot(settle_seconds=0.5, config_seconds=60)
    pull, names = repo.open_pull(), [f"job {number}" for number in range(250)]

    def fail_all(run):
        for number, name in enumerate(names):
            run.fail(name, compile_error(f"name{'abcdefg'[number % 7]}"), annotations=["Process completed."])

    with github.webhooks.muted():
        fail_all(repo.push().start_run("CI", names))
    fail_all(pull.start_run("CI", names))
    await says(pull, "already failing on `main`")
    await bot.settled()
    assert len(pull.bot_comments[0].history) <= 5
    assert len(github.calls) <= 2 * 250 + 100


async def test_a_green_base_costs_no_call_even_after_a_red_one(bot, repo, github):
    fail(repo.push(), COMPILE_ERROR)
    await bot.settled()
    repo.push().start_run("CI", ["unit"]).succeed_rest()
    await bot.settled()
    assert not [call for call in repository_calls(github) if call.method != "GET" and "/repos" in call.path]
    github.calls.clear()
    repo.push().start_run("CI", ["unit"]).succeed_rest()
    repo.branches["main"].status("ci/other", "success")
    await bot.settled()
    assert repository_calls(github) == []


async def test_a_base_that_is_slow_to_read_does_not_hold_up_the_comment(bot, repo, github, monkeypatch):
    monkeypatch.setattr(engine, "PATIENCE_SECONDS", 0.05)
    with github.webhooks.muted():
        fail(tip := repo.push(), COMPILE_ERROR)
    stall = github.faults.hang(f"GET .*/commits/{tip.sha}/check-runs")
    pull = repo.open_pull()
    fail(pull, COMPILE_ERROR)
    await comes_to_count(pull, "1 code failure")
    stall.release()
    await comes_to_count(pull, "1 already failing on `main`")


async def test_a_base_that_may_not_be_read_is_not_asked_for_again(bot, repo, github):
    checks = f"/commits/{repo.push().sha}/check-runs"
    github.faults.fail(f"GET .*{checks}", 403, times=9)
    for pull in (repo.open_pull(), repo.open_pull()):
        fail(pull, COMPILE_ERROR)
        await bot.settled()
        assert counts(pull) == "1 code failure"
    assert sum(checks in call.path for call in github.calls) == 1


async def test_a_job_that_passes_on_the_base_ends_the_excuse_while_its_run_goes_on(bot, repo):
    repo.push().start_run("CI", ["unit"]).fail("unit", failed_tests("test_old"))
    await bot.settled()
    repo.push().start_run("CI", ["unit", "deploy"]).succeed("unit")
    await bot.settled()
    pull = repo.open_pull()
    pull.start_run("CI", ["unit"]).fail("unit", failed_tests("test_old"))
    await bot.settled()
    assert "1 code failure" in body(pull)


async def test_an_inherited_cause_in_a_job_that_the_base_passes_is_shown_at_once(bot, repo):
    on_base = repo.push().start_run("CI", ["linux", "mac"])
    on_base.fail("linux", failed_tests("test_old"))
    on_base.succeed_rest()
    await bot.settled()
    pull = repo.open_pull()
    run = pull.start_run("CI", ["linux", "mac", "slow"])
    for job in ("linux", "mac"):
        run.fail(job, failed_tests("test_old"))
        await bot.settled()
    assert "1 code failure, 1 already failing" in body(pull)


def failed_with(error):
    return actions_log(f"FAILED tests/test_a.py::test_a - {error}", "=== 1 failed in 0.31s ===")


async def test_the_same_test_with_another_error_is_the_changes(bot, repo):
    fail(repo.push(), failed_with("TypeError: bad <Gear object at 0x7f3a2c001a90>"))
    await bot.settled()
    same, other = repo.open_pull(), repo.open_pull()
    fail(same, failed_with("TypeError: bad <Gear object at 0x7e11b0445f10>"))
    fail(other, failed_with("NameError: name 'gear' is not defined"))
    await bot.settled()
    assert (counts(same), counts(other)) == ("1 already failing on `main`", "1 code failure")
    assert "fails this test too, but with a different error" in body(other)


async def test_a_crash_or_another_panic_is_another_error(bot, repo):
    def fail_with(target, ending, panic):
        run = target.start_run("CI", ["ctest", "cargo"])
        listing = ["0% tests passed, 1 tests failed out of 1", "The following tests FAILED:", f"1 - gear ({ending})"]
        run.fail("ctest", actions_log(*listing))
        output = ["---- turns stdout ----", "thread 'turns' panicked at src/lib.rs:3:5:", panic]
        run.fail("cargo", actions_log("test turns ... FAILED", *output, "test result: FAILED. 0 passed; 1 failed"))

    same, other = repo.open_pull(), repo.open_pull()
    for target in (repo.push(), same):
        fail_with(target, "Failed", "no teeth")
    fail_with(other, "SEGFAULT", "index out of bounds")
    await bot.settled()
    assert (counts(same), counts(other)) == ("2 already failing on `main`", "2 code failures")


async def test_a_job_is_known_by_its_file_and_shard(bot, repo):
    def run_both(target, run_name):
        paths = [f".github/workflows/{name}.yml" for name in ("one", "two")]
        return [target.start_run("CI", ["test", "test"], path=path, run_name=run_name) for path in paths]

    one, two = run_both(repo.push(), "CI for a push")
    one.fail("test#2", COMPILE_ERROR)
    one.succeed_rest()
    two.succeed_rest()
    await bot.settled()
    pulls = [repo.open_pull() for _ in range(3)]
    for pull, (file, job) in zip(pulls, [(0, "test#2"), (0, "test"), (1, "test#2")], strict=True):
        runs = run_both(pull, f"CI for change {pull.number}")
        runs[file].fail(job, COMPILE_ERROR)
        for run in runs:
            run.succeed_rest()
    await bot.settled()
    assert ["already failing" in counts(pull) for pull in pulls] == [True, False, False]

    one, two = run_both(repo.push(), "CI for the fix")
    two.succeed_rest()
    await bot.settled()
    assert "passes since" not in body(pulls[0])
    one.succeed_rest()
    await bot.settled()
    assert "passes since" in body(pulls[0])


async def test_two_pull_requests_on_one_commit_are_each_compared_with_their_own_base(bot, repo):
    into_main = repo.open_pull()
    into_release = repo.open_pull(branch=into_main.branch, base="release")
    for pull in (into_main, into_release):
        fail(pull, COMPILE_ERROR)
    await bot.settled()
    fail(repo.push("release"), COMPILE_ERROR)
    await bot.settled()
    assert (counts(into_main), counts(into_release)) == ("1 code failure", "1 already failing on `release`")


async def test_a_job_that_has_long_been_red_says_so_until_it_passes(bot, repo, github):
    for days in (5, 1):
        with github.ago(days=days):
            fail(repo.push(), SILENT)
    await bot.settled()
    pull = repo.open_pull()
    fail(pull, SILENT)
    await bot.settled()
    assert counts(pull) == "1 unknown failure"
    assert "> `unit` has also been failing on [`main`](" in body(pull)
    repo.push().start_run("CI", ["unit"]).succeed_rest()
    await bot.settled()
    assert "been failing" not in body(pull)
