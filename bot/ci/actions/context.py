"""What is known of a failed Actions job besides its log: its test reports, and the log of its last pass."""

import asyncio
import io
import re
from fnmatch import fnmatchcase

from bot.ci.actions.runs import run_of
from bot.ci.protocol import Commit
from bot.classify.test_reports import read_archive
from bot.classify.test_runs import INCOMPLETE, combined
from bot.github.errors import GitHubError, unless_missing
from bot.github.payloads import Json, moment, own_branch, state_of
from bot.model import Diagnosis, Job, State, TestResults
from bot.reads import first_bytes

MAX_ARTIFACTS = 5  # for one job
MAX_GUESSED_BYTES = 5_000_000  # of an artifact that only its name suggests
MAX_ARTIFACT_BYTES = 32_000_000
MAX_PASSING_LOG_BYTES = 8_000_000
REPORT_NAME = re.compile(r"(?<!la)test|result|report|junit|xunit|trx|surefire", re.IGNORECASE)
JOB_LINK = re.compile(r"/actions/runs/\d+/job/(\d{1,19})\b")


async def test_results(commit: Commit, job: Job, diagnosis: Diagnosis) -> TestResults | None:
    """None if no artifact of the job holds a report."""
    if not (run := run_of(job).data) or job.is_whole_run:
        return None
    try:
        listed = await commit.once(("artifacts", run["id"]), lambda: commit.api.artifacts(run["id"]))
    except GitHubError:
        return INCOMPLETE
    wanted = [artifact for artifact in listed if _is_report(commit, artifact) and _is_from(job, diagnosis, artifact)]
    found = [await _read(commit, artifact) for artifact in wanted[:MAX_ARTIFACTS]]
    results = combined([*found, *([INCOMPLETE] if len(wanted) > MAX_ARTIFACTS else [])])
    return None if results == TestResults() else results


def _is_report(commit: Commit, artifact: Json) -> bool:
    if (globs := commit.config.test_reports) is not None:
        return any(fnmatchcase(artifact["name"], glob) for glob in globs)
    return bool(REPORT_NAME.search(artifact["name"])) and artifact["size_in_bytes"] <= MAX_GUESSED_BYTES


def _is_from(job: Job, diagnosis: Diagnosis, artifact: Json) -> bool:
    """An artifact names no job. Unless the log names it, it must date from this job, and no other can have made it."""
    if diagnosis.artifacts:
        return artifact["id"] in diagnosis.artifacts
    created = moment(artifact.get("created_at"))
    if not (created and job.started and job.finished and job.started <= created <= job.finished):
        return False
    others = (other for other in run_of(job).checks if other.id != job.id and other.state is not State.SKIPPED)
    rivals = [other.name for other in others if (other.started or created) <= created <= (other.finished or created)]
    words, own = _words(artifact["name"]), _words(job.name)
    return all(words & _words(name) < words & own for name in rivals)


def _words(name: str) -> set[str]:
    return set(re.findall(r"[^\W_]+(?:\.\d+)*", name.lower()))


async def _read(commit: Commit, artifact: Json) -> TestResults:
    if artifact.get("expired") or artifact["size_in_bytes"] > MAX_ARTIFACT_BYTES:
        return INCOMPLETE
    try:
        content = await first_bytes(commit.api.artifact(artifact["id"]), MAX_ARTIFACT_BYTES)
    except GitHubError:
        return INCOMPLETE
    return await asyncio.to_thread(read_archive, io.BytesIO(content))


async def passing_log(commit: Commit, job: Job, url_of_pass: str | None) -> bytes:
    """The start of the log at that job's URL, or else of the same job's on the base branch. Empty if there is none."""
    with unless_missing():
        if link := JOB_LINK.search(url_of_pass or ""):
            return await first_bytes(commit.api.job_log(int(link[1])), MAX_PASSING_LOG_BYTES)
    if not (commit.pull and (run := run_of(job).data)):
        return b""
    workflow, base = run["workflow_id"], commit.pull.base
    passes = await commit.once(("passes", workflow), lambda: _passes_on(commit, workflow, base))
    with unless_missing():
        if job.name in passes:
            return await first_bytes(commit.api.job_log(passes[job.name]), MAX_PASSING_LOG_BYTES)
    return b""


async def _passes_on(commit: Commit, workflow: int, branch: str) -> dict[str, int]:
    """The ids of the jobs that passed in a workflow's latest run on a branch, by name."""
    for run in await commit.api.finished_runs(workflow, branch):
        if own_branch(run) == branch and run["conclusion"] in ("success", "failure"):
            return {
                job["name"]: job["id"] for job in await commit.api.run_jobs(run["id"]) if state_of(job) is State.PASSED
            }
    return {}


def sibling_passed_step(job: Job) -> bool:
    return job.clues.failed_step in run_of(job).passed_steps
