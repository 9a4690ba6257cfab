"""The merge check with workflows as people write them: dependencies, filters, duplicates and deployments."""

import pytest

from tests.support.checks import check, conclusions, start_with_check
from tests.support.logs import COMPILE_ERROR, DISK_FULL, SUPERSEDED
from tests.support.runs import CONFIG, fail
from tests.support.waiting import body, counts

TIMED_OUT = "The job has exceeded the maximum execution time of 30m0s"
AFTER_BUILD = {"jobs": ["build", "test"], "needs": {"test": ["build"]}}


@pytest.fixture
async def bot(start_bot, repo):
    return await start_with_check(start_bot, repo, "merge_check: [test]")


def passing_pull(repo, *jobs, **options):
    pull = repo.open_pull()
    pull.start_run("CI", jobs or ["test"], **options).succeed_rest()
    return pull


@pytest.mark.parametrize(
    ("config", "meanwhile", "in_the_end"),
    [
        ("merge_check: [test]", None, "failure"),
        ("merge_check: [test*]\nignore_jobs: [build]", None, "failure"),
        ("merge_check_if_run: [test]", None, "failure"),
        ("merge_check: [CI / test]", "success", "success"),
        ("merge_check: [test*]\nignore_jobs: [GPU / *]", "success", "success"),
    ],
)
async def test_it_waits_for_a_run_that_may_yet_list_a_job(bot, repo, config, meanwhile, in_the_end):
    repo.files[CONFIG] = config
    pull = passing_pull(repo)
    other = pull.start_run("GPU", **AFTER_BUILD)
    await bot.settled()
    assert conclusions(pull) == [meanwhile]
    other.succeed("build")
    other.fail("test", COMPILE_ERROR)
    await bot.settled()
    assert conclusions(pull) == [in_the_end]


async def test_a_job_that_need_not_run_must_pass_if_it_does(bot, repo):
    repo.files[CONFIG] = "merge_check: [lint]\nmerge_check_if_run: [test]"
    filtered, skipped, stopped, failed, tolerated = pulls = [passing_pull(repo, "lint") for _ in range(5)]
    skipped.start_run("GPU", ["test"]).skip("test")
    stopped.start_run("GPU", **AFTER_BUILD).fail("build", COMPILE_ERROR)
    failed.start_run("GPU", ["test"]).fail("test", COMPILE_ERROR)
    tolerated.start_run("GPU", ["test"]).fail("test", COMPILE_ERROR, tolerated=True)
    await bot.settled()
    assert conclusions(*pulls) == ["success"] * 2 + ["failure"] * 3
    assert "skipped after another job" in check(stopped).summary
    assert not any("ignore_jobs" in check(pull).summary for pull in pulls)
    assert filtered.comments == []


async def test_the_advice_for_a_skipped_job_works(bot, repo):
    repo.files[CONFIG] = "merge_check: ['*']"
    pull = passing_pull(repo)
    pull.start_run("Docs", ["deploy"]).skip("deploy")
    await bot.settled()
    assert (conclusions(pull), check(pull).actions) == (["failure"], [])
    assert "name it in `merge_check_if_run`" in check(pull).summary
    repo.push("main", files={CONFIG: "merge_check: ['*']\nmerge_check_if_run: [deploy]"})
    await bot.settled()
    assert conclusions(pull) == ["success"]


async def test_a_change_that_starts_nothing_passes_after_a_minute_unless_ci_was_kept_from_it(bot, repo, later):
    repo.files[CONFIG] = "merge_check_if_run: [test]"
    docs, skipping, conflicting = repo.open_pull(), repo.open_pull(title="Tidy [skip ci]"), repo.open_pull()
    conflicting.has_conflicts = True
    await bot.settled()
    assert conclusions(docs, skipping, conflicting) == [None] * 3
    await later(bot, minutes=2)
    assert conclusions(docs, skipping, conflicting) == ["success", None, None]
    assert ("skip its workflows" in check(skipping).summary, "conflicts" in check(conflicting).summary) == (True, True)

    queued, conflicting.has_conflicts = docs.enqueue(), False  # as after a revert on the base, which starts nothing
    await later(bot, minutes=5)
    assert conclusions(queued, conflicting) == ["success", None]


async def test_a_duplicate_for_another_event_does_not_undo_a_pass(bot, repo):
    repo.files[CONFIG] = "merge_check: [test*]"
    skipped, superseded, stopped = pulls = [passing_pull(repo, "test (a)", event="push") for _ in range(3)]
    skipped.start_run("CI", ["test"]).skip("test")
    superseded.start_run("CI", ["test (a)"]).cancel("test (a)", annotations=[SUPERSEDED])
    stopped.start_run("CI", **AFTER_BUILD).fail("build", COMPILE_ERROR)
    await bot.settled()
    assert conclusions(*pulls) == ["success", "success", "failure"]


async def test_a_later_run_that_leaves_a_job_out_keeps_its_result(bot, repo, later):
    repo.files[CONFIG] = "merge_check: [test (a)]"
    skipped, superseded, unstarted, timed_out = pulls = [passing_pull(repo, "test (a)") for _ in range(4)]
    fail(failed := repo.open_pull(), COMPILE_ERROR, "test (a)")
    await later(bot, minutes=1)
    for pull in (skipped, failed):
        run = pull.start_run("CI", ["test", "label"])
        run.skip("test")
        run.succeed_rest()
    superseded.start_run("CI", ["test (a)"]).cancel("test (a)", annotations=[SUPERSEDED])
    unstarted.start_run("CI", [], conclusion="cancelled")
    timed_out.start_run("CI", ["test (a)"]).cancel("test (a)", annotations=[TIMED_OUT])
    await bot.settled()
    assert conclusions(*pulls, failed) == ["success"] * 3 + ["failure"] * 2
    assert counts(failed) == "1 code failure"


@pytest.mark.parametrize("glob", ["test", "test*"])
async def test_a_cancelled_workflow_blocks_only_if_it_has_a_job_that_the_check_needs(bot, repo, glob):
    repo.files[CONFIG] = f"merge_check: [{glob}]"
    repo.push("main").start_run("GPU", ["test"]).succeed_rest()
    unrelated, related = passing_pull(repo), passing_pull(repo)
    unrelated.start_run("Labels", [], conclusion="cancelled")
    unrelated.start_run("Docs", ["html"]).cancel("html", annotations=[SUPERSEDED])
    related.start_run("GPU", [], conclusion="cancelled")
    await bot.settled()
    assert conclusions(unrelated, related) == ["success", "failure"]


async def test_a_deployments_job_counts_and_only_a_maintainer_can_rerun_it(bot, repo):
    repo.files[CONFIG] = "merge_check: ['*']\nauto_retest: true"
    pull = passing_pull(repo)
    run = fail(pull, DISK_FULL, "e2e", event="deployment_status").run
    pull.comment("contributor", "/retest")
    await bot.settled()
    assert (conclusions(pull), counts(pull), run.reruns) == (["failure"], "1 infrastructure fault", [])
    pull.comment("maintainer", "/retest")
    await bot.settled()
    assert len(run.reruns) == 1


async def test_no_retest_repeats_another_branchs_deployment(bot, repo):
    run = fail(tip := repo.push("main"), DISK_FULL, "deploy", event="deployment").run
    pull = repo.open_pull(fork=True, head=tip)
    pull.comment("maintainer", "/retest")
    await bot.settled()
    assert run.reruns == []
    assert "deployment of another branch" in body(pull)


async def test_an_approved_forks_first_run_is_no_rerun(bot, repo):
    pull = repo.open_pull(fork=True)
    run = pull.start_run("CI", ["test"], conclusion="action_required")
    await bot.settled()
    run.approve()
    pull.comment("maintainer", "/retest")
    await bot.settled()
    run.fail("test", DISK_FULL)
    await bot.settled()
    assert len(run.reruns) == 1
    run.succeed_rest()
    await bot.settled()
    assert "passed on attempt 2" in body(pull)


async def test_another_jobs_failure_in_a_later_run_changes_no_earlier_result(bot, repo, later):
    repo.files[CONFIG] = "merge_check_if_run: [test]"
    passed = passing_pull(repo)
    fail(failed := repo.open_pull(), COMPILE_ERROR, "test")
    for pull in (passed, failed):
        run = pull.start_run("CI", ["test", "changelog"])
        run.skip("test")
        await later(bot, minutes=1)
        run.fail("changelog", COMPILE_ERROR)
    await bot.settled()
    assert conclusions(passed, failed) == ["success", "failure"]


async def test_a_later_run_that_skips_a_job_does_not_answer_for_one_under_way(bot, repo, later):
    repo.files[CONFIG] = "merge_check_if_run: [test]"
    pull = repo.open_pull()
    first, second = pull.start_run("CI", **AFTER_BUILD), pull.start_run("CI", ["build", "test", "label"])
    for name in ("build", "test"):
        second.skip(name)
    second.succeed_rest()
    await later(bot, minutes=3)
    assert conclusions(pull) == [None]
    first.fail("build", COMPILE_ERROR)
    await bot.settled()
    assert conclusions(pull) == ["failure"]


@pytest.mark.parametrize(
    ("glob", "listed"), [("e2e / *", "e2e"), ("e2e (chrome)", "e2e"), ("CI / e2e (chrome)", "e2e (${{ matrix.b }})")]
)
async def test_a_matrix_or_called_workflow_that_a_failure_stopped_counts_by_its_stem(bot, repo, glob, listed):
    repo.files[CONFIG] = f"merge_check_if_run: [{glob}]"
    stopped, skipped = repo.open_pull(), repo.open_pull()
    stopped.start_run("CI", ["build", listed], needs={listed: ["build"]}).fail("build", COMPILE_ERROR)
    skipped.start_run("CI", [listed]).skip(listed)
    await bot.settled()
    assert conclusions(stopped, skipped) == ["failure", "success"]


async def test_a_glob_that_names_a_workflow_which_did_not_start_waits_for_no_other(bot, repo):
    repo.files[CONFIG] = "merge_check: [CI / test]\nmerge_check_if_run: [E2E / e2e]"
    repo.push("main").start_run("E2E", ["e2e"]).succeed_rest()
    pull = passing_pull(repo)
    pull.start_run("Preview", ["deploy"])
    pull.start_run("Labels", [], conclusion="startup_failure")
    await bot.settled()
    assert conclusions(pull) == ["success"]


async def test_a_cancelled_run_is_no_duplicate_of_one_with_fewer_jobs(bot, repo):
    repo.files[CONFIG] = "merge_check: [test*]"
    repo.push("main").start_run("CI", ["test-fast", "test-full"]).succeed_rest()
    pull = passing_pull(repo, "test-fast", event="push")
    pull.start_run("CI", [], conclusion="cancelled")
    await bot.settled()
    assert conclusions(pull) == ["failure"]
