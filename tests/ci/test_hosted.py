"""What is peculiar to Azure Pipelines, Buildkite, CircleCI and GitLab CI."""

import pytest

from bot.ci.protocol import Unavailable
from bot.install.ci_checks import check_servers
from bot.model import State
from bot.settings.ci import CiSettings
from tests.support.azure import LocalAzure
from tests.support.buildkite import LocalBuildkite
from tests.support.circleci import LocalCircleCI
from tests.support.consoles import COMPILE_ERROR, DISK_FULL, SILENT
from tests.support.gitlab import LocalGitLab


def running(kind):
    @pytest.fixture
    async def fixture():
        async with kind() as server:
            yield server

    return fixture


azure, buildkite, circleci, gitlab = map(running, (LocalAzure, LocalBuildkite, LocalCircleCI, LocalGitLab))


def states(jobs):
    return sorted((job.sharded_name, job.state.value) for job in jobs)


async def test_azure_tells_of_a_lost_agent_in_a_warning(reader, azure, pull):
    warning = "Received request to deprovision: The request was cancelled by the remote provider."
    build = azure.start(pull.head, "lost", "slow")
    build.finish("lost", "failed", warning=warning)
    build.finish("slow", "canceled", error="The job ran longer than the maximum time of 60 minutes.", warning=warning)
    ci = reader(**azure.settings())
    assert [(await ci.diagnose(job)).category for job in await ci.failed()] == ["runner", "timeout"]


async def test_azure_lists_steps_links_to_a_line_and_reads_only_this_attempts_tests(reader, azure, pull):
    build, ci = azure.start(pull.head, "linux"), reader(**azure.settings())
    build.finish("linux", "failed", SILENT, tests={"Gear.turns": "failed"})
    await ci.rerun(*await ci.jobs())
    build.finish("linux", "failed", DISK_FULL)
    (job,) = await ci.jobs()
    clues = (await ci.evidence(job)).clues
    assert ([(step.name, step.failed) for step in clues.steps], clues.failed_tests) == (
        [("Lint", False), ("Build", True)],
        (),
    )
    assert job.log_url.format(line=7) == f"{build.url}&view=logs&j={build.jobs['linux'].id}&t=task1&l=7"


async def test_azure_counts_a_test_that_was_aborted_or_timed_out(reader, azure, pull):
    tests = {"Gear.turns": "aborted", "Gear.jams": "timeout", "Gear.fits": "passed", "gears.dll.Spins": "error"}
    azure.start(pull.head, "linux").finish("linux", "failed", SILENT, tests=tests)
    ci = reader(**azure.settings())
    assert (await ci.diagnose(*await ci.jobs())).tests == ("Gear.turns", "Gear.jams", "Spins")


async def test_azures_test_runs_are_read_up_to_a_limit(reader, azure, pull, monkeypatch):
    monkeypatch.setattr("bot.ci.azure.client.MAX_TEST_RUNS", 1)
    build, ci = azure.start(pull.head, "linux"), reader(**azure.settings())
    for test in ("Gear.turns", "Gear.jams"):
        build.finish("linux", "failed", SILENT, tests={test: "failed"})
    found = await ci.diagnose(*await ci.jobs())
    assert (found.tests, found.complete) == (("Gear.turns",), False)


async def test_a_pipeline_that_azure_rejects_shows_its_message(reader, azure, pull):
    build = azure.start(pull.head)
    build.rejection = "Unexpected value 'step'"
    pull.head.check("CI", "failure", app="azure-pipelines", details_url=build.url)
    ci = reader(**azure.settings())
    (job,) = await ci.failed()
    assert (await ci.evidence(job)).clues.annotations[0].text == build.rejection


async def test_buildkites_shards_and_namesakes_are_jobs_of_their_own(reader, buildkite, pull):
    build, ci = (
        buildkite.start(pull.head, "test#0", "test#1", "test#2", "lint#a", "lint#b"),
        reader(**buildkite.settings()),
    )
    for name, state in {"test#0": "failed", "test#1": "failed", "test#2": "passed", "lint#a": "failed"}.items():
        build.finish(name, state, DISK_FULL)
    build.finish("lint#b", "passed")
    lint, first, second = await ci.jobs()
    assert len({lint.key, first.key, second.key}) == 3
    await ci.rerun(lint, first, whole_run=False)
    build.finish("test#0", "passed")
    after = {job.key: job.state for job in await ci.jobs()}
    assert after == {lint.key: State.RUNNING, first.key: State.PASSED, second.key: State.FAILED}


async def test_buildkites_soft_failures_are_neither_shown_nor_retried(reader, buildkite, pull):
    build, ci = buildkite.start(pull.head, "linux", "mac", "nightly"), reader(**buildkite.settings())
    build.finish("nightly", "failed", COMPILE_ERROR, soft_failed=True)
    pull.head.status("nightly", "failure", None, build.jobs["nightly"]["web_url"])
    assert await ci.failed() == []
    build.finish("linux", "failed")
    build.finish("mac", "timed_out")
    await ci.rerun(*await ci.failed())
    assert build.retried == ["linux", "mac"]


async def test_buildkite_is_left_alone_until_its_rate_limit_lifts(reader, buildkite, pull):
    buildkite.start(pull.head, "linux").finish("linux", "failed", DISK_FULL)
    ci = reader(**buildkite.settings())
    (job,) = await ci.jobs()
    buildkite.allowance = 0
    for attempt in (lambda: ci.diagnose(job), lambda: ci.diagnose(job), lambda: ci.rerun(job)):
        with pytest.raises(Unavailable, match="rate limit") as raised:
            await attempt()
        assert raised.value.obstacle.retries
    assert buildkite.allowance == -1


async def test_retries_that_buildkites_rate_limit_cuts_short_are_finished_later(reader, buildkite, pull):
    build, ci = buildkite.start(pull.head, *"abc"), reader(**buildkite.settings())
    for name in "abc":
        build.finish(name, "failed", DISK_FULL)
    jobs = (await ci.jobs())[:2]
    buildkite.allowance, buildkite.reset_seconds = 1, 0
    with pytest.raises(Unavailable) as raised:
        await ci.rerun(*jobs, whole_run=False)
    assert raised.value.obstacle.retries
    buildkite.allowance = 50
    await ci.rerun(*jobs, whole_run=False)
    assert build.retried == ["a", "b"]


async def test_a_triggered_buildkite_build_is_read_only_if_it_is_of_this_commit(reader, buildkite, pull, repo):
    build, ci = buildkite.start(pull.head, "gpu", "ship"), reader(**buildkite.settings())
    child = build.trigger("gpu", "cuda", "rocm")
    for name in child.jobs:
        child.finish(name, "failed", COMPILE_ERROR)
    build.trigger("ship", "deploy", commit=repo.push()).finish("deploy", "failed", DISK_FULL)
    for name in ("gpu", "ship"):
        build.finish(name, "failed")
    jobs = await ci.jobs()
    found = {job.name: (await ci.diagnose(job)).category for job in jobs}
    assert found == {"gpu / cuda": "compile", "gpu / rocm": "compile", "ship": "other"}
    await ci.rerun(*jobs[:2], whole_run=False)
    assert (build.retried, child.retried) == (["gpu"], [])


@pytest.mark.parametrize("has_checks", [False, True])
@pytest.mark.parametrize("has_new_links", [False, True])
async def test_each_circleci_job_counts_once_under_one_name(reader, circleci, pull, has_new_links, has_checks):
    circleci.has_new_links, circleci.has_checks = has_new_links, has_checks
    workflow, ci = circleci.start(pull.head, "a", "linux", "mac"), reader(**circleci.settings())
    workflow.finish("linux", "failed", COMPILE_ERROR)
    (early,) = await ci.failed()
    workflow.finish("a", "success")
    workflow.finish("mac", "failed", DISK_FULL)
    jobs = await ci.jobs()
    assert states(jobs) == [
        ("ci/circleci: a", "passed"),
        ("ci/circleci: linux", "failed"),
        ("ci/circleci: mac", "failed"),
    ]
    assert (jobs[1].key, jobs[1].id) == (early.key, early.id)
    await ci.rerun(*jobs[1:])
    for name in ("linux", "mac"):
        circleci.reruns[0].finish(name, "success")
    assert [(job.key, job.state) for job in await ci.jobs()] == [(job.key, State.PASSED) for job in jobs]


async def test_gitlab_without_a_token_keeps_the_known_reason_and_doctor_says_so(reader, gitlab, pull, session):
    gitlab.is_public, pipeline = True, gitlab.start(pull.head, "lost", "script")
    pipeline.finish("lost", "failed", failure_reason="runner_system_failure")
    pipeline.finish("script", "failed", COMPILE_ERROR, failure_reason="script_failure")
    ci = reader(gitlab_url=gitlab.origin)
    lost, script = [await ci.diagnose(job) for job in await ci.jobs()]
    assert (lost.category, "only with a token" in script.summary) == ("runner", True)
    findings = await check_servers(session, CiSettings.only(gitlab_url=gitlab.origin))
    assert (findings[-1].level, findings[-1].remedy) == ("note", "Set GITLAB_TOKEN.")


async def test_gitlab_may_test_a_merge_of_the_head(reader, gitlab, pull):
    pipeline = gitlab.start(pull.head, "linux")
    pipeline.sha, gitlab.parents["e" * 40] = "e" * 40, ["d" * 40, pull.sha]
    pipeline.finish("linux", "failed", COMPILE_ERROR)
    ci = reader(**gitlab.settings())
    assert (await ci.diagnose(*await ci.jobs())).category == "compile"


async def test_gitlabs_namesakes_and_shards_do_not_get_each_others_results(reader, gitlab, pull):
    pipeline, ci = gitlab.start(pull.head, "rspec 1/2", "rspec 2/2"), reader(**gitlab.settings())
    for bridge in ("cpu", "gpu"):
        pipeline.trigger(bridge, "build").finish("build", "failed", DISK_FULL)
    pipeline.finish("rspec 1/2", "failed", SILENT, tests={"Gear.turns": "failed"})
    pipeline.finish("rspec 2/2", "failed", DISK_FULL)
    found = {job.sharded_name: (await ci.diagnose(job)).category for job in await ci.jobs()}
    assert found == {"build [cpu]": "disk", "build [gpu]": "disk", "rspec 1/2": "test", "rspec 2/2": "disk"}


@pytest.mark.parametrize("suites", [[], [{"name": "unit", "suite_error": "JUnit XML parsing failed"}]])
async def test_a_report_that_gitlab_lacks_or_could_not_parse_leaves_the_list_incomplete(reader, gitlab, pull, suites):
    gitlab.start(pull.head, "unit").finish("unit", "failed", "Gear > turns FAILED", tests={"Gear.turns": "failed"})
    gitlab.answers["/test_report"] = 200, {"test_suites": suites}
    ci = reader(**gitlab.settings())
    found = await ci.diagnose(*await ci.jobs())
    assert (found.tests, found.complete) == (("Gear > turns",), False)


async def test_every_page_of_gitlabs_failed_jobs_is_read(reader, gitlab, pull):
    pipeline = gitlab.start(pull.head)
    pipeline.jobs = {n: {"id": n, "name": str(n), "status": "failed", "allow_failure": False} for n in range(130)}
    pipeline.report()
    assert len(await reader(**gitlab.settings()).failed()) == 130
