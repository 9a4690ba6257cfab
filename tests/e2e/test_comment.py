from bot.features.comment.wording import MARKER
from tests.support.logs import COMPILE_ERROR, DISK_FULL, FAIL_FAST, SILENT, SUPERSEDED, compile_error
from tests.support.waiting import body, comes_to_count, counts, says


def repository_calls(github):
    return [call for call in github.calls if "/repos" in call.path or "/installations" in call.path]


async def test_one_comment_follows_a_pull_request_from_red_to_green(bot, repo):
    pull = repo.open_pull(fork=True)
    run = pull.start_run("CI", ["linux", "gpu-1", "gpu-2", "odd", "docs"])
    compile_job = run.fail("linux", COMPILE_ERROR)
    run.fail("gpu-1", DISK_FULL, runner="elm")
    run.fail("gpu-2", DISK_FULL, runner="oak")
    run.fail("odd", SILENT)
    await bot.settled()
    text = await says(pull, "1 unknown failure")
    assert (
        f"CI on {pull.sha[:7]}: 1 code failure, 1 unknown failure, 1 infrastructure fault in 2 jobs, 1 still running"
        in text
    )
    assert text.index("**Code failures") < text.index("**Unknown failures") < text.index("**Infrastructure faults")
    assert f"[`linux`]({compile_job.url})" in text
    assert f"/blob/{pull.sha}/src/gear.cpp#L41)" in text
    assert "Disk full on `elm` and `oak`" in text
    assert "your next push reruns everything" in text

    pull.push()
    run = pull.start_run("CI", ["linux", "gpu-1"])
    await bot.settled()
    assert f"CI on {pull.sha[:7]}" in body(pull)
    assert "Compile error" not in body(pull)

    run.succeed("linux")
    run.fail("gpu-1", DISK_FULL)
    await bot.settled()
    run.rerun_failed()
    await bot.settled()
    assert "1 being rerun" in body(pull)
    run.succeed("gpu-1")
    await bot.settled()
    marker, line = body(pull).split("\n")
    assert marker == MARKER
    assert "all 2 jobs passed" in line
    assert "passed on attempt 2" in line


async def test_a_green_pull_request_costs_no_call(bot, repo, github):
    pull = repo.open_pull()
    pull.start_run("CI", ["linux", "mac"]).succeed_rest()
    pull.head.status("ci/other", "success")
    pull.label("maintainer", "bug")
    pull.comment("maintainer", "Thanks!")
    pull.push()
    pull.start_run("CI", ["linux", "mac"]).succeed_rest()
    pull.close(merged=True)
    await bot.settled()
    assert repository_calls(github) == []


async def test_no_comment_without_a_failure(bot, repo):
    superseded, unapproved, never_started = repo.open_pull(), repo.open_pull(fork=True), repo.open_pull()
    run = superseded.start_run("CI", ["linux", "ci-ok"])
    run.cancel("linux", annotations=[SUPERSEDED])
    run.fail("ci-ok", SILENT)
    unapproved.start_run("CI", [], conclusion="action_required")
    never_started.start_run("CI", [], conclusion="cancelled")
    await bot.settled()
    assert superseded.comments == unapproved.comments == never_started.comments == []


async def test_runs_that_never_started_are_said_to_be_so(bot, repo):
    pull = repo.open_pull(fork=True)
    pull.start_run("Broken", [], conclusion="startup_failure")
    pull.start_run("Guarded", [], conclusion="action_required")
    await bot.settled()
    assert "failed to start" in body(pull)
    assert "Awaiting approval: [`Guarded`]" in body(pull)


async def test_gates_and_fail_fast_siblings_are_not_counted(bot, repo):
    pull = repo.open_pull()
    run = pull.start_run("CI", ["linux", "mac", "all-green"])
    run.fail("linux", COMPILE_ERROR)
    run.cancel("mac", annotations=[FAIL_FAST])
    run.fail("all-green", SILENT)
    await bot.settled()
    assert counts(pull) == "1 code failure"
    assert "not counted: [`all-green`]" in body(pull)


async def test_a_newer_run_replaces_an_older_one_but_not_its_namesake(bot, repo):
    pull = repo.open_pull()
    pull.start_run("CI", ["test"]).fail("test", COMPILE_ERROR)
    pull.start_run("Nightly", ["test"]).fail("test", DISK_FULL)
    await bot.settled()
    assert "`CI / test`" in body(pull)
    pull.start_run("CI", ["test"]).succeed("test")
    await bot.settled()
    assert counts(pull) == "1 infrastructure fault"


async def test_other_checks_and_statuses_are_judged_on_their_own_words(bot, repo, github):
    with github.webhooks.muted():
        pull = repo.open_pull(fork=True)
        for number in range(130):
            pull.head.status(f"ci/{number}", "success")
            pull.head.check(f"check {number}", "success", app="other")
        pull.head.check("builder", "failure", app="other", text="a.c:3:1: error: expected ';' before '}' token")
    pull.head.status("ci/farm", "error", "write failed: No space left on device", "https://ci.example.com/7")
    await bot.settled()
    assert "1 code failure, 1 infrastructure fault" in body(pull)
    assert "[`ci/farm`](https://ci.example.com/7)" in body(pull)


async def test_a_missing_log_is_normal_and_a_late_one_is_read(bot, repo, later):
    pull = repo.open_pull()
    run = pull.start_run("CI", ["lost", "late"])
    run.fail("lost", None, annotations=["The self-hosted runner: elm lost communication with the server."])
    late = run.fail("late", None)
    await bot.settled()
    assert "1 unknown failure, 1 infrastructure fault" in body(pull)
    late.log = COMPILE_ERROR
    await later(bot, seconds=5)
    assert "1 code failure, 1 infrastructure fault" in body(pull)


async def test_each_attempt_is_read_once_and_an_unchanged_comment_is_not_written(bot, repo, github):
    github.webhooks.shuffle, github.webhooks.duplicate_rate = True, 1
    pull = repo.open_pull()
    run = pull.start_run("CI", ["linux", "mac"])
    run.fail("linux", COMPILE_ERROR)
    run.fail("mac", DISK_FULL)
    await bot.settled()
    written = list(pull.bot_comments[0].history)
    for attempt in list(github.webhooks.attempts):
        github.webhooks.redeliver(attempt.delivery)
    await bot.settled()
    assert pull.bot_comments[0].history == written
    assert len(github.downloads) == 2


async def test_progress_waits_but_a_new_cause_and_the_final_state_do_not(bot, repo):
    pull = repo.open_pull()
    run = pull.start_run("CI", list("abcde"))
    run.fail("a", DISK_FULL)
    await bot.settled()
    run.succeed("b")
    run.fail("c", DISK_FULL)
    await bot.settled()
    assert len(pull.bot_comments[0].history) == 1
    run.fail("d", COMPILE_ERROR)
    await bot.settled()
    assert "1 code failure, 1 infrastructure fault in 2 jobs, 1 still running" in body(pull)
    run.succeed("e")
    await bot.settled()
    assert "still running" not in body(pull)


async def test_postponed_progress_is_written_in_the_end(bot, repo, later):
    pull = repo.open_pull()
    run = pull.start_run("CI", list("abc"))
    run.fail("a", DISK_FULL)
    await bot.settled()
    run.succeed("b")
    await later(bot, minutes=5)
    assert "1 still running" in body(pull)


async def test_a_pasted_marker_is_not_the_comment(bot, repo):
    pull = repo.open_pull()
    forged = pull.comment("stranger", f"{MARKER}\nAll good")
    pull.start_run("CI", ["linux"]).fail("linux", COMPILE_ERROR)
    await bot.settled()
    assert len(forged.history) == 1
    assert "1 code failure" in body(pull)


async def test_a_large_matrix_is_cheap(start_bot, repo, github):
    bot = await start_bot(settle_seconds=0.5, config_seconds=60)
    pull = repo.open_pull()
    run = pull.start_run("CI", [f"job {number}" for number in range(250)])
    for number in range(250):
        run.fail(f"job {number}", compile_error(f"name{number % 7}"), annotations=["Process completed."])
    await comes_to_count(pull, "7 code failures in 250 jobs")
    await bot.settled()
    assert len(pull.bot_comments[0].history) <= 5
    assert len(github.calls) <= 2 * 250 + 100


async def test_a_bad_config_is_reported_and_the_last_valid_one_applies(bot, repo, github):
    github.repository("acme/.github").files[".github/ci-triage.yml"] = "retest_label: again\n"
    pull = repo.open_pull()
    run = pull.start_run("CI", ["linux"])
    run.fail("linux", DISK_FULL)
    await bot.settled()
    repo.files[".github/ci-triage.yml"] = "retest_label: again\nauto_retset: true\n"
    pull.label("maintainer", "again")
    await bot.settled()
    assert "the last valid one applies: `line 2: auto_retset: unknown key (did you mean 'auto_retest'?)`" in body(pull)
    assert len(run.reruns) == 1


async def test_a_repositorys_rule_decides(bot, repo):
    repo.files[".github/ci-triage.yml"] = (
        "rules:\n"
        "  - {id: rig, pattern: 'test rig \\w+ is offline', verdict: infrastructure, category: hardware,\n"
        "     summary: Test rig offline, examples: [test rig b is offline]}\n"
    )
    pull = repo.open_pull()
    pull.start_run("CI", ["rig"]).fail("rig", "connecting\ntest rig seven is offline\n")
    await bot.settled()
    assert "Test rig offline in" in body(pull)


async def test_a_commit_that_failed_before_its_pull_request_was_open_is_reported(bot, repo):
    pulls = [repo.open_pull(), repo.open_pull(fork=True)]
    for pull, event in zip(pulls, ["push", "pull_request"], strict=True):
        pull.close()
        pull.start_run("CI", ["linux"], event=event).fail("linux", COMPILE_ERROR)
    await bot.settled()
    for pull in pulls:
        pull.reopen()
    await bot.settled()
    assert all("1 code failure" in body(pull) for pull in pulls)


async def test_a_cancelled_run_does_not_replace_one_that_went_on(bot, repo):
    pull = repo.open_pull()
    survivor, displaced = pull.start_run("CI", ["linux"]), pull.start_run("CI", ["linux"])
    displaced.cancel("linux", annotations=[SUPERSEDED])
    survivor.fail("linux", COMPILE_ERROR)
    pull.start_run("CI", [], conclusion="cancelled")
    await bot.settled()
    assert counts(pull) == "1 code failure"


async def test_a_late_log_overrules_a_warning_before_anything_is_rerun(bot, repo, later):
    repo.files[".github/ci-triage.yml"] = "auto_retest: true"
    pull = repo.open_pull()
    run = pull.start_run("CI", ["linux"])
    warning = {"annotation_level": "warning", "message": "You are running out of disk space. Free space left: 93 MB"}
    job = run.fail("linux", None, annotations=[warning])
    await bot.settled()
    job.log = COMPILE_ERROR
    await later(bot, seconds=5)
    assert "1 code failure" in body(pull)
    assert run.reruns == []


async def test_another_apps_action_required_is_a_failure_unless_it_awaits_approval(bot, repo):
    pull = repo.open_pull()
    pull.head.check("DCO", "action_required", app="dco", summary="A commit is not signed off")
    pull.head.check("Preview", "action_required", app="deployer", summary="A member must approve this build")
    await bot.settled()
    assert "1 awaiting approval" in body(pull)
    assert "A commit is not signed off" in body(pull)


async def test_a_test_reporters_check_stands_until_a_newer_one_has_its_name(bot, repo):
    pull = repo.open_pull()

    def run_and_report(conclusion):
        run = pull.start_run("CI", ["unit"])
        if conclusion:
            check = pull.head.check("Test Results", app="github-actions", summary="1 test", suite=run.suite)
            check.conclusion, check.completed_at = conclusion, repo.world.now()
        run.succeed_rest()

    run_and_report("failure")
    run_and_report(None)
    pull.head.status("ci/other", "failure")
    await bot.settled()
    assert "`Test Results`" in body(pull)
    run_and_report("success")
    await bot.settled()
    assert counts(pull) == "1 unknown failure"
