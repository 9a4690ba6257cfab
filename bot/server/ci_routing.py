"""What one repository's CI events add to the history, and which tasks they make due: a few queries for a batch."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache, cached_property

from bot.ci.actions.client import Actions
from bot.ci.triggers import split_event
from bot.features.incidents import queries as incidents
from bot.github.events import CommitChanged, JobPassed
from bot.github.payloads import queued_pull
from bot.history.questions.base import FORGOTTEN
from bot.history.recording import note_requeue, review_marks
from bot.history.records import Pass, precise_time
from bot.history.store import branches, passes, sightings
from bot.model import Repository, State, named_machine
from bot.reconcile.configs import keeps_merge_check
from bot.settings.app import Settings
from bot.store import Connection, Mark, Priority, Task, TaskKind, pulls

BASE_PATIENCE = 20  # times the usual wait while a base branch's run goes on, since nobody is waiting for a comment

MOST_RUNS = 200  # of one commit
CiDelivery = tuple[str, CommitChanged | JobPassed]


def route_ci(connection: Connection, deliveries: Sequence[CiDelivery], settings: Settings) -> list[Mark]:
    router = _Router(connection, deliveries[-1][1].repository, settings)
    changes = [(delivery, event) for delivery, event in deliveries if isinstance(event, CommitChanged)]
    return [*router.passes([event.passed for _, event in deliveries if event.passed]), *router.changes(changes)]


class _Router:
    def __init__(self, connection: Connection, repository: Repository, settings: Settings) -> None:
        self._connection, self._repository, self._settings = connection, repository, settings
        self._now = datetime.now(UTC)
        self._is_base = cache(lambda branch: pulls.is_base(connection, repository, branch))
        self._record = cache(lambda number: pulls.get(connection, (repository.id, number)))

    def passes(self, new: list[Pass]) -> Iterator[Mark]:
        if not new:
            return
        new = [_as_its_failures_are_named(each) for each in new]
        passes.add(self._connection, self._repository.id, new)
        if incidents.is_any_sick(self._connection, self._repository.id, {each.host for each in new if each.host}):
            yield Mark(Task(TaskKind.INCIDENTS, self._repository.id), self._settings.settle_seconds)
        for record in pulls.awaiting(self._connection, self._repository.id):
            awaited = {name for _, name in record.awaited or ()}
            if any(each.name in awaited and each.sha != record.sha for each in new):
                yield Mark(Task.pull(self._repository.id, record.number), self._settings.settle_seconds)

    def changes(self, deliveries: list[tuple[str, CommitChanged]]) -> Iterator[Mark]:
        if not deliveries:
            return
        repository, settings, events = self._repository, self._settings, [event for _, event in deliveries]
        heads = pulls.at_heads(self._connection, repository.id, {event.sha for event in events})
        places = self._places(events)
        passes.name_runs(self._connection, repository.id, {e.run: e.workflow for e in events if e.run and e.workflow})
        for sha, records in heads.items():
            for record in records:
                self._note_heard(record, [event for event in events if event.sha == sha])
        for delivery, event in deliveries:
            failed, own = event.state is State.FAILED, places[event.sha].values()
            delay = settings.progress_seconds if event.is_progress and not failed else settings.settle_seconds
            matters = failed or (event.state is not State.RUNNING and self._keeps_merge_check)
            # A failure may have to take back a green check.
            priority = Priority.URGENT if failed and self._keeps_merge_check else Priority.NORMAL
            for record in heads.get(event.sha, ()):
                task = Task.pull(repository.id, record.number)
                if event.failed_job and record.comment_causes and not self._keeps_merge_check:
                    job = Task(TaskKind.JOB, repository.id, f"{record.number}:{event.sha}:{event.failed_job}")
                    yield from (Mark(job, delay, delivery), Mark(task, settings.progress_seconds, delivery))
                elif matters or record.tracked:
                    yield Mark(task, delay, delivery, priority)
            queued = [place.queued for place in own if place.queued and (matters or self._changes_queue(event, place))]
            yield from (Mark(Task.pull(repository.id, number), delay, delivery, priority) for number in queued)
            for place in own:
                if place.queued and event.passed:
                    passed = _as_its_failures_are_named(event.passed)
                    cured = note_requeue(self._connection, repository.id, place.queued, passed)
                    yield from review_marks(repository.id, cured, settings.settle_seconds)
                if not place.queued and self._changes_base(event, place):
                    wait = settings.settle_seconds * (BASE_PATIENCE if event.is_progress else 1)
                    yield Mark(Task.base(repository.id, event.sha, place.branch), wait, delivery, Priority.BACKGROUND)
            is_placed = event.sha in heads or any(
                each.queued or each.branch == repository.default_branch for each in own
            )
            if (failed or (matters and not event.is_progress)) and not is_placed:
                yield Mark(Task(TaskKind.COMMIT, repository.id, f"{event.sha}:{event.branch or ''}"), delay, delivery)

    def _note_heard(self, record: pulls.PullRecord, events: list[CommitChanged]) -> None:
        changes: dict[str, object] = {"silent_since": None} if record.silent_since else {}
        ended = [each for each in events if each.ended_run and (record.tracked or each.state is State.FAILED)]
        if runs := [[each.sha, *each.ended_run] for each in ended if each.ended_run]:
            known = [list(each) for each in record.ended_runs or () if each[0] == record.sha]
            changes["ended_runs"] = sorted(known + [each for each in runs if each not in known])[-MOST_RUNS:]
        if changes:
            pulls.update(self._connection, (self._repository.id, record.number), **changes)

    def _places(self, events: list[CommitChanged]) -> dict[str, dict[str, branches.BranchCommit]]:
        """The repository's own branches that each commit is known to be on, now that these events have come."""
        shas = {event.sha for event in events}
        known = branches.with_shas(self._connection, self._repository.id, shas)
        places = {sha: {each.branch: each for each in known.get(sha, ())} for sha in shas}
        for event in events:
            if event.branch:
                position, before = precise_time(event.began, self._now), places[event.sha].get(event.branch)
                place = before or branches.BranchCommit(
                    event.sha, event.branch, position, queued=queued_pull(event.branch)
                )
                places[event.sha][event.branch] = replace(place, position=min(position, place.position))
        for sha in {event.sha for event in events if event.state is State.FAILED}:
            places[sha] = {branch: replace(place, failed=True) for branch, place in places[sha].items()}
        changed = [each for sha in shas for each in places[sha].values() if each not in known.get(sha, ())]
        branches.note(self._connection, self._repository.id, changed)
        return places

    def _changes_queue(self, event: CommitChanged, place: branches.BranchCommit) -> bool:
        return self._keeps_merge_check or self._record(place.queued).queue_sha not in (None, event.sha)

    @cached_property
    def _keeps_merge_check(self) -> bool:
        return keeps_merge_check(self._connection, self._repository.id)

    def _changes_base(self, event: CommitChanged, place: branches.BranchCommit) -> bool:
        """A pass matters only where there is a failure for it to end."""
        if event.state is State.FAILED:
            return self._is_base(place.branch)
        if event.state is not State.PASSED:
            return False
        red = [(workflow, name) for branch, workflow, name in self._red if branch == place.branch]
        if event.workflow is None:  # one job, whose run may go on for hours
            return event.passed is not None and any(name == event.passed.name for _, name in red)
        is_red = any(workflow == event.workflow for workflow, _ in red)
        return is_red or (place.failed and self._is_base(place.branch))

    @cached_property
    def _red(self) -> list[tuple[str, str, str]]:
        """The branch, workflow and name of each job that is failing."""
        jobs = sightings.red_jobs(self._connection, self._repository.id, self._now - FORGOTTEN)
        return [(branch, workflow if system == Actions.name else "", name) for branch, system, workflow, name in jobs]


def _as_its_failures_are_named(passed: Pass) -> Pass:
    name, host = passed.name if passed.run else split_event(passed.name)[0], named_machine(passed.host)
    return passed if (name, host) == (passed.name, passed.host) else replace(passed, name=name, host=host)
