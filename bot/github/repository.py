"""The routes of one repository."""

import base64
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any, TypeVar, cast
from urllib.parse import quote

from bot.config import CONFIG_PATH, ConfigError
from bot.github import payloads
from bot.github.client import Client
from bot.github.errors import Rejected, Unreachable, unless_missing
from bot.github.payloads import OWN_CHECK, OWN_CHECK_ID, CheckContent, Comment, Contribution, Issue, IssueHistory, Json
from bot.github.replies import PAGE
from bot.logs import log
from bot.model import Annotation, GitHubReport, Job, Pull, Repository

MAX_ANNOTATIONS = 300
MAX_HISTORY = 1000
MAX_FILES = 500
MAX_DIFF_CHARACTERS = 500_000
MAX_ISSUES = 300
MAX_ARTIFACTS = 500
MAX_VERSIONS = 100  # GitHub keeps no more of a comment
REPOSITORY = "/repos/{+repository}"
ISSUE_HISTORY = """
query($owner: String!, $name: String!, $number: Int!) {
  repository(owner: $owner, name: $name) {
    issue(number: $number) {
      body createdAt lastEditedAt author { __typename login } editor { __typename login }
      userContentEdits(first: 20) { nodes { diff editedAt editor { __typename login } } }
      timelineItems(itemTypes: [LABELED_EVENT], last: 100) {
        nodes { ... on LabeledEvent { createdAt label { name } actor { __typename login } } }
      }
    }
  }
}"""
COMMENT_VERSIONS = """
query($id: ID!, $most: Int!) {
  node(id: $id) {
    ... on IssueComment {
      userContentEdits(first: $most) { nodes { diff editedAt deletedAt editor { __typename login } } }
    }
  }
}"""
T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Diff:
    paths: list[str] | None  # None if there are too many to list; a renamed file counts under both names
    text: str  # a unified diff, without the hunks for which there is no room


class RepositoryAPI:
    saves_calls = False  # by leaving out the reads that mostly repeat a job's log

    def __init__(self, client: Client, repository: Repository, app_id: str | None = None) -> None:
        self.client = client
        self.repository = repository
        self.has_gaps = False  # an optional call failed, so the task should run again
        self._app_id = app_id

    @classmethod
    async def named(cls, client: Client, name: str) -> "RepositoryAPI":
        return cls(client, payloads.repository(await client.getitem(REPOSITORY, {"repository": name})))

    async def optional(self, call: Awaitable[T], otherwise: T) -> T:
        """Await something that the task can do without."""
        try:
            return await call
        except (Rejected, Unreachable) as error:
            log.warning("went on without a call", reason=error)
            self.has_gaps = True
            return otherwise

    # Pull requests

    async def pull(self, number: int) -> Pull:
        data = await self._get("/pulls/{number}", number=number)
        if data["base"]["repo"]["id"] != self.repository.id:
            raise Rejected(404, "another repository now has this name")
        return payloads.pull(data)

    async def pulls_from(self, owner: str, branch: str, state: str = "open") -> list[Pull]:
        found = await self._list("/pulls{?state,head,per_page}", limit=PAGE, state=state, head=f"{owner}:{branch}")
        return [payloads.pull(data) for data in found]

    async def recent_pulls(self, since: datetime | None = None) -> list[Pull]:
        """The open pull requests, last updated first: one page, or as many as reach back to `since`."""
        query = "/pulls?state=open&sort=updated&direction=desc{&per_page}"
        found = await (self._list(query, back_to=("updated_at", since)) if since else self._list(query, limit=PAGE))
        return [payloads.pull(data) for data in found]

    async def search_pulls(self, sha: str) -> list[int]:
        query = f"is:pr is:open repo:{self.repository.name} {sha}"
        return [item["number"] for item in (await self.client.getitem("/search/issues{?q}", {"q": query}))["items"]]

    async def diff(self, number: int) -> Diff:
        with unless_missing():
            files = await self._list("/pulls/{number}/files{?per_page}", limit=MAX_FILES, number=number)
            paths = [path for data in files for path in (data["filename"], data.get("previous_filename")) if path]
            return Diff(paths if len(files) < MAX_FILES else None, "".join(_unified(files)))
        return Diff(None, "")

    async def commits_between(self, base: str, head: str) -> list[str]:
        """Those that `head` has and `base` lacks, oldest first, and at most 250."""
        found = await self._get_if_any("/compare/{base}...{head}", base=base, head=head)
        return [commit["sha"] for commit in found["commits"]] if found else []

    async def first_parents(self, branch: str, most: int) -> AsyncIterator[str]:
        """The commits that a branch has pointed at, from its tip back."""
        with unless_missing():
            commit = await self._tip(branch)
            yield commit["sha"]
            for remaining in reversed(range(most - 1)):
                if not commit.get("parents"):
                    return
                yield (sha := commit["parents"][0]["sha"])
                commit = await self._get("/commits/{sha}", sha=sha) if remaining else {}

    async def commit_message(self, sha: str) -> str:
        return str((await self._get("/commits/{sha}?per_page=1", sha=sha))["commit"]["message"])

    async def queue_branches(self, base: str, number: int) -> dict[str, str]:
        """The commit of each branch on which the merge queue is testing a pull request."""
        prefix = quote(f"gh-readonly-queue/{base}/pr-{number}-")
        found = await self._list_if_any("/git/matching-refs/heads/{+prefix}", prefix=prefix)
        return {ref["ref"].removeprefix("refs/heads/"): ref["object"]["sha"] for ref in found}

    async def is_on_branch(self, sha: str, branch: str) -> bool:
        found = await self._get_if_any("/compare/{+branch}...{sha}?per_page=1", branch=quote(branch), sha=sha)
        return found is not None and not found["ahead_by"]

    async def _tip(self, branch: str) -> Json:
        if found := await self._get_if_any("/branches/{+branch}", branch=quote(branch)):
            return dict(found["commit"])
        return {"sha": (await self._get("/commits/{branch}/status?per_page=1", branch=branch))["sha"]}

    # Checks and statuses

    async def checks(self, sha: str) -> list[Job]:
        found = await self._list("/commits/{sha}/check-runs{?per_page}", "check_runs", sha=sha)
        return [payloads.check(data) for data in found if not payloads.is_own_check(data, self._app_id)]

    async def own_check(self, sha: str) -> Json | None:
        """The App's latest merge check on a commit."""
        query = "/commits/{sha}/check-runs{?check_name,per_page}"
        found = await self._list(query, "check_runs", sha=sha, check_name=OWN_CHECK)
        own = (check for check in found if payloads.is_from_app(check, self._app_id))
        return max(own, key=lambda check: check["id"], default=None)

    async def create_check(self, sha: str, content: CheckContent) -> int:
        data = {"name": OWN_CHECK, "external_id": OWN_CHECK_ID, "head_sha": sha, **_check_fields(content)}
        return int((await self.client.post(*self._route("/check-runs"), data=data))["id"])

    async def update_check(self, check_id: int, content: CheckContent) -> bool:
        """False if that check is gone or can no longer be changed, so that a new one is needed."""
        try:
            await self.client.patch(*self._route("/check-runs/{id}", id=check_id), data=_check_fields(content))
        except Rejected as error:
            if not (error.is_missing or error.status == 422):
                raise
            return False
        return True

    async def required_checks(self, branch: str) -> frozenset[str]:
        """The names that the branch's rulesets and its protection require. Some plans and servers have neither."""
        names: set[str] = set()
        with suppress(Rejected):
            for rule in await self._list("/rules/branches/{+branch}{?per_page}", branch=quote(branch)):
                if rule["type"] == "required_status_checks":
                    names.update(check["context"] for check in rule["parameters"]["required_status_checks"])
        with suppress(Rejected):
            protection = (await self._get("/branches/{+branch}", branch=quote(branch))).get("protection") or {}
            names.update((protection.get("required_status_checks") or {}).get("contexts", ()))
        return frozenset(names)

    async def statuses(self, sha: str) -> list[Job]:
        found = await self._list("/commits/{sha}/status{?per_page}", "statuses", sha=sha)
        return [payloads.status(data) for data in found]

    async def report_history(self, sha: str) -> list[Job]:
        """The commit's latest checks and statuses, with those that later ones of the same name have replaced."""
        checks = await self._list(
            "/commits/{sha}/check-runs?filter=all{&per_page}", "check_runs", limit=MAX_HISTORY, sha=sha
        )
        statuses = await self._list("/commits/{sha}/statuses{?per_page}", limit=MAX_HISTORY, sha=sha)
        return [*map(payloads.check, checks), *map(payloads.status, statuses)]

    async def annotations(self, check: GitHubReport) -> tuple[Annotation, ...]:
        if check.annotations == 0:
            return ()
        found = await self._list_if_any("/check-runs/{id}/annotations{?per_page}", limit=MAX_ANNOTATIONS, id=check.id)
        return tuple(payloads.annotation(data) for data in found if data.get("annotation_level") != "notice")

    # Actions, which may be turned off

    async def runs(self, sha: str) -> list[Json]:
        return await self._list_if_any("/actions/runs{?head_sha,per_page}", "workflow_runs", head_sha=sha)

    async def failed_runs(self, since: datetime) -> list[Json]:
        """The latest pages of them, as many as reach back to `since`."""
        query = "/actions/runs?status=failure{&per_page}"
        return await self._list_if_any(query, "workflow_runs", back_to=("created_at", since))

    async def scheduled_passes(self, workflow_path: str, most: int) -> list[datetime]:
        """When a workflow's latest scheduled runs that passed began."""
        query = "/actions/workflows/{file}/runs?event=schedule&status=success{&per_page}"
        found = await self._get_if_any(query, file=workflow_path.rpartition("/")[2], per_page=most)
        return [datetime.fromisoformat(run["created_at"]) for run in found["workflow_runs"]] if found else []

    async def run(self, run_id: int) -> Json | None:
        """Never out of date, as the lists of runs can be."""
        return await self._get_if_any("/actions/runs/{id}", id=run_id)

    async def finished_runs(self, workflow_id: int, branch: str) -> list[Json]:
        """The latest few of a workflow on a branch of that name, which may be a fork's. Newest first."""
        query = "/actions/workflows/{id}/runs?status=completed&per_page=10{&branch}"
        return await self._list_if_any(query, "workflow_runs", limit=10, id=workflow_id, branch=branch)

    async def workflow_name(self, workflow_id: int) -> str | None:
        found = await self._get_if_any("/actions/workflows/{id}", id=workflow_id)
        return found["name"] if found else None

    async def workflow_names(self) -> list[str]:
        return [found["name"] for found in await self._list_if_any("/actions/workflows{?per_page}", "workflows")]

    async def artifacts(self, run_id: int) -> list[Json]:
        query = "/actions/runs/{id}/artifacts{?per_page}"
        return await self._list_if_any(query, "artifacts", limit=MAX_ARTIFACTS, id=run_id)

    def artifact(self, artifact_id: int) -> AsyncGenerator[bytes, None]:
        return self.client.download(*self._route("/actions/artifacts/{id}/zip", id=artifact_id))

    async def run_jobs(self, run_id: int, attempts: str = "latest") -> list[Json]:
        return await self._list_if_any("/actions/runs/{id}/jobs{?filter,per_page}", "jobs", id=run_id, filter=attempts)

    async def job(self, job_id: int) -> Json | None:
        return await self._get_if_any("/actions/jobs/{id}", id=job_id)

    def job_log(self, job_id: int) -> AsyncGenerator[bytes, None]:
        return self.client.download(*self._route("/actions/jobs/{id}/logs", id=job_id))

    async def rerun_failed_jobs(self, run_id: int) -> None:
        await self.client.post(*self._route("/actions/runs/{id}/rerun-failed-jobs", id=run_id), data={})

    async def rerun_job(self, job_id: int) -> None:
        await self.client.post(*self._route("/actions/jobs/{id}/rerun", id=job_id), data={})

    # Issues

    async def issues(self, *, label: str | None = None, creator: str | None = None, state: str = "open") -> list[Issue]:
        """Newest first, without pull requests."""
        query = "/issues{?labels,creator,state,per_page}"
        found = await self._list_if_any(query, limit=MAX_ISSUES, labels=label, creator=creator, state=state)
        return [payloads.issue(data) for data in found if "pull_request" not in data]

    async def issue(self, number: int) -> Issue | None:
        found = await self._get_if_any("/issues/{number}", number=number)
        return payloads.issue(found) if found else None

    async def issue_history(self, number: int) -> IssueHistory | None:
        """Who wrote its body and who labelled it. Only GraphQL tells of edits."""
        owner, name = self.repository.name.split("/")
        found = await self.client.query(ISSUE_HISTORY, owner=owner, name=name, number=number)
        data = (found["repository"] or {}).get("issue")
        return payloads.issue_history(data) if data else None

    async def create_issue(self, title: str, body: str, labels: Sequence[str] = ()) -> Issue:
        data = {"title": title, "body": body, "labels": list(labels)}
        return payloads.issue(await self.client.post(*self._route("/issues"), data=data))

    async def edit_issue(self, number: int, **fields: str) -> bool:
        """Sets its `title`, `body` or `state`. False if the issue has been deleted."""
        return await _was_there(self.client.patch(*self._route("/issues/{number}", number=number), data=fields))

    # Comments and labels

    async def comments(self, number: int) -> list[Comment]:
        found = await self._list("/issues/{number}/comments{?per_page}", number=number)
        return [payloads.comment(data) for data in found]

    async def recent_comments(self, since: datetime, most: int) -> list[Comment]:
        """Those written or edited since then on any issue or pull request, latest first."""
        query = "/issues/comments?sort=updated&direction=desc{&since,per_page}"
        found = await self._list_if_any(query, limit=most, since=f"{since:%Y-%m-%dT%H:%M:%SZ}")
        return [payloads.comment(data) for data in found]

    async def comment_versions(self, comment: Comment) -> list[Contribution]:
        """Newest first; none if it was never edited."""
        data = (await self.client.query(COMMENT_VERSIONS, id=comment.node_id, most=MAX_VERSIONS))["node"]
        return payloads.versions(data) if data else []

    async def create_comment(self, number: int, body: str) -> int:
        created = await self.client.post(*self._route("/issues/{number}/comments", number=number), data={"body": body})
        return int(created["id"])

    async def edit_comment(self, comment_id: int, body: str) -> bool:
        """False if the comment has been deleted."""
        route = self._route("/issues/comments/{id}", id=comment_id)
        return await _was_there(self.client.patch(*route, data={"body": body}))

    async def delete_comment(self, comment_id: int) -> None:
        await _was_there(self.client.delete(*self._route("/issues/comments/{id}", id=comment_id)))

    async def react(self, comment_id: int, content: str) -> bool:
        """False if the caller had given that reaction already."""
        route = self._route("/issues/comments/{id}/reactions", id=comment_id)
        return await self.client.create(*route, {"content": content})

    async def reactions(self, comment_id: int) -> list[tuple[str, str]]:
        """Each one's login and kind."""
        found = await self._list_if_any("/issues/comments/{id}/reactions{?per_page}", id=comment_id)
        return [(payloads.login(data.get("user")), data["content"]) for data in found]

    async def labellings(self, number: int) -> list[Contribution]:
        """Who added which label, oldest first."""
        events = await self._list("/issues/{number}/events{?per_page}", number=number)
        return [payloads.labelling(event) for event in events if event["event"] == "labeled"]

    async def add_label(self, number: int, label: str) -> None:
        await self.client.post(*self._route("/issues/{number}/labels", number=number), data={"labels": [label]})

    async def remove_label(self, number: int, label: str) -> bool:
        """False if it was not there."""
        route = self._route("/issues/{number}/labels/{label}", number=number, label=label)
        return await _was_there(self.client.delete(*route))

    # Access and files

    async def may_triage(self, login: str) -> bool:
        access = await self._access(login)
        # `permission` shows triage as read, and a custom role has a name of its own.
        granted = (access.get("user") or {}).get("permissions") or {}
        return (
            access.get("permission") in ("admin", "write")
            or access.get("role_name") == "triage"
            or bool(granted.get("triage"))
        )

    async def may_write(self, login: str) -> bool:
        return (await self._access(login)).get("permission") in ("admin", "write")

    async def _access(self, login: str) -> Json:
        """No bot has any, since it may only be repeating a stranger."""
        if login.endswith("[bot]"):
            return {}
        return await self._get_if_any("/collaborators/{login}/permission", login=login) or {}

    async def file(self, path: str, repository: str | None = None) -> bytes | None:
        """A file on the default branch of this repository, or of another."""
        data = await self._get_if_any("/contents/{+path}", path=path, repository=repository or self.repository.name)
        if not isinstance(data, dict) or data.get("type", "file") != "file":
            return None
        if data.get("encoding") != "base64":
            raise Rejected(413, "the file is larger than 1 MB")
        return base64.b64decode(data["content"])

    async def config_file(self) -> bytes:
        """The repository's own, else its owner's; empty if neither has one. Never a pull request's."""
        try:
            for repository in dict.fromkeys((self.repository.name, f"{self.repository.owner}/.github")):
                if (content := await self.file(CONFIG_PATH, repository)) is not None:
                    return content
        except Rejected as error:
            raise ConfigError(f"it could not be read: {error.message}") from None
        return b""

    def _route(self, path: str, /, **variables: Any) -> tuple[str, dict[str, Any]]:
        return REPOSITORY + path, {"repository": self.repository.name, **variables}

    async def _get(self, path: str, /, **variables: Any) -> Any:
        return await self.client.getitem(*self._route(path, **variables))

    async def _get_if_any(self, path: str, /, **variables: Any) -> Json | None:
        with unless_missing():
            return cast("Json", await self._get(path, **variables))
        return None

    async def _list(
        self,
        path: str,
        key: str = "items",
        /,
        *,
        limit: int | None = None,
        back_to: tuple[str, datetime] | None = None,
        **variables: Any,
    ) -> list[Json]:
        """Read pages up to `limit` items, or until one ends in an item whose named time is before `back_to`."""
        items = []
        async for item in self.client.getiter(*self._route(path, per_page=PAGE, **variables), iterable_key=key):
            items.append(item)
            is_far_enough = back_to and len(items) % PAGE == 0 and datetime.fromisoformat(item[back_to[0]]) < back_to[1]
            if len(items) == limit or is_far_enough:
                break
        return items

    async def _list_if_any(self, path: str, key: str = "items", /, **options: Any) -> list[Json]:
        with unless_missing():
            return await self._list(path, key, **options)
        return []


async def _was_there(write: Awaitable[object]) -> bool:
    with unless_missing():
        await write
        return True
    return False


def _unified(files: list[Json]) -> Iterator[str]:
    room = MAX_DIFF_CHARACTERS
    for file in files:
        new, old = file["filename"], file.get("previous_filename", file["filename"])
        before = "/dev/null" if file["status"] == "added" else f"a/{old}"
        after = "/dev/null" if file["status"] == "removed" else f"b/{new}"
        yield f"diff --git a/{old} b/{new}\n--- {before}\n+++ {after}\n"
        if 0 < len(patch := file.get("patch", "")) <= room:
            room -= len(patch)
            yield patch + "\n"


def _check_fields(content: CheckContent) -> dict[str, Any]:
    state = (
        {"status": "completed", "conclusion": content.conclusion} if content.conclusion else {"status": "in_progress"}
    )
    buttons = [dict(zip(("label", "description", "identifier"), button, strict=True)) for button in content.buttons]
    return {**state, "output": {"title": content.title, "summary": content.summary}, "actions": buttons}
