"""GitHub's JSON objects as records."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from bot.model import Annotation, GitHubReport, Job, Location, Pull, Repository, State

Json = Mapping[str, Any]

ACTIONS_APP = "github-actions"
CHECK = "GitHub checks"
STATUS = "commit statuses"
OWN_CHECK = "ci-triage"
OWN_CHECK_ID = "ci-triage:merge-check"
REACTIONS = ("+1", "-1", "laugh", "confused", "heart", "hooray", "rocket", "eyes")
CLOSING_WORDS = re.compile(
    r"\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):?\s+"
    r"(?:(?P<named>[\w.-]+/[\w.-]+)?#|GH-|https?://[\w.:-]+/(?P<linked>[\w.-]+/[\w.-]+)/issues/)(?P<number>\d{1,9})\b",
    re.IGNORECASE,
)
QUEUE_BRANCH = re.compile(r"gh-readonly-queue/.+/pr-(\d{1,9})-[0-9a-f]+")

# A conclusion that is not listed is a failure, so that a new one is shown and not excused.
CONCLUSIONS = {
    "success": State.PASSED,
    "neutral": State.SKIPPED,
    "skipped": State.SKIPPED,
    "action_required": State.WAITING,
    "waiting": State.WAITING,
    "pending": State.RUNNING,
    None: State.RUNNING,
}


@dataclass(frozen=True, slots=True)
class Comment:
    id: int
    author: str
    body: str
    url: str
    created: datetime
    app_id: str | None = None
    updated: datetime | None = None
    reactions: frozenset[str] = frozenset()  # the kinds that anyone has given
    node_id: str = ""
    number: int = 0  # of its issue or pull request


@dataclass(frozen=True, slots=True)
class Issue:
    number: int
    body: str
    author: str
    url: str
    is_open: bool
    labels: frozenset[str]  # in lower case
    created: datetime | None
    updated: datetime | None


@dataclass(frozen=True, slots=True)
class Contribution:
    """A version of an issue or a comment, or the name of a label that was added, with who did it and when."""

    text: str
    login: str
    time: datetime


@dataclass(frozen=True, slots=True)
class IssueHistory:
    bodies: tuple[Contribution, ...]  # the present one first, then the latest of the earlier ones
    labellings: tuple[Contribution, ...]  # the latest ones, oldest first


@dataclass(frozen=True, slots=True)
class CheckContent:
    """What the App's own check says."""

    conclusion: str | None  # None while it is in progress
    title: str
    summary: str
    buttons: tuple[tuple[str, str, str], ...] = ()  # each one's label, description and identifier


def moment(text: str | None) -> datetime | None:
    return datetime.fromisoformat(text).astimezone(UTC) if text else None


def login(user: Json | None) -> str:
    return str(user["login"]) if user else "ghost"


def app_slug(check: Json) -> str:
    return str((check.get("app") or {}).get("slug", ""))


def queued_pull(branch: str | None) -> int | None:
    """The pull request that a merge queue's branch tests."""
    match = QUEUE_BRANCH.fullmatch(branch or "")
    return int(match[1]) if match else None


def own_branch(run: Json) -> str | None:
    """The repository's own branch that a workflow run tested. Other events can carry a fork's branch name."""
    return branch_name(run) if run.get("event") in ("push", "schedule", "merge_group") else None


def branch_name(run: Json) -> str | None:
    return str(run["head_branch"]) if run.get("head_branch") else None


def state_of(run: Json) -> State:
    """The state of a check run, an Actions job or a workflow run."""
    if run["status"] in ("waiting", "action_required"):
        return State.WAITING
    if run["status"] != "completed":
        return State.RUNNING
    if run.get("conclusion") == "action_required" and app_slug(run) not in ("", ACTIONS_APP):
        # Other Apps also report so a missing sign-off, or a build that broke.
        words = " ".join(str(text) for text in (run.get("output") or {}).values() if isinstance(text, str))
        return State.WAITING if re.search(r"approv|authori[sz]", words, re.IGNORECASE) else State.FAILED
    return CONCLUSIONS.get(run.get("conclusion"), State.FAILED)


def repository(data: Json, installation: int = 0) -> Repository:
    return Repository(
        id=int(data["id"]),
        name=str(data["full_name"]),
        url=data.get("html_url", ""),
        private=bool(data.get("private")),
        default_branch=data.get("default_branch", "main"),
        installation=installation,
    )


def pull(data: Json) -> Pull:
    return Pull(
        number=int(data["number"]),
        sha=data["head"]["sha"],
        base=data["base"]["ref"],
        author=login(data.get("user")),
        url=data.get("html_url", ""),
        is_open=data["state"] == "open",
        is_fork=(data["head"].get("repo") or {}).get("id") != data["base"]["repo"]["id"],
        labels=frozenset(label["name"].lower() for label in data.get("labels", ())),
        branch=str(data["head"].get("ref") or ""),
        head_repository=(data["head"].get("repo") or {}).get("id"),
        title=str(data.get("title") or ""),
        created=moment(data.get("created_at")),
        is_draft=bool(data.get("draft")),
        is_merged=bool(data.get("merged_at")),
        is_locked=bool(data.get("locked")),
        closed=moment(data.get("closed_at")),
        updated=moment(data.get("updated_at")),
        closes=closed_issues(data),
        has_conflicts=data.get("mergeable") is False,
    )


def closed_issues(pull: Json) -> frozenset[int]:
    """The title counts too, since it becomes the message of a squashed commit."""
    home = str(pull["base"]["repo"].get("full_name")).lower()
    references = CLOSING_WORDS.finditer(f"{pull.get('title')}\n{pull.get('body')}")
    return frozenset(
        int(found["number"]) for found in references if (found["named"] or found["linked"] or home).lower() == home
    )


def comment(data: Json) -> Comment:
    app = data.get("performed_via_github_app")
    return Comment(
        id=int(data["id"]),
        author=login(data.get("user")),
        body=str(data.get("body") or ""),
        url=data.get("html_url", ""),
        created=moment(data.get("created_at")) or datetime.now(UTC),
        app_id=str(app["id"]) if app else None,
        updated=moment(data.get("updated_at")),
        reactions=frozenset(kind for kind in REACTIONS if (data.get("reactions") or {}).get(kind)),
        node_id=str(data.get("node_id") or ""),
        number=int(str(data.get("issue_url") or 0).rpartition("/")[2]),
    )


def issue(data: Json) -> Issue:
    return Issue(
        number=int(data["number"]),
        body=str(data.get("body") or ""),
        author=login(data.get("user")),
        url=data.get("html_url", ""),
        is_open=data.get("state") == "open",
        labels=frozenset(label["name"].lower() for label in data.get("labels", ())),
        created=moment(data.get("created_at")),
        updated=moment(data.get("updated_at")),
    )


def issue_history(data: Json) -> IssueHistory:
    last = (data["editor"], data["lastEditedAt"]) if data["lastEditedAt"] else (data["author"], data["createdAt"])
    events = filter(None, data["timelineItems"]["nodes"])
    labellings = tuple(_contribution(event["label"]["name"], event["actor"], event["createdAt"]) for event in events)
    return IssueHistory((_contribution(data["body"], *last), *versions(data)[1:]), labellings)


def versions(data: Json) -> list[Contribution]:
    """Newest first. From GraphQL, where an edit's `diff` is the whole text."""
    edits = sorted(filter(None, data["userContentEdits"]["nodes"]), key=lambda edit: edit["editedAt"], reverse=True)
    # A version that was deleted stays, without text, so that the one before it does not take its place.
    return [
        _contribution("" if edit.get("deletedAt") else edit["diff"] or "", edit["editor"], edit["editedAt"])
        for edit in edits
    ]


def _contribution(text: str, actor: Json | None, time: str) -> Contribution:
    suffix = "[bot]" if actor and actor["__typename"] == "Bot" else ""
    return Contribution(text, login(actor) + suffix, datetime.fromisoformat(time))


def labelling(event: Json) -> Contribution:
    return Contribution(event["label"]["name"], login(event.get("actor")), datetime.fromisoformat(event["created_at"]))


def is_own_check(data: Json, app_id: str | None = None) -> bool:
    """Such a check is never a job. Its external id shows it even to a caller that is not the App."""
    return is_from_app(data, app_id) or (data["name"] == OWN_CHECK and data.get("external_id") == OWN_CHECK_ID)


def is_from_app(check: Json, app_id: str | None) -> bool:
    app = check.get("app") or {}
    return app_id is not None and app_id in (str(app.get("id")), app.get("client_id"))


def check(data: Json) -> Job:
    """Read a check run, or an Actions job as the check run that it is."""
    is_actions, output = app_slug(data) == ACTIONS_APP, data.get("output") or {}
    return Job(
        system=CHECK,
        id=f"check:{data['id']}",
        name=data["name"],
        state=state_of(data),
        url=(None if is_actions else data.get("details_url")) or data.get("html_url"),
        workflow=app_slug(data),
        started=moment(data.get("started_at")),
        finished=moment(data.get("completed_at")),
        report=GitHubReport(
            id=int(data["id"]),
            conclusion=data.get("conclusion") if data["status"] == "completed" else None,
            suite=int((data.get("check_suite") or {}).get("id", 0)),
            title=output.get("title") or "",
            summary=output.get("summary") or "",
            text=output.get("text") or "",
            annotations=output.get("annotations_count"),
        ),
    )


def status(data: Json) -> Job:
    state = CONCLUSIONS.get(data["state"], State.FAILED)
    return Job(
        system=STATUS,
        id=f"status:{data['id']}",
        name=data["context"],
        state=state,
        url=data.get("target_url"),
        finished=None if state is State.RUNNING else moment(data.get("updated_at")),
        report=GitHubReport(
            id=int(data["id"]), title=data.get("description") or "", created=moment(data.get("created_at"))
        ),
    )


def annotation(data: Json) -> Annotation:
    # Actions files what concerns a whole job under the path `.github`.
    path = data.get("path")
    return Annotation(
        text=data.get("message") or data.get("title") or "",
        is_failure=data.get("annotation_level") == "failure",
        location=Location(path, data.get("start_line")) if path and path != ".github" else None,
    )
