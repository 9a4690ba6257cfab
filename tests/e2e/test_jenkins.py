import pytest

from bot.fakes.ci_server import BuildCause
from bot.fakes.jenkins import LocalJenkins
from bot.server import engine
from tests.support import logs
from tests.support.consoles import COMPILE_ERROR, DISK_FULL
from tests.support.waiting import body, says

CONTEXT = "continuous-integration/jenkins/pr-merge"


@pytest.fixture
async def bot(start_bot, jenkins, monkeypatch):
    monkeypatch.setattr(engine, "PATIENCE_SECONDS", 60)  # so that a slow machine does not pass for a slow Jenkins
    return await start_bot(**jenkins.settings(), jenkins_public_logs=True)


async def test_one_retest_reruns_actions_and_jenkins_with_the_builds_own_parameters(bot, jenkins, repo):
    pull = repo.open_pull(fork=True)
    run = pull.start_run("Docs", ["html"])
    for number in range(9):
        build = jenkins.start(f"team/gcc{number}", pull.head, f"gcc{number}", FLAGS="-O2 & é", FAST=True, KEY=None)
        build.finish("FAILURE", DISK_FULL, agent=("elm", "oak")[number % 2])
    await bot.settled()
    assert "on `elm` and `oak`: 9 jobs" in body(pull)
    assert body(pull).count("No space left") == 1

    pull.comment("maintainer", "/retest")
    run.fail("html", logs.SILENT)
    await bot.settled()
    assert [build.parameters for build in jenkins.reruns] == [
        {"FLAGS": "-O2 & é", "FAST": "true", "KEY": "default"}
    ] * 9
    assert "Retest started: 1 job on GitHub Actions and 9 jobs on Jenkins." in body(pull)

    run.succeed_rest()
    for build in jenkins.reruns:
        build.finish("SUCCESS")
    await bot.settled()
    assert "all 10 jobs passed" in body(pull)


async def test_a_request_reruns_a_build_once_though_it_fails_again_while_the_request_waits(bot, jenkins, repo):
    pull = repo.open_pull()
    run = pull.start_run("CI", ["linux", "slow"])
    run.fail("linux", logs.DISK_FULL)
    jenkins.start("widgets/PR-1", pull.head, CONTEXT).finish("FAILURE", DISK_FULL)
    pull.comment("maintainer", "/retest")
    await bot.settled()
    assert "1 job on Jenkins" in body(pull)
    assert "Retest waiting for the run to finish: 1 job on GitHub Actions" in body(pull)
    jenkins.reruns[0].finish("FAILURE", DISK_FULL)
    await bot.settled()
    run.succeed_rest()
    await bot.settled()
    assert (len(jenkins.reruns), len(run.reruns)) == (1, 1)


async def test_an_automatic_retest_stays_within_its_budget_and_spares_code_failures(bot, jenkins, repo):
    repo.files[".github/ci-triage.yml"] = "auto_retest: true"
    pull = repo.open_pull()
    jenkins.start("disk", pull.head, "disk").finish("FAILURE", DISK_FULL)
    jenkins.start("tests", pull.head, "tests").finish("UNSTABLE", tests={"Gear.turns": "REGRESSION", "A.b": "PASSED"})
    await bot.settled()
    jenkins.reruns[0].finish("FAILURE", DISK_FULL)
    await bot.settled()
    assert [build.job for build in jenkins.reruns] == ["job/disk"]
    assert "1 code failure, 1 infrastructure fault" in body(pull)
    assert "Gear.turns" in body(pull)


async def test_a_private_log_gives_its_verdict_but_only_a_private_repository_sees_it(start_bot, jenkins, github):
    bot = await start_bot(**jenkins.settings())
    public, private = (github.repository(f"acme/{n}", private=n == "inner").open_pull() for n in ("outer", "inner"))
    for pull in (public, private):
        jenkins.start("ci", pull.head, "code").finish("FAILURE", COMPILE_ERROR)
        jenkins.start("ci", pull.head, "disk").finish("FAILURE", DISK_FULL, agent="vault7")
    await bot.settled()
    assert "1 code failure, 1 infrastructure fault" in body(public)
    for secret in ("sprocket", "gear.cpp", "vault7"):
        assert secret in body(private)
        assert not any(secret in text for text in public.bot_comments[0].history)
    assert "`JENKINS_PUBLIC_LOGS`" in body(public)


async def test_a_forks_author_can_rerun_only_what_their_pull_request_started(bot, jenkins, repo):
    pull = repo.open_pull(fork=True, branch="main")
    repo.branches["main"] = pull.head
    jenkins.start("deploy-prod", pull.head, "deploy-prod", BuildCause("push", "main")).finish("ABORTED")
    jenkins.start("widgets/PR-1", pull.head, CONTEXT).finish("FAILURE", DISK_FULL)
    own = repo.open_pull()
    jenkins.start("branches", own.head, "branches", BuildCause("push", own.branch)).finish("FAILURE", DISK_FULL)
    for each in (pull, own):
        each.comment("contributor", "/retest")
    await bot.settled()
    assert [build.full_name for build in jenkins.reruns] == ["widgets/PR-1"]
    assert not any("deploy" in text for text in pull.bot_comments[0].history)
    own.comment("maintainer", "/retest")
    await bot.settled()
    assert [build.full_name for build in jenkins.reruns] == ["widgets/PR-1", "branches"]


async def test_a_status_gets_no_use_of_a_deploy_job_another_server_or_anothers_jenkins(bot, jenkins, repo, github):
    pull = repo.open_pull()
    outsider = github.repository("mallory/widgets", installation=2).open_pull()
    deploy = jenkins.start("deploy", None, VERSION=pull.number)
    deploy.finish("FAILURE", COMPILE_ERROR)
    jenkins.start("ci", outsider.head, "ci").finish("FAILURE", COMPILE_ERROR)
    async with LocalJenkins() as elsewhere:
        pull.head.status("deploy", "failure", None, deploy.url)
        elsewhere.start("ci", pull.head, "elsewhere").finish("FAILURE", COMPILE_ERROR)
        for each in (pull, outsider):
            each.comment("maintainer", "/retest")
        await bot.settled()
    assert "2 unknown failures" in body(pull)
    assert "names neither this commit nor this pull request" in body(pull)
    assert "that Jenkins server is not configured" in body(pull)
    assert "can't be rerun from here" in body(pull)
    assert "this repository may not use that Jenkins server" in body(outsider)
    assert elsewhere.requests == []
    assert {request.path for request in jenkins.requests} == {"/jenkins/job/deploy/1/api/json"}


@pytest.mark.parametrize("trouble", ["answered 503", "is slow to answer"])
async def test_a_server_in_trouble_blocks_nothing_and_is_read_and_rerun_later(
    bot, jenkins, repo, trouble, later, monkeypatch
):
    monkeypatch.setattr(engine, "PATIENCE_SECONDS", 1 if trouble == "is slow to answer" else 60)
    if trouble == "answered 503":
        jenkins.outage = 503
    else:
        jenkins.answering.clear()
    pull = repo.open_pull()
    pull.start_run("CI", ["linux"]).fail("linux", logs.COMPILE_ERROR)
    jenkins.start("ci", pull.head, "ci").finish("FAILURE", DISK_FULL)
    pull.comment("maintainer", "/retest ci")
    await says(pull, f"Jenkins {trouble}")
    await says(pull, "sprocket")
    await says(pull, "Retest waiting for the CI system")
    jenkins.outage = None
    jenkins.answering.set()
    await later(bot, minutes=1)
    assert len(jenkins.reruns) == 1


async def test_a_refused_rerun_and_a_lost_reply_are_told_and_not_repeated(bot, jenkins, repo):
    pull = repo.open_pull()
    for name in ("frozen", "lossy"):
        jenkins.start(name, pull.head, name).finish("FAILURE", DISK_FULL)
    jenkins.builds["job/lossy/1"].context = None  # the new build stays in the queue, and sets no status
    jenkins.disabled.add("job/frozen")
    jenkins.loses_replies = True
    pull.comment("maintainer", "/retest")
    await bot.settled()
    assert "`frozen` was refused: `Jenkins answered 409`" in body(pull)
    assert "`lossy` could not be confirmed" in body(pull)
    assert [request.method for request in jenkins.requests].count("POST") == 2


async def test_a_plug_ins_failed_check_is_not_hidden_by_its_builds_fault(bot, jenkins, repo):
    pull = repo.open_pull()
    build = jenkins.start("team/app", pull.head, "Jenkins")
    finding = "src/gear.cpp:41:7: error: 'sprocket' was not declared in this scope"
    pull.head.check("Warnings", "failure", app="jenkins", details_url=f"{build.url}warnings", summary=finding)
    build.finish("FAILURE", DISK_FULL)
    await bot.settled()
    assert "1 code failure, 1 infrastructure fault" in body(pull)
