"""A stateful GitLab, which sets one status for each top pipeline."""

import itertools
import re

from aiohttp import web

from bot.fakes.ci_server import BuildCause, LocalServer

PROJECT = "acme/mirrors/widgets"
SOURCES = {"schedule": "schedule", "manual": "web"}
STATUSES = {"passed": "success", "failed": "failed"}


class Pipeline:
    def __init__(self, server, commit, names, cause, parent=None, project_id=7):
        self.cause, self.tests = cause, {}
        self.server, self.commit, self.sha, self.parent = server, commit, commit.sha, parent
        self.id, self.project_id = next(server.ids), project_id
        self.jobs, self.children = {}, {}
        server.pipelines[str(self.id)] = self
        for name in names:
            self.add(name)

    def add(self, name):
        job = {"id": next(self.server.ids), "name": name, "stage": "test", "status": "running", "allow_failure": False}
        self.jobs[name] = job | {"runner": {"description": "elm"}}
        self.report()

    def trigger(self, bridge, *names, project_id=7):
        self.children[bridge] = Pipeline(self.server, self.commit, names, self.cause, self, project_id)
        return self.children[bridge]

    def finish(self, name, status, log="", tests=None, **facts):
        if tests:
            self.tests[name], facts["artifacts"] = tests, [{"file_type": "trace"}, {"file_type": "junit"}]
        self.jobs[name].update(status=status, **facts)
        self.server.traces[str(self.jobs[name]["id"])] = f"section_start:1767323045:step_script\r\x1b[0K\n{log}"
        self.report()

    @property
    def status(self):
        found = {job["status"] for job in self.jobs.values() if not job["allow_failure"]}
        found |= {child.status for child in self.children.values()}
        return "running" if "running" in found else "failed" if found & {"failed", "canceled"} else "success"

    def report(self):
        if self.parent:
            return self.parent.report()
        state = {"running": "pending", "failed": "failure"}.get(self.status, "success")
        url = f"{self.server.origin}/{PROJECT}/-/pipelines/{self.id}"
        return self.commit.status("ci/gitlab/gitlab.example.com", state, f"Pipeline {self.status} on GitLab", url)

    def describe(self):
        """A pull request is mirrored to a branch with its number, as Spack's bridge does."""
        cause = self.cause
        ref = f"pr{cause.pull.number}_{cause.branch}" if cause.pull else cause.branch
        start = {"ref": ref, "tag": cause.event == "tag", "source": SOURCES.get(cause.event, "push")}
        return {"id": self.id, "sha": self.sha, "project_id": self.project_id, **start}

    def test_report(self):
        """The shards of a job share one suite, which has one case for each status and name, in no order."""
        suites = {}
        for name, tests in self.tests.items():
            suites.setdefault(re.sub(r" \d+/\d+$", "", name), []).extend(
                {"classname": test.rpartition(".")[0], "name": test.rpartition(".")[2], "file": "./src/gear.py"}
                | {"status": STATUSES[result], "system_output": f"expected 1\nat {test}", "stack_trace": None}
                for test, tries in tests.items()
                for result in sorted(set(tries.split()))
            )
        return {"test_suites": [{"name": name, "test_cases": cases} for name, cases in suites.items()]}

    def bridges(self):
        for name, child in self.children.items():
            downstream = {"id": child.id, "project_id": child.project_id}
            yield {"id": child.id + 1000, "name": name, "status": child.status, "downstream_pipeline": downstream}


class LocalGitLab(LocalServer):
    def __init__(self):
        super().__init__()
        self.ids, self.pipelines, self.traces, self.retried = itertools.count(1), {}, {}, []
        self.parents = {}  # of the merge commits that only GitLab has

    def settings(self):
        return {"gitlab_url": self.origin, "gitlab_token": self.token}

    def start(self, commit, *names, cause=None):
        return Pipeline(self, commit, names, cause or BuildCause.of(commit))

    def is_authorised(self, request):
        return request.headers.get("PRIVATE-TOKEN") == self.token

    def routes(self):
        project = "/api/v4/projects/{project}"
        return [
            web.get("/api/v4/version", self._hello),
            web.get(project + "/pipelines/{id}", self._describe),
            web.get(project + "/pipelines/{id}/{kind:jobs|bridges}", self._list),
            web.get(project + "/pipelines/{id}/test_report", self._test_report),
            web.get(project + "/repository/commits/{sha}", self._commit),
            web.get(project + "/jobs/{id}/trace", self._trace),
            web.post(project + "/jobs/{id}/retry", self._retry),
        ]

    def _pipeline(self, request):
        if request.match_info["project"] != PROJECT:
            raise web.HTTPNotFound
        return self.pipelines[request.match_info["id"]]

    async def _hello(self, request):
        if not self.is_authorised(request):
            return self.refusal()
        return web.json_response({"version": "18.0.0"})

    async def _describe(self, request):
        return web.json_response(self._pipeline(request).describe())

    async def _test_report(self, request):
        return web.json_response(self._pipeline(request).test_report())

    async def _commit(self, request):
        return web.json_response({"parent_ids": self.parents.get(request.match_info["sha"], ["0" * 40])})

    async def _list(self, request):
        pipeline, size = self._pipeline(request), min(int(request.query.get("per_page", 20)), 100)
        jobs = pipeline.jobs.values() if request.match_info["kind"] == "jobs" else pipeline.bridges()
        wanted = [job for job in jobs if job["status"] in request.query.getall("scope[]")]
        return web.json_response(wanted[size * (int(request.query.get("page", 1)) - 1) :][:size])

    async def _trace(self, request):
        if not self.is_authorised(request):  # even in a public project
            return self.refusal()
        return web.Response(text=self.traces[request.match_info["id"]])

    async def _retry(self, request):
        for pipeline in self.pipelines.values():
            for name, job in pipeline.jobs.items():
                if str(job["id"]) == request.match_info["id"]:
                    self.retried.append(name)
                    pipeline.add(name)
                    return web.json_response(pipeline.jobs[name], status=201)
        raise web.HTTPForbidden
