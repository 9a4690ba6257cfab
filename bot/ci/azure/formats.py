"""A build on Azure Pipelines, its timeline and its test runs."""

from collections.abc import Iterator
from datetime import datetime
from urllib.parse import urlencode

from bot.ci.outcome import (
    AGENT_LOST,
    TIMED_OUT,
    UNEXPLAINED_STOP,
    JobOutcome,
    Json,
    each,
    number_namesakes,
    reported_run,
)
from bot.ci.triggers import BuildTrigger
from bot.classify.test_runs import VSTEST_FAILURES, TestRun
from bot.groups import grouped
from bot.model import Annotation, Clues, JobStep, State, named_machine

SYSTEM = "Azure Pipelines"

# A result that is not listed is a failure. A job that may fail ends as `succeededWithIssues`.
STATES = {
    "succeeded": State.PASSED,
    "succeededWithIssues": State.SKIPPED,
    "skipped": State.SKIPPED,
    None: State.RUNNING,
}
REASONS = {
    "ran longer than the maximum time": TIMED_OUT,
    "We stopped hearing from agent": AGENT_LOST,
    "Received request to deprovision": AGENT_LOST,  # only a warning
}
UNNAMED = "__default"


def trigger(build: Json) -> BuildTrigger:
    ref = build.get("sourceBranch") or ""
    by_change = build.get("reason") not in ("manual", "schedule", "userCreated") and not ref.startswith("refs/tags/")
    return BuildTrigger(branch=ref.removeprefix("refs/heads/"), by_change=by_change)


def outcomes(timeline: Json, page: str = "") -> list[JobOutcome]:
    """`page` is the address of the build's results."""
    return number_namesakes(_jobs(timeline, page))


def source_of(test_run: Json) -> tuple[str, int]:
    """The job and attempt that published a test run, as in `JobOutcome.tests`."""
    reference = test_run.get("pipelineReference") or {}
    parts = {kind: reference.get(f"{kind}Reference") or {} for kind in ("stage", "phase", "job")}
    identifier = ".".join(part.get(f"{kind}Name") or UNNAMED for kind, part in parts.items())
    return _plain(identifier), max(part.get("attempt") or 1 for part in parts.values())


def test_runs(results: Json) -> Iterator[TestRun]:
    """Azure folds a test's retries into one result."""
    for result in each(results, "value"):
        storage = result.get("automatedTestStorage") or ""
        # That is the class of a JUnit test. A .NET test has its class in its name, and its assembly there.
        is_assembly = storage.lower().endswith((".dll", ".exe"))
        yield reported_run(
            None if is_assembly else storage,
            result.get("automatedTestName") or result.get("testCaseTitle"),
            has_failed=result.get("outcome") in VSTEST_FAILURES,
            message=result.get("errorMessage"),
            details=result.get("stackTrace"),
        )


def _plain(identifier: str) -> str:
    return ".".join(part for part in identifier.lower().split(".") if part != UNNAMED)


def _jobs(timeline: Json, page: str) -> Iterator[tuple[JobOutcome, str]]:
    records = sorted(each(timeline, "records"), key=lambda record: record.get("order") or 0)
    by_id = {record["id"]: record for record in records}
    children = grouped((record.get("parentId"), record) for record in records)
    for job in records:
        if job.get("type") == "Job":
            phase = by_id.get(job.get("parentId"), {})
            stage = by_id.get(phase.get("parentId"), {}).get("name", UNNAMED)
            tasks, identifier, attempt = children[job["id"]], job.get("identifier") or "", job.get("attempt", 1)
            logged = [task for task in tasks if _state(task) is State.FAILED and task.get("log")]
            # Each task's log has line numbers of its own.
            anchor = {"view": "logs", "j": job["id"], "t": logged[0]["id"]} if page and len(logged) == 1 else None
            outcome = JobOutcome(
                id=f"{job['id']}:{attempt}",
                name=job["name"] if stage == UNNAMED else f"{stage} / {job['name']}",
                state=_state(job),
                clues=_clues(job, tasks),
                logs=_logs(logged) or _logs([job]),
                tests=(_plain(identifier), attempt) if identifier else None,
                log_url=f"{page}&{urlencode(anchor)}&l={{line}}" if anchor else None,
            )
            yield outcome, identifier


def _state(record: Json) -> State:
    return STATES.get(record.get("result"), State.FAILED)


def _logs(records: list[Json]) -> tuple[str, ...]:
    return tuple(str(int(record["log"]["id"])) for record in records if record.get("log"))


def _clues(job: Json, tasks: list[Json]) -> Clues:
    failed_tasks = [task for task in tasks if _state(task) is State.FAILED]
    own_issues = " ".join(issue.get("message") or "" for issue in each(job, "issues"))
    reason = next((reason for words, reason in REASONS.items() if words in own_issues), None)
    return Clues(
        annotations=tuple(Annotation(error) for record in (*failed_tasks, job) for error in _errors(record)),
        failed_step=failed_tasks[0].get("name") if failed_tasks else None,
        host=named_machine(job.get("workerName")),
        reason=reason or (UNEXPLAINED_STOP if job.get("result") == "canceled" else None),
        steps=tuple(_step(task) for task in tasks if task.get("result") != "skipped"),
    )


def _step(task: Json) -> JobStep:
    times = (datetime.fromisoformat(task[key]) if task.get(key) else None for key in ("startTime", "finishTime"))
    return JobStep(task.get("name") or "", _state(task) is State.FAILED, next(times), next(times))


def _errors(record: Json) -> list[str]:
    return [issue.get("message") or "" for issue in each(record, "issues") if issue.get("type") == "error"]
