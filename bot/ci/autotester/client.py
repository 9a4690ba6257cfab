"""Sandia's AutoTester, which reports in comments and reruns when it finds its label."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from bot.ci.autotester.formats import (
    INSPECTION,
    REVIEW,
    SYSTEM,
    TESTING,
    Message,
    MessageKind,
    in_context,
    parse_message,
)
from bot.ci.http import text_log
from bot.ci.protocol import Commit, JobOutput, System, Unavailable
from bot.ci.reports import Reports, ask_outside_tester, label_run
from bot.github.payloads import Comment
from bot.model import Job, State

ASK_FOR_LABEL = ("Ask a maintainer to add the label `AT: RETEST`.",)


@dataclass(frozen=True, slots=True)
class RoundBuild:
    """The source of a job that a comment lists."""

    console: str | None
    was_retest: bool
    names_commit: bool


class AutoTester(System):
    name = SYSTEM

    def recognises(self, commit: Commit, report: Job) -> bool:
        """Its statuses bear the names of its comments' flags."""
        return report.name in (INSPECTION, REVIEW) or (
            report.name == TESTING and bool(commit.config.autotester_accounts)
        )

    async def jobs(self, commit: Commit, reports: Sequence[Job]) -> list[Job]:
        said = await _messages(commit)
        jobs = _latest_round(commit, said, await commit.last_push() if said else None)
        statuses = await Reports().jobs(commit, reports)
        shown = {job.state for job in jobs}
        # A status only repeats the comments, unless it tells of something that they don't.
        jobs += [
            job
            for job in statuses
            if job.name == TESTING and (not jobs or (job.state is State.FAILED and job.state not in shown))
        ]
        unmet = (job for job in statuses if job.name == INSPECTION and job.state is not State.PASSED)
        if State.WAITING not in shown and (inspection := next(unmet, None)):
            jobs = [job for job in jobs if job.system == SYSTEM] + [_inspection(commit, inspection.id, inspection.url)]
        return jobs

    async def evidence(self, commit: Commit, job: Job) -> JobOutput:
        console = job.source.console if isinstance(job.source, RoundBuild) else None
        return JobOutput(job.clues, None if console is None else text_log(console))

    async def rerun(self, commit: Commit, jobs: Sequence[Job], *, whole_run: bool) -> None:
        assert commit.pull
        # It removes the label a moment after it has posted the result, and would remove a new request with it.
        was_retest = isinstance(jobs[0].source, RoundBuild) and jobs[0].source.was_retest
        if was_retest and commit.config.retest_label.lower() in commit.pull.labels:
            raise Unavailable("AutoTester has yet to remove the last retest's label")
        await ask_outside_tester(commit)


async def _messages(commit: Commit) -> list[tuple[Comment, Message]]:
    accounts = {account.lower() for account in commit.config.autotester_accounts}
    comments = [each for each in await commit.comments() if each.author.lower() in accounts] if accounts else []
    parsed = {comment: message for comment in comments if (message := parse_message(comment.body))}
    return list(zip(parsed, in_context(parsed.values()), strict=True))


def _latest_round(commit: Commit, said: list[tuple[Comment, Message]], pushed: datetime | None) -> list[Job]:
    jobs: list[Job] = []
    is_retest = False
    for comment, message in said:
        is_current = message.tested(commit.sha) if message.shas else not (pushed and comment.created < pushed)
        match message.kind:
            case MessageKind.RETEST:
                is_retest = True
            case MessageKind.UNINSPECTED:
                jobs = [_inspection(commit, f"autotester:{comment.id}", comment.url)] if is_current else []
            case MessageKind.INSPECTED:
                jobs = [job for job in jobs if job.state is not State.WAITING]
            case _:
                # What came before a round on another commit was about another commit too, unless it named this one.
                kept = [job for job in jobs if isinstance(job.source, RoundBuild) and job.source.names_commit]
                jobs = _round(commit, comment, message, is_retest) if is_current else kept
                is_retest = is_retest and message.kind is MessageKind.STARTED
    return jobs


def _round(commit: Commit, comment: Comment, message: Message, is_retest: bool) -> list[Job]:
    consoles = {build_id: console.text for build_id, console in message.consoles.items()}
    return [
        replace(
            build.job(SYSTEM),
            id=f"autotester:{comment.id}:{build.id}",
            url=build.url or comment.url,
            run=label_run(commit),
            rerun_hint=ASK_FOR_LABEL,
            finished=None if build.state is State.RUNNING else comment.created,
            clues=build.clues,
            source=RoundBuild(consoles.get(build.id), is_retest, names_commit=bool(message.shas)),
        )
        for build in message.builds
    ]


def _inspection(commit: Commit, job_id: str, url: str | None) -> Job:
    return Job(SYSTEM, job_id, INSPECTION, State.WAITING, url, run=label_run(commit))
