"""Issues, pull requests and their comments, and what people do on them."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from .commits import Codebase, Commit, Run
from .credentials import ACTIONS_LOGIN, BOT_LOGIN
from .service import Service


class Trigger(NamedTuple):
    workflow: str
    jobs: Sequence[str]
    types: Collection[str]
    cancel_in_progress: bool
    play: Callable[[Run], object] | None


class Tracker(Codebase):
    """A codebase with its issues and pull requests."""

    def __init__(self, world: Service, full_name: str, private: bool, installation: int | None) -> None:
        super().__init__(world, full_name, private, installation)
        self.permissions = {"maintainer": "write"}
        self.has_issues = True
        self.labels: dict[str, str] = {}  # lower case -> as spelled
        self.issues: dict[int, Issue] = {}  # that are no pull requests
        self.pulls: dict[int, Pull] = {}
        self.pulls_by_head: dict[str, list[Pull]] = {}  # by "owner:branch"
        self.comments: dict[int, Comment] = {}
        self.triggers: list[Trigger] = []

    def on_pull_request(
        self,
        workflow: str,
        jobs: Sequence[str],
        types: Collection[str] = ("opened", "synchronize", "reopened"),
        *,
        cancel_in_progress: bool = False,
        play: Callable[[Run], object] | None = None,
    ) -> None:
        """Adds a workflow that starts by itself. `play` is called with each of its runs."""
        self.triggers.append(Trigger(workflow, jobs, types, cancel_in_progress, play))

    def open_issue(
        self, author: str = "maintainer", title: str = "Widgets wobble", body: str = "", labels: Sequence[str] = ()
    ) -> Issue:
        issue = Issue(self, author, title, body)
        self.issues[issue.number] = issue
        issue.announce("opened", author)
        for name in labels:
            issue.label(author, name)
        return issue


class Comment:
    def __init__(self, issue: Issue, author: str, body: str) -> None:
        self.issue = issue
        self.id = issue.repo.world.next_id("comment")
        self.author = author
        self.versions = [Entry(author, body, issue.repo.world.now())]
        self.reactors: list[tuple[str, str]] = []  # login and reaction
        self.created_at = self.updated_at = issue.repo.world.now()

    @property
    def body(self) -> str:
        return self.versions[-1].text

    @property
    def history(self) -> list[str]:
        return [version.text for version in self.versions]

    @property
    def reactions(self) -> list[str]:
        return [content for _, content in self.reactors]

    def edit(self, body: str, login: str | None = None) -> None:
        world, changes = self.issue.repo.world, {"body": {"from": self.body}}
        self.versions.append(Entry(login or self.author, body, world.now()))
        self.updated_at = world.now()
        world.announce("issue_comment", "edited", self, login or self.author, changes=changes)

    def delete_version(self, index: int) -> None:
        """Its text goes from the edit history, but not who wrote it and when."""
        self.versions[index] = self.versions[index]._replace(text="")

    def react(self, login: str, content: str) -> bool:
        """Says whether the reaction is new."""
        if is_new := (login, content) not in self.reactors:
            self.reactors.append((login, content))
        return is_new


class Entry(NamedTuple):
    """Who wrote a body, or added a label, and when."""

    login: str
    text: str
    at: datetime


class Issue:
    event = "issues"

    def __init__(self, repo: Tracker, author: str, title: str, body: str) -> None:
        self.repo = repo
        self.id = repo.world.next_id(self.event)
        self.number = len(repo.pulls) + len(repo.issues) + 1
        self.author = author
        self.title = title
        self.state = "open"
        self.locked = False
        self.labels: list[str] = []
        self.comments: list[Comment] = []
        self.created_at = self.updated_at = repo.world.now()
        self.closed_at: datetime | None = None
        self.bodies = [Entry(author, body, self.created_at)]
        self.labellings: list[Entry] = []

    @property
    def body(self) -> str:
        return self.bodies[-1].text

    @property
    def url(self) -> str:
        return f"{self.repo.url}/issues/{self.number}"

    @property
    def bot_comments(self) -> list[Comment]:
        return self.comments_by(BOT_LOGIN)

    def comments_by(self, login: str) -> list[Comment]:
        return [comment for comment in self.comments if comment.author == login]

    def edit(self, login: str, body: str | None = None, *, title: str | None = None) -> None:
        changes = {}
        if body is not None and body != self.body:
            changes["body"] = {"from": self.body}
            self.bodies.append(Entry(login, body, self.repo.world.now()))
        if title is not None and title != self.title:
            changes["title"], self.title = {"from": self.title}, title
        if changes:
            self.announce("edited", login, changes=changes)

    def close(self, login: str = "maintainer") -> None:
        self.state, self.closed_at = "closed", self.repo.world.now()
        self.announce("closed", login)

    def reopen(self, login: str | None = None) -> None:
        self.state, self.closed_at = "open", None
        self.announce("reopened", login or self.author)

    def lock(self, login: str = "maintainer") -> None:
        self.locked = True
        self.announce("locked", login)

    def unlock(self, login: str = "maintainer") -> None:
        self.locked = False
        self.announce("unlocked", login)

    def comment(self, login: str, body: str) -> Comment:
        comment = Comment(self, login, body)
        self.comments.append(comment)
        self.repo.comments[comment.id] = comment
        self.updated_at = comment.created_at
        self.repo.world.announce("issue_comment", "created", comment, login)
        return comment

    def delete_comment(self, comment: Comment, login: str = "maintainer") -> None:
        self.comments.remove(comment)
        del self.repo.comments[comment.id]
        self.repo.world.announce("issue_comment", "deleted", comment, login)

    def label(self, login: str, name: str) -> None:
        name = self.repo.labels.setdefault(name.lower(), name)
        if name not in self.labels:
            self.labels.append(name)
            self.labellings.append(Entry(login, name, self.repo.world.now()))
            self.announce("labeled", login, label=name)

    def unlabel(self, login: str, name: str) -> bool:
        """Says whether the label was there."""
        name = self.repo.labels.get(name.lower(), name)
        if present := name in self.labels:
            self.labels.remove(name)
            self.announce("unlabeled", login, label=name)
        return present

    def announce(self, action: str, sender: str, **details: Any) -> None:
        self.updated_at = self.repo.world.now()
        self.repo.world.announce(self.event, action, self, sender, **details)


class Pull(Issue):
    event = "pull_request"

    def __init__(
        self, repo: Tracker, author: str, title: str, source: Codebase, branch: str | None, base: Commit
    ) -> None:
        super().__init__(repo, author, title, "")
        self.source = source
        self.branch = branch or f"change-{self.number}"
        self.base = base
        self.files: list[str] = []
        self.patches: dict[str, str] = {}  # by path, from the first "@@"
        self.merged = self.draft = self.has_conflicts = False
        self.commits: list[Commit] = []

    @property
    def fork(self) -> bool:
        return self.source is not self.repo

    @property
    def head(self) -> Commit:
        return self.commits[-1]

    @property
    def sha(self) -> str:
        return self.head.sha

    @property
    def url(self) -> str:
        return f"{self.repo.url}/pull/{self.number}"

    def siblings(self) -> list[Pull]:
        """The other open pull requests from its branch."""
        same_head = self.repo.pulls_by_head.get(f"{self.source.owner}:{self.branch}", ())
        return [pull for pull in same_head if pull is not self and pull.state == "open"]

    def start_run(self, workflow: str, jobs: Sequence[str], **options: Any) -> Run:
        return self.head.start_run(workflow, jobs, pull=self, **options)

    def move_to(self, commit: Commit) -> None:
        self.commits.append(commit)
        commit.pulls.append(self)
        self.source.branches[self.branch] = commit

    def push(self) -> Commit:
        before, commit = self.sha, Commit(self.repo, self.branch, self.head, self.title, self)
        pulls = [self, *self.siblings()]
        for pull in pulls:
            pull.move_to(commit)
        for pull in pulls:
            pull.announce("synchronize", self.author, before=before, after=commit.sha)
        return commit

    def close(self, login: str = "maintainer", *, merged: bool = False) -> None:
        self.merged = merged
        super().close(login)

    def mark_draft(self, draft: bool = True) -> None:
        self.draft = draft
        self.announce("converted_to_draft" if draft else "ready_for_review", self.author)

    def enqueue(self) -> Commit:
        """Adds it to the merge queue, and returns the commit that the queue tests."""
        self.announce("enqueued", "maintainer")
        return self.build_in_queue()

    def build_in_queue(self) -> Commit:
        """The queue makes a commit when the pull request's turn comes, and another when one ahead of it leaves."""
        base, world = self.repo.branches[self.base.branch], self.repo.world
        branch = f"gh-readonly-queue/{base.branch}/pr-{self.number}-{base.sha}"
        commit = self.repo.branches[branch] = Commit(self.repo, branch, base, f"Merge pull request #{self.number}")
        paths = {"added": [], "modified": self.files, "removed": []}
        world.announce("push", None, commit, "github-merge-queue[bot]", paths=paths, is_new=True)
        world.announce("merge_group", "checks_requested", commit, "maintainer")
        return commit

    def announce(self, action: str, sender: str, **details: Any) -> None:
        super().announce(action, sender, **details)
        for trigger in self.repo.triggers:
            if action in trigger.types and sender != ACTIONS_LOGIN:  # what GITHUB_TOKEN does starts no workflow
                self._start(trigger)

    def _start(self, trigger: Trigger) -> None:
        earlier = [run for commit in self.commits for run in commit.runs if run.workflow == trigger.workflow]
        run = self.start_run(trigger.workflow, trigger.jobs)
        for old in earlier if trigger.cancel_in_progress else ():
            old.cancel_rest(f"Canceling since a higher priority waiting request for {trigger.workflow} exists")
        if trigger.play:
            trigger.play(run)
