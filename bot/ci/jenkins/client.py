"""Jenkins."""

import asyncio
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from hashlib import sha256
from urllib.parse import unquote

from yarl import URL

from bot.ci.builds import BuildJob
from bot.ci.http import Http, Refused, basic_auth, joined_logs, text_log
from bot.ci.jenkins import formats as jenkins
from bot.ci.jenkins.failures import BUILD_TREE, failures
from bot.ci.jenkins.links import axes_of, build_path, job_names, job_path
from bot.ci.outcome import Json, number_namesakes
from bot.ci.protocol import Commit, JobOutput, Unavailable
from bot.ci.remote import RemoteSystem, Unrelated
from bot.ci.servers import Server, parse_link
from bot.ci.triggers import BuildTrigger
from bot.model import Job, State, TestResults

SUITES_TREE = "suites[cases[className,name,status,errorDetails,errorStackTrace]]"
TESTS_TREE = f"{SUITES_TREE},childReports[result[{SUITES_TREE}]]"
CLOSING_PAUSES = (0.3, 0.6)  # a build often reports its result just before it ends

BUILD_PART = re.compile(r"(?<=/)(?:job|blue)/.*")
LINK = re.compile(r"/job/[^/]+/(?:[^/]+=[^/]*/)?\d+(?:/|$)|/blue/organizations/")


class Jenkins(RemoteSystem):
    name = jenkins.SYSTEM
    kind = "jenkins"
    probe = "api/json"

    def resembles(self, report: Job, link: URL | None) -> bool:
        is_named = report.name.startswith("continuous-integration/jenkins")
        return is_named or bool(link and (LINK.search(link.raw_path[:2000]) or self._is_job_page(link)))

    def locate(self, path: str, link: URL) -> str | None:
        return build_path(path)

    def credentials(self, user: str, token: str) -> Mapping[str, str]:
        return basic_auth(user, token)

    def reported_trigger(self, report: Job) -> BuildTrigger:
        """A multibranch project names each job after its pull request or branch."""
        link = parse_link(report.url)
        found = BUILD_PART.search(link.raw_path[:2000]) if link else None
        names = job_names((found and build_path(found[0])) or "")
        if names and (named := jenkins.PULL_JOB.fullmatch(names[-1])):
            return BuildTrigger(int(named[1]))
        is_branch = len(names) > 1 and report.event == "branch"
        return BuildTrigger(branch=unquote(names[-1]) if is_branch else None)

    async def describe(self, server: Server, build: str, commit: Commit) -> tuple[BuildTrigger, Json]:
        data, names = await server.http.json(f"{build}/api/json", {"tree": BUILD_TREE}), job_names(build)
        repository, pull = commit.api.repository, commit.pull
        if not jenkins.names_change(data, names[-1], repository, commit.sha, pull):
            raise Unrelated
        return jenkins.trigger(data, names, repository, pull, server.settings.user) if pull else BuildTrigger(), data

    async def list_jobs(self, server: Server, build: str, data: Json) -> Sequence[BuildJob]:
        for pause in CLOSING_PAUSES:
            if data.get("building"):
                await asyncio.sleep(pause)
                data = await server.http.json(f"{build}/api/json", {"tree": BUILD_TREE})
        if jenkins.state_of(data) is State.RUNNING:
            raise Unavailable("the build is still running")
        # The cells of a matrix have their axes among their parameters.
        axes = {axis.partition("=")[0] for axis in axes_of(build).split(",")}
        parameters = {name: value for name, value in jenkins.parameters(data).items() if name not in axes}
        run = f"{job_path(build)}?{sha256(ascii(sorted(parameters.items())).encode()).hexdigest()[:16]}"
        rerun = job_path(build), parameters if any(jenkins.in_actions(data, "parameters")) else None
        found = await failures(server, build, data)
        own = [BuildJob(job, path, run, "", rerun) for path, job in found if path == build and not job.id]
        parts = [(path, job) for path, job in found if path != build or job.id]
        named = number_namesakes((job, path) for path, job in parts)
        return own + [BuildJob(job, path, run, None, rerun) for (path, _), job in zip(parts, named, strict=True)]

    async def output(self, server: Server, job: BuildJob) -> JobOutput:
        clues, http = job.outcome.clues, server.http
        if step := job.outcome.id:
            answer = await http.json(f"{job.build}/execution/node/{step}/wfapi/log")
            return JobOutput(
                replace(clues, partial_log=bool(answer.get("hasMore"))), text_log(jenkins.step_log(answer))
            )
        with suppress(Unavailable):  # only a Pipeline has stages, and the console does without them
            clues = jenkins.with_stages(clues, await http.json(f"{job.build}/wfapi/describe"))
        return JobOutput(clues, joined_logs([http.stream(f"{job.build}/consoleText")]))

    async def test_results(self, http: Http, job: BuildJob, commit: Commit) -> TestResults:
        report = await http.json(f"{job.build}/testReport/api/json", {"tree": TESTS_TREE})
        return jenkins.test_results(report, counted=job.outcome.tests)

    async def restart(self, http: Http, jobs: Sequence[BuildJob], *, whole_run: bool) -> None:
        job, parameters = jobs[0].rerun
        if parameters is None:
            try:
                return await http.send("POST", f"{job}/build")
            except Refused as error:
                if error.status != 400:  # which means that this very build gave its job parameters
                    raise
        return await http.send("POST", f"{job}/buildWithParameters", data=parameters or {})

    def _is_job_page(self, link: URL) -> bool:
        """A queued build has no number yet."""
        return any((server.path_of(link) or "").startswith("job/") for server in self.servers)
