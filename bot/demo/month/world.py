"""What the month's people, CI and bot share: the repository, its runs and the clock."""

import heapq
import itertools
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime

from bot.demo.month.project import Code, Truth
from bot.demo.month.stories import Scene
from bot.features.retest.reruns import Rerun
from bot.judge import Result
from bot.model import Repository, State

REPOSITORY = Repository(1, "acme/widgets", "https://github.example.com/acme/widgets", False, "main")


@dataclass(eq=False)
class SimulatedRun:
    sha: str
    code: Code
    event: str
    pull: int | None = None
    is_fork: bool = False
    scene: Scene | None = None
    results: dict[str, Result] = field(default_factory=dict)
    truths: dict[str, list[Truth | None]] = field(default_factory=dict)  # of each job's attempts
    reruns: list[Rerun] = field(default_factory=list)
    judged: list[list[Result]] = field(default_factory=list)  # each state of the comment
    checks: list[State] = field(default_factory=list)  # and of the merge check, with every job required

    @property
    def is_finished(self) -> bool:
        return all(result.job.state is not State.RUNNING for result in self.results.values())


class Agenda:
    def __init__(self, now: datetime) -> None:
        self.now = now
        self._entries: list[tuple[datetime, int, Callable[[], None]]] = []
        self._order = itertools.count()

    def at(self, moment: datetime, happen: Callable[[], None]) -> None:
        heapq.heappush(self._entries, (moment, next(self._order), happen))

    def play_until(self, end: datetime) -> None:
        while self._entries and self._entries[0][0] < end:
            self.now, _, happen = heapq.heappop(self._entries)
            happen()
