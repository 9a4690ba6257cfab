"""A repository's routes, for a workflow that shares 1,000 calls an hour with all the others."""

import asyncio
from collections.abc import AsyncGenerator, Hashable
from functools import partial
from typing import Any

from bot.github import payloads
from bot.github.client import Client
from bot.github.errors import Rejected
from bot.github.payloads import ACTIONS_APP, Json, state_of
from bot.github.repository import RepositoryAPI
from bot.model import Job, Repository, State
from bot.reads import once

MOST_PASSING_LOGS = 8  # which only help with a verdict that is in doubt
MANY_FAILURES = 10


class WorkflowAPI(RepositoryAPI):
    """Makes each read once until `forget`, and never shows the runs of the bot's own workflow."""

    def __init__(self, client: Client, repository: Repository, workflow_path: str) -> None:
        super().__init__(client, repository)
        self.head = ""  # of the pull request at hand; any other commit is its base's
        self._workflow_path = workflow_path
        self._reads: dict[Hashable, asyncio.Future[Any]] = {}
        self._config: bytes | None = None
        self._passed_jobs: set[int] = set()
        self._passing_logs = 0

    def forget(self) -> None:
        self._reads.clear()
        self._passing_logs = 0

    def is_own(self, run: Json) -> bool:
        return str(run.get("path")).partition("@")[0] == self._workflow_path

    async def config_file(self) -> bytes:
        if self._config is None:
            self._config = await super().config_file()
        return self._config

    async def create_comment(self, number: int, body: str) -> int:
        self.forget()
        return await super().create_comment(number, body)

    async def run_jobs(self, run_id: int, attempts: str = "latest") -> list[Json]:
        jobs = await super().run_jobs(run_id, attempts)
        self._passed_jobs.update(job["id"] for job in jobs if state_of(job) is State.PASSED)
        return jobs

    def job_log(self, job_id: int) -> AsyncGenerator[bytes, None]:
        if job_id in self._passed_jobs:
            self._passing_logs += 1
            if self._passing_logs > MOST_PASSING_LOGS:
                raise Rejected(404, "the log is not worth a call")
        return super().job_log(job_id)

    async def runs(self, sha: str) -> list[Json]:
        if sha != self.head:
            return await self._base_runs(sha)
        return [run for run in await super().runs(sha) if not self.is_own(run)]

    async def checks(self, sha: str) -> list[Job]:
        if sha != self.head:
            return await self._base_checks(sha)
        checks, runs = await asyncio.gather(super().checks(sha), super().runs(sha))
        self.saves_calls = sum(check.state is State.FAILED for check in checks) >= MANY_FAILURES
        hidden = {run.get("check_suite_id") for run in runs if self.is_own(run)}
        return [check for check in checks if check.report.suite not in hidden]

    # Every run of the bot's workflow is filed under the default branch's tip, which can so have pages of them.

    async def _base_runs(self, sha: str) -> list[Json]:
        """The pushes, for the workflows that have not passed on the pull request."""
        wanted = {run["workflow_id"] for run in await self.runs(self.head) if state_of(run) is not State.PASSED}
        query = "/actions/runs?event=push{&head_sha,per_page}"
        pushes = await self._list_if_any(query, "workflow_runs", head_sha=sha) if wanted else []
        return [run for run in pushes if run["workflow_id"] in wanted]

    async def _base_checks(self, sha: str) -> list[Job]:
        checks = [
            payloads.check({**job, "app": {"slug": ACTIONS_APP}, "check_suite": {"id": run["check_suite_id"]}})
            for run in await self.runs(sha)
            for job in await self.run_jobs(run["id"])
        ]
        if any(job.state is State.FAILED and job.workflow != ACTIONS_APP for job in await self.checks(self.head)):
            checks += [check for check in await super().checks(sha) if check.workflow != ACTIONS_APP]
        return checks

    async def _get(self, path: str, /, **variables: Any) -> Any:
        return await once(self._reads, (path, *variables.items()), partial(super()._get, path, **variables))

    async def _list(self, path: str, key: str = "items", /, **options: Any) -> list[Json]:
        return await once(self._reads, (path, *options.items()), partial(super()._list, path, key, **options))
