"""What to do about a pull request at one moment, and what to say about it."""

from collections.abc import Callable, Iterator, Sequence, Set
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Any

from bot.ci.protocol import Commit
from bot.features.commands.policy import Request, RequestState
from bot.features.commands.requests import Requests
from bot.features.comment.report import Report, build_report
from bot.features.merge_check.policy import Override
from bot.features.retest.policy import LONGEST_WAIT, Plan, Situation, plan_retests
from bot.features.retest.reruns import PATIENCE, Rerun, RerunState
from bot.features.retest.wording import retest_notes
from bot.github.repository import RepositoryAPI
from bot.model import Pull, Result, Sentence
from bot.reconcile.diagnoses import DiagnosedJobs
from bot.reconcile.results import PullResults
from bot.services import Services
from bot.store import pulls
from bot.store.pulls import PullKey, PullRecord
from bot.store.tasks import RUN_COST
from bot.text.removals import clean_result

WRITE_COST = 20  # the seconds that a write adds to the pull request's "not before" time
FIRST_RECHECK, LAST_RECHECK = timedelta(minutes=2), timedelta(hours=24)


def next_look(since: datetime, now: datetime) -> datetime | None:
    """Each wait is as long as all before it, and they end after a day."""
    return now + max(now - since, FIRST_RECHECK) if now - since < LAST_RECHECK else None


@dataclass(frozen=True)
class PullDecision:
    commit: Commit
    reading: DiagnosedJobs
    requests: Sequence[Request]  # on the head commit
    reruns: Sequence[Rerun]
    notes: Sequence[Sentence]
    now: datetime
    override: Override | None = None
    changed_files: Sequence[str] = ()
    queue_results: Sequence[Result] = ()  # all of them, where `reading` has only those that the comment shows
    removed: Set[str] = frozenset()  # the digests of text that must not be shown

    @cached_property
    def situation(self) -> Situation:
        pull, failed_before = self.commit.pull, self.reading.earlier.keys()
        assert pull
        arrived = pull.pushed or pull.created
        return Situation(self.reading.results, self.reruns, self.now, failed_before, pull.is_draft, arrived)

    @cached_property
    def plan(self) -> Plan:
        is_open = self.commit.pull and self.commit.pull.is_open
        return plan_retests(self.situation, self.requests, self.commit.config) if is_open else Plan()

    @property
    def as_if_sent(self) -> "PullDecision":
        intended = [rerun for order in self.plan.orders for rerun in order.reruns(self.now)]
        return replace(self, reruns=[*self.reruns, *(replace(each, state=RerunState.STARTED) for each in intended)])

    @cached_property
    def report(self) -> Report:
        assert self.commit.pull
        notes = retest_notes(self.situation, self.plan, self._advanced, self.commit.config)
        return build_report(
            self.commit.api.repository,
            self.commit.pull,
            [clean_result(result, self.removed) for result in self.reading.results],
            changed_files=self.changed_files,
            earlier=self.reading.earlier,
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
            sorted({(each.held, each.flaky, each.base_fixed) for each in self.report.causes} - {(False,) * 3}),
            [(each.job.id, each.known_issue) for each in self.reading.results if each.known_issue],
            self.override,
            self.notes,
        )

    def deadlines(self) -> Iterator[datetime]:
        """When something is due that no event will announce."""
        if self.reading.retry_at:
            yield self.reading.retry_at
        yield from (each.created + LONGEST_WAIT for each in self._advanced if each.state is RequestState.WAITING)
        current = {result.job.id for result in self.reading.results}
        for rerun in self.reruns:
            if rerun.job_id in current and rerun.state in (RerunState.SENDING, RerunState.DEFERRED):
                yield self.now + timedelta(seconds=2) + (self.now - rerun.created) / 2
            elif rerun.job_id in current and rerun.job_id in self.situation.rerunning:
                yield max(rerun.created + PATIENCE, self.now + timedelta(minutes=1))

    @property
    def _advanced(self) -> list[Request]:
        return [replace(each, state=self.plan.states.get(each.id, each.state)) for each in self.requests]


@dataclass
class Reconciliation:
    """What the publishers work from. One that changes the facts, as a rerun does, replaces the decision."""

    services: Services
    pull: Pull
    record: PullRecord
    requests: Requests
    results: PullResults
    decision: PullDecision
    is_followed: bool  # False for a closed pull request whose CI was not read
    deadlines: list[datetime] = field(default_factory=list)  # at which to reconcile again
    cost: float = RUN_COST
    add_footer: Callable[[str], str] = str  # to the comment, where that has to hold the bot's state

    @property
    def api(self) -> RepositoryAPI:
        return self.decision.commit.api

    @property
    def key(self) -> PullKey:
        return self.api.repository.id, self.pull.number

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
        is_unfinished = not (self.decision.report.is_final and self.decision.reading.results)
        if self.record.comment_written and is_unfinished:
            self.look_again(self.record.comment_written)
