"""Looks through a repository's history for trouble, and keeps its incidents up to date."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta

from bot.config import Config
from bot.features.incidents import policy, queries
from bot.features.known_issues.queries import corrections_of
from bot.features.merge_check.policy import is_ignored
from bot.history.lookup import History
from bot.history.questions import base, machines, outages
from bot.history.records import Sighting
from bot.history.store import branches, passes, sightings
from bot.judge import cause_of
from bot.model import Diagnosis, Repository, Verdict
from bot.store import Connection, pulls

RECHECK = timedelta(minutes=5)  # since trouble can end, or be confirmed, by time alone
RECENT = max(kind.relapse_window for kind in policy.IncidentKind)


def review_incidents(
    connection: Connection, repository: Repository, config: Config, now: datetime
) -> tuple[list[policy.Incident], datetime | None]:
    """The open and recent incidents, and when to look again."""
    troubles = list(_TroubleFinder(connection, repository, config, now).find())
    found = policy.advance(queries.since(connection, repository.id, now - RECENT), troubles, now)
    queries.save(connection, repository.id, found)
    return found, now + RECHECK if troubles or not all(each.ended for each in found) else None


def find_suspects(connection: Connection, repository_id: int, first: Sighting) -> policy.Suspects:
    """`first` is a job's first failure on a base branch since it last passed there."""
    assert first.branch
    earlier = branches.shas_until(repository_id, first.branch, first.position)
    if not (last_pass := passes.last_of(connection, repository_id, first.job, passes.SHA.in_(earlier))):
        return policy.Suspects(None, first.sha, first.suspects)
    start = branches.position(connection, repository_id, last_pass.sha, first.branch)
    later = branches.after(connection, repository_id, first.branch, start)
    between = tuple(each.sha for each in later if each.position <= first.position)
    return policy.Suspects(last_pass.sha, first.sha, first.suspects or between)


class _TroubleFinder:
    def __init__(self, connection: Connection, repository: Repository, config: Config, now: datetime) -> None:
        self._repository, self._config, self._now = repository, config, now
        self._scope = connection, repository.id
        self._history, self._corrections = History(*self._scope, now), corrections_of(*self._scope)

    def find(self) -> Iterator[policy.Trouble]:
        for host in sightings.commonest(*self._scope, "host", self._now - machines.IDLE):
            sickness = self._history.sickness(host)
            if sickness and sum(map(self._counts, sickness.faults)) >= machines.FAULTS:
                yield policy.sick_machine(sickness)
        for signature in sightings.commonest(*self._scope, "signature", self._now - outages.QUIET):
            outage = self._history.outage(signature)
            if outage and (counted := outages.find_outage(list(filter(self._counts, outage.faults)), self._now)):
                yield policy.outage(counted)
        yield from self._failing_branches()

    def _failing_branches(self) -> Iterator[policy.Trouble]:
        groups = defaultdict[tuple[str | None, str | None], list[tuple[Sighting, Sighting]]](list)
        for streak in sightings.red_streaks(*self._scope, self._now - base.FORGOTTEN):
            read = [each for each in streak if each.verdict]
            if read and self._matters(read[-1]) and policy.is_broken(read, is_flaky=self._is_flaky(read[-1])):
                # By its first failure, so that a job does not end one incident by moving to another.
                nightly = read[0].workflow if read[0].event == "schedule" else None
                groups[read[0].branch, nightly].append((read[0], read[-1]))
        for (_, nightly), jobs in groups.items():
            suspects = find_suspects(*self._scope, jobs[0][0])
            yield policy.failing_jobs(jobs, suspects, is_nightly=nightly is not None)

    def _matters(self, latest: Sighting) -> bool:
        """Any other branch than the default one may be a pull request's own, with another stacked on it, or be gone."""
        if latest.branch != self._repository.default_branch:
            is_own = latest.pull or pulls.at_heads(*self._scope, [latest.sha])
            if is_own or self._now - latest.ended > base.MAX_AGE:
                return False
        return not is_ignored(latest.job, self._config)

    def _is_flaky(self, sighting: Sighting) -> bool:
        cures = History(*self._scope, self._now, [sighting]).cures(sighting)
        return cures is not None and cures.is_trusted

    def _counts(self, fault: Sighting) -> bool:
        """Those in ignored jobs do not, and nor do those whose cause a maintainer has put down to the code."""
        cause = cause_of(Diagnosis(Verdict.INFRASTRUCTURE, None, "", signature=fault.signature))
        correction = self._corrections.get(cause or "")
        return not (is_ignored(fault.job, self._config) or (correction and correction.verdict is Verdict.CODE))
