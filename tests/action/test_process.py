"""The command as a runner starts it, and action.yml under the real tools where they are installed."""

import asyncio
import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
from importlib.metadata import packages_distributions, requires
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from bot.action.workflow import COMMIT_EVENTS
from bot.fakes.github import limits
from tests.support.logs import COMPILE_ERROR, DISK_FULL
from tests.support.runs import failed_run
from tests.support.workflow import OWN_PATH, event_of

ROOT = Path(__file__).parents[2]
WORKFLOW = (ROOT / "docs" / "ci-triage.workflow.yml").read_text()
ACTION = (ROOT / "action.yml").read_text()
HOSTILE = "x ##[error]boom\n::error::boom"
# Packages that the Action does not install can't be imported.
WITHOUT = "import sys; sys.modules.update(dict.fromkeys(sys.argv[1:])); from bot.cli import main; main(['action'])"


def installed_for_action():
    lines = (ROOT / "action" / "requirements.in").read_text().splitlines()
    pending, found = [line for line in lines if not line.startswith("#")], set()
    while pending:
        needed = Requirement(pending.pop())
        name = canonicalize_name(needed.name)
        if name not in found and (not needed.marker or needed.marker.evaluate({"extra": ""})):
            found.add(name)
            pending += requires(name) or ()
    return found


async def output_of(*command, **options):
    process = await asyncio.create_subprocess_exec(
        *command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **options
    )
    output, _ = await process.communicate()
    return process.returncode, output.decode()


@pytest.fixture
def run_command(github, repo, tmp_path):
    installed = installed_for_action()
    others = [
        name for name, dists in packages_distributions().items() if installed.isdisjoint(map(canonicalize_name, dists))
    ]

    async def run(subject, **changes):
        name, payload = event_of(repo, subject)
        (tmp_path / "event.json").write_text(json.dumps(payload))
        environment = {
            "PYTHONPATH": str(ROOT),
            "GITHUB_API_URL": github.api_url,
            "GITHUB_TOKEN": repo.workflow_token(),
            "GITHUB_REPOSITORY": repo.full_name,
            "GITHUB_EVENT_NAME": name,
            "GITHUB_EVENT_PATH": "event.json",
            "GITHUB_STEP_SUMMARY": "summary.md",
            "GITHUB_WORKFLOW_REF": f"{repo.full_name}/{OWN_PATH}@refs/heads/main",
        }
        hidden = set(others) - {"bot"}
        return await output_of(
            sys.executable, "-c", WITHOUT, *hidden, env=os.environ | environment | changes, cwd=tmp_path
        )

    return run


def test_the_action_installs_only_pinned_packages_and_none_of_the_servers():
    pinned = {
        canonicalize_name(Requirement(line).name) for line in (ROOT / "requirements.txt").read_text().splitlines()
    }
    assert installed_for_action() <= pinned - {"dbos", "alembic", "psycopg", "jinja2", "rich", "grpcio"}


async def test_it_comments_reruns_and_writes_the_summary(run_command, github, repo, tmp_path):
    (tmp_path / ".env").write_text("DRY_RUN=true")  # as a pull request's checkout could hold
    repo.files[".github/ci-triage.yml"] = "author_retest_limit: 1"
    pull = repo.open_pull(fork=True, title=HOSTILE)
    run = failed_run(pull, linux=COMPILE_ERROR, **{HOSTILE: DISK_FULL})
    github.faults.fail("POST .*/reactions", 403, HOSTILE)
    status, output = await run_command(pull.comment("contributor", "/retest"))
    assert (status, len(run.reruns), len(pull.comments_by(github.actions_login))) == (0, 1, 1), output
    assert "Retest started" in (tmp_path / "summary.md").read_text()
    assert "boom" in output
    assert "##[" not in output
    assert "\n::" not in output


@pytest.mark.parametrize(
    ("changes", "message"),
    [({"GITHUB_EVENT_PATH": "missing.json"}, "GITHUB_EVENT_PATH"), ({"GITHUB_TOKEN": "expired"}, "permissions")],
)
async def test_a_mistake_fails_the_job_and_is_named(run_command, repo, tmp_path, changes, message):
    status, output = await run_command(None, **changes)
    assert (status, "Traceback" in output) == (1, False)
    assert message in output.partition("::error::")[2]
    assert message in (tmp_path / "summary.md").read_text()


async def test_a_spent_rate_limit_only_warns(run_command, github):
    github.limits.exhaust(limits.WORKFLOW)
    status, output = await run_command(None)
    assert (status, "::warning::GitHub's rate limit" in output) == (0, True)


async def test_a_pull_request_that_the_sweep_could_not_triage_is_named(run_command, github, repo, tmp_path):
    broken, sound = repo.open_pull(), repo.open_pull()
    for pull in broken, sound:
        failed_run(pull, linux=COMPILE_ERROR)
    github.faults.fail(f"GET .*/pulls/{broken.number}$", 422, HOSTILE)
    status, output = await run_command(None)
    assert (status, output.count("\n::"), "##[" in output) == (1, 1, False)
    summary = (tmp_path / "summary.md").read_text()
    assert f"could not triage pull request {broken.number}." in summary
    assert "sprocket" in summary


@pytest.fixture
def project(tmp_path):
    """A repository with the README's workflow, which takes the Action from a folder beside it."""
    action = tmp_path / "project" / "ci-triage"
    for folder in "bot", "action":
        shutil.copytree(ROOT / folder, action / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for file in "action.yml", "requirements.txt":
        shutil.copy(ROOT / file, action)
    (workflow := action.parent / OWN_PATH).parent.mkdir(parents=True)
    workflow.write_text(WORKFLOW)
    for command in "init", "-c user.name=Tester -c user.email=tester@example.com commit --allow-empty -m Start":
        subprocess.run(["git", *command.split()], cwd=action.parent, check=True, capture_output=True)
    return action.parent


def test_the_readme_shows_the_workflow_that_is_tested():
    assert WORKFLOW in (ROOT / "README.md").read_text(encoding="utf-8")


def test_the_workflow_lets_through_the_events_that_the_action_reads():
    assert json.dumps(COMMIT_EVENTS) in WORKFLOW


def test_every_action_that_it_uses_is_pinned_to_a_commit():
    references = re.findall(r"uses: \S+@(\S+)", ACTION)
    assert len(references) == ACTION.count("uses:")
    assert all(re.fullmatch("[0-9a-f]{40}", reference) for reference in references)


def tool(name):
    if not (path := shutil.which(name)):
        (pytest.fail if os.environ.get("REQUIRE_ACTION_TOOLS") else pytest.skip)(f"{name} is not installed")
    return path


@pytest.mark.thorough
async def test_actionlint_accepts_the_workflow_and_the_action(project):
    (local := project / ".github/workflows/local.yml").write_text(
        WORKFLOW.replace("OWNER/ci-triage@main", "./ci-triage")
    )
    assert "./ci-triage" in local.read_text()
    # It checks an action's inputs, but its expressions and scripts only in a workflow.
    steps = ACTION.partition("  steps:\n")[2]
    (project / ".github/workflows/steps.yml").write_text(
        f"on: push\njobs:\n a:\n  runs-on: ubuntu-latest\n  steps:\n{steps}"
    )
    assert await output_of(tool("actionlint"), cwd=project) == (0, "")


@pytest.fixture
def act(github, repo, project, tmp_path):
    """Runs the workflow for the event about a subject, and returns the output."""
    (commit,) = set(re.findall(r"actions/cache/\w+@(\w+)", ACTION))

    async def run(subject, **variables):
        name, payload = event_of(repo, subject)
        (tmp_path / "event.json").write_text(json.dumps(payload))
        variables |= {"GITHUB_API_URL": github.api_url, "GITHUB_REPOSITORY": repo.full_name, "CACHES": tmp_path}
        status, output = await output_of(
            *(tool("act"), name, "--eventpath", tmp_path / "event.json", "--platform", "ubuntu-latest=-self-hosted"),
            *("--local-repository", f"OWNER/ci-triage@main={project / 'ci-triage'}"),
            *("--local-repository", f"actions/cache@{commit}={ROOT / 'tests/action/cache'}"),
            *("--secret", f"GITHUB_TOKEN={repo.workflow_token()}", "--action-cache-path", tmp_path / "act"),
            *(f"--env={name}={value}" for name, value in variables.items()),
            *("--no-cache-server", "--container-daemon-socket", "-", "--action-offline-mode"),
            *("--artifact-server-addr", "127.0.0.1", "--cache-server-addr", "127.0.0.1"),
            env=os.environ | {"ACT_DISABLE_VERSION_CHECK": "1", "DOCKER_HOST": f"unix://{tmp_path}/none"},
            cwd=project,
        )
        assert status == 0, output
        return output

    return run


@pytest.mark.thorough
async def test_a_run_that_may_not_save_the_cache_works_without_it_and_does_not_try(act, github, repo):
    pull = repo.open_pull(fork=True)
    assert "::warning::" not in await act(failed_run(pull, linux=COMPILE_ERROR))
    [comment] = pull.comments_by(github.actions_login)
    assert "sprocket" in comment.body


@pytest.mark.thorough
async def test_a_sweep_with_nothing_to_do_fills_the_cache_once(act, github, repo, tmp_path):
    assert "Nothing to do." in await act(None)
    [archive] = tmp_path.glob("*.tar")
    with tarfile.open(archive) as saved:
        names = "\n".join(saved.getnames())
    assert sorted(re.findall(r"cache/ci-triage/([a-z-]+)-\w{8}", names)) == ["context", "last-words", "rules"]
    assert "bot/reconcile/__pycache__/pull." in names

    without_packages = {"PIP_NO_INDEX": 1, "PIP_FIND_LINKS": tmp_path}
    assert "::warning::" not in await act(None, **without_packages)
    pull = repo.open_pull()
    await act(failed_run(pull, linux=COMPILE_ERROR), **without_packages)
    assert pull.comments_by(github.actions_login)


@pytest.mark.thorough
@pytest.mark.parametrize("event", ["workflow_run", "issue_comment", "schedule", "status", "merge_group"])
async def test_the_job_is_skipped_for_a_run_that_no_pull_request_started(act, repo, event):
    run = repo.branches["main"].start_run("Any name", [], event=event, conclusion="failure")
    assert "Name the cache" not in await act(run)
