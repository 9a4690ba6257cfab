import asyncio

import pytest

from bot.action import ActionError
from bot.action.workflow import STANDING_DOWN
from bot.features.comment.wording import MARKER
from tests.support.logs import COMPILE_ERROR, DISK_FULL, SILENT, actions_log, failed_tests
from tests.support.runs import failed_run
from tests.support.workflow import OWN_PATH

PASSWORD = "hunter2hunter2"
LEAK = actions_log(f"src/login.cpp:3:1: error: cannot log in as deploy with {PASSWORD} today")


@pytest.mark.parametrize("fork", [False, True])
async def test_one_comment_follows_the_pull_request(action, repo, fork):
    pull = repo.open_pull(fork=fork)
    run = failed_run(pull, linux=COMPILE_ERROR, mac=DISK_FULL)
    summary = await action(run)
    for text in summary, action.comment(pull).body:
        assert "1 code failure, 1 infrastructure fault" in text
        assert "sprocket" in text
    await action(run)
    assert action.writes == []
    pull.push()
    await action(run)  # late, and for the old head
    await action(failed_run(pull, linux=None, mac=None))
    assert "✅" in action.comment(pull).body


async def test_a_green_pull_request_and_other_events_cost_few_calls(action, repo):
    pull, fork = repo.open_pull(), repo.open_pull(fork=True)
    own = repo.branches["main"].start_run("ci-triage", ["triage"], path=OWN_PATH, event="schedule")
    own.fail("triage", SILENT)
    events = [
        (failed_run(pull, linux=None), 2),
        (failed_run(fork, linux=None), 3),
        (pull.comment("contributor", "See a/b"), 1),
        (repo.open_issue().comment("maintainer", "/retest"), 0),
        (failed_run(repo.push(), linux=COMPILE_ERROR), 0),
        (own, 0),
    ]
    for subject, calls in events:
        assert (await action(subject), len(action.calls)) == ("", calls)


async def test_a_passing_runs_event_stands_in_for_a_dropped_one(action, repo):
    pull = repo.open_pull()
    failed_run(pull, linux=COMPILE_ERROR)
    docs = pull.start_run("Docs", ["html"])
    docs.succeed_rest()
    await action(docs)
    assert "sprocket" in action.comment(pull).body


@pytest.mark.parametrize(
    ("log", "base_failures", "verdict"),
    [(failed_tests, 20, "20 already failing"), (actions_log, 0, "20 code failures")],
)
async def test_a_large_run_stays_under_80_calls(action, repo, log, base_failures, verdict):
    """Each job fails in its own way and uploads a report, and the bot's own runs have piled up on the base."""

    def play(commit, failures):
        run = commit.start_run("CI", [f"job {number}" for number in range(100)])
        for number in range(failures):
            name = f"test_{'ab' * number}"
            report = f'<testsuite><testcase name="{name}"><failure message="assert 1 == 2"/></testcase></testsuite>'
            uploads = {f"tests-{number}": {"junit.xml": report}}
            run.fail(f"job {number}", log(name), annotations=["Process completed with exit code 2."], artifacts=uploads)
        for number in range(failures, 100):
            run.succeed(f"job {number}", SILENT)
        return run

    tip = repo.push()
    play(tip, base_failures)
    for _ in range(250):
        tip.start_run("ci-triage", ["triage"], path=OWN_PATH, event="schedule").succeed_rest()
    pull = repo.open_pull(fork=True)
    await action(play(pull, 20))
    assert verdict in action.comment(pull).body
    assert len(action.calls) < 80


async def test_it_compares_with_the_base_and_obeys_known_issues(action, repo):
    failed_run(repo.push(), linux=COMPILE_ERROR, mac=None, arm=None)
    issue = repo.open_issue(body="```ci-triage\ntest: '*test_wobble'\n```", labels=["ci-known-issue"])
    pull = repo.open_pull()
    await action(failed_run(pull, linux=COMPILE_ERROR, mac=failed_tests("test_wobble"), arm=failed_tests("test_new")))
    body = action.comment(pull).body
    assert "1 code failure" in body
    assert "Already failing on `main`" in body
    assert f"/issues/{issue.number})" in body.partition("Known")[2]


async def test_its_own_workflow_is_no_job_of_the_pull_request(action, repo):
    pull = repo.open_pull()
    pull.start_run("ci-triage", ["triage"], path=OWN_PATH)
    await action(failed_run(pull, linux=COMPILE_ERROR))
    assert "running" not in action.comment(pull).body


async def test_runs_at_once_leave_one_comment(action, github, repo):
    pull = repo.open_pull()
    run, both = failed_run(pull, linux=COMPILE_ERROR), asyncio.Barrier(2)

    async def meet(method, _path):
        if method == "POST":
            await both.wait()

    github.faults.on_call = meet
    await asyncio.gather(action(run), action(run))
    assert "sprocket" in action.comment(pull).body


async def test_a_run_that_writes_late_mends_its_stale_comment(action, github, repo):
    pull = repo.open_pull()
    run, docs = failed_run(pull, linux=COMPILE_ERROR), pull.start_run("Docs", ["html"])
    await action(run)
    pull.start_run("Lint", ["ruff"]).succeed_rest()
    stall = github.faults.hang("PATCH")
    slow = asyncio.create_task(action(run))
    await stall.reached.wait()
    docs.fail("html", DISK_FULL)
    await action(docs)
    stall.release()
    await slow
    assert "1 infrastructure fault" in action.comment(pull).body


async def test_a_late_log_is_waited_for(action, github, repo):
    pull = repo.open_pull()
    github.faults.fail("GET .*/logs", 404)
    await action(failed_run(pull, linux=COMPILE_ERROR))
    assert "sprocket" in action.comment(pull).body


async def test_it_stands_down_where_the_app_serves(action, github, repo):
    first, second = repo.open_pull(), repo.open_pull()
    first.comment("stranger", f"{MARKER}\nForged")
    await action(run := failed_run(first, linux=DISK_FULL))
    assert action.comment(first)
    first.comment(github.bot_login, f"{MARKER}\nThe App's")
    assert await action(first.comment("maintainer", "/retest")) == STANDING_DOWN
    assert await action(failed_run(second, linux=DISK_FULL)) == await action() == STANDING_DOWN
    assert first.comments_by(github.actions_login) == second.comments == run.reruns == []


async def test_removed_text_stays_out(action, repo):
    pull = repo.open_pull()
    await action(failed_run(pull, linux=LEAK))
    comment = action.comment(pull)
    comment.edit(comment.body.replace(PASSWORD, "***").replace("\n", "\r\n"), "maintainer")
    for _ in range(2):
        pull.push()
        summary = await action(failed_run(pull, linux=LEAK, mac=COMPILE_ERROR))
        assert "with [removed] today" in comment.body
        assert "sprocket" in comment.body
    comment.delete_version(0)
    pull.push()
    summary += await action(failed_run(pull, linux=LEAK))
    assert "No log is quoted" in comment.body
    assert PASSWORD not in summary + "".join(comment.history)


async def test_a_comment_that_was_replaced_whole_is_known_again(action, github, repo):
    pull = repo.open_pull()
    coverage = pull.comment(github.actions_login, "Coverage: 80%")
    await action(run := failed_run(pull, linux=LEAK))
    comment = action.comment(pull)
    comment.edit("(redacted)", "maintainer")
    await action(run)
    assert (pull.comments, coverage.body) == ([coverage, comment], "Coverage: 80%")
    assert "1 code failure" in comment.body
    assert PASSWORD not in comment.body


async def test_an_edit_made_while_it_reads_is_not_undone(action, github, repo):
    pull = repo.open_pull()
    await action(failed_run(pull, linux=LEAK))
    comment, stall = action.comment(pull), github.faults.hang("GET .*/logs")
    pull.push()
    running = asyncio.create_task(action(failed_run(pull, linux=LEAK)))
    await stall.reached.wait()
    comment.edit(comment.body.replace(PASSWORD, "***"), "maintainer")
    stall.release()
    await running
    assert pull.sha[:7] in comment.body
    assert PASSWORD not in "".join(comment.history[1:])


async def test_a_token_that_cannot_serve_is_named(action, github, repo):
    run = failed_run(pull := repo.open_pull(), linux=COMPILE_ERROR)
    with pytest.raises(ActionError, match="pull-requests: write"):
        await action(run, github_token=repo.workflow_token(pull_requests="read"))
    with pytest.raises(ActionError, match="actions: write"):
        await action(pull.comment("maintainer", "/retest"), github_token=repo.workflow_token(actions="read"))
    with pytest.raises(ActionError, match="workflow's own token"):
        await action(run, github_token=github.user_token)
    assert "sprocket" in await action(run, dry_run=True)
    assert action.writes == []
