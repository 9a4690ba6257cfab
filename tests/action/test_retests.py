import asyncio
from random import Random

import pytest

from bot.fakes.jenkins import LocalJenkins
from tests.support import consoles
from tests.support.logs import COMPILE_ERROR, DISK_FULL
from tests.support.runs import CONFIG, failed_run


async def test_a_request_gets_one_rerun_however_often_it_is_heard(action, github, repo):
    pull = repo.open_pull(fork=True)
    await action(run := failed_run(pull, linux=DISK_FULL, mac=None))
    command = pull.comment("contributor", "/retest")
    command.react("stranger", "+1")
    await asyncio.gather(action(command), action(command))
    assert (len(run.reruns), (github.actions_login, "+1") in command.reactors) == (1, True)
    await action(command)
    assert "Disk full" in action.comment(pull).body
    assert "Retest started" in action.comment(pull).body
    run.fail("linux", DISK_FULL)
    for subject in run, command, None:
        await action(subject)
    assert len(run.reruns) == 1
    await action(pull.comment("contributor", "/retest"))
    run.succeed("linux")
    await action()  # since the end of a rerun may start no workflow
    assert "passed on attempt 3" in action.comment(pull).body


async def test_a_request_whose_reaction_was_lost_is_not_repeated(action, github, repo):
    pull = repo.open_pull()
    run = failed_run(pull, linux=DISK_FULL)
    github.faults.fail("POST .*/reactions", 403, "Resource not accessible by integration", times=99)
    await action(command := pull.comment("maintainer", "/retest"))
    run.fail("linux", DISK_FULL)
    await action(command)
    assert len(run.reruns) == 1


async def test_a_slow_run_does_not_repeat_a_rerun_that_has_ended(action, github, repo):
    pull = repo.open_pull()
    await action(run := failed_run(pull, linux=DISK_FULL))
    stall = github.faults.hang("GET .*/logs")
    slow = asyncio.create_task(action(pull.comment("maintainer", "/retest")))
    await stall.reached.wait()
    action.wait(seconds=5)
    run.rerun_failed()
    run.fail("linux", DISK_FULL)
    stall.release()
    await slow
    assert run.reruns == []


async def test_a_request_waits_for_its_run(action, repo):
    pull = repo.open_pull()
    run = pull.start_run("CI", ["linux", "mac"])
    run.fail("linux", DISK_FULL)
    await action(command := pull.comment("maintainer", "/retest"))
    assert (command.reactions, run.reruns) == (["eyes"], [])
    assert await action() == ""
    run.succeed("mac")
    await action(run)
    assert (command.reactions, len(run.reruns)) == (["eyes", "+1"], 1)


async def test_faults_beside_a_code_failure_take_turns(action, repo):
    pull = repo.open_pull()
    run = failed_run(pull, linux=DISK_FULL, mac=DISK_FULL, lint=COMPILE_ERROR)
    await action(command := pull.comment("maintainer", "/retest infra"))
    for name in "linux", "mac":
        run.fail(name, DISK_FULL)
        await action(run)
    assert ([rerun.jobs for rerun in run.reruns], command.reactions) == ([["linux"], ["mac"]], ["eyes", "+1"])


@pytest.mark.parametrize("has_runs", [True, False])
async def test_a_request_from_before_a_push_lapses(action, repo, has_runs):
    pull = repo.open_pull()
    failed_run(pull, linux=DISK_FULL)
    command = pull.comment("maintainer", "/retest")
    pull.label("maintainer", "retest")
    action.wait(seconds=2)
    pull.push()
    failed_run(pull, linux=DISK_FULL) if has_runs else pull.head.status("tests", "failure")
    await action(command)
    assert (command.reactions, pull.labels) == (["confused"], [])
    assert not any(run.reruns for run in repo.runs.values())


async def test_the_label_asks_once(action, repo):
    pull = repo.open_pull()
    await action(run := failed_run(pull, linux=DISK_FULL))
    pull.label("maintainer", "Retest")
    await action()
    run.fail("linux", DISK_FULL)
    await action()
    assert (len(run.reruns), pull.labels) == (1, [])


@pytest.mark.parametrize("deletes", [False, True])
async def test_an_authors_budget_holds(action, repo, deletes):
    repo.files[CONFIG] = "author_retest_limit: 2"
    pull = repo.open_pull(fork=True)
    run = failed_run(pull, linux=DISK_FULL)
    await action(denied := pull.comment("stranger", "/retest"))
    for _ in range(2):
        await action(command := pull.comment("contributor", "/retest"))
        run.fail("linux", DISK_FULL)
        if deletes:
            pull.delete_comment(command, "contributor")
    await action(command := pull.comment("contributor", "/retest"))
    await action(run)
    assert (denied.reactions, command.reactions, len(run.reruns)) == (["-1"], ["confused"], 2)
    assert "budget of 2 retests is spent" in action.comment(pull).body
    await action(pull.comment("maintainer", "/retest"))
    assert len(run.reruns) == 3


async def test_asking_again_during_a_rerun_costs_no_budget(action, repo):
    repo.files[CONFIG] = "author_retest_limit: 2"
    pull = repo.open_pull(fork=True)
    run = failed_run(pull, linux=DISK_FULL)
    for _ in range(2):
        await action(pull.comment("contributor", "/retest"))
    run.fail("linux", DISK_FULL)
    await action(pull.comment("contributor", "/retest"))
    assert len(run.reruns) == 2


async def test_automatic_retests_end_even_if_the_comment_is_deleted(action, repo):
    repo.files[CONFIG] = "auto_retest: true\nauto_retest_limit: 2"
    pull = repo.open_pull()
    run = failed_run(pull, linux=DISK_FULL, mac=None)
    for _ in range(2):
        await asyncio.gather(action(run), action(run))
        pull.delete_comment(action.comment(pull))
        run.fail("linux", DISK_FULL)
    await action(run)
    assert len(run.reruns) == 2
    assert "used up" in action.comment(pull).body


async def test_automatic_retests_end_even_if_each_attempt_renames_the_job(action, repo):
    repo.files[CONFIG] = "auto_retest: true"
    run = failed_run(repo.open_pull(), linux=DISK_FULL)
    for attempt in range(2, 9):
        run.names["linux"] = f"linux, attempt {attempt}"
        await action(run)
        if run.status != "completed":
            run.fail("linux", DISK_FULL)
    assert len(run.reruns) == 5


async def test_another_system_gets_one_rerun_for_a_request_and_none_unasked(action, repo):
    repo.files[CONFIG] = "auto_retest: true"
    pull = repo.open_pull()
    async with LocalJenkins() as jenkins:
        settings = jenkins.settings()
        jenkins.start("widgets/PR-1", pull.head, "jenkins").finish("FAILURE", consoles.DISK_FULL)
        await action(pull.head.statuses[-1], **settings)
        assert ("1 infrastructure fault" in action.comment(pull).body, jenkins.reruns) == (True, [])
        command = pull.comment("maintainer", "/retest")
        await asyncio.gather(action(command, **settings), action(command, **settings))
        [rerun] = jenkins.reruns
        rerun.finish("FAILURE", consoles.DISK_FULL)
        action.wait(seconds=2)
        pull.label("maintainer", "retest")
        await asyncio.gather(action(pull.head.statuses[-1], **settings), action(None, **settings))
        await action(None, **settings)
        assert (len(jenkins.reruns), pull.labels) == (2, [])


async def test_the_other_commands(action, github, repo):
    pull = repo.open_pull()
    run = failed_run(pull, linux=COMPILE_ERROR)
    for text in "help", "verdict linux infrastructure", "known linux":
        await action(pull.comment("maintainer", f"/ci-triage {text}"))
    await action(run)
    replies = [each.body for each in pull.comments_by(github.actions_login) if each is not action.comment(pull)]
    assert ["`/retest infra`" in replies[0], "needs the ci-triage App" in replies[1], len(replies)] == [True, True, 2]
    assert [issue.labels for issue in repo.issues.values()] == [["ci-known-issue"]]
    assert "known" in action.comment(pull).body.lower()


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.thorough) for seed in range(1, 6))])
async def test_events_that_are_dropped_repeated_and_run_at_once(action, repo, seed):
    repo.files[CONFIG] = "auto_retest: true"
    random, pull = Random(seed), repo.open_pull(fork=True)
    run, commands = failed_run(pull, linux=DISK_FULL, mac=None), []
    for _ in range(6):
        action.wait(seconds=2)
        if run.status != "completed" and random.random() < 0.7:
            run.fail("linux", DISK_FULL)
        elif random.random() < 0.6:
            commands.append(pull.comment("maintainer", "/retest"))
        await asyncio.gather(*map(action, random.choices([run, None, *commands], k=random.randrange(4))))
    for _ in range(3):
        if run.status != "completed":
            run.fail("linux", DISK_FULL)
        await action()
    assert 1 <= len(run.reruns) <= len(commands) + 1
    assert [command.reactions for command in commands if "+1" not in command.reactions] == []
    assert "1 infrastructure fault; 1 passed" in action.comment(pull).body


async def test_a_request_during_an_approved_forks_first_run_is_carried_out(action, repo):
    pull = repo.open_pull(fork=True)
    run = pull.start_run("CI", ["linux"], conclusion="action_required")
    action.wait(minutes=5)
    run.approve()
    await action(pull.comment("maintainer", "/retest"))
    run.fail("linux", DISK_FULL)
    await action(run)
    assert len(run.reruns) == 1
