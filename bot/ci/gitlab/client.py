"""GitLab CI, for a repository that GitLab mirrors."""

import asyncio
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from urllib.parse import quote

from yarl import URL

from bot.ci.builds import BuildJob
from bot.ci.gitlab import formats as gitlab
from bot.ci.http import Http, joined_logs
from bot.ci.outcome import Json, unclear
from bot.ci.protocol import Commit, JobOutput, Unavailable, Unconfirmed
from bot.ci.remote import RemoteSystem, Unrelated
from bot.ci.servers import Server
from bot.ci.triggers import BuildTrigger
from bot.model import Job, RerunScope, State, TestResults

PIPELINE_PAGE = re.compile(r"((?:\w[\w.-]*/){2,21}?)(?:-/)?pipelines/(\d{1,18})(?:/|$)", re.ASCII)
PAGE = 100
MAX_PAGES = 20
MAX_DEPTH = 2  # GitLab's own limit for child pipelines
NEEDS_TOKEN = unclear("Not read (GitLab gives a log only with a token)", "no-log")


class GitLab(RemoteSystem):
    name = gitlab.SYSTEM
    kind = "gitlab"
    rerun_scope = RerunScope.ANY
    probe = "api/v4/version"

    def resembles(self, report: Job, link: URL | None) -> bool:
        return report.name.startswith("ci/gitlab/") or bool(link and "/-/pipelines/" in link.raw_path)

    def locate(self, path: str, link: URL) -> str | None:
        page = PIPELINE_PAGE.match(path)
        return f"api/v4/projects/{quote(page[1].rstrip('/'), safe='')}/pipelines/{page[2]}" if page else None

    def credentials(self, user: str, token: str) -> Mapping[str, str]:
        return {"PRIVATE-TOKEN": token}

    async def describe(self, server: Server, build: str, commit: Commit) -> tuple[BuildTrigger, Json]:
        pipeline = await server.http.json(build)
        if pipeline["sha"] != commit.sha:  # a mirroring bot may push the pull request's merge commit
            tested = await server.http.json(f"{_project(build)}/repository/commits/{quote(pipeline['sha'], safe='')}")
            if len(parents := tested.get("parent_ids") or ()) < 2 or commit.sha not in parents:
                raise Unrelated
        return gitlab.trigger(pipeline), pipeline

    async def list_jobs(self, server: Server, build: str, data: Json) -> Sequence[BuildJob]:
        return await _failures(server.http, build, data.get("project_id"), ())

    async def output(self, server: Server, job: BuildJob) -> JobOutput:
        clues = job.outcome.clues
        if not server.settings.token:
            return JobOutput(replace(clues, reason=clues.reason or NEEDS_TOKEN))
        logs = [server.http.stream(f"{_project(job.build)}/jobs/{log}/trace") for log in job.outcome.logs]
        return JobOutput(clues, joined_logs(logs) if logs else None)

    async def test_results(self, http: Http, job: BuildJob, commit: Commit) -> TestResults:
        report = await commit.once((http, job.build), lambda: http.json(f"{job.build}/test_report"))
        return gitlab.test_results(report, job.outcome.tests)

    async def restart(self, http: Http, jobs: Sequence[BuildJob], *, whole_run: bool) -> None:
        # Retrying the pipeline would also start the jobs that were allowed to fail, manual ones among them.
        for index, job in enumerate(jobs):
            try:
                await http.send("POST", f"{_project(job.build)}/jobs/{job.outcome.id}/retry")
            except Unavailable as error:
                if index:  # once one has started, the request can be neither refused nor repeated
                    raise Unconfirmed from error
                raise


async def _failures(http: Http, pipeline: str, project: int | None, parents: tuple[str, ...]) -> list[BuildJob]:
    """Child pipelines are followed. Another project's, which may deploy, is neither read nor rerun."""
    jobs, bridges = await asyncio.gather(_stopped(http, f"{pipeline}/jobs"), _stopped(http, f"{pipeline}/bridges"))
    shard = " / ".join(parents)  # child pipelines often repeat the names of their jobs
    found = [
        BuildJob(replace(outcome, shard=shard, tests=gitlab.suites_of(job, jobs)), pipeline, pipeline)
        for job in jobs
        if (outcome := gitlab.outcome(job)).state is State.FAILED
    ]
    for bridge in bridges:
        outcome = gitlab.outcome({"downstream_pipeline": None, **bridge})
        child, below = bridge.get("downstream_pipeline") or {}, []
        if outcome.state is not State.FAILED:
            continue
        if len(parents) < MAX_DEPTH and project and child.get("project_id") == project:
            path = f"{_project(pipeline)}/pipelines/{int(child['id'])}"
            below = await _failures(http, path, project, (*parents, outcome.name))
        found += below or [BuildJob(replace(outcome, shard=shard), pipeline, "")]
    return found


async def _stopped(http: Http, path: str) -> list[Json]:
    jobs: list[Json] = []
    for number in range(1, MAX_PAGES + 1):
        page = await http.json(path, {"scope[]": ["failed", "canceled"], "per_page": PAGE, "page": number})
        jobs += page
        if len(page) < PAGE:
            return jobs
    raise Unavailable(f"more than {MAX_PAGES * PAGE:,} of its jobs failed", temporary=False)


def _project(pipeline: str) -> str:
    return pipeline.rpartition("/pipelines/")[0]
