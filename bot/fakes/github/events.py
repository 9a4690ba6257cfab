"""The webhook that each change of state sends."""

from collections.abc import Callable
from typing import Any

from .commits import Check, Codebase, Commit, Job, Run, Status
from .credentials import APP_SLUG
from .issues import Comment, Issue, Pull
from .payloads import accounts, ci, code, pulls
from .payloads.accounts import Json
from .repositories import World
from .service import Change

Described = tuple[Codebase, Json]


def send(world: World, change: Change) -> None:
    event, action, subject, sender, details = change
    if event == "installation":
        payload = _installation(world, subject)
    elif event in world.events and _is_heard(world, change):
        repo, payload = DESCRIBERS[event](subject, **details)
        if repo.installation is None or repo.installation not in world.installations:
            return
        payload |= {"repository": code.repository(repo), "installation": accounts.node("I", repo.installation)}
    else:
        return
    payload["sender"] = accounts.user(world.site, sender)
    world.webhooks.send(event, {"action": action, **payload} if action else payload)


def _is_heard(world: World, change: Change) -> bool:
    """A click on a check goes only to the App that owns it."""
    is_click = change.action in ("requested_action", "rerequested")
    return not is_click or (change.subject.app == APP_SLUG and world.permissions["checks"] == "write")


def _installation(world: World, installation: int) -> Json:
    fields = ("id", "node_id", "name", "full_name", "private")
    repositories = [code.repository(repo) for repo in world.installed_on(installation)]
    return {
        "installation": accounts.installation(world, installation),
        "repositories": [{field: repo[field] for field in fields} for repo in repositories],
    }


def _label(issue: Issue, label: str | None) -> Json:
    return {"label": pulls.label(issue.repo, label)} if label else {}


def _pull_request(pull: Pull, label: str | None = None, **details: Any) -> Described:
    return pull.repo, {"number": pull.number, "pull_request": pulls.pull(pull), **_label(pull, label), **details}


def _issues(issue: Issue, label: str | None = None, **details: Any) -> Described:
    return issue.repo, {"issue": pulls.issue(issue), **_label(issue, label), **details}


def _issue_comment(comment: Comment, **details: Any) -> Described:
    return comment.issue.repo, {"issue": pulls.issue(comment.issue), "comment": pulls.comment(comment), **details}


def _status(status: Status) -> Described:
    commit, repo = status.commit, status.commit.repo
    tip = None if commit.from_fork else repo.branches[commit.branch]
    branches = [{"name": commit.branch, "commit": code.reference(tip), "protected": False}] if tip else []
    about = {"sha": commit.sha, "name": repo.full_name, "commit": code.commit(commit), "branches": branches}
    return repo, ci.status(status) | about


def _check_run(check: Check, **details: Any) -> Described:
    return check.commit.repo, {"check_run": ci.check_run(check) | {"check_suite": ci.check_suite(check)}, **details}


def _workflow_job(job: Job) -> Described:
    return job.commit.repo, {"workflow_job": ci.job(job.run, job)}


def _workflow_run(run: Run) -> Described:
    repo = run.commit.repo
    return repo, {"workflow_run": ci.run(run), "workflow": ci.workflow(repo, repo.workflows[run.path])}


def _push(commit: Commit, paths: Json, is_new: bool) -> Described:
    before = commit.parent.sha if commit.parent and not is_new else "0" * 40
    pushed = code.head_commit(commit) | paths | {"distinct": True, "url": code.reference(commit)["html_url"]}
    return commit.repo, {
        "ref": f"refs/heads/{commit.branch}",
        "before": before,
        "after": commit.sha,
        "base_ref": None,
        "created": is_new,
        "deleted": False,
        "forced": False,
        "compare": f"{commit.repo.url}/compare/{before}...{commit.sha}",
        "commits": [pushed],
        "head_commit": pushed,
        "pusher": pushed["author"],
    }


def _merge_group(commit: Commit) -> Described:
    assert commit.parent
    head = {"head_sha": commit.sha, "head_ref": f"refs/heads/{commit.branch}", "head_commit": code.head_commit(commit)}
    base = {"base_sha": commit.parent.sha, "base_ref": f"refs/heads/{commit.parent.branch}"}
    return commit.repo, {"merge_group": head | base}


DESCRIBERS: dict[str, Callable[..., Described]] = {
    "pull_request": _pull_request,
    "issues": _issues,
    "issue_comment": _issue_comment,
    "status": _status,
    "check_run": _check_run,
    "workflow_job": _workflow_job,
    "workflow_run": _workflow_run,
    "push": _push,
    "merge_group": _merge_group,
}
