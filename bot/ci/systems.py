"""Reads a commit's jobs from all the CI systems at once."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

import aiohttp

from bot.ci.actions.client import Actions
from bot.ci.autotester import formats as autotester
from bot.ci.autotester.client import AutoTester
from bot.ci.azure.client import AzurePipelines
from bot.ci.buildkite.client import Buildkite
from bot.ci.circleci.client import CircleCI
from bot.ci.easybuild import formats as easybuild
from bot.ci.easybuild.client import EasyBuild
from bot.ci.gitlab.client import GitLab
from bot.ci.jenkins.client import Jenkins
from bot.ci.protocol import Commit, System
from bot.ci.remote import RemoteSystem, as_obstacle
from bot.ci.reports import Reports
from bot.github.app import App
from bot.github.errors import GitHubError
from bot.model import Job, State
from bot.settings.ci import CiSettings


class Systems:
    def __init__(self, session: aiohttp.ClientSession, settings: CiSettings, app: App | None = None) -> None:
        self.actions, self._fallback = Actions(), Reports()
        remote = remote_systems(session, settings, app)
        self._systems: list[System] = [self.actions, AutoTester(), EasyBuild(), *remote, self._fallback]

    def of(self, job: Job) -> System:
        return next((system for system in self._systems if system.name == job.system), self._fallback)

    async def jobs(self, commit: Commit) -> list[Job]:
        checks, statuses = await asyncio.gather(commit.api.checks(commit.sha), commit.api.statuses(commit.sha))
        shares: dict[System, list[Job]] = {system: [] for system in self._systems}
        for report in checks + statuses:
            shares[next(system for system in self._systems if system.recognises(commit, report))].append(report)
        found = await asyncio.gather(*(self._jobs(system, commit, reports) for system, reports in shares.items()))
        return sorted((job for jobs in found for job in jobs), key=lambda job: (job.name, job.key, job.id))

    async def _jobs(self, system: System, commit: Commit, reports: Sequence[Job]) -> list[Job]:
        """A system in trouble never blocks the comment: its reports stand in for its jobs."""
        try:
            return await system.jobs(commit, reports)
        except GitHubError:
            raise
        except Exception as error:
            obstacle = as_obstacle(error, system.name)
        return [replace(job, obstacle=obstacle) for job in await self._fallback.jobs(commit, reports)]


def remote_systems(session: aiohttp.ClientSession, settings: CiSettings, app: App | None = None) -> list[RemoteSystem]:
    kinds = (AzurePipelines, Buildkite, CircleCI, GitLab, Jenkins)
    return [kind(session, settings, app) for kind in kinds]


def announced_state(comment: str) -> State | None:
    """What a comment reports, if it looks like one from a tester that reports through comments."""
    if kind := autotester.kind_of(comment):
        return State.FAILED if kind in autotester.FAILURES else State.RUNNING
    report = easybuild.parse_report(comment)
    return report.state if report else None
