"""CircleCI."""

import asyncio
import re
from collections.abc import AsyncIterator, Mapping, Sequence
from urllib.parse import quote

from yarl import URL

from bot.ci.builds import BuildJob
from bot.ci.circleci import formats as circleci
from bot.ci.http import Http, joined_logs
from bot.ci.outcome import Json, each
from bot.ci.protocol import Commit, JobOutput
from bot.ci.remote import RemoteSystem, Unrelated
from bot.ci.servers import Server
from bot.ci.triggers import BuildTrigger
from bot.model import Job, State, TestResults

SLUG = r"(?:gh|github|circleci)/[\w-]+/(?!\.+/)[\w.-]+"
JOB_PAGE = re.compile(
    rf"/(?:pipelines/|jobs/)?({SLUG})/(?:\d+/workflows/[\w-]+/jobs/)?(\d{{1,9}})(?!/workflows)(?:/|$)", re.A
)
WORKFLOW_PAGE = re.compile(r"/workflow(?:s|-run)?/([0-9a-f-]{36})(?:/|$)")
STOPPED = ("failed", "infrastructure_fail", "timedout", "canceled", "terminated-unknown")
MAX_PAGES = 20


class CircleCI(RemoteSystem):
    name = circleci.SYSTEM
    kind = "circleci"
    probe = "api/v2/me"

    def resembles(self, report: Job, link: URL | None) -> bool:
        is_named = report.name.startswith("ci/circleci") or report.workflow == "circleci-checks"
        return is_named or bool(link and self.canonical(link).raw_host == "circleci.com")

    def canonical(self, link: URL) -> URL:
        return link.with_host("circleci.com") if link.raw_host == "app.circleci.com" else link

    def api_root(self, url: str) -> str:
        return str(self.canonical(URL(url)).origin())

    def locate(self, path: str, link: URL) -> str | None:
        if job := JOB_PAGE.match(link.raw_path):
            return _job_path(job[1], int(job[2]))
        workflow = WORKFLOW_PAGE.search(link.raw_path)
        return f"api/v2/workflow/{workflow[1]}" if workflow else None

    def credentials(self, user: str, token: str) -> Mapping[str, str]:
        return {"Circle-Token": token}

    def must_wait(self, of_build: Sequence[Job], of_system: Sequence[Job]) -> bool:
        """A job's status does not name its workflow."""
        return any(report.state is State.RUNNING for report in of_system)

    def covers_build(self, link: URL) -> bool:
        return bool(WORKFLOW_PAGE.search(link.raw_path)) and not re.search("/jobs?/", link.raw_path)

    def state_of(self, report: Job) -> State:
        """An approval job stays pending until a person acts, and a retest must not wait for that."""
        is_held = report.state is State.RUNNING and "on hold" in report.report.title
        return State.WAITING if is_held else report.state

    async def describe(self, server: Server, build: str, commit: Commit) -> tuple[BuildTrigger, Json]:
        """Only a job tells its commit and branch, so a workflow with no stopped job is asked for another."""
        marks = {build: ""}
        if build.startswith("api/v2/"):
            items = [item async for item in _workflow_jobs(server.http, build)]
            chosen = [item for item in items if item.get("status") in STOPPED] or items[:1]
            marks = {_job_path(job["project_slug"], int(job["job_number"])): f"/job/{job.get('id')}" for job in chosen}
        jobs = await asyncio.gather(*map(server.http.json, marks))
        if any(job.get("vcs_revision") != commit.sha for job in jobs):
            raise Unrelated
        listed = [_listed(path, job, mark) for (path, mark), job in zip(marks.items(), jobs, strict=True)]
        return circleci.trigger(jobs[0] if jobs else {}), {"jobs": listed}

    async def list_jobs(self, server: Server, build: str, data: Json) -> Sequence[BuildJob]:
        return list(data["jobs"])

    async def output(self, server: Server, job: BuildJob) -> JobOutput:
        links = circleci.outcome(await server.http.json(job.build)).logs  # they expire within minutes
        return JobOutput(job.outcome.clues, joined_logs(_log(server.http, link) for link in links) if links else None)

    async def test_results(self, http: Http, job: BuildJob, commit: Commit) -> TestResults:
        return circleci.test_results(await http.json(f"{job.build}/tests"))

    async def restart(self, http: Http, jobs: Sequence[BuildJob], *, whole_run: bool) -> None:
        await http.send("POST", f"api/v2/workflow/{quote(jobs[0].rerun, safe='')}/rerun", json={"from_failed": True})


def _job_path(slug: str, number: int) -> str:
    return f"api/v1.1/project/{quote(re.sub('^github/', 'gh/', slug))}/{number}"


def _listed(path: str, job: Json, mark: str) -> BuildJob:
    """A rerun makes a new workflow, of the same name."""
    workflow = job.get("workflows") or {}
    run = f"{path.rpartition('/')[0]}/{workflow.get('workflow_name')}" if workflow.get("workflow_id") else ""
    return BuildJob(circleci.outcome(job), path, run, mark, workflow.get("workflow_id"))


async def _workflow_jobs(http: Http, workflow: str) -> AsyncIterator[Json]:
    query: dict[str, str] = {}
    for _ in range(MAX_PAGES):
        page = await http.json(f"{workflow}/job", query)
        for job in each(page, "items"):
            if job.get("job_number"):
                yield job
        if not page.get("next_page_token"):
            return
        query = {"page-token": page["next_page_token"]}


async def _log(http: Http, link: str) -> AsyncIterator[bytes]:
    parts = await http.json(URL(link, encoded=True))
    yield "".join(part.get("message") or "" for part in parts).encode(errors="replace")
