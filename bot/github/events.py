"""Webhook payloads as the few kinds of news that the bot acts on."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime

from pydantic import ConfigDict, TypeAdapter, ValidationError

from bot.config import CONFIG_PATH
from bot.github import payloads
from bot.github.payloads import Comment, Json
from bot.history.records import Pass, precise_time, shortened
from bot.model import KNOWN_ISSUE_LABEL, Pull, Repository, State

SHA = re.compile(r"[0-9a-f]{7,64}")
RUN_URL = re.compile(r"/actions/runs/(\d{1,18})/job")

# What the App subscribes to, with the actions that it reads. A status has no action.
SUBSCRIPTIONS: dict[str, frozenset[str | None]] = {
    "check_run": frozenset({"created", "completed", "requested_action", "rerequested"}),
    "status": frozenset({None}),
    "workflow_run": frozenset({"requested", "in_progress", "completed"}),
    "workflow_job": frozenset({"completed"}),
    "pull_request": frozenset(
        {"opened", "reopened", "synchronize", "edited", "closed", "labeled", "unlabeled", "enqueued", "unlocked"}
        | {"ready_for_review"}
    ),
    "issue_comment": frozenset({"created", "edited", "deleted"}),
    "push": frozenset({None}),
    "issues": frozenset({"opened", "edited", "labeled", "unlabeled", "closed", "reopened", "deleted", "transferred"}),
}
# The first saves calls and names the machines of passing jobs. The others tell at once what would be read later.
OPTIONAL_SUBSCRIPTIONS = frozenset({"workflow_job", "push", "issues"})
# These two come to every App unasked.
ACTIONS = SUBSCRIPTIONS | {"installation": frozenset({"deleted"}), "installation_repositories": frozenset({"removed"})}


@dataclass(frozen=True, slots=True)
class RepositoryEvent:
    repository: Repository


@dataclass(frozen=True, slots=True)
class CommitChanged(RepositoryEvent):
    sha: str
    state: State
    is_progress: bool = False  # one job of a run that goes on, whose end will be announced too
    branch: str | None = None  # a branch of the repository itself
    began: datetime | None = None
    workflow: str | None = None  # of Actions, or empty for any other system; None if the run's own event will tell
    passed: Pass | None = None
    ended_run: tuple[int, int] | None = None  # its id and attempt
    run: int | None = None  # of Actions, if this is the run's own event
    failed_job: int | None = None  # of Actions, if it failed by itself and its run goes on


@dataclass(frozen=True, slots=True)
class JobPassed(RepositoryEvent):
    passed: Pass


@dataclass(frozen=True, slots=True)
class JobFailed(RepositoryEvent):
    """Makes no task due, and only saves the call that would read the job."""

    id: int
    data: Json


@dataclass(frozen=True, slots=True)
class PullChanged(RepositoryEvent):
    pull: Pull
    action: str
    sender: str
    label: str | None = None
    changes_closed_issues: bool = False  # an edit that adds or removes "Fixes #12"


@dataclass(frozen=True, slots=True)
class CommentChanged(RepositoryEvent):
    number: int
    action: str
    comment: Comment
    sender: str = ""
    before: str | None = None  # the text that an edit replaced


@dataclass(frozen=True, slots=True)
class ConfigChanged(RepositoryEvent):
    """A push may have changed the config."""


@dataclass(frozen=True, slots=True)
class KnownIssueChanged(RepositoryEvent):
    number: int
    endorser: str | None  # someone besides its author who has just labelled it or edited its body
    body: str


@dataclass(frozen=True, slots=True)
class RetestClicked(RepositoryEvent):
    """A button on the bot's own check."""

    sha: str
    sender: str


@dataclass(frozen=True, slots=True)
class Removed:
    installation: int
    repository_ids: frozenset[int] | None  # None for all of them


Event = (
    CommitChanged
    | JobPassed
    | JobFailed
    | PullChanged
    | CommentChanged
    | ConfigChanged
    | KnownIssueChanged
    | RetestClicked
    | Removed
)
WELL_TYPED = TypeAdapter[Event | None](Event | None, config=ConfigDict(revalidate_instances="always", strict=True))


class MalformedEvent(ValueError):
    pass


def is_read(name: str, action: object) -> bool:
    return (action is None or isinstance(action, str)) and action in ACTIONS.get(name, ())


def parse_event(name: str, data: Json) -> Event | None:
    try:
        return WELL_TYPED.validate_python(PARSERS[name](data)) if is_read(name, data.get("action")) else None
    except ValidationError:
        raise MalformedEvent("not a payload of this event: a value has the wrong type") from None
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
        raise MalformedEvent(f"not a payload of this event: {type(error).__name__} {error}") from None


def _repository(data: Json) -> Repository:
    return payloads.repository(data["repository"], int(data["installation"]["id"]))


def _sha(text: str) -> str:
    if not SHA.fullmatch(text):
        raise ValueError("the commit id is not hexadecimal")
    return text


def _check_run(data: Json) -> CommitChanged | RetestClicked | None:
    check, is_click = data["check_run"], data["action"] in ("requested_action", "rerequested")
    if payloads.is_own_check(check) and is_click:
        return RetestClicked(_repository(data), _sha(check["head_sha"]), payloads.login(data.get("sender")))
    if payloads.is_own_check(check) or is_click:
        return None
    suite, is_actions = check.get("check_suite") or {}, payloads.app_slug(check) == payloads.ACTIONS_APP
    state = payloads.state_of(check)
    is_progress = is_actions and (state is State.RUNNING or suite.get("status") in ("queued", "in_progress"))
    # A fork chooses the branch name that an Actions check shows.
    branch = None if is_actions else payloads.branch_name(suite)
    sha, began = _sha(check["head_sha"]), payloads.moment(check.get("started_at")) if branch else None
    passed = _pass(sha, check["name"], check.get("completed_at"), check) if state is State.PASSED else None
    workflow = None if is_actions else ""
    failed_job = int(check["id"]) if is_progress and check.get("conclusion") == "failure" else None
    return CommitChanged(
        _repository(data), sha, state, is_progress, branch, began, workflow, passed, failed_job=failed_job
    )


def _status(data: Json) -> CommitChanged:
    sha = _sha(data["sha"])
    repository, state = _repository(data), payloads.CONCLUSIONS.get(data["state"], State.FAILED)
    heads = [str(branch["name"]) for branch in data.get("branches") or () if branch["commit"]["sha"] == sha]
    branch = repository.default_branch if repository.default_branch in heads else next(iter(heads), None)
    passed = _pass(sha, data["context"], data.get("updated_at"), data) if state is State.PASSED else None
    return CommitChanged(repository, sha, state, False, branch, payloads.moment(data.get("created_at")), "", passed)


def _workflow_run(data: Json) -> CommitChanged:
    run = data["workflow_run"]
    sha, branch, began = _sha(run["head_sha"]), payloads.own_branch(run), payloads.moment(run.get("created_at"))
    ended = (int(run["id"]), int(run.get("run_attempt", 1))) if run["status"] == "completed" else None
    state, workflow = payloads.state_of(run), str(run.get("path") or run.get("name") or "")
    return CommitChanged(
        _repository(data), sha, state, False, branch, began, shortened(workflow), ended_run=ended, run=int(run["id"])
    )


def _workflow_job(data: Json) -> JobPassed | JobFailed | None:
    job = data["workflow_job"]
    if job.get("conclusion") == "failure":
        return JobFailed(_repository(data), int(job["id"]), job)
    if payloads.state_of(job) is not State.PASSED:
        return None
    return JobPassed(_repository(data), _pass(_sha(job["head_sha"]), job["name"], job.get("completed_at"), job))


def _pass(sha: str, name: str, finished: str | None, details: Json) -> Pass:
    now = datetime.now(UTC)
    moment = payloads.moment(finished) or now
    host = details.get("runner_name")  # its `workflow_name` may be a run's own, and so tells no workflow
    url = str(details.get("html_url") or details.get("target_url") or "")
    started, run = payloads.moment(details.get("started_at")), RUN_URL.search(url)
    return Pass(
        *(sha, shortened(str(name)), moment, precise_time(moment, now)),
        host=shortened(str(host)) if host else None,
        url=url or None,
        seconds=(moment - started).total_seconds() if started else None,
        run=int(run[1]) if run else None,
    )


def _pull_request(data: Json) -> PullChanged:
    pull = data["pull_request"]
    _sha(pull["head"]["sha"])
    label = str(data["label"]["name"]) if data.get("label") else None
    sender = payloads.login(data.get("sender"))
    changes = data.get("changes") or {}
    earlier_texts = {field: changes[field]["from"] for field in ("title", "body") if field in changes}
    changes_closed_issues = payloads.closed_issues(pull) != payloads.closed_issues({**pull, **earlier_texts})
    return PullChanged(_repository(data), payloads.pull(pull), data["action"], sender, label, changes_closed_issues)


def _issue_comment(data: Json) -> CommentChanged | None:
    if "pull_request" not in data["issue"]:
        return None
    number, comment = int(data["issue"]["number"]), payloads.comment(data["comment"])
    before = ((data.get("changes") or {}).get("body") or {}).get("from")
    return CommentChanged(
        _repository(data), number, data["action"], comment, payloads.login(data.get("sender")), before
    )


def _issues(data: Json) -> KnownIssueChanged | None:
    issue, action, sender = payloads.issue(data["issue"]), data["action"], payloads.login(data.get("sender"))
    label = str(data["label"]["name"]).lower() if data.get("label") else None
    if KNOWN_ISSUE_LABEL not in ({label} if label else issue.labels):
        return None
    is_endorsed = action == "labeled" or (action == "edited" and "body" in (data.get("changes") or {}))
    endorser = sender if is_endorsed and sender != issue.author else None
    return KnownIssueChanged(_repository(data), issue.number, endorser, issue.body)


def _push(data: Json) -> ConfigChanged | CommitChanged | None:
    repository, branch = _repository(data), data["ref"].removeprefix("refs/heads/")
    if payloads.queued_pull(branch) and data.get("created"):  # which may start no workflow at all
        began = payloads.moment((data.get("head_commit") or {}).get("timestamp"))
        return CommitChanged(repository, _sha(data["after"]), State.RUNNING, branch=branch, began=began)
    paths = (
        each.get(change) or () for each in data.get("commits") or () for change in ("added", "modified", "removed")
    )
    may_change_config = data.get("forced") or any(CONFIG_PATH in each for each in paths)
    is_on_default = data["ref"] == f"refs/heads/{repository.default_branch}"
    return ConfigChanged(repository) if is_on_default and may_change_config else None


def _removal(data: Json) -> Removed:
    removed = data.get("repositories_removed")
    ids = None if data["action"] == "deleted" else frozenset(int(each["id"]) for each in removed or ())
    return Removed(int(data["installation"]["id"]), ids)


PARSERS: dict[str, Callable[[Json], Event | None]] = {
    "check_run": _check_run,
    "status": _status,
    "workflow_run": _workflow_run,
    "workflow_job": _workflow_job,
    "pull_request": _pull_request,
    "issue_comment": _issue_comment,
    "issues": _issues,
    "push": _push,
    "installation": _removal,
    "installation_repositories": _removal,
}
