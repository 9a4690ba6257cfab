"""What to do about a pull request at one moment, and what to say about it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property

from bot.ci.protocol import Commit
from bot.model import Sentence
from bot.server.diagnoser import Reading
from bot.triage.report import Report, build_report
from bot.triage.requests import Request, RequestState
from bot.triage.reruns import PATIENCE, Rerun, RerunState
from bot.triage.retest import LONGEST_WAIT, Plan, Situation, plan_retests
from bot.triage.retest_notes import retest_notes


@dataclass(frozen=True)
class Decision:
    commit: Commit
    reading: Reading
    requests: Sequence[Request]  # on the head commit
    reruns: Sequence[Rerun]
    notes: Sequence[Sentence]
    now: datetime

    @cached_property
    def situation(self) -> Situation:
        return Situation(self.reading.results, self.reruns, self.now)

    @cached_property
    def plan(self) -> Plan:
        return plan_retests(self.situation, self.requests, self.commit.config)

    @property
    def as_if_sent(self) -> "Decision":
        intended = [rerun for order in self.plan.orders for rerun in order.reruns(self.now)]
        return replace(self, reruns=[*self.reruns, *(replace(each, state=RerunState.STARTED) for each in intended)])

    @cached_property
    def report(self) -> Report:
        assert self.commit.pull
        notes = retest_notes(self.situation, self.plan, self._advanced, self.commit.config)
        return build_report(
            self.commit.api.repository,
            self.commit.pull,
            self.reading.results,
            earlier=self.reading.earlier,
            rerunning=self.situation.rerunning,
            notes=[*notes, *self.notes],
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
