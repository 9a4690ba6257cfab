"""How the jobs that a server lists for a build line up with GitHub's reports on that build."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Any

from bot.ci.outcome import JobOutcome, unclear
from bot.ci.protocol import Unavailable
from bot.ci.triggers import BuildTrigger
from bot.model import Clues, Job, Obstacle, State

API_LAG = timedelta(seconds=20)  # by which a report can be ahead of its server's API


@dataclass(frozen=True, slots=True)
class BuildJob:
    """A job of a build."""

    outcome: JobOutcome
    build: str  # the path of its build on the server
    run: str  # the same after a rerun; empty if it can't be rerun
    mark: str | None = None  # is in the URL of a report about this job alone; "" fits any report
    rerun: Any = None  # what else its system needs for a rerun

    def reports_among(self, reports: Sequence[Job]) -> list[Job]:
        return [report for report in reports if self.mark is not None and self.mark in (report.url or "")]


@dataclass(frozen=True, slots=True)
class ListedBuild:
    trigger: BuildTrigger | None = None  # None if it was not read
    jobs: Sequence[BuildJob] = ()
    shown: Sequence[BuildJob] = ()  # in place of its failed reports


def jobs_to_show(reports: Sequence[Job], listed: Sequence[BuildJob]) -> list[BuildJob]:
    """What explains the failed reports: the failures, else the jobs that were allowed to fail."""
    failed = [report for report in reports if report.state is State.FAILED]
    is_covered = any(job.report.covers_build for job in reports)
    # A job whose own report has not failed, or has gone to a later build, is left to that report.
    failures = [
        job
        for job in listed
        if job.outcome.state is State.FAILED
        and (job.outcome.shard or job.reports_among(failed) or (is_covered and not job.reports_among(reports)))
    ]
    if failures:
        return failures
    allowed = [job for job in listed if job.outcome.state is State.SKIPPED and job.reports_among(failed)]
    if len({report.id for job in allowed for report in job.reports_among(failed)}) == len(failed):
        return allowed
    is_fresh = any(report.finished and datetime.now(UTC) - report.finished < API_LAG for report in failed)
    raise Unavailable("its build shows no failed job", temporary=is_fresh)


def named_job(listed: BuildJob, reports: Sequence[Job]) -> Job:
    """A job with a report of its own takes that name, as it has no other while it runs and when it passes."""
    outcome = listed.outcome
    own = [] if outcome.shard else listed.reports_among(reports)  # shards share a report
    job = main_report(own or reports)
    if not own:
        job = replace(job, name=outcome.name, shard=outcome.shard, workflow=job.name, url=outcome.url or job.url)
    return replace(job, state=outcome.state, host=outcome.clues.host, started=None, log_url=outcome.log_url)


def main_report(reports: Sequence[Job]) -> Job:
    """A report on a whole build has a shorter name than those that its plug-ins add."""
    return min(
        reports, key=lambda job: (not job.report.covers_build, job.state is not State.FAILED, len(job.name), job.name)
    )


def each_job_once(jobs: Sequence[Job]) -> list[Job]:
    """A job that both it and its parent report keeps its own name, and is rerun through the parent."""
    parts = {job.state for job in jobs if job.report.covers_build is False}
    merged: dict[str, Job] = {}
    for job in sorted(jobs, key=lambda job: bool(job.workflow)):
        if own := merged.get(job.id):
            merged[job.id] = replace(job, name=own.name, shard=own.shard, workflow=own.workflow, event=own.event)
        elif job.workflow or job.state is State.FAILED or not (job.report.covers_build and job.state in parts):
            merged[job.id] = job  # a summary that only repeats its jobs' reports is left out
    return list(merged.values())


def side_checks(reports: Sequence[Job], shown: Sequence[BuildJob], jobs: Sequence[Job]) -> Iterator[Job]:
    """Failed checks that link to the build but say something of their own, as a linter plug-in's do."""
    accounted = {name for job in jobs for name in (job.name, job.workflow)}
    accounted |= {report.name for job in shown if job.mark for report in job.reports_among(reports)}
    for check in reports:
        is_apart = check.name not in accounted and check is not main_report(reports)
        if check.state is State.FAILED and is_apart and (check.report.summary or check.report.annotations):
            yield unread(replace(check, is_check=True), Obstacle("it is part of a build, and runs again with that"))


def later_attempts(report: Job, names: Sequence[str], listed: Sequence[BuildJob]) -> Iterator[Job]:
    """What became of the jobs that failed earlier under this report, and have no report of their own."""
    known = {job.sharded_name: job for job in (part.outcome.job(report.system) for part in listed)}
    for name in names:
        job = known.get(name) or replace(report, name=name)
        if job.state in (State.RUNNING, State.PASSED):
            later = replace(report, id=f"{report.id}#{name}", name=job.name, shard=job.shard, workflow=report.name)
            yield replace(later, state=job.state, finished=None if job.state is State.RUNNING else report.finished)


def unread(report: Job, obstacle: Obstacle) -> Job:
    """With no hope of a log, a report is judged on its own words."""
    if obstacle.retries:
        return replace(report, obstacle=obstacle, run="")
    hint = (f"{obstacle.reason[0].upper()}{obstacle.reason[1:]}.",)
    return replace(report, rerun_hint=hint, clues=Clues(reason=unclear(f"Not read: {obstacle.reason}", "no-log")))
