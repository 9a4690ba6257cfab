import pytest

from bot.ci.actions import context
from bot.config import Config
from bot.fakes.github import Step
from bot.model import BILLING_RULE, State, Verdict
from tests.ci.conftest import Reader
from tests.support.logs import COMPILE_ERROR


@pytest.fixture
def read(session, github):
    return lambda pull: Reader(session, github, pull, {})


async def states(ci):
    return {job.sharded_name: job.state for job in await ci.jobs()}


def junit(name):
    return f'<testsuite><testcase name="{name}"><failure message="no"/></testcase></testsuite>'


async def test_a_green_run_costs_no_call_of_its_own(reader, pull, github):
    pull.start_run("CI", ["linux", "mac"]).succeed_rest()
    assert await states(reader()) == {"linux": State.PASSED, "mac": State.PASSED}
    assert [call.path.rpartition("/")[2] for call in github.calls if "/actions/" in call.path] == ["runs"]


async def test_runs_that_the_pull_request_did_not_cause_are_left_out(read, repo):
    tip = repo.push()
    for event in "push", "schedule", "workflow_dispatch", "release":
        run = tip.start_run("Deploy", ["deploy"], event=event)
        run.report("Smoke tests", "failure", summary="1 failed")
        run.cancel("deploy")
    pull = repo.open_pull("stranger", fork=True, branch="main", head=tip)
    pull.start_run("CI", ["linux"])
    repo.open_pull("another", fork=True, branch="main", head=tip).start_run("CI", ["linux"]).fail("linux")
    assert await states(read(pull)) == {"linux": State.RUNNING}


async def test_a_push_to_its_own_branch_is_shown_but_is_not_its_own(reader, pull):
    pull.start_run("CI", ["linux"], event="push").fail("linux")
    pull.start_run("CI", ["tagged"], event="push", branch="v1.0").fail("tagged")
    pull.start_run("CodeQL", ["scan"], event="dynamic", branch="refs/pull/1/head")
    assert [(job.name, job.started_by_pull) for job in await reader().jobs()] == [("linux", False), ("scan", True)]


async def test_a_push_counts_on_a_forks_mirror_and_never_on_the_default_branch(read, repo):
    fork = repo.open_pull(fork=True)
    for branch in f"pull-request/{fork.number}", "pull-request/99":
        fork.start_run(branch, [branch], event="push", branch=branch)
    assert [(job.name, job.started_by_pull) for job in await read(fork).jobs()] == [("pull-request/1", True)]
    tip = repo.push()
    tip.start_run("Deploy", ["deploy"]).fail("deploy")
    assert await read(repo.open_pull("stranger", branch="main", base="release-1", head=tip)).jobs() == []


@pytest.mark.parametrize("retitled", [0, 1])
async def test_a_title_that_was_edited_after_the_runs_hides_no_failure(read, repo, retitled):
    first = repo.open_pull()
    pulls = first, repo.open_pull(branch=first.branch, base="release-1")
    first.start_run("CI", ["linux"]).fail("linux")
    pulls[1].start_run("CI", ["linux"]).succeed("linux")
    pulls[retitled].edit("contributor", title="Another title")
    assert await states(read(first)) == {"linux": State.FAILED}


@pytest.mark.parametrize("fork", [False, True])
@pytest.mark.parametrize("sign", ["title", "reusable workflow", "time", None])
async def test_two_pull_requests_from_one_branch_keep_their_own_runs(read, repo, github, fork, sign):
    calls = "build.yml" if sign == "reusable workflow" else None
    with github.ago(hours=1):
        first = repo.open_pull(fork=fork)
        if sign == "time":
            first.start_run("CI", ["linux"]).fail("linux")
    title = "Backport" if sign == "title" else first.title
    second = repo.open_pull(fork=fork, branch=first.branch, base="release-1", title=title)
    if sign != "time":
        first.start_run("CI", ["linux"], calls=calls).fail("linux")
    second.start_run("CI", ["linux"], calls=calls).succeed("linux")
    (failed,), (other,) = await read(first).jobs(), await read(second).jobs()
    assert failed.state is State.FAILED
    assert failed.key != other.key
    assert (other.state, other.remark) == ((State.PASSED, None) if sign else (State.FAILED, "may have run for #1"))


async def test_a_workflow_is_its_file_whatever_its_runs_are_called(reader, pull):
    ci, keys = reader(), []
    for title in "Build 1", "Build 2":
        pull.push()
        pull.start_run("CI", ["test"], run_name=title).fail("test")
        pull.start_run("CI", ["test"], path=".github/workflows/other.yml").succeed("test")
        jobs = await ci.jobs()
        assert [(job.workflow, job.state) for job in jobs] == [("CI", State.FAILED), ("CI", State.PASSED)]
        keys.append({job.key for job in jobs})
    assert keys[0] == keys[1]
    assert len(keys[0]) == 2


@pytest.mark.parametrize(("failing", "name"), [("test", "test"), ("test#2", "test [2]")])
async def test_namesakes_are_told_apart_across_attempts(reader, pull, failing, name):
    ci, run = reader(), pull.start_run("CI", ["test", "test"])
    run.fail(failing, COMPILE_ERROR)
    run.succeed_rest()
    (job,) = await ci.failed()
    assert (job.sharded_name, (await ci.diagnose(job)).category) == (name, "compile")
    run.rerun_failed()
    assert await states(ci) == {"test": State.PASSED, "test [2]": State.PASSED} | {name: State.RUNNING}
    run.succeed_rest()
    assert await states(ci) == {"test": State.PASSED, "test [2]": State.PASSED}


async def test_a_job_that_is_renamed_between_attempts_leaves_no_failure_behind(reader, pull):
    ci, run = reader(), pull.start_run("CI", ["linux", "mac"])
    run.fail("linux")
    run.fail("mac")
    run.names["linux"] = "linux (retry)"
    run.rerun(["linux"])
    run.succeed("linux")
    assert await states(ci) == {"linux (retry)": State.PASSED, "mac": State.FAILED}


async def test_checks_that_are_no_jobs_give_their_own_message(reader, pull):
    ci, run = reader(), pull.start_run("CI", ["linux", "mac"])
    run.report("Test results", "failure", summary="Two of the gears are wrong")
    run.fail("linux")
    pull.head.check("DCO", "action_required", summary="Commit abc lacks a sign-off")
    pull.head.status("title", "failure", "Start the title with a verb")
    checks = [job for job in await ci.failed() if job.is_check]
    excerpts = {job.name: [line.text for line in (await ci.diagnose(job)).excerpt] for job in checks}
    assert excerpts == {
        "DCO": ["Commit abc lacks a sign-off"],
        "Test results": ["Two of the gears are wrong"],
        "title": ["Start the title with a verb"],
    }


async def test_a_job_that_may_fail_counts_only_if_it_is_required(reader, pull, repo):
    repo.rulesets["main"] = ["beta"]
    run = pull.start_run("CI", ["nightly", "beta"])
    for name in "nightly", "beta":
        run.fail(name, tolerated=True)
    assert await states(reader()) == {"nightly": State.SKIPPED, "beta": State.FAILED}


async def test_a_billing_stop_is_not_the_changes_fault(reader, pull):
    ci, reason = reader(), "The job was not started because an Actions budget is preventing further use"
    pull.start_run("CI", ["linux"]).fail("linux", step=None, annotations=[reason])
    diagnosis = await ci.diagnose(*await ci.jobs())
    assert (diagnosis.verdict, diagnosis.rule) == (Verdict.INFRASTRUCTURE, BILLING_RULE)


async def test_a_run_that_the_list_lacks_or_shows_late_is_read_by_its_id(reader, pull):
    ci, late = reader(), pull.start_run("Late", ["mac"])
    late.lag()
    late.fail("mac")
    pull.start_run("Unlisted", ["linux"], listed=False).fail("linux")
    jobs = await ci.jobs()
    assert [(job.workflow, job.run_finished, bool(job.run)) for job in jobs] == [
        ("Unlisted", True, True),
        ("Late", True, True),
    ]
    late.lag()
    late.rerun_failed()
    assert [job.attempt for job in await ci.jobs()] == [1, 2]


async def test_a_failed_job_has_its_steps_and_knows_if_a_sibling_passed_the_step(reader, pull):
    ci, run = reader(), pull.start_run("CI", ["linux", "mac", "windows"])
    run.succeed("windows", step="Test")
    run.fail("linux", steps=[Step("Build"), Step("Lint", "skipped"), Step("Test", "failure")])
    run.fail("mac", step="Sign")
    linux, mac = await ci.failed()
    steps = (await ci.evidence(linux)).clues.steps
    assert [(step.number, step.name, step.failed) for step in steps] == [(1, "Build", False), (3, "Test", True)]
    assert linux.log_url == f"{linux.url}#step:3:{{step_line}}"
    assert (context.sibling_passed_step(linux), context.sibling_passed_step(mac)) == (True, False)


async def failed_tests(ci):
    found = {}
    for job in await ci.failed():
        results = await context.test_results(ci.commit, job, await ci.diagnose(job))
        found[job.name] = results and ([test.name for test in results.failed], results.complete)
    return found


async def test_reports_come_from_the_artifacts_that_the_log_names(reader, pull, github):
    foreign = pull.start_run("Other", ["docs"]).upload("junit", {"a.xml": junit("foreign")})
    ci, run = reader(), pull.start_run("CI", ["linux", "mac", "liar"])
    run.fail("linux", "", artifacts={"junit-1": {"a.xml": junit("one")}, "binaries": {"b.xml": junit("two")}})
    run.fail("mac", "", artifacts={"results.xml": junit("bare").encode(), "junit-2": b"PK broken"})
    run.fail("liar", foreign.log_line)
    assert await failed_tests(ci) == {"linux": (["one"], True), "mac": (["bare"], False), "liar": None}
    assert sum(call.path.endswith("/artifacts") for call in github.calls) == 1
    ci.config = Config(test_reports=("bin*",))
    assert (await failed_tests(ci))["linux"] == (["two"], True)


async def test_an_artifact_that_no_log_names_must_point_at_one_job(reader, pull):
    ci, run = reader(), pull.start_run("CI", ["test (linux, 3.11)", "test (linux, 3.12)", "test (mac)"])
    run.upload("junit-linux-3.12", {"a.xml": junit("one")})
    run.upload("junit-linux", {"a.xml": junit("whose")})
    run.upload("junit-mac", {"a.xml": junit("expired")}, days=0)
    for name in list(run.jobs):
        run.fail(name, "")
    assert await failed_tests(ci) == {
        "test (linux, 3.11)": None,
        "test (linux, 3.12)": (["one"], True),
        "test (mac)": ([], False),
    }


async def test_the_passing_log_is_the_last_passes_or_else_the_base_branchs(reader, pull, repo, monkeypatch):
    monkeypatch.setattr(context, "MAX_PASSING_LOG_BYTES", 7)
    repo.push().start_run("CI", ["linux"]).succeed("linux", "on main, and more")
    repo.open_pull("stranger", fork=True, branch="main").start_run("CI", ["linux"]).succeed("linux", "forged")
    earlier = pull.start_run("CI", ["linux"]).succeed("linux", "earlier")
    pull.push()
    pull.start_run("CI", ["linux"]).fail("linux")
    ci = reader()
    (job,) = await ci.jobs()
    assert await context.passing_log(ci.commit, job, earlier.url) == b"earlier"
    earlier.log = None
    assert [await context.passing_log(ci.commit, job, url) for url in (earlier.url, None)] == [b"on main"] * 2


async def test_a_runs_jobs_are_listed_again_only_for_a_new_failure(reader, pull, github):
    ci, run = reader(), pull.start_run("CI", [f"job {number}" for number in range(100)])
    for number in range(20):
        run.fail(f"job {number}")
    for number in range(20, 25):
        run.succeed(f"job {number}")
        assert len(await ci.failed()) == 20
    assert sum("/jobs" in call.path for call in github.calls) == 1
