"""Commits, and what CI does on them: statuses, checks, and workflow runs with their jobs and artifacts."""

from __future__ import annotations

import hashlib
import io
import re
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from .credentials import ACTIONS_SLUG
from .refusals import Refusal
from .service import Service

Annotations = Sequence[str | Mapping[str, Any]]  # a failure's message, or any of GitHub's fields
Log = bytes | str | Path | None
Upload = Mapping[str, str | bytes] | bytes  # files to zip, or one file that is stored as it is

MAX_RERUNS = 50
MAX_JOB_NAME = 100
RERUN_WINDOW = timedelta(days=30)


class Proposal(Protocol):
    """A pull request, as far as CI knows it."""

    id: int
    number: int
    author: str
    title: str
    state: str
    source: Codebase
    branch: str
    base: Commit
    commits: list[Commit]


class Codebase:
    """A repository without its issues and pull requests."""

    def __init__(self, world: Service, full_name: str, private: bool, installation: int | None) -> None:
        self.world = world
        self.id = world.next_id("repository")
        self.owner, self.name = full_name.split("/")
        self.private = private
        self.installation = installation
        self.parent: Codebase | None = None  # of a fork
        self.files: dict[str, str | bytes] = {}  # on the default branch
        self.commits: dict[str, Commit] = {}
        self.branches: dict[str, Commit] = {}
        self.checks: dict[int, Check] = {}
        self.runs: dict[int, Run] = {}
        self.artifacts: dict[int, Artifact] = {}
        self.workflows: dict[str, Workflow] = {}  # by path
        self.run_numbers: Counter[str] = Counter()
        self.rulesets: dict[str, list[str]] = {}  # a glob for branches -> the checks that it requires
        self.protections: dict[str, list[str]] = {}  # likewise, for one branch
        self.branches["main"] = Commit(self, "main", None, "Initial commit")

    @property
    def full_name(self) -> str:
        return f"{self.owner}/{self.name}"

    @property
    def api_url(self) -> str:
        return f"{self.world.site.api}/repos/{self.full_name}"

    @property
    def url(self) -> str:
        return f"{self.world.site.web}/{self.full_name}"

    def push(
        self,
        branch: str = "main",
        message: str = "Change the widgets",
        files: Mapping[str, str | bytes | None] | None = None,
    ) -> Commit:
        """`files` gives the new content of each path, or None to remove it."""
        is_new = branch not in self.branches
        commit = self.branches[branch] = Commit(self, branch, self.branches.get(branch, self.branches["main"]), message)
        paths: dict[str, list[str]] = {"added": [], "modified": [], "removed": []}
        for path, content in (files or {}).items():
            paths["removed" if content is None else "modified" if path in self.files else "added"].append(path)
            if branch == "main" and content is None:
                del self.files[path]
            elif branch == "main" and content is not None:
                self.files[path] = content
        self.world.announce("push", None, commit, commit.author, paths=paths, is_new=is_new)
        return commit


class Commit:
    def __init__(
        self, repo: Codebase, branch: str, parent: Commit | None, message: str, pull: Proposal | None = None
    ) -> None:
        self.repo = repo
        self.sha = hashlib.sha1(f"{repo.id}/{len(repo.commits)}".encode(), usedforsecurity=False).hexdigest()
        self.branch = branch
        self.parent = parent
        self.message = message
        self.pull = pull  # for which it was made
        self.pulls: list[Proposal] = []  # whose head it is or was
        self.author = pull.author if pull else "maintainer"
        self.created_at = repo.world.now()
        self.runs: list[Run] = []
        self.checks: list[Check] = []
        self.statuses: list[Status] = []
        repo.commits[self.sha] = self

    @property
    def from_fork(self) -> bool:
        return bool(self.pull and self.pull.source is not self.repo)

    def history(self) -> Iterator[Commit]:
        commit: Commit | None = self
        while commit:
            yield commit
            commit = commit.parent

    def latest_checks(self) -> list[Check]:
        """A newer check hides an older one of its name only inside one suite."""
        return list({(check.suite, check.name): check for check in self.checks}.values())

    def start_run(
        self,
        workflow: str,
        jobs: Sequence[str],
        *,
        conclusion: str | None = None,
        path: str | None = None,
        **options: Any,
    ) -> Run:
        """`conclusion` ends a run before any job starts. `path` is the workflow's file. `Run` explains the options."""
        path = path or f".github/workflows/{re.sub(r'[^a-z0-9]+', '-', workflow.lower())}.yml"
        known = self.repo.workflows.setdefault(path, Workflow(len(self.repo.workflows) + 1001, workflow, path))
        run = Run(self, known, **options)
        self.runs.append(run)
        self.repo.runs[run.id] = run
        run.begin(jobs, conclusion)
        return run

    def status(self, context: str, state: str, description: str | None = None, url: str | None = None) -> Status:
        world = self.repo.world
        status = Status(world.next_id("status"), self, context, state, description, url, world.now())
        self.statuses.append(status)
        world.announce("status", None, status, "ci-server")
        return status

    def check(self, name: str, conclusion: str | None = None, *, app: str = "some-app", **output: Any) -> Check:
        """Updates the App's running check of that name, or else adds one. `output` sets any field of `Check`."""
        running = (check for check in self._checks_of(app) if check.name == name and not check.conclusion)
        check = next(running, None) or self.add_check(name, app, **output)
        check.update(conclusion, **output)
        return check

    def add_check(self, name: str, app: str, suite: int | None = None, **output: Any) -> Check:
        world = self.repo.world
        suite = suite or next((check.suite for check in self._checks_of(app)), None) or world.next_id("suite")
        check = Check(world.next_id("check"), self, name, app, suite, world.now(), **output)
        self.add(check)
        check.announce()
        return check

    def add(self, check: Check) -> None:
        self.checks.append(check)
        self.repo.checks[check.id] = check

    def _checks_of(self, app: str) -> list[Check]:
        return [check for check in self.checks if check.app == app and not isinstance(check, Job)]


class Status(NamedTuple):
    id: int
    commit: Commit
    context: str
    state: str
    description: str | None
    url: str | None
    created_at: datetime


@dataclass(slots=True, eq=False, repr=False)
class Check:
    id: int
    commit: Commit
    name: str
    app: str
    suite: int
    started_at: datetime
    completed_at: datetime | None = None
    conclusion: str | None = None
    title: str | None = None
    summary: str | None = None
    text: str | None = None
    annotations: Annotations = ()
    details_url: str | None = None
    external_id: str = ""
    actions: Sequence[Mapping[str, str]] = ()  # its buttons

    @property
    def status(self) -> str:
        return "completed" if self.conclusion else "in_progress"

    @property
    def url(self) -> str:
        return f"{self.commit.repo.url}/runs/{self.id}"

    @property
    def suite_run(self) -> Run | None:
        return next((run for run in self.commit.runs if run.suite == self.suite), None)

    def suite_state(self) -> tuple[str, str | None]:
        """The status and conclusion of its suite."""
        if run := self.suite_run:
            return run.status, run.conclusion
        conclusions = [check.conclusion for check in self.commit.latest_checks() if check.suite == self.suite]
        return ("completed", _overall(conclusions)) if all(conclusions) else ("in_progress", None)

    def update(self, conclusion: str | None, **output: Any) -> None:
        for key, value in output.items():
            setattr(self, key, value)
        if conclusion:
            self.conclusion, self.completed_at = conclusion, self.commit.repo.world.now()
            self.announce()

    def delete(self) -> None:
        """As GitHub does with the oldest, once a suite has too many of one name."""
        self.commit.checks.remove(self)
        del self.commit.repo.checks[self.id]

    def click(self, login: str, identifier: str) -> None:
        """Presses one of its buttons."""
        if identifier not in (action["identifier"] for action in self.actions):
            raise ValueError(f"{self.name!r} has no button {identifier!r}")
        details = {"requested_action": {"identifier": identifier}}
        self.commit.repo.world.announce("check_run", "requested_action", self, login, **details)

    def rerequest(self, login: str) -> None:
        """Presses GitHub's own "Re-run"."""
        self.commit.repo.world.announce("check_run", "rerequested", self, login)

    def announce(self) -> None:
        action = "completed" if self.conclusion else "created"
        self.commit.repo.world.announce("check_run", action, self, self.commit.author)


class Workflow(NamedTuple):
    id: int
    name: str
    path: str


class Step(NamedTuple):
    name: str
    conclusion: str = "success"  # as it also is for a step whose failure was tolerated
    started_at: datetime | None = None  # by default, the job's
    completed_at: datetime | None = None


@dataclass(slots=True, eq=False, repr=False, kw_only=True)
class Job(Check):
    run: Run
    attempt: int
    runner: str | None = None
    steps: Sequence[Step] = ()
    log: Log = None
    tolerated: bool = False  # has `continue-on-error`

    @property
    def url(self) -> str:
        return f"{self.run.url}/job/{self.id}"

    def announce(self) -> None:
        Check.announce(self)
        self.run.world.announce("workflow_job", self.status, self, self.commit.author)


@dataclass(eq=False, repr=False)
class Artifact:
    id: int
    run: Run
    name: str
    content: bytes
    is_zip: bool
    created_at: datetime
    expires_at: datetime

    @property
    def expired(self) -> bool:
        return self.run.world.now() >= self.expires_at

    @property
    def log_line(self) -> str:
        """What actions/upload-artifact prints."""
        size = f"Final size is {len(self.content)} bytes"
        return f"Artifact {self.name} has been successfully uploaded! {size}. Artifact ID is {self.id}\n"


class Rerun(NamedTuple):
    scope: str  # "failed" or "job"
    jobs: list[str]


class Run:
    """A workflow run. Scripts call a job by its name, and a second one of that name "NAME#2"."""

    def __init__(
        self,
        commit: Commit,
        workflow: Workflow,
        *,
        event: str | None = None,
        pull: Proposal | None = None,  # that starts it, if not the one for which the commit was made
        branch: str | None = None,  # or tag, if not the commit's own
        run_name: str | None = None,
        needs: Mapping[str, Sequence[str]] | None = None,  # the jobs that must end before a job is even listed
        always: Sequence[str] = (),  # the jobs that are not skipped when one that they need does not pass
        calls: str | None = None,  # the path of a reusable workflow in this repository
        listed: bool = True,  # False keeps it out of the lists of runs
    ) -> None:
        repo, pull = commit.repo, pull or commit.pull
        queued = commit.branch.startswith("gh-readonly-queue/")
        self.commit = commit
        self.world = repo.world
        self.id = self.world.next_id("run")
        self.suite = self.world.next_id("suite")
        self.workflow_id, self.workflow, self.path = workflow
        self.event = event or ("pull_request" if pull else "merge_group" if queued else "push")
        self.pull = pull if self.event.startswith("pull_request") else None
        self.branch = branch or (self.pull.branch if self.pull else commit.branch)
        self.source = self.pull.source if self.pull else repo
        self.actor = self.pull.author if self.pull else commit.author
        self.name = run_name or self.workflow
        is_push = self.event in ("push", "merge_group")
        self.title = run_name or (self.pull.title if self.pull else commit.message if is_push else self.workflow)
        self.needs, self.always, self.calls, self.listed = needs or {}, always, calls, listed
        self.listed_as: dict[str, Any] = {}  # what the lists go on saying while they lag
        self.refuses_single_jobs = False  # as GitHub may, for those of a reusable workflow
        repo.run_numbers[self.path] += 1
        self.number = repo.run_numbers[self.path]
        self.attempt = 1
        self.status = "queued"
        self.conclusion: str | None = None
        self.created_at = self.started_at = self.updated_at = self.world.now()
        self.jobs: dict[str, Job] = {}  # of the current attempt
        self.all_jobs: list[Job] = []
        self.reports: list[Check] = []  # checks that its jobs created
        self.artifacts: list[Artifact] = []
        self.names: dict[str, str] = {}  # what each job is called when it next starts
        self.reruns: list[Rerun] = []  # those granted through the API
        self._running: set[str] = set()
        self._unlisted: set[str] = set()  # waiting for the jobs that they need

    @property
    def url(self) -> str:
        return f"{self.commit.repo.url}/actions/runs/{self.id}"

    @property
    def failed(self) -> list[str]:
        return [name for name, job in self.jobs.items() if job.conclusion in ("failure", "timed_out", "cancelled")]

    def begin(self, jobs: Sequence[str], conclusion: str | None) -> None:
        seen: Counter[str] = Counter()
        for name in jobs:
            seen[name] += 1
            self.names[name if seen[name] == 1 else f"{name}#{seen[name]}"] = name[:MAX_JOB_NAME]
        self._announce("requested")
        if conclusion:
            self.status, self.conclusion = "completed", conclusion
            self._announce("completed")
        elif jobs:
            self._start_attempt(set(self.names))

    def approve(self) -> None:
        """Starts a run that ended with `action_required`. The wait has spent its first attempt."""
        self.attempt += 1
        self._start_attempt(set(self.names))

    def fail(
        self,
        name: str,
        log: Log = None,
        *,
        annotations: Annotations = (),
        runner: str | None = None,
        step: str | None = "Build",
        steps: Sequence[Step] = (),
        artifacts: Mapping[str, Upload] | None = None,
        tolerated: bool = False,
        conclusion: str = "failure",
    ) -> Job:
        """Ends a running job, and with the last one the run.

        `step=None` gives a job that lists no steps. The uploads of `artifacts` are added to the log.
        """
        if name not in self._running:
            raise ValueError(f"{name!r} is not running in attempt {self.attempt} of {self.workflow!r}")
        self._running.remove(name)
        if step and not steps:
            outcome = "failure" if conclusion == "timed_out" else conclusion
            steps = [Step("Set up job"), Step(step, outcome), Step("Complete job")]
        if artifacts:
            uploads = "".join(self.upload(*artifact).log_line for artifact in artifacts.items())
            log = b"\n".join((content_of(log or b""), uploads.encode()))
        job = self.jobs[name]
        job.log, job.annotations, job.runner, job.steps, job.tolerated = log, annotations, runner, steps, tolerated
        job.conclusion = conclusion
        job.completed_at = self.updated_at = self.world.now()
        is_over = not (self._running or self._unlisted)
        if is_over:
            counted = [job.conclusion for job in self.jobs.values() if not job.tolerated]
            self.status, self.conclusion = "completed", _overall(counted)
        job.announce()
        if is_over:
            self._announce("completed")
        self._start_dependants()
        return job

    def succeed(self, name: str, log: Log = None, **details: Any) -> Job:
        return self.fail(name, log, conclusion="success", **details)

    def cancel(self, name: str, log: Log = None, **details: Any) -> Job:
        return self.fail(name, log, conclusion="cancelled", **details)

    def skip(self, name: str) -> Job:
        return self.fail(name, step=None, conclusion="skipped")

    def succeed_rest(self) -> None:
        while names := self._still_running():
            self.succeed(names[0])

    def cancel_rest(self, reason: str = "The operation was canceled.") -> None:
        while names := self._still_running():
            self.cancel(names[0], annotations=[reason])

    def report(self, name: str, conclusion: str, **output: Any) -> Check:
        """Adds a check as a test reporter does, which GitHub lists among the run's jobs."""
        check = self.commit.add_check(name, ACTIONS_SLUG, self.suite, **output)
        self.reports.append(check)
        check.update(conclusion)
        return check

    def upload(self, name: str, content: Upload, *, days: float = 90) -> Artifact:
        now, is_zip = self.world.now(), not isinstance(content, bytes)
        stored = content if isinstance(content, bytes) else _zipped(content)
        artifact = Artifact(self.world.next_id("artifact"), self, name, stored, is_zip, now, now + timedelta(days))
        self.artifacts.append(artifact)
        self.commit.repo.artifacts[artifact.id] = artifact
        return artifact

    def lag(self) -> None:
        """The lists of runs keep showing its present state."""
        self.listed_as = {"status": self.status, "conclusion": self.conclusion, "run_attempt": self.attempt}

    def rerun_failed(self) -> list[str]:
        return self.rerun(self.failed)

    def rerun(self, names: Iterable[str]) -> list[str]:
        """Starts a new attempt, as a person would, and returns the jobs that run again."""
        again = set(names)
        if self.status != "completed":
            raise Refusal(403, "This workflow is already running")
        if self.world.now() - self.created_at > RERUN_WINDOW:
            raise Refusal(403, "Unable to retry this workflow run because it was created over a month ago")
        if not again or self.attempt > MAX_RERUNS:
            raise Refusal(403, "This workflow run cannot be retried")
        while dependants := {name for name, needed in self.needs.items() if again.intersection(needed)} - again:
            again |= dependants
        if again == set(self.jobs):
            while self.artifacts:
                del self.commit.repo.artifacts[self.artifacts.pop().id]
        self.attempt += 1
        self._start_attempt(again)
        return [name for name in self.names if name in again]

    def _start_attempt(self, running: set[str]) -> None:
        self._unlisted = {key for key in running if running.intersection(self.needs.get(key, ()))}
        self.status, self.conclusion, self._running = "in_progress", None, running - self._unlisted
        self.started_at = self.updated_at = self.world.now()
        self._announce("in_progress")
        for key in self.names:
            if key in self._unlisted:
                self.jobs.pop(key, None)
            else:
                self._list_job(key)

    def _start_dependants(self) -> None:
        for key in self.names:
            unfinished, needed = self._running | self._unlisted, self.needs.get(key, ())
            if key in self._unlisted and unfinished.isdisjoint(needed):
                self._unlisted.remove(key)
                self._running.add(key)
                self._list_job(key)
                have_passed = all(
                    self.jobs[name].conclusion == "success" or self.jobs[name].tolerated for name in needed
                )
                if not (have_passed or key in self.always):
                    self.skip(key)

    def _list_job(self, key: str) -> None:
        # Derived from the run, so that a job's link does not depend on the order in which runs were rerun.
        job_id = self.id * 100_000 + len(self.all_jobs)
        if key in self._running:
            name, now = self.names[key], self.world.now()
            job = Job(job_id, self.commit, name, ACTIONS_SLUG, self.suite, now, run=self, attempt=self.attempt)
        else:
            job = replace(self.jobs[key], id=job_id, attempt=self.attempt)
        self.jobs[key] = job
        self.all_jobs.append(job)
        self.commit.add(job)
        job.announce()

    def _still_running(self) -> list[str]:
        return [name for name in self.jobs if name in self._running]

    def _announce(self, action: str) -> None:
        self.world.announce("workflow_run", action, self, self.actor)


def content_of(file: bytes | str | Path) -> bytes:
    return file.read_bytes() if isinstance(file, Path) else file.encode() if isinstance(file, str) else file


def _zipped(files: Mapping[str, str | bytes]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for path, content in files.items():
            archive.writestr(path, content)
    return buffer.getvalue()


def _overall(conclusions: Sequence[str | None]) -> str:
    if "failure" in conclusions or "timed_out" in conclusions:
        return "failure"
    if "cancelled" in conclusions:
        return "cancelled"
    return "skipped" if set(conclusions) == {"skipped"} else "success"
