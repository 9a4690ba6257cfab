"""GitHub Actions."""

import re
import time
from collections.abc import AsyncIterator, Hashable, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any

from cachetools import LRUCache, TTLCache

from bot.ci.actions.duplicates import lacks_results, with_earlier_results
from bot.ci.actions.listing import SYSTEM, Listing, read_listing
from bot.ci.actions.runs import (
    Run,
    has_run_name,
    is_for_pull,
    latest,
    links_to_job,
    own_runs,
    present_runs,
    replaced_by,
    run_of,
)
from bot.ci.outcome import fault, unclear
from bot.ci.protocol import Commit, JobOutput, NoLog, System, Unavailable, Unconfirmed
from bot.ci.reports import Reports, conclusion_reason
from bot.github.errors import Rejected, Unreachable
from bot.github.payloads import ACTIONS_APP, CHECK, Json, moment, state_of
from bot.groups import grouped
from bot.model import (
    BILLING_RULE,
    DEPLOYMENT_EVENTS,
    Annotation,
    Clues,
    Diagnosis,
    GitHubReport,
    Job,
    RerunScope,
    State,
    Verdict,
)

UPLOAD_TIME = timedelta(minutes=10)  # after which a missing log is not expected any more
KEPT_JOBS = 20_000
BILLING = re.compile(r"job was not started because .{0,200}?(?:budget|payment|spending limit|billing|locked)", re.I)
UNPAID = fault("ci-service", "Not started: the account's billing or budget stops GitHub Actions", BILLING_RULE)
EXIT_CODE = re.compile(r"Process completed with exit code \d+\.")
OTHERS_DEPLOYMENT = ("It belongs to a deployment of another branch, so rerun it from its own page.",)
LASTING_REFUSAL = re.compile(r"month ago|not accessible|current attempt|cannot be retried")


class Actions(System):
    name = SYSTEM
    repeatable = True

    def __init__(self) -> None:
        # By suite and attempt.
        self._listings: LRUCache[tuple[int, int], Listing] = LRUCache(KEPT_JOBS, lambda kept: len(kept.jobs) + 1)
        self._workflow_names: TTLCache[Hashable, str | None] = TTLCache(2000, 3600, time.time)
        self._indivisible: LRUCache[int, bool] = LRUCache(2000)  # runs of which GitHub refused to rerun one job
        self._first_attempts: LRUCache[int, int] = LRUCache(KEPT_JOBS)  # that had jobs, by run

    def recognises(self, commit: Commit, report: Job) -> bool:
        return report.system == CHECK and report.workflow == ACTIONS_APP

    async def jobs(self, commit: Commit, reports: Sequence[Job]) -> list[Job]:
        oldest_first = sorted(reports, key=lambda check: check.report.id)
        suites = grouped((check.report.suite, check) for check in oldest_first)
        runs = await present_runs(commit, suites)
        own = await own_runs(commit, runs)
        jobs: list[Job] = []
        current = {run.data["check_suite_id"]: run for run in latest(own)}
        # A test reporter's check may be filed under any run of the commit, even one that another has replaced.
        reporters = [
            check
            for run in own
            if (suite := run.data["check_suite_id"]) not in current
            for check in suites[suite]
            if _seems_reporter(check)
        ]
        runless = dict.fromkeys(suites.keys() - {run["check_suite_id"] for run in runs})
        for suite, run in {**runless, **current}.items():
            suite_jobs, suite_reporters = await self._suite_jobs(commit, suite, run, suites[suite])
            for earlier in replaced_by(run, own) if run else ():
                if lacks_results(suite_jobs):
                    older = earlier.data["check_suite_id"]
                    earlier_jobs, _ = await self._suite_jobs(commit, older, earlier, suites[older])
                    suite_jobs = with_earlier_results(suite_jobs, earlier_jobs)
            jobs += suite_jobs
            reporters += suite_reporters
        newest = {report.name: report.id for report in oldest_first}
        return jobs + await Reports().jobs(commit, [check for check in reporters if newest[check.name] == check.id])

    async def evidence(self, commit: Commit, job: Job) -> JobOutput:
        if job.is_whole_run:
            return JobOutput(Clues(reason=_run_failure(job.report.conclusion)))
        clues = replace(job.clues, reason=conclusion_reason(job))
        if clues.failed_step and job.report.conclusion == "failure":  # so it ran, and nothing stopped it from outside
            return JobOutput(clues, _log(commit, job), partial(_telling_annotations, commit, job))
        annotations = await commit.api.annotations(job.report)
        if not clues.steps and any(BILLING.search(annotation.text) for annotation in annotations):
            return JobOutput(Clues(annotations, reason=UNPAID))
        return JobOutput(replace(clues, annotations=annotations), _log(commit, job))

    async def rerun(self, commit: Commit, jobs: Sequence[Job], *, whole_run: bool) -> None:
        run = run_of(jobs[0]).data
        is_single = not whole_run or state_of(run) is State.PASSED  # to GitHub, a run that passed has no failed jobs
        try:
            if is_single:
                await commit.api.rerun_job(jobs[0].report.id)
            else:
                await commit.api.rerun_failed_jobs(run["id"])
        except Unreachable as error:
            raise Unconfirmed from error
        except Rejected as error:
            message = error.message.lower()
            if "already running" in message or ("current attempt" in message and jobs[0].attempt == 1):
                # A rerun has started meanwhile, which may be this very one.
                raise Unconfirmed from error
            if not whole_run and error.status == 403 and not LASTING_REFUSAL.search(message):
                # As for a job of a reusable workflow. The next plan knows that the run's failed jobs go together.
                self._indivisible[run["id"]] = True
                raise Unavailable("GitHub would not rerun this job alone") from error
            raise Unavailable(error.message, temporary=False) from error

    async def _suite_jobs(
        self, commit: Commit, suite: int, run: Run | None, reports: Sequence[Job]
    ) -> tuple[list[Job], list[Job]]:
        """Return a check suite's jobs, and its checks that are no jobs."""
        listing = await commit.api.optional(self._listing(commit, suite, run.data if run else None, reports), Listing())
        checks: list[Job] = []
        reporters: list[Job] = []
        for check in reports:
            is_listed = check.report.id in listing.jobs
            is_reporter = check.report.id in listing.reporters or (not is_listed and _seems_reporter(check))
            (reporters if is_reporter else checks).append(check)
        if run is None:
            return [replace(listing.as_job(check), started_by_pull=False) for check in checks], reporters
        return await self._run_jobs(commit, run, checks + listing.hidden(checks), listing), reporters

    async def _attempt(self, commit: Commit, run: Json, checks: Sequence[Job]) -> int:
        """Count from the first attempt that had jobs, since the wait for a maintainer's approval spends one."""
        attempt: int = run.get("run_attempt", 1)
        if attempt == 1 and checks:
            self._first_attempts[run["id"]] = 1
        elif attempt > 1 and run["id"] not in self._first_attempts:
            if not (jobs := await commit.api.run_jobs(run["id"], "all")):
                return 1
            self._first_attempts[run["id"]] = min(job.get("run_attempt", 1) for job in jobs)
        return attempt - self._first_attempts.get(run["id"], 1) + 1

    async def _listing(self, commit: Commit, suite: int, run: Json | None, checks: Sequence[Job]) -> Listing:
        """Read only where the check runs leave something open, so never for a first attempt that is green."""
        attempt = run.get("run_attempt", 1) if run else 1
        kept = self._listings.get((suite, attempt))
        listing = kept or Listing()
        hidden = listing.hidden(checks)
        states = {check.state for check in (*checks, *hidden)}
        is_unexplained = run and checks and state_of(run) is State.FAILED and State.FAILED not in states
        is_stale = any(check.state in (State.RUNNING, State.WAITING) for check in hidden)
        if is_unexplained or is_stale or any(map(listing.lacks, checks)) or (attempt > 1 and not kept):
            listing = self._listings[suite, attempt] = await read_listing(commit.api, run, checks)
        return listing

    async def _run_jobs(self, commit: Commit, run: Run, checks: list[Job], listing: Listing) -> list[Job]:
        data, state = run.data, state_of(run.data)
        attempt = await commit.api.optional(self._attempt(commit, data, checks), data.get("run_attempt", 1))
        attempt_started = moment(data.get("run_started_at"))
        checks = _of_attempt(data, checks, listing)
        rivals = " or ".join(f"#{number}" for number in run.rivals)
        shared: dict[str, Any] = {
            "workflow": await commit.api.optional(self._workflow_name(commit, data), _file(data)),
            "pipeline": _file(data),
            "event": data["event"],
            "pull": commit.pull.number if commit.pull and is_for_pull(data) else None,
            "started_by_pull": run.started_by_pull,
            "attempt": attempt,
            "run": "" if state is State.WAITING and data["status"] != "waiting" else f"actions:{data['id']}",
            "rerun_scope": RerunScope.ALL if data["id"] in self._indivisible else RerunScope.ONE_OR_ALL,
            "run_finished": data["status"] == "completed",
            "source": replace(run, checks=checks, passed_steps=listing.passed_steps),
        }
        if _is_others_deployment(commit, data):
            shared |= {"run": "", "rerun_hint": OTHERS_DEPLOYMENT}
        jobs = []
        for check in checks:
            is_copy = bool(attempt > 1 and check.finished and attempt_started and check.finished < attempt_started)
            job = replace(listing.as_job(check), **shared, copied=is_copy)
            if job.state is State.FAILED and state is State.PASSED and job.name not in await _required(commit):
                job = replace(job, state=State.SKIPPED)  # it has `continue-on-error`
            elif job.state is State.FAILED and rivals:
                job = replace(job, remark=f"may have run for {rivals}")
            # A matrix job that was cancelled before it got its name has no namesake in later attempts.
            if not (is_copy and "${{" in job.name):
                jobs.append(job)
        if state in (State.PASSED, State.SKIPPED) or {job.state for job in jobs} & {state, State.RUNNING}:
            return jobs
        return [*jobs, _stand_in(data, Job(self.name, "", shared["workflow"], state, **shared))]

    async def _workflow_name(self, commit: Commit, run: Json) -> str:
        """A workflow with a `run-name` gives each of its runs another name."""
        if not has_run_name(run):
            return run.get("name") or _file(run)
        key = "workflow name", commit.api.repository.id, run["workflow_id"]
        read = partial(commit.api.workflow_name, run["workflow_id"])
        return await commit.reads.to_the_end.kept(self._workflow_names, key, read) or _file(run)


def _seems_reporter(check: Job) -> bool:
    return bool(check.report.summary) and not links_to_job(check)


def _file(run: Json) -> str:
    return str(run.get("path") or run["workflow_id"]).partition("@")[0]


def _is_others_deployment(commit: Commit, run: Json) -> bool:
    """Anyone can open a pull request with a commit that was once deployed, and hope for a maintainer's `/retest`."""
    if not (commit.pull and run["event"] in DEPLOYMENT_EVENTS):
        return False
    branch = run.get("head_branch")
    return branch == commit.api.repository.default_branch or branch not in (None, commit.pull.branch)


def _of_attempt(run: Json, checks: list[Job], listing: Listing) -> list[Job]:
    """Leaves out the jobs of earlier attempts, which stay among the check runs if their name has changed."""
    if run.get("run_attempt", 1) == 1:
        return checks
    newest = max(listing.latest, default=0)
    current = [check for check in checks if check.report.id in listing.latest or check.report.id > newest]
    names = {check.name for check in current}
    is_explained = state_of(run) is State.PASSED or any(job.state in (State.FAILED, State.RUNNING) for job in current)
    return current if is_explained else current + [check for check in checks if check.name not in names]


async def _required(commit: Commit) -> frozenset[str]:
    if not (pull := commit.pull):
        return frozenset()
    return await commit.once(
        "required", lambda: commit.api.optional(commit.api.required_checks(pull.base), frozenset())
    )


def _stand_in(run: Json, job: Job) -> Job:
    """Shows a run that its jobs don't account for: queued, awaiting approval, or unable to start."""
    return replace(
        job,
        id=f"run:{run['id']}:{run.get('run_attempt', 1)}",
        is_whole_run=True,
        url=run.get("html_url"),
        run=job.run if job.state is State.RUNNING else "",
        run_finished=job.state is not State.RUNNING,
        finished=moment(run.get("updated_at")) if job.state is State.FAILED else None,
        report=GitHubReport(conclusion=run.get("conclusion")),
    )


def _run_failure(conclusion: str | None) -> Diagnosis:
    if conclusion == "cancelled":
        return Diagnosis(Verdict.CANCELLED, None, "Cancelled before any job failed", rule="run-cancelled")
    summary = "The workflow failed to start: see its page for the reason"
    if conclusion == "startup_failure":
        return Diagnosis(Verdict.CODE, "config", summary, rule="startup-failure")
    return unclear("The workflow failed to start a job: see its page for the reason", "no-log")


async def _telling_annotations(commit: Commit, check: Job) -> tuple[Annotation, ...]:
    annotations = await commit.api.annotations(check.report)
    return () if all(EXIT_CODE.fullmatch(annotation.text) for annotation in annotations) else annotations


async def _log(commit: Commit, check: Job) -> AsyncIterator[bytes]:
    try:
        async for chunk in commit.api.job_log(check.report.id):
            yield chunk
    except Rejected as error:
        if not error.is_missing:
            raise
        is_fresh = check.finished is None or datetime.now(UTC) - check.finished < UPLOAD_TIME
        raise NoLog(may_appear=error.status == 404 and is_fresh) from None
