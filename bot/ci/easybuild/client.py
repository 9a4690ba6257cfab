"""EasyBuild's test reports, which people post from their own machines."""

import re
from collections.abc import AsyncIterator, Sequence
from dataclasses import replace
from datetime import datetime

from bot.ci.easybuild.formats import SYSTEM, TesterReport, gist_id, parse_overview, parse_report, public_part
from bot.ci.protocol import Commit, JobOutput, NoLog, System, Unavailable
from bot.github.errors import Rejected
from bot.github.gists import Gists
from bot.github.payloads import Comment
from bot.model import Job, Name, Sentence, State

LIKELY_REPOSITORY = re.compile("easy(build|config|block)", re.IGNORECASE)
STALE = "from before the last push"
MAX_LOGS = 10


class EasyBuild(System):
    name = SYSTEM

    def __init__(self) -> None:
        self._gists: Gists | None = None

    def recognises(self, commit: Commit, report: Job) -> bool:
        return False

    async def jobs(self, commit: Commit, reports: Sequence[Job]) -> list[Job]:
        """Listing comments costs a call, which other repositories are spared."""
        wanted = commit.config.easybuild
        if not (LIKELY_REPOSITORY.search(commit.api.repository.name) if wanted is None else wanted):
            return []
        latest: list[tuple[Comment, TesterReport]] = []
        for comment in await commit.comments():
            if (report := parse_report(comment.body)) and report.tester.lower() == comment.author.lower():
                latest = [*(each for each in latest if not report.replaces(each[1])), (comment, report)]
        pushed = await commit.last_push() if latest else None
        return [_job(commit, comment, report, pushed) for comment, report in latest]

    async def evidence(self, commit: Commit, job: Job) -> JobOutput:
        assert isinstance(job.source, TesterReport)
        report, overview = job.source, job.source.overview
        if not overview.logs and (gist := gist_id(report.url)):
            full = parse_overview(await self._gist(commit, report.tester, gist))
            overview = replace(overview, failures=full.failures or overview.failures, logs=full.logs)
        return JobOutput(overview.clues, self._logs(commit, report.tester, overview.logs[:MAX_LOGS]))

    async def rerun(self, commit: Commit, jobs: Sequence[Job], *, whole_run: bool) -> None:
        raise Unavailable("only its tester can run it again", temporary=False)

    async def _logs(self, commit: Commit, tester: str, gists: Sequence[str]) -> AsyncIterator[bytes]:
        if not gists:
            raise NoLog
        for gist in gists:
            yield (await self._gist(commit, tester, gist) + "\n").encode(errors="replace")

    async def _gist(self, commit: Commit, tester: str, gist: str) -> str:
        """Whatever the link's host, only GitHub is asked; and whatever the gist, its environment is left out."""
        self._gists = self._gists or Gists(commit.api.client.session, commit.api.client.base_url)
        try:
            return public_part(await self._gists.text(tester, gist))
        except Rejected as error:
            raise Unavailable(f"GitHub answered {error.status} for its gist", temporary=False) from None


def _job(commit: Commit, comment: Comment, report: TesterReport, pushed: datetime | None) -> Job:
    """A report names no commit. An old success says nothing about this one, and an old failure is marked."""
    is_stale = pushed is not None and comment.created < pushed
    return Job(
        system=SYSTEM,
        id=f"easybuild:{comment.id}",
        name=report.name,
        state=State.SKIPPED if is_stale and report.state is State.PASSED else report.state,
        url=comment.url,
        workflow=comment.author,
        event=STALE if is_stale else "",
        rerun_hint=_what_to_ask(commit, report),
        copied=is_stale,
        host=report.host,
        finished=comment.created,
        remark="; ".join(filter(None, (STALE if is_stale else None, report.machine))) or None,
        source=report,
    )


def _what_to_ask(commit: Commit, report: TesterReport) -> Sentence:
    assert commit.pull
    if report.tester == "boegelbot":
        return ("Ask a maintainer to mention `boegelbot` with `please test @ HOST`.",)
    option = "--include-easyblocks-from-pr" if "easyblocks" in commit.api.repository.name else "--from-pr"
    return (
        "Ask ",
        Name(report.tester),
        f" for a new report, from `eb {option} {commit.pull.number} --upload-test-report`.",
    )
