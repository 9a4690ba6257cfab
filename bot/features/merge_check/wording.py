"""A merge verdict as the title and summary of the bot's check."""

from collections.abc import Iterator

from bot.features.merge_check.policy import BLOCKING, EXCUSED, JobStatus, MergeVerdict, why_not_excused
from bot.judge import Result
from bot.model import State
from bot.text import count, inert, joined, written

MAX_ROW_BYTES = 50_000  # of all rows. GitHub's limit for the summary is 65,535
MAX_ROWS = 40
REASONS = {
    JobStatus.CODE: "has a code failure",
    JobStatus.UNPROVEN: "has a failure that is known or the base branch's, but is not excused: {why}",
    JobStatus.FIXED_ON_BASE: "has a failure that the base branch has since fixed: update this branch",
    JobStatus.FAULT: "met an infrastructure fault, so the change was not tested",
    JobStatus.UNKNOWN: "failed for an unknown reason",
    JobStatus.CANCELLED: "was cancelled, so the change was not tested",
    JobStatus.NOT_STARTED: "could not start its jobs, some of which the check may need. Its page says why",
    JobStatus.SKIPPED_AFTER_FAILURE: (
        "was skipped after another job of its run failed or was cancelled. Get that job to pass"
    ),
    JobStatus.SKIPPED: (
        "was skipped. If some changes do not need it, name it in `merge_check_if_run` and not in `merge_check`"
    ),
    JobStatus.TOLERATED: "did not pass. Its CI system may allow that, but this check needs it to pass",
    JobStatus.FOLLOWS_OTHERS: "only reports on the other jobs of its run, and not all of their failures are excused",
    JobStatus.KNOWN_ISSUE: "failed only with the known issue {issue}",
    JobStatus.SAME_AS_BASE: "fails in the same way on the base branch",
    JobStatus.GATE: "only reports failures that are known or the base branch's",
    JobStatus.NOT_NEEDED: "did not run, and did not have to",
}
MISSING = "No job matches {glob} so far."
NEVER_STARTS = " If some changes do not start it, move the glob from `merge_check` to `merge_check_if_run`."
AWAITED = (
    "{workflows} may yet start a job that the check needs. "
    "A glob that names its workflow, as in `CI / test`, waits for no other."
)


def check_title(verdict: MergeVerdict) -> str:
    """Holds no stranger's text, since GitHub shows it as it is."""
    if verdict.override:
        return f"Overridden by {verdict.override.actor}"
    if blocking := verdict.having(BLOCKING):
        return f"Blocked by {count(len(blocking), 'job')}"
    if verdict.state is State.RUNNING:
        has_absent = verdict.missing or verdict.why_no_start
        return "Waiting for a job that has not started" if has_absent else "Waiting for jobs to finish"
    if excused := verdict.having(EXCUSED):
        return f"Passed: only known failures, in {count(len(excused), 'job')}"
    passed = verdict.having({JobStatus.PASSED})
    return f"Passed: {count(len(passed), 'job')}" if passed else "Passed: no job had to run"


def check_summary(verdict: MergeVerdict, *, is_queued: bool = False) -> str:
    return "\n\n".join(_paragraphs(verdict, is_queued))


def _paragraphs(verdict: MergeVerdict, is_queued: bool) -> Iterator[str]:
    if override := verdict.override:
        yield f"{inert.code(override.actor)} passed this check for this commit: {inert.code(override.reason, 200)}"
    rows = list(_waiting_rows(verdict)) if verdict.state is State.RUNNING else []
    rows += [_row(result, status) for status in REASONS for result in verdict.having({status})]
    if rows:
        yield _bullets(rows)
    if verdict.state is State.RUNNING:
        yield "This check passes once every job that it needs has passed."
    elif verdict.state is State.FAILED and is_queued:
        yield "Once that is mended, add the pull request to the merge queue again."
    elif verdict.state is State.FAILED:
        yield "Someone with write access can pass this check with `/ci-triage override REASON`."
    elif not verdict.override and not rows:
        yield (
            "Every job that the check needs has passed."
            if verdict.jobs
            else "This change started no job that it needs."
        )


def _waiting_rows(verdict: MergeVerdict) -> Iterator[str]:
    may_start = verdict.awaited or verdict.having({JobStatus.UNFINISHED})
    for glob in verdict.missing:
        yield MISSING.format(glob=inert.code(glob)) + ("" if may_start else NEVER_STARTS)
    if verdict.why_no_start:
        yield verdict.why_no_start
    if verdict.awaited and not (verdict.missing or verdict.having({JobStatus.UNFINISHED})):
        yield AWAITED.format(workflows=joined([inert.code(name) for name in verdict.awaited]))


def _bullets(rows: list[str]) -> str:
    shown = rows[:MAX_ROWS]
    while len("".join(shown).encode()) > MAX_ROW_BYTES:
        shown.pop()
    if len(shown) < len(rows):
        shown.append(f"And {len(rows) - len(shown):,} more.")
    return "\n".join(f"- {row}" for row in shown)


def _row(result: Result, status: JobStatus) -> str:
    job, issue = result.job, result.known_issue
    why = why_not_excused(result) if status is JobStatus.UNPROVEN else None
    reason = REASONS[status].format(
        why=written(why or (), lambda name: inert.code(name.text)),
        issue=f"[{issue.text}]({issue.url})" if issue else "",
    )
    return f"{inert.link(inert.code(job.sharded_name), job.url)} {reason}."
