"""The rules that hold for every system with a server."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.ci.protocol import Unavailable, Unconfirmed
from bot.ci.servers import parse_link
from bot.ci.systems import remote_systems
from bot.classify.test_runs import MAX_TESTS
from bot.fakes.ci_server import BuildCause
from bot.fakes.jenkins import LocalJenkins
from bot.install.ci_checks import check_servers
from bot.model import Job, Location, State
from bot.settings.ci import CiSettings
from bot.settings.environment import SettingsError
from tests.ci.conftest import finished_build
from tests.support.azure import LocalAzure
from tests.support.circleci import LocalCircleCI
from tests.support.consoles import COMPILE_ERROR, DISK_FULL, SILENT
from tests.support.gitlab import LocalGitLab

UUID = "0f8fad5b-d9cb-469f-a165-70867728950e"
HOSTED = {
    "jenkins_url": "https://ci.example.com/jenkins/",
    "azure_pipelines_url": "https://dev.azure.com/acme",
    **dict.fromkeys(("buildkite_token", "circleci_token", "gitlab_token"), "secret"),
}
BUILDS = {
    "https://CI.example.com:443/jenkins/job/a/1/": "job/a/1",
    "https://dev.azure.com/acme/My%20Project/_build/results?buildId=7&view=logs": "My%20Project/_apis/build/builds/7",
    "https://acme.visualstudio.com/p/_build/results?buildId=7": "p/_apis/build/builds/7",
    f"https://buildkite.com/acme/w/builds/7#{UUID}": "v2/organizations/acme/pipelines/w/builds/7",
    "https://circleci.com/gh/acme/w.js/7?utm_source=x": "api/v1.1/project/gh/acme/w.js/7",
    f"https://app.circleci.com/pipelines/github/acme/w/31/workflows/{UUID}/jobs/7": "api/v1.1/project/gh/acme/w/7",
    f"https://app.circleci.com/pipelines/circleci/a1/b2/31/workflows/{UUID}": f"api/v2/workflow/{UUID}",
    f"https://app.circleci.com/workflow/{UUID}/job/{UUID}": f"api/v2/workflow/{UUID}",
    f"https://circleci.com/workflow-run/{UUID}": f"api/v2/workflow/{UUID}",
    "https://gitlab.com/acme/sub/w/-/pipelines/7": "api/v4/projects/acme%2Fsub%2Fw/pipelines/7",
    "https://gitlab.com/acme/w/pipelines/7": "api/v4/projects/acme%2Fw/pipelines/7",
    "http://ci.example.com/jenkins/job/a/1/": None,
    "https://ci.example.com:8443/jenkins/job/a/1/": None,
    "https://ci.example.com.example.org/jenkins/job/a/1/": None,
    "https://ci.example.com@example.org/jenkins/job/a/1/": None,
    "https://ci.example.com/jenkins-deploy/job/a/1/": None,
    "https://dev.azure.com/other/p/_build/results?buildId=7": None,
    "https://dev.azure.com/acme/../other/_build/results?buildId=7": None,
    "https://other.visualstudio.com/p/_build/results?buildId=7": None,
    "https://circleci.com/gh/acme/../7": None,
}
WITH_TEST_RESULTS = (LocalJenkins, LocalAzure, LocalCircleCI, LocalGitLab)
SYSTEMS = remote_systems(None, CiSettings.only(**HOSTED))  # with no session, they can't send anything


def builds_behind(url):
    link = parse_link(url)
    return [place.build for system in SYSTEMS if link for place in system.places(link)]


@pytest.mark.parametrize(("url", "build"), BUILDS.items())
def test_a_link_counts_only_on_a_configured_server(url, build):
    assert builds_behind(url) == [build] * bool(build)


@given(
    st.sampled_from(list(BUILDS)), st.integers(0, 90), st.text() | st.sampled_from(["/../", "%2e%2e/", "[", ":", "@"])
)
def test_no_damaged_link_raises_or_climbs(url, at, junk):
    url = url[:at] + junk + url[at:]
    for system in SYSTEMS:
        system.recognises(None, Job("commit statuses", "1", "ci", State.FAILED, url))
    for build in builds_behind(url):
        assert ".." not in build.lower().replace("%2e", ".").split("/")
        assert not set(build) & set("?# \n")


async def test_a_log_read_with_credentials_is_not_quotable_in_public(reader, server, pull):
    finished_build(server, pull.head)
    ci = reader(**server.settings())
    (job,) = await ci.jobs()
    assert (job.quotable, (await ci.diagnose(job)).category) == (False, "disk")
    assert "_PUBLIC_LOGS" in job.quote_hint[0]


async def test_a_build_of_another_commit_is_neither_read_nor_rerun(reader, server, pull, repo):
    build = finished_build(server, pull.head)
    build.commit = repo.push()
    build.sha, build.cause = build.commit.sha, BuildCause.of(build.commit)
    ci = reader(**server.settings())
    for job in (jobs := await ci.failed()):
        assert not job.run
        assert "names neither this commit" in (await ci.diagnose(job)).summary
    assert jobs


@pytest.mark.parametrize(("trouble", "words"), [("unconfigured", "not configured"), ("token", "refused the bot")])
async def test_a_server_that_can_not_be_used_says_why(reader, server, pull, trouble, words):
    finished_build(server, pull.head)
    settings, server.token = server.settings() if trouble == "token" else {}, "rotated"
    ci = reader(**settings)
    for job in (jobs := await ci.failed()):
        found = await ci.diagnose(job)
        assert found.verdict == "unknown"
        assert words in found.summary
    assert jobs


async def test_an_outage_is_tried_again(reader, server, pull):
    finished_build(server, pull.head)
    ci, server.outage = reader(**server.settings()), 502
    assert {job.obstacle.retries > 0 for job in await ci.failed()} == {True}
    server.outage = None
    assert [job.obstacle for job in await ci.failed()] == [None]


async def test_a_rerun_is_refused_or_unconfirmed_and_the_next_attempt_keeps_key_and_run(reader, server, pull):
    finished_build(server, pull.head)
    ci = reader(**server.settings())
    (first,) = await ci.jobs()
    for status, error in ((403, Unavailable), (500, Unconfirmed)):
        server.outage = status
        with pytest.raises(error):
            await ci.rerun(first)
    server.outage = None
    await ci.rerun(first)
    assert await ci.failed() == []
    if isinstance(server, LocalJenkins):
        server.reruns[0].finish("FAILURE")
    else:
        builds = getattr(server, "builds", None) or getattr(server, "workflows", None) or server.pipelines
        list(builds.values())[-1].finish("linux", "failed", DISK_FULL)
    (second,) = await ci.failed()
    assert (second.key, second.run) == (first.key, first.run)
    assert second.id != first.id


@pytest.mark.parametrize("server", WITH_TEST_RESULTS, indirect=True)
async def test_failed_tests_come_as_records(reader, server, pull):
    tests = {"Gear.turns": "failed", "Gear.fits": "passed", "Cog.fits": "passed", "Cog.turns": "failed failed"}
    finished_build(server, pull.head, log=SILENT, tests=tests)
    ci = reader(**server.settings())
    (job,) = await ci.jobs()
    gear, cog = (await ci.evidence(job)).clues.failed_tests
    assert (gear.name, gear.message, cog.name) == ("Gear.turns", "expected 1", "Cog.turns")
    assert "at Gear.turns" in gear.details
    assert gear.location == (Location("src/gear.py") if isinstance(server, LocalCircleCI | LocalGitLab) else None)
    assert (await ci.diagnose(job)).verdict == "code"


@pytest.mark.parametrize("server", WITH_TEST_RESULTS, indirect=True)
async def test_a_pass_undoes_a_failure_only_where_the_service_shows_a_retry(reader, server, pull):
    finished_build(server, pull.head, log=SILENT, tests={"Gear.turns": "failed", "Gear.slips": "failed passed"})
    ci = reader(**server.settings())
    found = await ci.diagnose(*await ci.jobs())
    if isinstance(server, LocalCircleCI | LocalGitLab):
        assert (found.tests, found.complete) == (("Gear.turns", "Gear.slips"), False)
    else:
        assert (found.tests, found.complete) == (("Gear.turns",), True)


@pytest.mark.parametrize("server", WITH_TEST_RESULTS, indirect=True)
async def test_more_failed_tests_than_are_kept_leave_the_list_incomplete(reader, server, pull):
    finished_build(server, pull.head, log=SILENT, tests={f"Gear.t{n}": "failed" for n in range(MAX_TESTS + 1)})
    ci = reader(**server.settings())
    results = (await ci.evidence(*await ci.jobs())).clues.test_results
    assert (len(results.failed), results.complete) == (MAX_TESTS, False)


@pytest.mark.parametrize("server", WITH_TEST_RESULTS, indirect=True)
async def test_no_test_is_lost_between_the_log_and_the_report(reader, server, pull):
    log = "Gear > turns FAILED\nAxle > bends FAILED"
    finished_build(server, pull.head, log=log, tests={"Gear.turns": "failed", "Cog.jams": "failed"})
    ci = reader(**server.settings())
    assert (await ci.diagnose(*await ci.jobs())).tests == ("Gear > turns", "Axle > bends", "Cog.jams")


@pytest.mark.parametrize("server", WITH_TEST_RESULTS, indirect=True)
@pytest.mark.parametrize("answer", ["missing", "misshapen"])
async def test_a_broken_test_report_leaves_the_logs_list_incomplete(reader, server, pull, answer):
    finished_build(server, pull.head, log=COMPILE_ERROR, tests={"Gear.turns": "failed"})
    misshapen = dict.fromkeys(("suites", "test_suites", "tests", "value"), (7,))
    for ending in ("/testReport/api/json", "/test_report", "/tests", "/test/runs"):
        server.answers[ending] = (200, misshapen) if answer == "misshapen" else (404, {})
    ci = reader(**server.settings())
    found = await ci.diagnose(*await ci.jobs())
    assert (found.category, found.tests, found.complete) == ("compile", (), False)


async def test_doctor_names_the_setting_to_mend(session, server):
    settings = CiSettings.only(**server.settings())
    answers, unquoted = await check_servers(session, settings)
    assert (answers.level, unquoted.level, "_PUBLIC_LOGS to true" in unquoted.remedy) == ("ok", "note", True)
    server.token = "rotated"
    assert "_TOKEN" in (await check_servers(session, settings))[0].remedy
    server.outage = 404
    assert "_URL" in (await check_servers(session, settings))[0].remedy


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"JENKINS_URL": "ci.example.com"}, "JENKINS_URL: expected a URL"),
        ({"JENKINS_URL": "https://me:hush@ci.example.com"}, "JENKINS_URL: credentials belong"),
        ({"JENKINS_URL": "https://ci.example.com", "JENKINS_TOKEN": "hush"}, "needs JENKINS_USER"),
        ({"GITLAB_TOKEN": "hush\nX: y"}, "GITLAB_TOKEN"),
        ({"CI_SERVERS": "[{hush"}, "CI_SERVERS"),
        ({"CI_SERVERS": json.dumps([{"system": "jenkins", "url": "https://a.example.com", "token": "hush"}])}, "user"),
    ],
)
def test_a_mistaken_setting_is_named_without_its_value(monkeypatch, tmp_path, variables, message):
    monkeypatch.chdir(tmp_path)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(SettingsError, match=message) as raised:
        CiSettings.load()
    assert "hush" not in str(raised.value)
