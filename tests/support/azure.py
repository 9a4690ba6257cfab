"""A stateful Azure Pipelines, which reports as its GitHub App does: a check for the run, and one for each job."""

import base64
import uuid
from dataclasses import dataclass, field

from aiohttp import web

from bot.fakes.ci_server import BuildCause, LocalServer

CONCLUSIONS = {"succeeded": "success", "succeededWithIssues": "neutral", "failed": "failure", "canceled": "cancelled"}
REASONS = {"pull_request": "pullRequest", "push": "individualCI", "tag": "individualCI"}


@dataclass
class Job:
    name: str
    id: str = field(default_factory=lambda: str(uuid.uuid4()))
    attempt: int = 1
    result: str | None = None
    log: str | None = None
    error: str | None = None
    warning: str | None = None


class Build:
    def __init__(self, server, commit, names, cause):
        self.cause, self.test_runs = cause, []
        self.id, self.commit, self.sha = len(server.builds) + 1, commit, commit.sha
        self.url = f"{server.url}/My%20Project/_build/results?buildId={self.id}"
        self.jobs = {name: Job(name) for name in names}
        self.retries = 0
        self.rejection = None
        self.report(self.jobs.values())

    def finish(self, name, result, log=None, error=None, warning=None, tests=None):
        """`tests` has the outcomes of each test's tries. Azure keeps the last, under the test's bare name."""
        job = self.jobs[name]
        job.result, job.log, job.error, job.warning = result, log, error, warning
        if tests:
            names = {"stage": "Test", "phase": name, "job": "__default"}
            reference = {f"{part}Reference": {f"{part}Name": names[part], "attempt": job.attempt} for part in names}
            results = [
                {"automatedTestStorage": test.rpartition(".")[0], "automatedTestName": test.rpartition(".")[2]}
                | {"outcome": tries.split()[-1].title()}
                | {"errorMessage": "expected 1", "stackTrace": f"at {test}"}
                for test, tries in tests.items()
            ]
            self.test_runs.append(({"id": len(self.test_runs) + 1, "pipelineReference": reference}, results))
        self.report([job])

    def describe(self):
        cause, rejections = self.cause, [{"result": "error", "message": self.rejection}] if self.rejection else []
        facts = {"reason": REASONS.get(cause.event, cause.event), "validationResults": rejections}
        facts |= {"uri": f"vstfs:///Build/Build/{self.id}", "repository": {"id": self.commit.repo.full_name}}
        if cause.pull:
            merge = {"sourceBranch": f"refs/pull/{cause.pull.number}/merge", "sourceVersion": "f" * 40}
            return facts | merge | {"triggerInfo": {"pr.sourceSha": self.sha}}
        ref = f"refs/{'tags' if cause.event == 'tag' else 'heads'}/{cause.branch}"
        return facts | {"sourceBranch": ref, "sourceVersion": self.sha, "triggerInfo": {}}

    def report(self, jobs):
        for job in jobs:
            url = f"{self.url}&view=logs&jobId={job.id}"
            self.commit.check(
                f"CI (Test {job.name})", CONCLUSIONS.get(job.result), app="azure-pipelines", details_url=url
            )
        results = {job.result for job in self.jobs.values()}
        overall = None if None in results else "failure" if results & {"failed", "canceled"} else "success"
        self.commit.check("CI", overall, app="azure-pipelines", details_url=self.url)

    def records(self):
        yield {"id": "stage", "parentId": None, "type": "Stage", "name": "Test"}
        for number, job in enumerate(self.jobs.values(), 1):
            ended = {"result": job.result, "attempt": job.attempt, "name": job.name}
            issues = [{"type": kind, "message": text} for kind in ("error", "warning") if (text := getattr(job, kind))]
            yield {"id": f"phase{number}", "parentId": "stage", "type": "Phase", **ended}
            own = {"id": job.id, "parentId": f"phase{number}", "type": "Job", "issues": issues or None, "log": None}
            yield {**own, **ended, "workerName": "elm", "identifier": f"Test.{job.name}.__default"}
            if job.log is not None:
                task = {"parentId": job.id, "type": "Task", "startTime": "2026-01-02T03:04:05.1234567Z"}
                yield {**task, "id": f"task{number}", **ended, "name": "Build", "order": 2, "log": {"id": number}}
                yield {**task, "id": f"lint{number}", "name": "Lint", "order": 1, "result": "succeededWithIssues"}


class LocalAzure(LocalServer):
    def __init__(self):
        super().__init__()
        self.builds = {}

    @property
    def url(self):
        return f"{self.origin}/acme"

    def settings(self):
        return {"azure_pipelines_url": self.url, "azure_pipelines_token": self.token}

    def start(self, commit, *names, cause=None):
        build = Build(self, commit, names, cause or BuildCause.of(commit))
        self.builds[str(build.id)] = build
        return build

    def is_authorised(self, request):
        return request.headers.get("Authorization") == "Basic " + base64.b64encode(f":{self.token}".encode()).decode()

    def refusal(self):
        return web.Response(status=203, text="<html>Sign in</html>", content_type="text/html")

    def routes(self):
        build = "/acme/{project}/_apis/build/builds/{build}"
        return [
            web.get("/acme/_apis/connectionData", self._hello),
            web.get(build, self._describe),
            web.patch(build, self._retry),
            web.get(build + "/timeline", self._timeline),
            web.get(build + "/logs/{log}", self._log),
            web.get("/acme/{project}/_apis/test/runs", self._test_runs),
            web.get("/acme/{project}/_apis/test/runs/{run}/results", self._test_results),
        ]

    def _build(self, request):
        if request.match_info["project"] != "My Project" or "api-version" not in request.query:
            raise web.HTTPNotFound
        return self.builds[request.match_info["build"]]

    async def _hello(self, request):
        return web.json_response({"authenticatedUser": {}})

    async def _describe(self, request):
        return web.json_response(self._build(request).describe())

    async def _test_runs(self, request):
        build = self.builds[request.query["buildUri"].removeprefix("vstfs:///Build/Build/")]
        is_detailed = request.query.get("includeRunDetails") == "true"
        ids = [{"id": build.id * 100 + run["id"]} for run, _ in build.test_runs]
        runs = [(run if is_detailed else {}) | own for (run, _), own in zip(build.test_runs, ids, strict=True)]
        return web.json_response({"value": runs})

    async def _test_results(self, request):
        build, run = divmod(int(request.match_info["run"]), 100)
        _, results = self.builds[str(build)].test_runs[run - 1]
        if wanted := request.query.get("outcomes"):
            results = [result for result in results if result["outcome"] in wanted.split(",")]
        return web.json_response({"value": results[: int(request.query.get("$top", 1000))]})

    async def _timeline(self, request):
        records = list(self._build(request).records())
        return web.json_response({"records": records}) if len(records) > 1 else web.Response(status=204)

    async def _log(self, request):
        log = list(self._build(request).jobs.values())[int(request.match_info["log"]) - 1].log
        is_plain = request.headers.get("Accept") == "text/plain"
        return web.Response(text=log) if is_plain else web.json_response({"value": log.split("\n")})

    async def _retry(self, request):
        build = self._build(request)
        if await request.read() or request.content_type != "application/json":
            raise web.HTTPBadRequest
        if request.query.get("retry") != "true" or any(job.result is None for job in build.jobs.values()):
            raise web.HTTPBadRequest
        failed = [job for job in build.jobs.values() if job.result in ("failed", "canceled")]
        for job in failed:
            job.result, job.log, job.error, job.attempt = None, None, None, job.attempt + 1
        build.retries += 1
        build.report(failed)
        return web.json_response({})
