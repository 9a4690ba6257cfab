"""Looks through a repository's history for trouble, and keeps its incidents up to date."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

import sqlalchemy as sa

from bot.config import Config
from bot.features.incidents import policy
from bot.features.incidents import queries as incidents
from bot.features.incidents.policy import Incident, IncidentKind, Suspects, Trouble
from bot.features.known_issues import queries as known_issues
from bot.features.merge_check.policy import mark_ignored
from bot.history.outages import present_outage
from bot.history.policy import base, flaky, machines, outages, reruns
from bot.history.recording import present_sickness
from bot.history.records import Failure
from bot.history.store import branches, failures, flakes, passes
from bot.judge.corrections import apply_corrections
from bot.model import Diagnosis, Repository, Result, Verdict
from bot.store import pulls

RECHECK = timedelta(minutes=5)  # since trouble can end, or be confirmed, by time alone
RECENT = max(kind.relapse_window for kind in IncidentKind)


def review_incidents(
    connection: sa.Connection, repository: Repository, config: Config, now: datetime
) -> tuple[list[Incident], datetime | None]:
    """The open and recent incidents, and when to look again."""
    troubles = list(_TroubleFinder(connection, repository, config, now).find())
    found = policy.advance(incidents.since(connection, repository.id, now - RECENT), troubles, now)
    incidents.save(connection, repository.id, found)
    return found, now + RECHECK if troubles or not all(each.ended for each in found) else None


def find_suspects(connection: sa.Connection, repository_id: int, first: Failure) -> Suspects:
    """`first` is a job's first failure on a base branch since it last passed there."""
    assert first.branch
    earlier = passes.on(branches.shas_until(repository_id, first.branch, first.position))
    if not (last_pass := passes.last_of(connection, repository_id, first.job, earlier)):
        return Suspects(None, first.sha, first.suspects)
    start = branches.position(connection, repository_id, last_pass.sha, first.branch)
    later = branches.after(connection, repository_id, first.branch, start)
    between = tuple(each.sha for each in later if each.position <= first.position)
    return Suspects(last_pass.sha, first.sha, first.suspects or between)


class _TroubleFinder:
    def __init__(self, connection: sa.Connection, repository: Repository, config: Config, now: datetime) -> None:
        self._repository, self._config, self._now = repository, config, now
        self._scope = connection, repository.id
        self._corrections = known_issues.corrections_of(*self._scope)

    def find(self) -> Iterator[Trouble]:
        now = self._now
        for host in failures.suspect_machines(*self._scope, now - machines.IDLE):
            sickness = present_sickness(*self._scope, host, now)
            if sickness and len(self._faults(sickness.faults)) >= machines.FAULTS:
                yield policy.sick_machine(sickness)
        for signature in failures.fault_signatures(*self._scope, now - outages.QUIET):
            faults = failures.faults(*self._scope, signature, now - outages.LOOKBACK)
            if outage := present_outage(*self._scope, self._faults(faults), now):
                yield policy.outage(outage)
        yield from self._failing_branches()

    def _failing_branches(self) -> Iterator[Trouble]:
        groups = defaultdict[tuple[str | None, str | None], list[tuple[Failure, Failure]]](list)
        for streak in failures.red_streaks(*self._scope, self._now - base.FORGOTTEN):
            read = [each for each in streak if each.verdict]
            if read and self._matters(read[-1]) and policy.is_broken(read, is_flaky=self._is_flaky(read[-1])):
                # By its first failure, so that a job does not end one incident by moving to another.
                nightly = read[0].workflow if read[0].event == "schedule" else None
                groups[read[0].branch, nightly].append((read[0], read[-1]))
        for (_, nightly), jobs in groups.items():
            suspects = find_suspects(*self._scope, jobs[0][0])
            yield policy.failing_jobs(jobs, suspects, is_nightly=nightly is not None)

    def _matters(self, latest: Failure) -> bool:
        """Any other branch than the default one may be a pull request's own, with another stacked on it, or be gone."""
        if latest.branch != self._repository.default_branch:
            is_own = latest.pull or pulls.at_heads(*self._scope, [latest.sha])
            if is_own or self._now - latest.ended > base.MAX_AGE:
                return False
        return not mark_ignored([Result(latest.job)], self._config)[0].ignored

    def _is_flaky(self, failure: Failure) -> bool:
        if failure.verdict is Verdict.UNKNOWN and failure.signature:
            earlier = failures.settled_unknowns(*self._scope, failure.signature, self._now - reruns.RECORD_WINDOW)
            return reruns.cured_by_reruns(failure, (), earlier) is not None
        findings = {each.signature for each in failure.evidence}
        if not 0 < len(findings) <= flaky.MOST_FINDINGS:
            return False
        return bool(flaky.earlier_flakes(failure, flakes.by_finding(*self._scope, self._now - flaky.WINDOW, findings)))

    def _faults(self, found: Sequence[Failure]) -> list[Failure]:
        """Without those in ignored jobs, and those whose cause a maintainer has put down to the code."""
        stored = [Result(each.job, Diagnosis(Verdict.UNKNOWN, None, "", signature=each.signature)) for each in found]
        results = mark_ignored(apply_corrections(stored, self._corrections), self._config)
        pairs = zip(found, results, strict=True)
        return [each for each, result in pairs if not result.ignored and result.verdict is not Verdict.CODE]
