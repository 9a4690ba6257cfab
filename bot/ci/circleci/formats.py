"""A job on CircleCI, as version 1.1 of its API gives it: the only one that leads to logs."""

from bot.ci.outcome import TIMED_OUT, UNEXPLAINED_STOP, JobOutcome, Json, each, fault, reported_run
from bot.ci.triggers import BuildTrigger
from bot.classify.test_runs import merge
from bot.model import Clues, JobStep, State, TestResults

SYSTEM = "CircleCI"

STATES = {"success": State.PASSED, "no_tests": State.SKIPPED, "not_run": State.SKIPPED, None: State.RUNNING}
REASONS = {
    "infrastructure_fail": fault("ci-service", "CircleCI reports an infrastructure failure", "circleci-infrastructure"),
    "timedout": TIMED_OUT,
    "canceled": UNEXPLAINED_STOP,
}


def trigger(job: Json) -> BuildTrigger:
    """A fork's pull request is built as the branch `pull/7`."""
    by_change = not (job.get("vcs_tag") or str(job.get("why")).startswith("scheduled"))
    return BuildTrigger(branch=job.get("branch"), by_change=by_change)


def test_results(report: Json) -> TestResults:
    """CircleCI names no suite, so a retry looks like a namesake that passed."""
    runs = (
        reported_run(
            test.get("classname"),
            test.get("name"),
            has_failed=test.get("result") in ("failure", "error"),
            details=test.get("message"),
            path=test.get("file"),
        )
        for test in each(report, "tests")
        if test.get("result") != "skipped"
    )
    return merge(runs, are_all=not report.get("exceptions"))


def outcome(job: Json) -> JobOutcome:
    """A job has an action for each step and parallel node."""
    steps = [actions for step in each(job, "steps") if (actions := each(step, "actions"))]
    failed = [action for actions in steps for action in actions if _has_failed(action)]
    listed = tuple(JobStep(actions[0].get("name") or "", any(map(_has_failed, actions))) for actions in steps)
    timed_out = any(action.get("status") == "timedout" for action in failed)
    reason = REASONS.get(job.get("outcome", "")) or (TIMED_OUT if timed_out else None)
    return JobOutcome(
        id=str(job["build_num"]),
        name=(job.get("workflows") or {}).get("job_name") or "build",
        state=STATES.get(job.get("outcome"), State.FAILED),
        url=job.get("build_url"),
        clues=Clues(failed_step=failed[0].get("name") if failed else None, reason=reason, steps=listed),
        logs=tuple(action["output_url"] for action in failed if action.get("output_url")),
        tests=True,
    )


def _has_failed(action: Json) -> bool:
    return bool(action.get("failed")) or action.get("status") in ("failed", *REASONS)
