"""What the bot needs from a CI system."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Protocol, TypeVar

from bot.config import Config
from bot.github.payloads import Comment, Json, moment
from bot.github.repository import RepositoryAPI
from bot.model import Annotation, Clues, Job, Obstacle, Pull
from bot.reads import SlowReads, once

RETRIES = 10  # at growing intervals, over about an hour

T = TypeVar("T")


@dataclass(frozen=True)
class Commit:
    """A commit, as seen during one reconcile."""

    api: RepositoryAPI
    sha: str
    config: Config
    pull: Pull | None = None  # None on a base branch and in a merge queue
    failed_before: Sequence[str] = ()  # the keys of the jobs that are known to have failed on it
    ended_runs: Mapping[int, int] = field(default_factory=dict)  # the attempts of Actions runs that were heard to end
    reads: SlowReads = field(default_factory=SlowReads)
    _shared: dict[Hashable, asyncio.Future[Any]] = field(default_factory=dict, repr=False)  # copies share it

    @property
    def number(self) -> int | None:
        return self.pull.number if self.pull else None

    async def once(self, key: Hashable, read: Callable[[], Awaitable[T]]) -> T:
        """Share one read among all that need it."""
        return await once(self._shared, key, read)

    async def workflow_runs(self) -> list[Json]:
        return await self.once("runs", lambda: self.api.runs(self.sha))

    async def comments(self) -> list[Comment]:
        """The pull request's, oldest first."""
        pull = self.pull
        return await self.once("comments", lambda: self.api.comments(pull.number)) if pull else []

    async def last_push(self) -> datetime | None:
        """For a push that the bot did not hear of, the commit's first workflow run stands in."""
        if self.pull and self.pull.pushed:
            return self.pull.pushed
        return min(filter(None, (moment(run.get("created_at")) for run in await self.workflow_runs())), default=None)


@dataclass(frozen=True)
class JobOutput:
    clues: Clues = field(default_factory=Clues)
    log: AsyncIterator[bytes] | None = None  # may raise NoLog or Unavailable
    # Annotations that cost a call, and that add nothing to a log which names failed tests or diagnostics.
    annotations: Callable[[], Awaitable[tuple[Annotation, ...]]] | None = None


class Unavailable(Exception):
    """The system can't be read, or certainly did not start a rerun. The reason is shown, so it quotes no stranger."""

    def __init__(self, reason: str, *, temporary: bool = True) -> None:
        super().__init__(reason)
        self.obstacle = Obstacle(reason, RETRIES if temporary else 0)


class NoLog(Exception):
    """The job has no log, which is normal: it is judged on its clues."""

    def __init__(self, *, may_appear: bool = False) -> None:
        self.may_appear = may_appear


class Unconfirmed(Exception):
    """A rerun was asked for, and may or may not have started."""


class System(Protocol):
    name: str  # the `system` of its jobs
    repeatable: bool = False  # whether it refuses a second rerun of the same attempt

    def recognises(self, commit: Commit, report: Job) -> bool:
        """Whether a check run or status comes from this system."""

    async def jobs(self, commit: Commit, reports: Sequence[Job]) -> list[Job]:
        """The latest attempts at the jobs behind the reports that it recognised, which may be none."""

    async def evidence(self, commit: Commit, job: Job) -> JobOutput: ...

    async def rerun(self, commit: Commit, jobs: Sequence[Job], *, whole_run: bool) -> None:
        """Rerun failed jobs of one run; `whole_run` if they are all of them. Raises Unavailable or Unconfirmed."""
