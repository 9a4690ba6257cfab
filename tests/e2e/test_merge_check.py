import pytest

from tests.support.checks import FLAKY, check, conclusions, known_issue, start_with_check, trusted_flake
from tests.support.logs import COMPILE_ERROR, DISK_FULL, actions_log, failed_tests
from tests.support.runs import CONFIG, failing_pull
from tests.support.waiting import body, counts


@pytest.fixture
async def bot(start_bot, repo):
    return await start_with_check(start_bot, repo, "merge_check: [unit]\nignore_jobs: [exp*]\n")


async def test_it_passes_only_what_was_tested(bot, repo):
    green, untested = repo.open_pull(fork=True), repo.open_pull()
    green.start_run("CI", ["unit"]).succeed_rest()
    untested.start_run("CI", ["lint"]).succeed_rest()
    flaky, buggy, faulty = (failing_pull(repo, log) for log in (failed_tests("test_race"), COMPILE_ERROR, DISK_FULL))
    await bot.settled()
    assert conclusions(green, untested, flaky, buggy, faulty) == ["success", None, "failure", "failure", "failure"]
    assert green.comments == []

    issue = trusted_flake(repo)
    known_issue(repo, "pattern: No space left on device\nretest: false")
    buggy.comment("maintainer", "/ci-triage verdict unit infrastructure")
    await bot.settled()
    assert conclusions(flaky, buggy, faulty) == ["success", "failure", "failure"]
    issue.close()
    await bot.settled()
    assert conclusions(flaky) == ["failure"]


async def test_the_bases_failure_passes_it_alone_and_beside_a_known_issue(bot, repo, later):
    repo.push("main").start_run("CI", ["unit"]).fail("unit", failed_tests("test_base"))
    trusted_flake(repo)
    await bot.settled()
    pulls = [
        failing_pull(repo, failed_tests("test_base", *more)) for more in ([], ["test_race"], ["test_race", "test_turn"])
    ]
    await bot.settled()
    assert conclusions(*pulls) == ["success", "success", "failure"]
    await later(bot, minutes=1)
    repo.push("main").start_run("CI", ["unit"]).succeed_rest()
    await bot.settled()
    assert conclusions(*pulls) == ["failure"] * 3


async def test_a_known_failure_does_not_hide_what_else_went_wrong_in_its_step(bot, repo):
    trusted_flake(repo)
    failed, tally = f"FAILED {FLAKY} - assert 1 == 2", "=== 1 failed, 4 passed in 3.21s ==="
    logs = [
        [failed, tally],
        [failed, "!!!!!!!! stopping after 1 failures !!!!!!!!", tally],
        ["FAIL Required test coverage of 90% not reached. Total coverage: 71.00%", failed, tally],
        [failed, tally, "./run.sh: line 4: 2231 Segmentation fault ./native_tests"],
        [f"{FLAKY} FAILED [ 10%]", "tests/test_b.py::test_b Fatal Python error: Segmentation fault"],
    ]
    pulls = [failing_pull(repo, actions_log(*lines, script="pytest")) for lines in logs]
    await bot.settled()
    assert conclusions(*pulls) == ["success"] + ["failure"] * 4


async def test_a_pass_is_taken_back_while_a_job_runs_again_or_may_yet_start(bot, repo):
    rerun, pushed = repo.open_pull(), repo.open_pull()
    run = rerun.start_run("CI", ["unit"])
    run.succeed_rest()
    pushed.start_run("CI", ["unit"], event="push").succeed_rest()
    await bot.settled()
    assert conclusions(rerun, pushed) == ["success", "success"]
    run.rerun(["unit"])
    pushed.start_run("CI", ["build"])  # which `unit` needs
    await bot.settled()
    assert conclusions(rerun, pushed) == [None, None]


async def test_a_known_test_that_fails_every_time_here_and_seldom_elsewhere_is_not_excused(bot, repo):
    repo.files[CONFIG] = "merge_check: [unit*]"
    trusted_flake(repo)
    jobs, log = ["unit (linux)", "unit (mac)"], failed_tests("test_race")
    for _ in range(10):
        repo.push("main").start_run("CI", jobs).succeed_rest()

    def failing_in(names):
        run = (pull := repo.open_pull()).start_run("CI", jobs)
        for name in names:
            run.fail(name, log)
        run.succeed_rest()
        return pull, run

    (once, run), (everywhere, _) = failing_in(jobs[:1]), failing_in(jobs)
    await bot.settled()
    assert conclusions(once, everywhere) == ["success", "failure"]
    run.rerun_failed()
    run.fail(jobs[0], log)
    await bot.settled()
    assert conclusions(once) == ["failure"]
    assert "mostly passes elsewhere" in body(once)

    others = [failing_in(jobs)[0] for _ in range(2)]
    await bot.settled()
    others.append(failing_in(jobs)[0])
    await bot.settled()
    assert check(others[-1].head).summary.count("known issue") == 1  # on linux, four others now fail it too


async def test_an_override_needs_write_access_and_holds_for_one_commit(bot, repo):
    repo.permissions["triager"] = "triage"
    repo.rulesets["main"] = ["ci-triage"]
    pull = failing_pull(repo, COMPILE_ERROR)
    await bot.settled()
    assert "**blocks" in body(pull)
    refused = [pull.comment("triager", "/ci-triage override why"), pull.comment("maintainer", "/ci-triage override")]
    await bot.settled()
    assert ([each.reactions for each in refused], conclusions(pull)) == ([["-1"], ["confused"]], ["failure"])
    pull.comment("maintainer", "/ci-triage override the lab is down")
    await bot.settled()
    assert conclusions(pull) == ["success"]
    assert "`maintainer` overrode the merge check for this commit: `the lab is down`" in pull.bot_comments[0].body
    assert "**blocks" not in pull.bot_comments[0].body

    pull.comment("maintainer", "/ci-triage override again")
    pull.push()
    pull.start_run("CI", ["unit"]).fail("unit", COMPILE_ERROR)
    await bot.settled()
    assert conclusions(pull) == ["failure"]


async def test_the_button_asks_for_a_retest(bot, repo):
    pull = repo.open_pull()
    run = pull.start_run("CI", ["unit"])
    run.fail("unit", DISK_FULL)
    await bot.settled()
    check(pull.head).click("maintainer", "retest")
    await bot.settled()
    assert (len(run.reruns), conclusions(pull)) == (1, [None])
    run.succeed("unit")
    await bot.settled()
    assert conclusions(pull) == ["success"]


async def test_a_second_pull_request_with_the_same_head_cannot_pass_the_check(bot, repo, later):
    repo.push("broken").start_run("CI", ["unit"]).fail("unit", failed_tests("test_turn"))
    pull = failing_pull(repo, failed_tests("test_turn"))
    await bot.settled()
    twin = repo.open_pull(branch=pull.branch, head=pull.head, base="broken")
    twin.start_run("CI", ["unit"]).fail("unit", failed_tests("test_turn"))
    await bot.settled()
    assert "already failing" in counts(twin)
    assert conclusions(pull) == ["failure"]
    pull.close()
    await later(bot, minutes=16)
    assert conclusions(twin) == ["success"]
    pull.reopen()
    await bot.settled()
    assert conclusions(pull) == ["failure"]


async def test_a_lost_reply_leaves_one_check(bot, repo, github, later):
    github.faults.disconnect("POST .*/check-runs", after=True)
    pull = failing_pull(repo, COMPILE_ERROR)
    await later(bot, minutes=1)
    assert [each.conclusion for each in pull.head.checks if each.name == "ci-triage"] == ["failure"]


async def test_a_merge_queues_commit_gets_a_check_of_its_own(bot, repo):
    known_issue(repo)  # whose retest a queue's commit can't get
    pulls = [failing_pull(repo, COMPILE_ERROR) for _ in range(3)]
    for pull in pulls:
        pull.comment("maintainer", "/ci-triage override only for the head")
    await bot.settled()
    queued = [pull.enqueue() for pull in pulls]
    queued[0].start_run("CI", ["unit"]).succeed_rest()
    queued[1].start_run("CI", ["unit"]).fail("unit", failed_tests("test_race"))
    queued[2].start_run("CI", ["unit"]).fail("unit", COMPILE_ERROR)
    await bot.settled()
    assert [check(commit).conclusion for commit in queued] == ["success", "success", "failure"]


async def test_it_costs_nothing_until_a_push_turns_it_on(start_bot, github, repo):
    github.permissions["checks"] = "write"
    bot = await start_bot()
    repo.open_pull()
    await bot.settled()
    calls = len(github.calls)
    pull = repo.open_pull()
    pull.start_run("CI", ["unit"]).succeed_rest()
    await bot.settled()
    assert github.calls[calls:] == []
    repo.push("main", files={CONFIG: "merge_check: [unit]"})
    await bot.settled()
    assert conclusions(pull) == ["success"]


async def test_an_app_that_hears_of_no_push_still_finds_the_setting(start_bot, github, repo, later):
    github.permissions["checks"] = "write"
    github.events.remove("push")
    bot = await start_bot()
    repo.open_pull().start_run("CI", ["unit"]).succeed_rest()
    await bot.settled()
    repo.push("main", files={CONFIG: "merge_check: [unit]"})
    await later(bot, minutes=61)
    pull = repo.open_pull()
    pull.start_run("CI", ["unit"]).succeed_rest()
    await bot.settled()
    assert conclusions(pull) == ["success"]


async def test_ignored_jobs_drafts_required_checks_and_a_missing_permission(start_bot, repo):
    repo.files[CONFIG] = "merge_check: [unit]\nignore_jobs: [exp*]\nauto_retest: true\n"
    repo.rulesets["main"] = ["unit"]
    bot, pull = await start_bot(), repo.open_pull(draft=True)
    run = pull.start_run("CI", ["unit", "experimental"])
    run.fail("unit", DISK_FULL)
    run.fail("experimental", COMPILE_ERROR)
    await bot.settled()
    assert (counts(pull), run.reruns) == ("1 infrastructure fault", [])
    for text in ("is a draft", "needs Checks: write", "**blocks"):
        assert text in body(pull)
    pull.mark_draft(False)
    await bot.settled()
    assert run.reruns == [("job", ["unit"])]
