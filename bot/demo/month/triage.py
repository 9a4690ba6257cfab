"""The bot's part of the month: the server's own history and decisions, with the agenda for its task queue."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial

import sqlalchemy as sa

from bot.config import Config
from bot.demo.month.world import REPOSITORY, Agenda, SimulatedRun
from bot.features.incidents.review import review_incidents
from bot.features.known_issues.evidence import with_known_issues
from bot.features.known_issues.policy import KnownIssue, find_matches
from bot.features.merge_check.policy import MergeContext, judge_merge
from bot.features.retest.policy import Restraint, Situation, plan_retests
from bot.features.retest.reruns import Rerun
from bot.history import recording
from bot.history.records import Origin, Pass
from bot.history.review import review_base, review_cause
from bot.history.store import passes
from bot.judge import Change, ChangedFiles, Result, with_evidence
from bot.model import QUEUE_EVENT, Job
from bot.store import Mark, Task, TaskKind

CONFIG = Config(auto_retest=True, merge_check=("*",))
AUTHORS = 40
RECHECK = timedelta(hours=1)  # for incidents; the server's is shorter, which would only slow the month down


class Triage:
    def __init__(
        self,
        connection: sa.Connection,
        agenda: Agenda,
        issues: Sequence[KnownIssue],
        rerun: Callable[[SimulatedRun, list[Rerun]], None],
    ) -> None:
        self.heads: dict[int, SimulatedRun] = {}
        self._scope, self._agenda, self._issues, self._rerun = (connection, REPOSITORY.id), agenda, issues, rerun
        self._awaiting: dict[int, set[str]] = {}
        self._due: dict[Task, datetime] = {}

    def hear_of_pass(self, run: SimulatedRun, job: Job) -> None:
        now, seconds = self._agenda.now, (self._agenda.now - (job.started or self._agenda.now)).total_seconds()
        passed = Pass(run.sha, job.name, now, now, job.workflow, job.host, job.url, seconds)
        passes.add(*self._scope, [passed])
        if run.pull and run.event == QUEUE_EVENT:
            recording.note_requeue(*self._scope, run.pull, passed)
        self._wake(number for number, names in self._awaiting.items() if job.name in names and number != run.pull)

    def record_base(self, run: SimulatedRun) -> None:
        changed = recording.store_base_results(*self._scope, run.sha, "main", [*run.results.values()], self._agenda.now)
        self._wake(review_base(*self._scope, "main", {sighting.name for sighting in changed}, self._agenda.now))
        self._schedule(recording.review_marks(REPOSITORY.id, changed, 0))

    def reconcile(self, run: SimulatedRun) -> None:
        if run.pull is None or self.heads.get(run.pull) is not run:
            return
        results, now = self._judged(run, run.pull), self._agenda.now
        plan = plan_retests(Situation(results, run.reruns, now), [], CONFIG)
        for order in plan.orders:
            self._rerun(run, order.reruns(now))
        rerunning = Situation(results, run.reruns, now).rerunning
        run.judged.append(results)
        run.checks.append(
            judge_merge(results, CONFIG, MergeContext(rerunning | {job.id for job in plan.upcoming})).state
        )
        shown = [result for result in results if result.job.id not in rerunning]
        held = {job.id for job in plan.restrained[Restraint.HELD] if job.run_finished}
        noted = recording.note_judgements(self._scope[0], (REPOSITORY.id, run.pull), run.sha, shown, held)
        self._schedule(recording.review_marks(REPOSITORY.id, noted, 0))
        self._awaiting[run.pull] = {result.job.name for result in results if result.evidence.past.awaits_pass}

    def _judged(self, run: SimulatedRun, number: int) -> list[Result]:
        origin, now = (
            Origin(run.sha, number, trusted=not run.is_fork, author=f"author {number % AUTHORS}"),
            self._agenda.now,
        )
        results = [
            replace(result, job=replace(result.job, run_finished=run.is_finished)) for result in run.results.values()
        ]
        changed = recording.store_results(*self._scope, origin, results, now)
        self._schedule(recording.review_marks(REPOSITORY.id, changed, 0))
        results = recording.with_pasts(*self._scope, origin, "main", results, now)
        results = with_evidence(results, Change(ChangedFiles(run.code.files), is_fork=run.is_fork), {})
        if not (matches := find_matches(results, self._issues)):
            return results
        return with_known_issues(
            self._scope[0], (REPOSITORY.id, number), run.sha, results, matches, now, keeps_check=True
        )

    def _schedule(self, marks: Iterable[Mark]) -> None:
        for mark in marks:
            self._run_at(self._agenda.now, mark.task)

    def _run_at(self, moment: datetime, task: Task) -> None:
        def run() -> None:
            if self._due.get(task) == moment:  # the queue, too, keeps one run of a task waiting
                del self._due[task]
                if again_at := self._review(task):
                    self._run_at(max(again_at, moment + timedelta(seconds=1)), task)

        self._due[task] = moment
        self._agenda.at(moment, run)

    def _review(self, task: Task) -> datetime | None:
        now = self._agenda.now
        if task.kind is TaskKind.INCIDENTS:
            return now + RECHECK if review_incidents(self._scope[0], REPOSITORY, Config(), now)[1] else None
        wake, again_at = review_cause(*self._scope, task.subject, now)
        self._wake(wake)
        return again_at

    def _wake(self, numbers: Iterable[int]) -> None:
        for number in sorted(self.heads.keys() & set(numbers)):
            self._agenda.at(self._agenda.now, partial(self.reconcile, self.heads[number]))
