"""Puts results into the history, and takes out what bears on a commit. Each function is one transaction."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

import sqlalchemy as sa

from bot.features.retest.policy import Plan, Situation
from bot.history.outages import SHOWN_AS_OUTAGE, outage_marks, present_outage
from bot.history.policy import base, flaky, machines, reruns
from bot.history.policy.judge import History, Judgement, may_be_fault, present_failures
from bot.history.policy.next_results import follow_up, of_removed_jobs
from bot.history.records import Failure, Origin, Pass, failure_of, identity, precise_time, shortened
from bot.history.store import branches, failures, flakes, passes
from bot.hosts import named_machine
from bot.judge.consequences import mark_consequences
from bot.model import Job, Result, State, Verdict
from bot.store import pulls
from bot.store.tasks import Mark, Task, TaskKind

# Of one commit. History says nothing of its other causes and machines.
MOST_SIGNATURES = 20
MOST_MACHINES = 50


@dataclass(frozen=True, slots=True)
class Recorded:
    failed: list[Failure]  # new, or newly diagnosed
    followed: list[Failure]  # with a new next result

    @property
    def faults(self) -> set[str]:
        """The signatures whose outages may have begun or ended."""
        changed = [*self.failed, *self.followed]
        return {each.signature for each in changed if each.verdict is Verdict.INFRASTRUCTURE and each.signature}

    def marks(self, repository_id: int, delay: float) -> list[Mark]:
        """For the reviews that this calls for."""
        changed = [*self.failed, *self.followed]
        bears_on_incidents = bool(self.faults) or any(each.branch or machines.is_timeout(each) for each in changed)
        incidents = [Mark(Task(TaskKind.INCIDENTS, repository_id), delay)] * bears_on_incidents
        return outage_marks(repository_id, self.faults, delay) + incidents


def store_results(
    connection: sa.Connection, repository_id: int, origin: Origin, results: Sequence[Result], now: datetime
) -> Recorded:
    failed = _add_failures(connection, repository_id, origin, results, now)
    if origin.pull is not None:
        present = [result.job.id for result in results if result.job.state is State.FAILED]
        earlier = failures.awaiting_result(connection, repository_id, origin.pull, present)
    else:
        earlier = failures.unresolved(
            connection, repository_id, origin.branch or "", {identity(r.job)[1] for r in results}
        )
    followed = list(follow_up(earlier, results, origin, now))
    failures.amend(connection, repository_id, followed, *failures.NEXT_RESULT)
    for each in followed:
        if new := flaky.flakes_of(each):
            is_trusted = each.trusted or flakes.was_rerun_by_maintainer(connection, repository_id, each)
            flakes.add(connection, repository_id, [replace(flake, trusted=is_trusted) for flake in new])
    # Webhooks tell of passes too, but only those of Actions name the machine.
    placed = [each.job for each in results if each.job.state is State.PASSED and named_machine(each.job.host)]
    passes.add(connection, repository_id, [_pass(job, origin, now) for job in placed if job.finished])
    return Recorded(failed, followed)


def store_base_results(
    connection: sa.Connection, repository_id: int, sha: str, branch: str, results: Sequence[Result], now: datetime
) -> Recorded:
    started = min(filter(None, (each.job.started or each.job.finished for each in results)), default=None)
    branches.note(connection, repository_id, [branches.BranchCommit(sha, branch, precise_time(started, now))])
    origin = Origin(sha, branch=branch, position=branches.position(connection, repository_id, sha, branch))
    return store_results(connection, repository_id, origin, mark_consequences(results), now)


def end_removed_jobs(
    connection: sa.Connection, repository_id: int, sha: str, branch: str, results: Sequence[Result]
) -> list[Failure]:
    """`results` are all of a stored commit's. A job that was removed or renamed will never pass."""
    earlier = failures.unresolved(connection, repository_id, branch, {identity(each.job)[1] for each in results})
    removed = list(of_removed_jobs(earlier, results, sha, branches.position(connection, repository_id, sha, branch)))
    failures.amend(connection, repository_id, removed, *failures.NEXT_RESULT)
    return removed


def affected_pulls(
    connection: sa.Connection, repository_id: int, branch: str, recorded: Recorded, now: datetime
) -> set[int]:
    """The pull requests whose comments change with what was recorded on their base."""
    if not (names := {each.name for each in (*recorded.failed, *recorded.followed)}):
        return set()
    current = failures.current(connection, repository_id, failures.is_in_jobs(names), branch)
    on_base = failures.on_base(connection, repository_id, branch, {each.name for each in current}, now - base.MAX_AGE)
    was_long_red = {each.identity for each in recorded.followed if now - each.ended > base.LONG_RED}
    changed_errors = {error for each in (*recorded.failed, *recorded.followed) for error in each.errors}
    heads = pulls.at_heads(connection, repository_id, {each.sha for each in current})

    def is_changed(failure: Failure, number: int) -> bool:
        found = base.compare(failure, failure.began, on_base.get(failure.identity, ())).attribution
        # Of two pull requests that share a job, only the first one's attribution is stored.
        is_stale = bool(failure.evidence) and (found is not failure.attribution or number != failure.pull)
        is_partly_its = found is None and not failure.errors.isdisjoint(changed_errors)
        return is_stale or is_partly_its or failure.identity in was_long_red

    shown = ((each, pull.number) for each in current for pull in heads.get(each.sha, ()) if pull.base == branch)
    return {number for each, number in shown if is_changed(each, number)}


def load_history(
    connection: sa.Connection, repository_id: int, origin: Origin, branch: str, results: Sequence[Result], now: datetime
) -> History:
    """`branch` is the pull request's base."""
    assert origin.pull is not None
    present = present_failures(results, origin, now).values()
    if not present:
        return History(now)
    scope, own = (connection, repository_id), failures.of_pull(connection, repository_id, origin.pull)
    names = {each.name for each in present}
    findings = {f.signature for each in present if len(each.findings) <= flaky.MOST_FINDINGS for f in each.evidence}
    stopped = [each for each in present if each.verdict is Verdict.INFRASTRUCTURE]
    timed_out = [each for each in present if machines.is_timeout(each)]
    doubted = {each.job.id for each in results if may_be_fault(each)}
    signatures = _signatures([*stopped, *(each for each in present if each.job_id in doubted)])
    faults = {each: failures.faults(*scope, each, now - reruns.FAULT_WINDOW) for each in signatures}
    unknown = _signatures(each for each in present if each.verdict is Verdict.UNKNOWN)
    hosts = sorted({host for each in stopped + timed_out if (host := named_machine(each.host))})[:MOST_MACHINES]
    elsewhere = passes.not_on({each.sha for each in own})
    repeated = [
        each
        for each in stopped
        if reruns.lone_repeats(each, own, ()) or reruns.old_faults(each, faults.get(each.signature or "", ()), None)
    ]
    on_base = failures.on_base(*scope, branch, names, now - base.MAX_AGE)
    return History(
        now,
        own,
        base=on_base,
        red_since=failures.red_since(*scope, branch, names) if on_base else {},
        flakes=flakes.by_finding(*scope, now - flaky.WINDOW, findings) if findings else {},
        faults=faults,
        unknowns={each: failures.settled_unknowns(*scope, each, now - reruns.RECORD_WINDOW) for each in unknown},
        outages={signature: present_outage(*scope, found, now) for signature, found in faults.items()},
        sicknesses={host: present_sickness(*scope, host, now) for host in hosts},
        passes={each.identity: passes.last_of(*scope, each.job, elsewhere) for each in repeated},
        usual_seconds={each.identity: passes.usual_seconds(*scope, each.job) for each in timed_out},
    )


def last_sickness(
    connection: sa.Connection, repository_id: int, host: str, since: datetime
) -> machines.Sickness | None:
    """Whether the machine was sick when it last ran a job."""
    jobs = failures.jobs_on_machine(connection, repository_id, host, since)
    if not (found := machines.find_sickness(host, jobs)):
        return None
    others = failures.with_signatures(connection, repository_id, _signatures(found.faults), found.faults[0].began)
    return machines.find_sickness(host, jobs, others)


def present_sickness(
    connection: sa.Connection, repository_id: int, host: str, now: datetime
) -> machines.Sickness | None:
    found = last_sickness(connection, repository_id, host, now - machines.WINDOW)
    return found if found and found.is_current(now) else None


def note_attributions(
    connection: sa.Connection, key: pulls.PullKey, judgement: Judgement, situation: Situation, plan: Plan
) -> set[str]:
    """Keep what the comment says, and return the signatures of the outages that this concerns."""
    own = [each for each in failures.of_commit(connection, key[0], judgement.sha) if each.pull == key[1]]
    changed = list(judgement.reattribute(own, situation, plan))
    failures.amend(connection, key[0], changed, "attribution")
    return {each.signature for each in changed if each.attribution in SHOWN_AS_OUTAGE and each.signature}


def _add_failures(
    connection: sa.Connection, repository_id: int, origin: Origin, results: Sequence[Result], now: datetime
) -> list[Failure]:
    # On a base branch an unread failure is kept too, since it is the job's latest result.
    failed = [each for each in results if each.job.state is State.FAILED and (each.diagnosis or origin.branch)]
    stored = {
        each.job_id: each for each in (failures.of_commit(connection, repository_id, origin.sha) if failed else ())
    }
    attempted = {(each.identity, each.event) for each in stored.values() if origin.branch or each.pull == origin.pull}
    owner = ("branch", "position", "trusted") if origin.branch else ("pull", "author")
    new, changed = [], []
    for result in failed:
        failure, before = failure_of(result, origin, now), stored.get(result.job.id)
        if before is None:
            if not (result.job.copied and (failure.identity, failure.event) in attempted):
                new.append(failure)
            continue
        if origin.pull and before.pull:  # a job that two pull requests share stays the first one's
            failure = replace(failure, pull=before.pull, author=before.author)
        if failure.verdict and _differ(failure, before, owner[0], "verdict", "signature", "rule", "errors"):
            changed.append(failure)
    failures.add(connection, repository_id, new)
    failures.amend(connection, repository_id, changed, *owner, *failures.DIAGNOSIS)
    return new + changed


def _signatures(found: Iterable[Failure]) -> list[str]:
    return sorted({each.signature for each in found if each.signature})[:MOST_SIGNATURES]


def _differ(one: Failure, other: Failure, *names: str) -> bool:
    return any(getattr(one, name) != getattr(other, name) for name in names)


def _pass(job: Job, origin: Origin, now: datetime) -> Pass:
    assert job.finished
    assert job.host
    _, workflow, name = identity(job)
    ended, seconds = precise_time(job.finished, now), (job.finished - (job.started or job.finished)).total_seconds()
    return Pass(origin.sha, name, job.finished, ended, workflow, shortened(job.host), job.url, seconds or None)
