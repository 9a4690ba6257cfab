"""Stands in for GitHub, the task queue and the clock. The history and every decision are the server's own."""

import heapq
import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import partial
from random import Random

import sqlalchemy as sa

from bot.config import Config
from bot.demo.month.project import MACHINES, MINUTES, NIGHTLY, Code, Project, Truth
from bot.features.incidents.review import review_incidents
from bot.features.known_issues.policy import Change, KnownIssue, cover, find_matches
from bot.features.merge_check.policy import MergeContext, judge_merge
from bot.features.retest import queries as retests
from bot.features.retest.policy import Situation, plan_retests
from bot.features.retest.reruns import AUTOMATIC, Rerun, RerunState
from bot.history.outages import review_outage
from bot.history.policy.judge import judge
from bot.history.recording import (
    Recorded,
    affected_pulls,
    load_history,
    note_attributions,
    store_base_results,
    store_results,
)
from bot.history.records import Origin, Pass
from bot.history.repeats import RepeatFinder
from bot.history.store import branches, passes
from bot.judge.changes import ChangedFiles
from bot.model import Job, Repository, RerunScope, Result, State
from bot.store import pulls, repositories

REPOSITORY = Repository(1, "acme/widgets", "https://github.example.com/acme/widgets", False, "main")
DAYS = 30
AUTHORS = 40
RECHECK = timedelta(hours=1)  # for incidents; the server's is shorter, which would only slow the month down
FORK_SHARE = 0.3
CONFIG = Config(auto_retest=True, merge_check=("*",))
RETRY_SHARE = 0.7  # of flaky failures, which their authors rerun


@dataclass(eq=False)
class SimulatedRun:
    sha: str
    code: Code
    event: str
    pull: int | None = None
    is_fork: bool = False
    results: dict[str, Result] = field(default_factory=dict)
    truths: dict[str, list[Truth | None]] = field(default_factory=dict)  # of each job's attempts
    reruns: list[Rerun] = field(default_factory=list)
    judged: list[list[Result]] = field(default_factory=list)  # each state of the comment
    checks: list[State] = field(default_factory=list)  # and of the merge check, with every job required

    @property
    def is_finished(self) -> bool:
        return all(each.job.state is not State.RUNNING for each in self.results.values())


class Month:
    def __init__(
        self,
        connection: sa.Connection,
        end: datetime,
        *,
        seed: int,
        pull_requests: int,
        issues: Sequence[KnownIssue] = (),
    ) -> None:
        self._issues = issues
        self.runs: list[SimulatedRun] = []
        self._connection, self._random, self._end = connection, Random(seed), end
        self._now = end - timedelta(days=DAYS)
        self._project = Project(self._random, self._now, end)
        self._agenda: list[tuple[datetime, int, Callable[[], None]]] = []
        self._serial = itertools.count(1)
        self._heads: dict[int, SimulatedRun] = {}
        self._awaiting: dict[int, set[str]] = {}
        self._watches: dict[str, datetime | None] = {}
        self._tip = ""
        self._review_at: datetime | None = None
        for number in range(1, pull_requests + 1):
            is_fork = self._random.random() < FORK_SHARE
            self._at(self._project.working_moment(), partial(self._push, number, is_fork))
        turns = [moment for span in self._project.breakages.values() for moment in (span.start, span.end)]
        for moment in [self._now, *turns, *(self._project.working_moment() for _ in range(pull_requests // 5))]:
            self._at(moment, self._merge)
        for day in range(1, DAYS + 1):
            self._at(self._now.replace(hour=2, minute=0) + timedelta(days=day), self._night)

    def play(self) -> None:
        repositories.save(self._connection, [REPOSITORY])
        while self._agenda and self._agenda[0][0] < self._end:
            self._now, _, happen = heapq.heappop(self._agenda)
            happen()

    def _at(self, moment: datetime, happen: Callable[[], None]) -> None:
        heapq.heappush(self._agenda, (moment, next(self._serial), happen))

    def _hours_on(self, least: float, most: float) -> datetime:
        return self._now + timedelta(hours=self._random.uniform(least, most))

    # People

    def _push(self, number: int, is_fork: bool) -> None:
        code = self._project.change_at(self._now, len(self.runs))
        run = self._heads[number] = SimulatedRun(
            self._random.randbytes(20).hex(), code, "pull_request", number, is_fork
        )
        self.runs.append(run)
        pulls.update(self._connection, (REPOSITORY.id, number), sha=run.sha, base="main")
        self._start(run, MINUTES)
        if code.bugs or code.inherited or self._random.random() < 0.4:
            self._at(self._hours_on(2, 8), partial(self._push, number, is_fork))
        else:
            self._at(self._hours_on(4, 24), partial(self._close, number))

    def _close(self, number: int) -> None:
        del self._heads[number]
        pulls.update(self._connection, (REPOSITORY.id, number), sha=None)

    def _merge(self) -> None:
        self._tip = self._random.randbytes(20).hex()
        branches.note(self._connection, REPOSITORY.id, [branches.BranchCommit(self._tip, "main", self._now)])
        self._start(SimulatedRun(self._tip, self._project.base_at(self._now), "push"), MINUTES)

    def _night(self) -> None:
        self._start(SimulatedRun(self._tip, self._project.base_at(self._now), "schedule"), [NIGHTLY])

    def _retry_flake(self, run: SimulatedRun, job: Job) -> None:
        if run.is_finished and run.results[job.name].job.id == job.id:
            self._rerun(run, [Rerun(job.id, job.key, job.run, "comment", self._now)])

    # CI

    def _start(self, run: SimulatedRun, names: Iterable[str]) -> None:
        for name in names:
            job_id, host = str(next(self._serial)), self._random.choice(MACHINES)
            url, workflow = f"{REPOSITORY.url}/runs/{job_id}", "Nightly" if name == NIGHTLY else "CI"
            attempt = len(run.truths.setdefault(name, [])) + 1
            job = Job("GitHub Actions", job_id, name, State.RUNNING, url, workflow, run.event, attempt, run.sha)
            job = replace(job, rerun_scope=RerunScope.ONE_OR_ALL, host=host, started=self._now)
            run.results[name] = Result(job)
            truth, diagnosis = self._project.attempt(run.code, name, host, self._now) or (None, None)
            minutes = MINUTES.get(name, 50) * self._random.uniform(
                *((0.1, 0.8) if truth is Truth.FAULT else (0.8, 1.2))
            )
            job = replace(
                job, state=State.FAILED if truth else State.PASSED, finished=self._now + timedelta(minutes=minutes)
            )
            result = Result(job, diagnosis and replace(diagnosis, host=host))
            self._at(self._now + timedelta(minutes=minutes), partial(self._finish, run, result, truth))

    def _finish(self, run: SimulatedRun, result: Result, truth: Truth | None) -> None:
        job = result.job
        run.results[job.name] = result
        run.truths[job.name].append(truth)
        if truth is None:
            passed = Pass(run.sha, job.name, self._now, self._now, job.workflow, job.host, job.url)
            passes.add(self._connection, REPOSITORY.id, [passed])
            self._wake(number for number, names in self._awaiting.items() if job.name in names and number != run.pull)
        elif truth is Truth.FLAKE and run.pull and self._random.random() < RETRY_SHARE:
            self._at(self._hours_on(0.7, 1.5), partial(self._retry_flake, run, job))
        if run.pull is None and (truth or run.is_finished):
            self._record_base(run)
        elif truth or (run.judged and run.is_finished):
            self._reconcile(run)

    def _rerun(self, run: SimulatedRun, reruns: list[Rerun]) -> None:
        started = [replace(each, state=RerunState.STARTED) for each in reruns]
        retests.claim_reruns(self._connection, REPOSITORY.id, run.sha, started)
        run.reruns += started
        ids = {each.job_id for each in started}
        self._start(run, [name for name, result in run.results.items() if result.job.id in ids])

    # The bot

    def _reconcile(self, run: SimulatedRun) -> None:
        if run.pull is None or self._heads.get(run.pull) is not run:
            return
        scope = self._connection, REPOSITORY.id
        origin = Origin(run.sha, run.pull, trusted=not run.is_fork, author=f"author {run.pull % AUTHORS}")
        results = [replace(each, job=replace(each.job, run_finished=run.is_finished)) for each in run.results.values()]
        recorded = store_results(*scope, origin, results, self._now)
        history = replace(load_history(*scope, origin, "main", results, self._now), changed_files=run.code.files)
        judgement = judge(results, origin, history)
        if any(matches := find_matches(judgement.results, self._issues)):
            finder, change = RepeatFinder(*scope, run.sha, run.pull, results), Change(ChangedFiles(run.code.files))
            judgement.results[:] = [
                cover(result, found, change, finder.of(result, self._now), keeps_check=True)
                for result, found in zip(judgement.results, matches, strict=True)
            ]
        situation = Situation(judgement.results, run.reruns, self._now)
        plan = plan_retests(situation, [], CONFIG)
        for order in plan.orders:
            assert order.requests == (AUTOMATIC,)
            self._rerun(run, order.reruns(self._now))
        situation = Situation(judgement.results, run.reruns, self._now)
        run.judged.append(judgement.results)
        due = situation.rerunning | {job.id for job in plan.upcoming}
        run.checks.append(judge_merge(judgement.results, CONFIG, MergeContext(due)).state)
        outages = note_attributions(self._connection, (REPOSITORY.id, run.pull), judgement, situation, plan)
        self._awaiting.pop(run.pull, None)
        if judgement.awaited:
            self._awaiting[run.pull] = {name for _, _, name in judgement.awaited}
        self._review(recorded, outages)

    def _record_base(self, run: SimulatedRun) -> None:
        scope = self._connection, REPOSITORY.id
        recorded = store_base_results(*scope, run.sha, "main", list(run.results.values()), self._now)
        self._wake(affected_pulls(*scope, "main", recorded, self._now))
        self._review(recorded, set())

    def _review(self, recorded: Recorded, outages: set[str]) -> None:
        for signature in sorted(recorded.faults | outages):
            self._watch_at(self._now, signature)
        if recorded.marks(REPOSITORY.id, 0):
            self._review_incidents_at(self._now)

    def _review_incidents_at(self, moment: datetime) -> None:
        def review() -> None:
            if self._review_at == moment:
                self._review_at = None
                if review_incidents(self._connection, REPOSITORY, Config(), self._now)[1]:
                    self._review_incidents_at(self._now + RECHECK)

        self._review_at = moment
        self._at(moment, review)

    def _watch_at(self, moment: datetime, signature: str) -> None:
        def watch() -> None:
            if self._watches[signature] == moment:  # the queue, too, keeps one run of a task waiting
                self._watches[signature] = None
                found = review_outage(self._connection, REPOSITORY.id, signature, self._now)
                self._wake(found.wake)
                if found.again_at:
                    self._watch_at(max(found.again_at, self._now + timedelta(seconds=1)), signature)

        self._watches[signature] = moment
        self._at(moment, watch)

    def _wake(self, numbers: Iterable[int]) -> None:
        for number in sorted(self._heads.keys() & set(numbers)):
            self._at(self._now, partial(self._reconcile, self._heads[number]))
