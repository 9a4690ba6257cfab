"""A stateful CircleCI, which sets a status for each job and a check for each workflow."""

import uuid

from aiohttp import web

from bot.fakes.ci_server import BuildCause, LocalServer

PAGE = 2
WHY = {"schedule": "scheduled-workflow", "manual": "api"}
RESULTS = {"passed": "success", "failed": "failure"}


class Workflow:
    def __init__(self, server, commit, names, cause):
        self.cause = cause
        self.server, self.commit, self.sha, self.id = server, commit, commit.sha, str(uuid.uuid4())
        self.jobs = {}
        for name in names:
            number = len(server.jobs) + 1
            self.jobs[name] = server.jobs[number] = {"number": number, "name": name, "workflow": self, "outcome": None}
            self.jobs[name]["id"] = str(uuid.uuid4())
        for name in names:
            self.finish(name, None)

    def finish(self, name, outcome, log=None, tests=None):
        job = self.jobs[name]
        job.update(outcome=outcome, log=log, tests=tests or {})
        state = {None: "pending", "success": "success"}.get(outcome, "failure")
        url = f"{self.server.origin}/gh/acme/widgets/{job['number']}?utm_source=github"
        if self.server.has_new_links:
            url = f"{self.server.origin}/workflow/{self.id}/job/{job['id']}"
        self.commit.status(f"ci/circleci: {name}", state, None, url)
        outcomes = {job["outcome"] for job in self.jobs.values()}
        overall = None if None in outcomes else "success" if outcomes == {"success"} else "failure"
        if self.server.has_checks:
            url = f"{self.server.origin}/workflow/{self.id}"
            self.commit.check("build-and-test-everything", overall, app="circleci-checks", details_url=url)

    def origin(self):
        cause = self.cause
        branch = f"pull/{cause.pull.number}" if cause.is_fork else cause.branch
        place = {"branch": None, "vcs_tag": branch} if cause.event == "tag" else {"branch": branch, "vcs_tag": None}
        return place | {"why": WHY.get(cause.event, "github"), "vcs_revision": self.sha}


class LocalCircleCI(LocalServer):
    def __init__(self):
        super().__init__()
        self.workflows, self.jobs, self.reruns = {}, {}, []
        self.has_new_links, self.has_checks = False, True

    def settings(self):
        return {"circleci_url": self.origin, "circleci_token": self.token}

    def start(self, commit, *names, cause=None):
        workflow = Workflow(self, commit, names, cause or BuildCause.of(commit))
        self.workflows[workflow.id] = workflow
        return workflow

    def is_authorised(self, request):
        return request.headers.get("Circle-Token") == self.token or request.path.startswith("/output/")

    def routes(self):
        return [
            web.get("/api/v2/me", self._hello),
            web.get("/api/v1.1/project/gh/acme/widgets/{job}", self._describe),
            web.get("/api/v1.1/project/gh/acme/widgets/{job}/tests", self._tests),
            web.get("/api/v2/workflow/{workflow}/job", self._list),
            web.post("/api/v2/workflow/{workflow}/rerun", self._rerun),
            web.get("/output/{job}", self._output),
        ]

    async def _hello(self, request):
        return web.json_response({"login": "ci-triage"})

    async def _describe(self, request):
        job = self.jobs[int(request.match_info["job"])]
        steps = [{"actions": [{"name": "Checkout", "status": "success", "output_url": f"{self.origin}/output/0"}]}]
        if job["log"] is not None:
            link = f"{self.origin}/output/{job['number']}?sig=a%2Fb"
            steps.append({"actions": [{"name": "make", "status": "failed", "failed": True, "output_url": link}]})
        workflows = {"job_name": job["name"], "workflow_id": job["workflow"].id, "workflow_name": "test"}
        facts = {"build_num": job["number"], "outcome": job["outcome"]} | job["workflow"].origin()
        return web.json_response(facts | {"workflows": workflows, "steps": steps})

    async def _tests(self, request):
        tests = [
            {"classname": test.rpartition(".")[0], "name": test.rpartition(".")[2], "file": "src/gear.py"}
            | {"source": "junit"}  # the framework, whichever suite had the test
            | {"result": RESULTS[result], "message": f"expected 1\nat {test}" if result == "failed" else None}
            for test, tries in self.jobs[int(request.match_info["job"])]["tests"].items()
            for result in tries.split()
        ]
        return web.json_response({"tests": tests})

    async def _list(self, request):
        jobs, start = self.workflows[request.match_info["workflow"]].jobs, int(request.query.get("page-token", 0))
        items = [
            {"job_number": job["number"], "project_slug": "gh/acme/widgets", "status": job["outcome"] or "running"}
            | {"id": job["id"], "name": job["name"]}
            for job in jobs.values()
        ]
        token = str(start + PAGE) if start + PAGE < len(items) else None
        return web.json_response({"items": items[start : start + PAGE], "next_page_token": token})

    async def _output(self, request):
        if not request.raw_path.endswith("?sig=a%2Fb"):
            raise web.HTTPForbidden
        log = self.jobs[int(request.match_info["job"])]["log"]
        return web.json_response([{"message": part} for part in (log[:50], log[50:])])

    async def _rerun(self, request):
        old = self.workflows[request.match_info["workflow"]]
        if await request.json() != {"from_failed": True} or any(job["outcome"] is None for job in old.jobs.values()):
            raise web.HTTPBadRequest
        self.reruns.append(
            self.start(
                old.commit, *(name for name, job in old.jobs.items() if job["outcome"] != "success"), cause=old.cause
            )
        )
        return web.json_response({"workflow_id": self.reruns[-1].id}, status=202)
