"""A pipeline on GitLab CI, its jobs and its test report."""

import re
from collections.abc import Sequence

from bot.ci.outcome import TIMED_OUT, UNEXPLAINED_STOP, JobOutcome, Json, each, fault, reported_run, unclear
from bot.ci.triggers import BuildTrigger
from bot.classify.test_runs import TestRun, merge
from bot.model import Clues, Diagnosis, State, TestResults

SYSTEM = "GitLab CI"

STATES = {
    "failed": State.FAILED,
    "canceled": State.FAILED,
    "success": State.PASSED,
    "skipped": State.SKIPPED,
    "manual": State.SKIPPED,
}
RUNNER_FAILED = fault("runner", "The runner failed", "gitlab-runner")
SERVICE_FAILED = fault("ci-service", "GitLab failed to run the job", "gitlab-service")
NO_RUNNER = unclear("No runner took the job")  # which a mistyped tag causes too
# By the start of `failure_reason`, since newer versions split the reasons further.
REASONS = {
    "runner_system_failure": RUNNER_FAILED,
    "runner_interrupted": RUNNER_FAILED,
    "runner_external_dependency_failure": fault("network", "The runner could not reach a service", "gitlab-dependency"),
    "api_failure": SERVICE_FAILED,
    "scheduler_failure": SERVICE_FAILED,
    "data_integrity_failure": SERVICE_FAILED,
    "ci_quota_exceeded": fault("ci-service", "The CI minutes are used up", "gitlab-quota"),
    "no_matching_runner": NO_RUNNER,
    "stuck_pending": NO_RUNNER,
    "stuck_or_timeout": unclear("Stuck or timed out", "timeout"),
    "no_updates": unclear("The job stopped reporting", "timeout"),
    "job_execution_timeout": TIMED_OUT,
    "server_timeout": TIMED_OUT,
}
SHARD = re.compile(r"[ :]{1,9}(?:\[.*\]|\d+[ :/\\]+\d+)$")


def trigger(pipeline: Json) -> BuildTrigger:
    by_change = not (pipeline.get("tag") or pipeline.get("source") in ("schedule", "web", "chat"))
    return BuildTrigger(branch=pipeline.get("ref"), by_change=by_change)


def suites_of(job: Json, failed: Sequence[Json]) -> tuple[str, ...]:
    """Where the test report has this job's tests. Shards share a suite, which is one's only if no other failed."""
    if not _has_tests(job):
        return ()
    group = SHARD.sub("", job["name"])
    is_alone = sum(_has_tests(other) and SHARD.sub("", other["name"]) == group for other in failed) == 1
    return (job["name"], group) if is_alone else (job["name"],)


def test_results(report: Json, names: Sequence[str]) -> TestResults:
    """GitLab files a job's cases by status, so a retry looks like a namesake that passed."""
    suites = [suite for suite in each(report, "test_suites") if suite.get("name") in names]
    runs = (_test_run(case) for suite in suites for case in each(suite, "test_cases") if case["status"] != "skipped")
    return merge(runs, are_all=bool(suites) and not any(suite.get("suite_error") for suite in suites))


def _test_run(case: Json) -> TestRun:
    return reported_run(
        case.get("classname"),
        case.get("name"),
        has_failed=case["status"] in ("failed", "error"),
        details="\n".join(filter(None, (case.get("system_output"), case.get("stack_trace")))),
        path=case.get("file"),
    )


def _has_tests(job: Json) -> bool:
    return any(artifact.get("file_type") == "junit" for artifact in each(job, "artifacts"))


def outcome(job: Json) -> JobOutcome:
    state = STATES.get(job["status"], State.RUNNING)
    runner = job.get("runner") or {}
    return JobOutcome(
        id=str(int(job["id"])),
        name=job["name"],
        state=State.SKIPPED if state is State.FAILED and job.get("allow_failure") else state,
        url=job.get("web_url"),
        clues=Clues(host=runner.get("description") or None, reason=_reason(job)),
        logs=() if "downstream_pipeline" in job else (str(int(job["id"])),),
    )


def _reason(job: Json) -> Diagnosis | None:
    if job["status"] == "canceled":
        return UNEXPLAINED_STOP
    if "downstream_pipeline" in job:
        return unclear("The pipeline that it triggers failed")
    stated = job.get("failure_reason") or ""
    return next((reason for start, reason in REASONS.items() if stated.startswith(start)), None)
