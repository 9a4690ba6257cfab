"""Azure Pipelines."""

import re
from collections.abc import Mapping, Sequence

import aiohttp
from yarl import URL

from bot.ci.azure import formats as azure
from bot.ci.builds import BuildJob
from bot.ci.http import Http, basic_auth, joined_logs
from bot.ci.outcome import JobOutcome, Json, each, unclear
from bot.ci.protocol import Commit, JobOutput
from bot.ci.remote import RemoteSystem, Unrelated
from bot.ci.servers import Server
from bot.ci.triggers import BuildTrigger
from bot.classify.test_runs import MAX_TESTS, VSTEST_FAILURES, merge
from bot.model import Annotation, Clues, Job, State, TestResults

VERSION = {"api-version": "7.1"}
RESULTS_PAGE = re.compile(
    r"((?:[\w-](?:[\w.()-]|%20|%[89A-Fa-f][0-9A-Fa-f])*/){0,3})_build(?:/results|/index)?/?", re.A
)
BUILD_ID = re.compile(r"[0-9]{1,12}")
BUILDS = "_apis/build/builds/"
MAX_TEST_RUNS = 20  # of one job
OLD_DOMAIN = ".visualstudio.com"


class AzurePipelines(RemoteSystem):
    name = azure.SYSTEM
    kind = "azure_pipelines"
    probe = "_apis/connectionData"

    def resembles(self, report: Job, link: URL | None) -> bool:
        return bool(link and "/_build" in link.raw_path and "buildId" in link.query)

    def canonical(self, link: URL) -> URL:
        host = (link.raw_host or "").lower()
        if not host.endswith(OLD_DOMAIN):
            return link
        path = f"/{host.removesuffix(OLD_DOMAIN)}{link.raw_path.removeprefix('/DefaultCollection')}"
        return link.with_host("dev.azure.com").with_path(path, encoded=True, keep_query=True)

    def locate(self, path: str, link: URL) -> str | None:
        page, build = RESULTS_PAGE.fullmatch(path), BUILD_ID.fullmatch(link.query.get("buildId", ""))
        return f"{page[1]}{BUILDS}{build[0]}" if page and build else None

    def credentials(self, user: str, token: str) -> Mapping[str, str]:
        return basic_auth("", token) | {"X-TFS-FedAuthRedirect": "Suppress"}

    def must_wait(self, of_build: Sequence[Job], of_system: Sequence[Job]) -> bool:
        return any(report.state is State.RUNNING for report in of_build)

    def covers_build(self, link: URL) -> bool:
        return "jobId" not in link.query

    async def describe(self, server: Server, build: str, commit: Commit) -> tuple[BuildTrigger, Json]:
        data = await server.http.json(build, VERSION)
        if not _names_change(data, commit):
            raise Unrelated
        return azure.trigger(data), data

    async def list_jobs(self, server: Server, build: str, data: Json) -> Sequence[BuildJob]:
        errors = [found.get("message", "") for found in each(data, "validationResults") if found["result"] == "error"]
        if errors:
            clues = Clues(tuple(map(Annotation, errors)), reason=unclear("The pipeline was rejected before it started"))
            return [BuildJob(JobOutcome("", "pipeline", State.FAILED, clues=clues), build, "", "")]
        page = f"{server.settings.url}/{build.replace(BUILDS, '_build/results?buildId=')}"
        outcomes = azure.outcomes(await server.http.json(f"{build}/timeline", VERSION), page)
        return [BuildJob(outcome, build, build, outcome.id.partition(":")[0]) for outcome in outcomes]

    async def output(self, server: Server, job: BuildJob) -> JobOutput:
        logs = [server.http.stream(f"{job.build}/logs/{log}", VERSION) for log in job.outcome.logs]
        return JobOutput(job.outcome.clues, joined_logs(logs) if logs else None)

    async def test_results(self, http: Http, job: BuildJob, commit: Commit) -> TestResults:
        project, _, number = job.build.partition(BUILDS)
        path = f"{project}_apis/test/runs"
        of_build = VERSION | {"buildUri": f"vstfs:///Build/Build/{number}", "includeRunDetails": "true"}
        runs = each(await commit.once((http, job.build), lambda: http.json(path, of_build)), "value")
        own = [int(run["id"]) for run in runs if azure.source_of(run) == job.outcome.tests]
        failed = VERSION | {"outcomes": ",".join(VSTEST_FAILURES), "$top": str(MAX_TESTS)}
        pages = [await http.json(f"{path}/{run}/results", failed) for run in own[:MAX_TEST_RUNS]]
        are_all = len(own) <= MAX_TEST_RUNS and all(len(each(page, "value")) < MAX_TESTS for page in pages)
        return merge((run for page in pages for run in azure.test_runs(page)), are_all=are_all)

    async def restart(self, http: Http, jobs: Sequence[BuildJob], *, whole_run: bool) -> None:
        nothing = aiohttp.BytesPayload(b"", content_type="application/json")  # even `{}` is refused
        await http.send("PATCH", jobs[0].build, VERSION | {"retry": "true"}, data=nothing)


def _names_change(build: Json, commit: Commit) -> bool:
    """A pull request's build is of a merge commit."""
    if commit.sha in (build.get("sourceVersion"), (build.get("triggerInfo") or {}).get("pr.sourceSha")):
        return True
    is_ours = str((build.get("repository") or {}).get("id")).lower() == commit.api.repository.name.lower()
    return is_ours and commit.pull is not None and build.get("sourceBranch") == f"refs/pull/{commit.pull.number}/merge"
