"""Workflow runs, jobs, logs, artifacts and reruns."""

from collections.abc import Iterable
from datetime import timedelta

from ..commits import Job, Rerun, Run
from ..downloads import signed_url
from ..payloads import ci
from ..payloads.accounts import Json
from ..refusals import Refusal, found
from .table import Request, route

LOG_RETENTION = timedelta(days=90)
MOST_FILTERED_RUNS = 1000


@route("GET R/actions/runs", "actions")
@route("GET R/actions/workflows/{workflow}/runs", "actions")
def list_runs(request: Request) -> Json:
    repo, workflow = request.repo, request.http.match_info.get("workflow", "")
    sha, branch, event, status = map(request.query, ("head_sha", "branch", "event", "status"))
    runs = (repo.commits[sha].runs if sha in repo.commits else []) if sha else list(repo.runs.values())
    matching = [
        run
        for run in reversed(runs)
        if run.listed
        and branch in ("", run.branch)
        and event in ("", run.event)
        and status in ("", run.status, run.conclusion)
        and workflow in ("", str(run.workflow_id), run.path.rpartition("/")[2])
    ]
    matching.sort(key=lambda run: run.created_at, reverse=True)
    if sha or branch or event or status:
        del matching[MOST_FILTERED_RUNS:]
    return request.counted_page("workflow_runs", matching, lambda run: ci.run(run) | run.listed_as)


@route("GET R/actions/workflows", "actions")
def list_workflows(request: Request) -> Json:
    repo = request.repo
    return request.counted_page("workflows", list(repo.workflows.values()), lambda found: ci.workflow(repo, found))


@route("GET R/actions/workflows/{id}", "actions")
def get_workflow(request: Request) -> Json:
    matching = (workflow for workflow in request.repo.workflows.values() if workflow.id == int(request["id"]))
    return ci.workflow(request.repo, found(next(matching, None)))


@route("GET R/actions/runs/{id}", "actions")
def get_run(request: Request) -> Json:
    return ci.run(_run(request))


@route("GET R/actions/runs/{id}/jobs", "actions")
def list_jobs(request: Request) -> Json:
    run = _run(request)
    jobs = run.all_jobs if request.query("filter") == "all" else list(run.jobs.values())
    return request.counted_page("jobs", [*jobs, *run.reports], lambda job: ci.job(run, job))


@route("GET R/actions/runs/{id}/artifacts", "actions")
def list_artifacts(request: Request) -> Json:
    return request.counted_page("artifacts", _run(request).artifacts, ci.artifact)


@route("GET R/actions/artifacts/{id}/zip", "actions", 302)
def get_artifact(request: Request) -> None:
    artifact = found(request.repo.artifacts.get(int(request["id"])))
    if not request.grant and not request.personal:
        raise Refusal(401, "Requires authentication")
    if artifact.expired:
        raise Refusal(410, "Artifact has expired")
    request.headers["Location"] = signed_url(request.repo, f"/artifacts/{artifact.id}")


@route("GET R/actions/jobs/{id}", "actions")
def get_job(request: Request) -> Json:
    job = _job(request)
    return ci.job(job.run, job)


@route("GET R/actions/jobs/{id}/logs", "actions", 302)
def get_log(request: Request) -> None:
    job = _job(request)
    if not request.grant and not request.personal:
        raise Refusal(403, "Must have admin rights to Repository.")
    if request.world.now() - found(job.completed_at) > LOG_RETENTION:
        raise Refusal(410, "Gone")
    request.headers["Location"] = signed_url(request.repo, f"/logs/{job.id}")


@route("POST R/actions/runs/{id}/rerun-failed-jobs", "actions", 201)
def rerun_failed(request: Request) -> Json:
    run = _run(request)
    return _rerun(request, run, "failed", run.failed)


@route("POST R/actions/jobs/{id}/rerun", "actions", 201)
def rerun_job(request: Request) -> Json:
    job = _job(request)
    if job.run.status != "completed":
        raise Refusal(403, "The workflow run containing this job is already running")
    if job.attempt != job.run.attempt:
        raise Refusal(403, "Only jobs from the current attempt can be re-run")
    if job.run.refuses_single_jobs:
        raise Refusal(403, "This job cannot be re-run on its own")
    return _rerun(request, job.run, "job", [name for name, each in job.run.jobs.items() if each is job])


def _run(request: Request) -> Run:
    return found(request.repo.runs.get(int(request["id"])))


def _job(request: Request) -> Job:
    check = request.repo.checks.get(int(request["id"]))
    return found(check if isinstance(check, Job) else None)


def _rerun(request: Request, run: Run, scope: str, names: Iterable[str]) -> Json:
    again = run.rerun(names)
    run.reruns.append(Rerun(scope, again))
    if request.world.on_rerun:
        request.world.on_rerun(run, again)
    return {}
