"""What to do about a pull request at one moment, and what to say about it."""

from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Any, Protocol

from bot.ci.protocol import Commit
from bot.features.commands.policy import Request, RequestState
from bot.features.commands.requests import Requests
from bot.features.comment.report import EarlierFailure, Report, build_report
from bot.features.merge_check.policy import Override
from bot.features.retest.policy import LONGEST_WAIT, Plan, Situation, plan_retests
from bot.features.retest.reruns import PATIENCE, Rerun, RerunState
from bot.features.retest.wording import retest_notes
from bot.github.repository import RepositoryAPI
from bot.judge import Blame, Result, has_own_failure
from bot.model import Pull, Sentence, State
from bot.services import Services
from bot.store import RUN_COST, PullKey, PullRecord, pulls

WRITE_COST = 20  # the seconds that a write adds to the pull request's "not before" time
FIRST_RECHECK, LAST_RECHECK = timedelta(minutes=2), timedelta(hours=24)


def next_look(since: datetime, now: datetime) -> datetime | None:
    """Each wait is as long as all before it, and they end after a day."""
    return now + max(now - since, FIRST_RECHECK) if now - since < LAST_RECHECK else None


@dataclass(frozen=True)
class QueuedCommit:
    """The commit on which the merge queue tests a pull request."""

    sha: str
    arrived: datetime
    results: Sequence[Result]
    is_current: bool  # False once the pull request has been pushed to, or queued again

    @property
    def shown(self) -> list[Result]:
        """A queue cancels its runs whenever a pull request ahead leaves it, so only real failures are shown."""
        failed = [result for result in self.results if self.is_current and result.job.state is State.FAILED]
        return [result for result in failed if result.diagnosis is None or has_own_failure(result)]


@dataclass(frozen=True)
class PullDecision:
    commit: Commit
    pull: Pull
    head: Sequence[Result]
    queue: QueuedCommit | None
    earlier: Mapping[str, EarlierFailure]  # by job key
    retry_at: datetime | None  # when a read is to be tried again
    requests: Sequence[Request]  # on the head commit
    reruns: Sequence[Rerun]
    notes: Sequence[Sentence]
    now: datetime
    override: Override | None
    removed: Set[str]  # the digests of text that must not be shown
    may_quote: bool = True  # False if it is not known which text was removed

    @cached_property
    def results(self) -> list[Result]:
        """Those that the comment shows."""
        return [*self.head, *(self.queue.shown if self.queue else ())]

    @cached_property
    def situation(self) -> Situation:
        arrived = self.pull.pushed or self.pull.created
        return Situation(self.results, self.reruns, self.now, self.earlier.keys(), self.pull.is_draft, arrived)

    @cached_property
    def plan(self) -> Plan:
        return plan_retests(self.situation, self.requests, self.commit.config) if self.pull.is_open else Plan()

    @property
    def as_if_sent(self) -> "PullDecision":
        intended = [rerun for order in self.plan.orders for rerun in order.reruns(self.now)]
        return replace(self, reruns=[*self.reruns, *(replace(each, state=RerunState.STARTED) for each in intended)])

    @cached_property
    def report(self) -> Report:
        notes = retest_notes(self.situation, self.plan, self._advanced, self.commit.config)
        return build_report(
            self.commit.api.repository,
            self.pull,
            self.results,
            removed=self.removed,
            may_quote=self.may_quote,
            earlier=self.earlier,
            rerunning=self.situation.rerunning,
            rerun_asked={job.id for job in self.plan.upcoming},
            notes=[*notes, *([self.override.note] if self.override else []), *self.notes],
        )

    @property
    def news(self) -> object:
        """What is worth a write at once when it changes, besides the causes."""
        return (
            [(each.id, each.state) for each in self._advanced if each.state is not RequestState.DENIED],
            sorted({(each.run, each.request, each.state) for each in self.reruns if each.reason}),
            sorted({(each.run, each.request) for each in self.reruns}),
            sorted(restraint.name for restraint in self.plan.restrained),
            sorted(
                {cause.judgement.ground for cause in self.report.causes if cause.judgement.blame is Blame.ELSEWHERE}
            ),
            [(each.job.id, each.known_issue) for each in self.results if each.known_issue],
            self.override,
            self.notes,
        )

    def deadlines(self) -> Iterator[datetime]:
        """When something is due that no event will announce."""
        if self.retry_at:
            yield self.retry_at
        yield from (each.created + LONGEST_WAIT for each in self._advanced if each.state is RequestState.WAITING)
        current = {result.job.id for result in self.results}
        for rerun in self.reruns:
            if rerun.job_id in current and rerun.state in (RerunState.SENDING, RerunState.DEFERRED):
                yield self.now + timedelta(seconds=2) + (self.now - rerun.created) / 2
            elif rerun.job_id in current and rerun.job_id in self.situation.rerunning:
                yield max(rerun.created + PATIENCE, self.now + timedelta(minutes=1))

    @property
    def _advanced(self) -> list[Request]:
        return [replace(each, state=self.plan.states.get(each.id, each.state)) for each in self.requests]


class Workflow(Protocol):
    """What a run of the Action does in place of the server's memory and locks."""

    async def claim_reruns(self, step: "Reconciliation") -> None: ...

    async def mark_waiting_requests(self, step: "Reconciliation") -> None: ...

    def with_footer(self, step: "Reconciliation", comment: str) -> str: ...


@dataclass
class Reconciliation:
    """What the publishers work from. One that changes the facts, as a rerun does, replaces the decision."""

    services: Services
    record: PullRecord
    requests: Requests
    decision: PullDecision
    is_followed: bool  # False for a closed pull request whose CI was not read
    deadlines: list[datetime] = field(default_factory=list)  # at which to reconcile again
    cost: float = RUN_COST
    workflow: Workflow | None = None  # None on the server

    @property
    def api(self) -> RepositoryAPI:
        return self.decision.commit.api

    @property
    def key(self) -> PullKey:
        return self.api.repository.id, self.decision.pull.number

    async def update(self, **changes: Any) -> None:
        await self.services.database.run(pulls.update, self.key, **changes)
        self.record = replace(self.record, **changes)

    def retry_after(self, seconds: float) -> None:
        self.deadlines.append(datetime.now(UTC) + timedelta(seconds=seconds))

    def look_again(self, since: datetime) -> None:
        if moment := next_look(since, self.decision.now):
            self.deadlines.append(moment)

    def recheck(self) -> None:
        """GitHub's lists can lag and events can be lost, so an unfinished comment is looked at ever less often."""
        is_unfinished = not (self.decision.report.is_final and self.decision.results)
        if self.record.comment_written and is_unfinished:
            self.look_again(self.record.comment_written)


Publisher = Callable[[Reconciliation], Awaitable[None]]
