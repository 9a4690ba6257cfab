"""Stands in for the people and their CI."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from random import Random

import sqlalchemy as sa

from bot.demo.month.project import MACHINES, MINUTES, NIGHTLY, Code, Project, Truth
from bot.demo.month.stories import Scene, Story, scenes
from bot.demo.month.triage import Triage
from bot.demo.month.world import REPOSITORY, Agenda, SimulatedRun
from bot.features.known_issues.policy import KnownIssue
from bot.features.retest import queries as retests
from bot.features.retest.reruns import Rerun, RerunState
from bot.history.store import branches
from bot.judge import Result
from bot.model import QUEUE_EVENT, Diagnosis, Job, RerunScope, State
from bot.store import pulls, repositories

DAYS = 30
FORK_SHARE = 0.3
RETRY_SHARE = 0.7  # of flaky failures, which their authors rerun
SCENE_MINUTES = 4  # that each job of a story takes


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
        self.runs: list[SimulatedRun] = []
        self._connection, self._random, self._end = connection, Random(seed), end
        self._agenda = Agenda(start := end - timedelta(days=DAYS))
        self._project = Project(self._random, start, end)
        self._triage = Triage(connection, self._agenda, issues, self._rerun)
        self._job_ids = itertools.count(1)
        self._tip = ""
        for number in range(1, pull_requests + 1):
            is_fork = self._random.random() < FORK_SHARE
            self._agenda.at(self._project.working_moment(), partial(self._push, number, is_fork))
        turns = [moment for span in self._project.breakages.values() for moment in (span.start, span.end)]
        for moment in [start, *turns, *(self._project.working_moment() for _ in range(pull_requests // 5))]:
            self._agenda.at(moment, self._merge)
        for day in range(1, DAYS + 1):
            self._agenda.at(start.replace(hour=2, minute=0) + timedelta(days=day), self._night)
        beginnings = {story: start + timedelta(days=5 * turn) for turn, story in enumerate(Story, 1)}
        for number, scene in enumerate(scenes(), pull_requests + 1):
            self._agenda.at(
                beginnings[scene.story] + timedelta(minutes=scene.minute), partial(self._act, number, scene)
            )

    def play(self) -> None:
        repositories.save(self._connection, [REPOSITORY])
        self._agenda.play_until(self._end)

    @property
    def _now(self) -> datetime:
        return self._agenda.now

    def _hours_on(self, least: float, most: float) -> datetime:
        return self._now + timedelta(hours=self._random.uniform(least, most))

    # People

    def _push(self, number: int, is_fork: bool) -> None:
        code = self._project.change_at(self._now, len(self.runs))
        self._start(self._new_head(number, code, "pull_request", is_fork), MINUTES)
        if code.bugs or code.inherited or self._random.random() < 0.4:
            self._agenda.at(self._hours_on(2, 8), partial(self._push, number, is_fork))
        else:
            self._agenda.at(self._hours_on(4, 24), partial(self._close, number))

    def _act(self, number: int, scene: Scene) -> None:
        event = QUEUE_EVENT if scene.is_queued else "pull_request"
        self._start(self._new_head(number, Code(None, files=scene.files), event, scene.is_fork, scene), scene.attempts)

    def _new_head(self, number: int, code: Code, event: str, is_fork: bool, scene: Scene | None = None) -> SimulatedRun:
        run = SimulatedRun(self._random.randbytes(20).hex(), code, event, number, is_fork, scene)
        self._triage.heads[number] = run
        self.runs.append(run)
        pulls.update(self._connection, (REPOSITORY.id, number), sha=run.sha, base="main")
        return run

    def _close(self, number: int) -> None:
        del self._triage.heads[number]
        pulls.update(self._connection, (REPOSITORY.id, number), sha=None)

    def _merge(self) -> None:
        self._tip = self._random.randbytes(20).hex()
        branches.note(self._connection, REPOSITORY.id, [branches.BranchCommit(self._tip, "main", self._now)])
        self._start(SimulatedRun(self._tip, self._project.base_at(self._now), "push"), MINUTES)

    def _night(self) -> None:
        self._start(SimulatedRun(self._tip, self._project.base_at(self._now), "schedule"), [NIGHTLY])

    def _retry(self, run: SimulatedRun, job: Job) -> None:
        if run.pull and run.scene and run.scene.is_queued:  # which makes a new commit
            self._act(run.pull, replace(run.scene, attempts={job.name: run.scene.attempts[job.name][1:]}))
        elif run.is_finished and run.results[job.name].job.id == job.id:
            self._rerun(run, [Rerun(job.id, job.key, job.run, "comment", self._now)])

    # CI

    def _start(self, run: SimulatedRun, names: Iterable[str]) -> None:
        for name in names:
            job_id, attempt = str(next(self._job_ids)), len(run.truths.setdefault(name, [])) + 1
            host, truth, diagnosis, minutes = self._outcome(run, name, attempt)
            job = Job(
                *("GitHub Actions", job_id, name, State.RUNNING, f"{REPOSITORY.url}/runs/{job_id}"),
                workflow="Nightly" if name == NIGHTLY else "CI",
                event=run.event,
                attempt=attempt,
                run="" if run.event == QUEUE_EVENT else run.sha,
                rerun_scope=RerunScope.ONE_OR_ALL,
                host=host,
                started=self._now,
            )
            run.results[name] = Result(job)
            end = self._now + timedelta(minutes=minutes)
            job = replace(job, state=State.FAILED if truth else State.PASSED, finished=end)
            self._agenda.at(
                end, partial(self._finish, run, Result(job, diagnosis and replace(diagnosis, host=host)), truth)
            )

    def _outcome(
        self, run: SimulatedRun, name: str, attempt: int
    ) -> tuple[str | None, Truth | None, Diagnosis | None, float]:
        """Return the attempt's machine, why it fails, the reading of its log, and its minutes."""
        if run.scene:
            planned = run.scene.attempts[name][attempt - 1]
            return planned.host, Truth.STORY if planned.log else None, planned.diagnosis, SCENE_MINUTES
        host = self._random.choice(MACHINES)
        truth, diagnosis = self._project.attempt(run.code, name, host, self._now) or (None, None)
        share = self._random.uniform(0.1, 0.8) if truth is Truth.FAULT else self._random.uniform(0.8, 1.2)
        return host, truth, diagnosis, MINUTES.get(name, 50) * share

    def _finish(self, run: SimulatedRun, result: Result, truth: Truth | None) -> None:
        job = result.job
        run.results[job.name] = result
        run.truths[job.name].append(truth)
        has_attempts_left = run.scene and job.attempt < len(run.scene.attempts[job.name])
        if truth is None:
            self._triage.hear_of_pass(run, job)
        elif has_attempts_left or (truth is Truth.FLAKE and run.pull and self._random.random() < RETRY_SHARE):
            self._agenda.at(self._hours_on(0.7, 1.5), partial(self._retry, run, job))
        if run.pull is None and (truth or run.is_finished):
            self._triage.record_base(run)
        elif truth or (run.judged and run.is_finished):
            self._triage.reconcile(run)

    def _rerun(self, run: SimulatedRun, reruns: list[Rerun]) -> None:
        started = [replace(rerun, state=RerunState.STARTED) for rerun in reruns]
        retests.claim_reruns(self._connection, REPOSITORY.id, run.sha, started)
        run.reruns += started
        ids = {rerun.job_id for rerun in started}
        self._start(run, [name for name, result in run.results.items() if result.job.id in ids])
