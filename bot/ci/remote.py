"""What the CI systems with a server of their own share: from GitHub's reports to a build's jobs, safely."""

import asyncio
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

import aiohttp
from cachetools import LRUCache
from yarl import URL

from bot.ci.builds import (
    BuildJob,
    ListedBuild,
    each_job_once,
    jobs_to_show,
    later_attempts,
    main_report,
    named_job,
    side_checks,
    unread,
)
from bot.ci.http import Http
from bot.ci.outcome import Json, unclear
from bot.ci.protocol import RETRIES, Commit, JobOutput, System, Unavailable
from bot.ci.reports import Reports, ask_outside_tester
from bot.ci.servers import Server, parse_link
from bot.ci.triggers import BuildTrigger, Owner, split_event
from bot.classify.test_runs import INCOMPLETE
from bot.github.app import App
from bot.logs import log
from bot.model import GitHubReport, Job, Obstacle, RerunScope, State, TestResults
from bot.settings.ci import CiSettings, ServerSettings, SystemKind

MAX_OTHER_BUILDS = 5  # that may have replaced the pull request's own report, one after another
KEPT_BUILDS = 2000


@dataclass(frozen=True, slots=True)
class BuildLink:
    server: Server
    build: str


@dataclass(frozen=True, slots=True)
class ServerJob:
    """The source of a job that a server has listed."""

    server: Server
    listed: BuildJob


class Unrelated(Unavailable):
    def __init__(self) -> None:
        super().__init__("the build that it links to names neither this commit nor this pull request", temporary=False)


class RemoteSystem(System):
    kind: ClassVar[SystemKind]
    rerun_scope: ClassVar[RerunScope] = RerunScope.ALL
    probe: ClassVar[str]  # a path that any accepted credentials can read

    def __init__(self, session: aiohttp.ClientSession, settings: CiSettings, app: App | None) -> None:
        own = sorted(
            (server for server in settings.servers if server.system == self.kind), key=lambda server: -len(server.url)
        )
        self.servers = [self._connect(session, server) for server in own]
        self._app = app
        self._builds: LRUCache[Hashable, ListedBuild | Obstacle] = LRUCache(KEPT_BUILDS)

    # What each system tells

    @abstractmethod
    def resembles(self, report: Job, link: URL | None) -> bool:
        """Whether the report comes from such a system, configured or not."""

    @abstractmethod
    def locate(self, path: str, link: URL) -> str | None:
        """The build behind a link. `path` is what follows the server's root in it."""

    @abstractmethod
    def credentials(self, user: str, token: str) -> Mapping[str, str]: ...

    @abstractmethod
    async def describe(self, server: Server, build: str, commit: Commit) -> tuple[BuildTrigger, Json]:
        """What started the build, and what `list_jobs` needs. Raises Unrelated unless it is of this commit."""

    @abstractmethod
    async def list_jobs(self, server: Server, build: str, data: Json) -> Sequence[BuildJob]: ...

    @abstractmethod
    async def output(self, server: Server, job: BuildJob) -> JobOutput: ...

    @abstractmethod
    async def restart(self, http: Http, jobs: Sequence[BuildJob], *, whole_run: bool) -> None: ...

    async def test_results(self, http: Http, job: BuildJob, commit: Commit) -> TestResults:
        return TestResults()

    def reported_trigger(self, report: Job) -> BuildTrigger:
        """What the report's name and link tell, without a request."""
        return BuildTrigger()

    def covers_build(self, link: URL) -> bool:
        """False for a link to one job of a build."""
        return True

    def state_of(self, report: Job) -> State:
        return report.state

    def canonical(self, link: URL) -> URL:
        """For a service whose pages have several addresses."""
        return link

    def api_root(self, url: str) -> str:
        return url

    def must_wait(self, of_build: Sequence[Job], of_system: Sequence[Job]) -> bool:
        """Whether these reports show work that a rerun has to wait for."""
        return False

    # The protocol

    def recognises(self, commit: Commit, report: Job) -> bool:
        link = parse_link(report.url)
        return bool(self.places(link)) or self.resembles(report, link)

    async def jobs(self, commit: Commit, reports: Sequence[Job]) -> list[Job]:
        """Where another's build has replaced a report, the pull request's own is looked for among the earlier ones."""
        others: set[str | None] = set()
        jobs, links = await self._jobs_and_others(commit, reports, doubt_all=False)
        for _ in range(MAX_OTHER_BUILDS):
            if not links:
                break
            others |= links
            history = await commit.once("report history", lambda: commit.api.report_history(commit.sha))
            replaced = {report.key for report in reports if report.url in others}
            earlier = [report for report in history if report.key in replaced and self._is_result(report)]
            left = [report for report in (*reports, *earlier) if report.url not in others]
            jobs, links = await self._jobs_and_others(commit, left, doubt_all=True)
        return each_job_once(jobs)

    async def evidence(self, commit: Commit, job: Job) -> JobOutput:
        if not isinstance(job.source, ServerJob):
            return await Reports().evidence(commit, job)
        server, listed = job.source.server, job.source.listed
        output, tests = await asyncio.gather(self.output(server, listed), self._tests(server, listed, commit))
        clues = replace(output.clues, test_results=tests)
        # A build's count of failed tests includes those that passed later.
        if tests.complete and tests.flaky and not tests.failed and clues.reason and clues.reason.category == "test":
            clues = replace(clues, reason=unclear("Tests failed, but none on its last try"))
        return replace(output, clues=clues)

    async def rerun(self, commit: Commit, jobs: Sequence[Job], *, whole_run: bool) -> None:
        sources = [job.source for job in jobs if isinstance(job.source, ServerJob)]
        if sources and sources[0].server.settings.token:
            await self.restart(sources[0].server.http, [source.listed for source in sources], whole_run=whole_run)
        else:
            await ask_outside_tester(commit)

    def places(self, link: URL | None) -> list[BuildLink]:
        """The build behind a link, on each configured server that the link belongs to."""
        if link is None:
            return []
        link = self.canonical(link)
        paths = ((server, path) for server in self.servers if (path := server.path_of(link)) is not None)
        return [BuildLink(server, build) for server, path in paths if (build := self.locate(path, link))]

    def _connect(self, session: aiohttp.ClientSession, settings: ServerSettings) -> Server:
        headers = self.credentials(settings.user or "", settings.token.get_secret_value()) if settings.token else {}
        http = Http(session, self.name, settings.api_url or self.api_root(settings.url), headers)
        return Server(settings, self.canonical(URL(settings.url)), http)

    def _adopt(self, job: Job) -> Job:
        (name, event), link = split_event(job.name), parse_link(job.url)
        report = replace(job.report, covers_build=link is None or self.covers_build(link))
        return replace(
            job,
            system=self.name,
            name=name,
            state=self.state_of(job),
            workflow="",
            event=event,
            is_check=False,
            report=report,
        )

    def _is_result(self, report: Job) -> bool:
        """A notice that a build is queued does not say which, and nothing replaces it."""
        return report.state is not State.RUNNING or bool(self.places(parse_link(report.url)))

    async def _tests(self, server: Server, job: BuildJob, commit: Commit) -> TestResults:
        try:
            return await self.test_results(server.http, job, commit) if job.outcome.tests else TestResults()
        except (Unavailable, AttributeError, LookupError, TypeError, ValueError) as error:
            log.info("test results could not be read", system=self.name, error=repr(error))
            return INCOMPLETE

    async def _jobs_and_others(
        self, commit: Commit, reports: Sequence[Job], *, doubt_all: bool
    ) -> tuple[list[Job], set[str | None]]:
        """The jobs behind the latest reports, and the links of those reports that are not the pull request's."""
        others: set[str | None] = set()
        builds: defaultdict[BuildLink | Obstacle, list[Job]] = defaultdict(list)
        for report in map(self._adopt, await Reports().jobs(commit, reports)):
            if self.reported_trigger(report).owner(commit) is Owner.OTHER:
                others.add(report.url)
            else:
                builds[await self._place(commit, report)].append(report)
        every = [report for own in builds.values() for report in own]
        found = await asyncio.gather(*(self._jobs(commit, *build, every, doubt_all) for build in builds.items()))
        for own, jobs in zip(builds.values(), found, strict=True):
            others |= {report.url for report in own if jobs is None}
        return [job for jobs in found for job in jobs or ()], others

    async def _place(self, commit: Commit, report: Job) -> BuildLink | Obstacle:
        link = parse_link(report.url)
        places = self.places(link)
        for place in places:
            if await place.server.allows(commit.api.repository, self._app):
                return place
        if places:
            return Obstacle(f"this repository may not use that {self.name} server")
        if link is None or any(server.path_of(self.canonical(link)) is not None for server in self.servers):
            return Obstacle("its report links to no build")
        return Obstacle(f"that {self.name} server is not configured")

    async def _jobs(
        self, commit: Commit, place: BuildLink | Obstacle, reports: list[Job], every: list[Job], is_doubted: bool
    ) -> list[Job] | None:
        """None if the build is not the pull request's."""
        if isinstance(place, Obstacle):
            return _unread_failures(reports, place)
        if place.server.settings.token:  # a retest that is asked for now waits for those that run
            reports = [replace(job, run=job.id) if job.state is State.RUNNING else job for job in reports]
        main = main_report(reports)
        under_main = replace(main, workflow=main.name, name="").key
        names = [key.removeprefix(under_main) for key in commit.failed_before if key.startswith(under_main)]
        # A retry of some jobs makes the report pending, and must not hide the other failures.
        is_retrying = bool(names) and self.rerun_scope is RerunScope.ANY and main.state is State.RUNNING
        with_jobs = is_retrying or any(map(_has_failed, reports))
        # Only the pull request's own build can end a failure.
        has_failed_before = bool(names) or any(report.key in commit.failed_before for report in reports)
        is_read = with_jobs or (commit.pull is not None and (is_doubted or has_failed_before))
        build = await self._look_up(commit, place, reports, with_jobs, has_failed_before) if is_read else ListedBuild()
        if isinstance(build, Obstacle):
            if with_jobs:
                return _unread_failures(reports, build)
            build = ListedBuild()
        owner = await _owner(commit, build.trigger)
        if owner is Owner.OTHER:
            return None
        is_finished = not self.must_wait(reports, every)
        shown = [
            replace(self._job(commit, place.server, job, reports), run_finished=is_finished) for job in build.shown
        ]
        nameless = [job.sharded_name for job in shown if job.workflow]
        jobs = [
            *(report for report in reports if not _has_failed(report)),
            *shown,
            *later_attempts(main, [name for name in names if name not in nameless], build.jobs),
            *side_checks(reports, build.shown, shown),
        ]
        return [replace(job, started_by_pull=owner is Owner.PULL) for job in jobs]

    async def _look_up(
        self, commit: Commit, place: BuildLink, reports: list[Job], with_jobs: bool, is_retry: bool
    ) -> ListedBuild | Obstacle:
        """A server that is slower than the comment is asked only once."""

        async def read() -> ListedBuild | Obstacle:
            try:
                trigger, data = await self.describe(place.server, place.build, commit)
                if is_retry:  # a person may start a failed job again by hand, and its result then counts
                    trigger = replace(trigger, by_change=True)
                if not with_jobs or trigger.owner(commit) is Owner.OTHER:
                    return ListedBuild(trigger)
                listed = await self.list_jobs(place.server, place.build, data)
                return ListedBuild(trigger, listed, jobs_to_show(reports, listed))
            except Exception as error:
                return as_obstacle(error, self.name)

        # Whatever changes in a build changes one of its reports.
        report_ids = frozenset(report.id for report in reports)
        key = place, commit.api.repository.id, commit.sha, commit.number, with_jobs, is_retry, report_ids
        found = await commit.reads.kept(self._builds, key, read)
        if isinstance(found, Obstacle):  # is told once, and then tried again
            self._builds.pop(key, None)
        return found or Obstacle(f"{self.name} is slow to answer", RETRIES)

    def _job(self, commit: Commit, server: Server, listed: BuildJob, reports: list[Job]) -> Job:
        prefix = f"{self.kind}:{server.root.raw_authority}{server.root.raw_path.rstrip('/')}"
        how_to_quote = f"To quote it, the bot's operator sets `{server.settings.name_of('public_logs')}` to true."
        job = replace(
            named_job(listed, reports),
            id=f"{prefix}/{listed.build}#{listed.outcome.id}",
            quote_hint=() if server.may_quote(commit.api.repository) else (how_to_quote,),
            report=GitHubReport(),
            source=ServerJob(server, listed),
        )
        if not server.settings.token:
            return replace(job, rerun_hint=(f"The bot has no credentials for {self.name}.",))
        return replace(job, run=listed.run and f"{prefix}/{listed.run}", rerun_scope=self.rerun_scope)


def as_obstacle(error: Exception, system: str) -> Obstacle:
    if isinstance(error, Unavailable):
        return error.obstacle
    log.error("jobs could not be listed", system=system, exc_info=error)
    return Obstacle(f"{system} gave an answer that could not be read")


async def _owner(commit: Commit, trigger: BuildTrigger | None) -> Owner:
    owner = trigger.owner(commit) if trigger else Owner.PULL
    # Anyone can open a pull request whose head is a commit of a base branch. A merge makes it one, too.
    if owner is Owner.UNKNOWN and commit.pull and not commit.pull.is_merged:
        for branch in {commit.pull.base, commit.api.repository.default_branch}:
            if await commit.once(("on", branch), partial(commit.api.is_on_branch, commit.sha, branch)):
                return Owner.OTHER
    return owner


def _unread_failures(reports: Sequence[Job], obstacle: Obstacle) -> list[Job]:
    return [unread(report, obstacle) if _has_failed(report) else report for report in reports]


def _has_failed(report: Job) -> bool:
    return report.state is State.FAILED
