"""Loads the sightings that bear on a failure, and asks the questions of them."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cache, cached_property

import sqlalchemy as sa

from bot.history.questions import base, machines, others, outages, reruns
from bot.history.records import LOCAL, NextResult, Sighting, is_credible
from bot.history.store import passes, sightings
from bot.judge import Fact, Ground, Past
from bot.model import named_machine
from bot.store import pulls

RECENT = timedelta(days=4)  # reaches over a weekend
MOST_CAUSES = 50  # that are looked up at once. The rest are only compared with the base and with flaky tests


class History:
    """One repository's past at one moment, as it bears on the `present` failures. Each part is loaded once."""

    def __init__(
        self,
        connection: sa.Connection,
        repository_id: int,
        now: datetime,
        present: Sequence[Sighting] = (),
        *,
        is_base_read: bool = True,
    ) -> None:
        self._scope, self._now, self._present = (connection, repository_id), now, present
        self._is_base_read = is_base_read
        self._signatures = set(sorted({found.signature for found in present if found.signature})[:MOST_CAUSES])
        self.recent, self.sickness, self.outage = cache(self._recent), cache(self._sickness), cache(self._outage)
        self._settled = cache(lambda signature: sightings.settled(*self._scope, signature, now - reruns.WINDOW))
        self._aimed_at = cache(lambda branch: pulls.aimed_at(*self._scope, branch))
        names = {found.name for found in present}
        self._on_base = cache(lambda branch: sightings.on_base(*self._scope, branch, names, now - base.MAX_AGE))
        self._red_since = cache(lambda branch: sightings.red_since(*self._scope, branch))

    def past(self, sighting: Sighting, branch: str | None, own: Sequence[Sighting] = ()) -> Past:
        """`branch` is the base to compare with, and `own` are the failures of the sighting's pull request."""
        on_base = self._on_base(branch).get(sighting.identity, []) if branch else []
        red_since = self._red_since(branch).get(sighting.identity) if on_base else None
        cures, shared = self.cures(sighting), others.shared(sighting, self._at_the_same_time(sighting, branch))
        first_began = min((other.began for other in own if other.sha == sighting.sha), default=sighting.began)
        streak = reruns.since_last_pass(sighting, own)
        attempts_before = [
            other for other in streak if other.sha == sighting.sha and other.next_result is NextResult.FAILED
        ]
        past = replace(
            base.compare(sighting, first_began, on_base, is_flaky=cures is not None),
            long_red=base.long_red(on_base, red_since, self._now),
            others=shared,
            # A job that had begun by then may yet pass, and show that nothing is broken for everybody.
            awaits_pass=bool(shared) and not sighting.is_fault and self._now - sighting.ended < others.SAME_TIME,
            machine=self._machine(sighting),
            cures=cures,
            is_repeat=reruns.is_repeat(sighting, streak),
            on_rerun=frozenset(finding.signature for other in attempts_before for finding in other.findings),
            is_probe=any(other.probed and not other.next_result and other.sha == sighting.sha for other in streak),
            usual_seconds=passes.usual_seconds(*self._scope, sighting.job) if sighting.is_timeout else None,
        )
        return self._of_fault(past, sighting, streak, own) if sighting.is_fault else past

    def cures(self, sighting: Sighting) -> Fact | None:
        if sighting.may_be_flake:
            return reruns.has_flaked(sighting, self._cured_findings, self._are_trusted)
        is_asked = not sighting.is_fault and sighting.signature in self._signatures
        return reruns.has_been_cured(sighting, self._settled(sighting.signature)) if is_asked else None

    def last_sickness(self, host: str, since: datetime) -> machines.Sickness | None:
        """Whether the machine was sick when it last ran a job."""
        jobs = sightings.jobs_on_machine(*self._scope, host, since)
        if not (found := machines.find_sickness(host, jobs)):
            return None
        signatures = {fault.signature for fault in found.faults}
        return machines.find_sickness(host, jobs, [other for name in signatures for other in self.recent(name)])

    def _are_trusted(self, cures: list[Sighting]) -> bool:
        """Nothing is rerun for a flake that may yet turn out to be the base's."""
        by_maintainer = (sightings.was_rerun_by_maintainer(*self._scope, cure) for cure in cures)
        return self._is_base_read and (is_credible(cures) or any(by_maintainer))

    def _recent(self, signature: str | None) -> list[Sighting]:
        """What a change added is that change's alone, however much it looks like a fault."""
        found = sightings.with_signature(*self._scope, signature, self._now - RECENT) if signature else []
        return [sighting for sighting in found if sighting.ground is not Ground.ADDED]

    def _same_cause(self, sighting: Sighting) -> list[Sighting]:
        return self.recent(sighting.signature) if sighting.signature in self._signatures else []

    def _sickness(self, host: str) -> machines.Sickness | None:
        found = self.last_sickness(host, self._now - machines.WINDOW)
        return found if found and self._now - found.faults[-1].ended < machines.IDLE else None

    def _outage(self, signature: str | None) -> outages.Outage | None:
        """One machine's fault is no outage while its jobs pass on others."""
        faults = [found for found in self.recent(signature) if self._now - found.ended < outages.LOOKBACK]
        outage = outages.find_outage([found for found in faults if found.is_fault], self._now)
        return None if outage and self._is_one_machines(outage.faults) else outage

    def _is_one_machines(self, faults: Sequence[Sighting]) -> bool:
        hosts, names = {named_machine(fault.host) for fault in faults}, {fault.name for fault in faults}
        host = hosts.pop() if len(hosts) == 1 else None
        return host is not None and passes.any_on_another_machine(*self._scope, names, host, faults[0].began)

    @cached_property
    def _cured_findings(self) -> list[Sighting]:
        findings = {finding.signature for found in self._present if found.may_be_flake for finding in found.evidence}
        return sightings.cured(*self._scope, self._now - reruns.WINDOW, findings)

    def _at_the_same_time(self, sighting: Sighting, branch: str | None = None) -> list[Sighting]:
        """A pull request with another base may be stacked on this one, and have its mistakes."""
        found = others.at_the_same_time(sighting, self._same_cause(sighting))
        if sighting.is_fault:
            return found
        same_base = [
            other for other in found if (branch and other.branch == branch) or other.pull in self._aimed_at(branch)
        ]
        return self._with_no_pass_between(sighting, same_base)

    def _on_the_same_machine(self, sighting: Sighting) -> list[Sighting]:
        same_cause = self._same_cause(sighting)
        found = others.on_the_same_machine(sighting, (other for other in same_cause if other.name == sighting.name))
        if not (found and (sighting.category in LOCAL or self._is_one_machines(same_cause))):
            return []
        return self._with_no_pass_between(sighting, found, sighting.host)

    def _with_no_pass_between(
        self, sighting: Sighting, found: list[Sighting], host: str | None = None
    ) -> list[Sighting]:
        if not found:
            return []
        since = min(found[0].began, sighting.began)
        return others.with_no_pass_between(
            sighting, found, passes.of_job_since(*self._scope, sighting.job, since, host)
        )

    def _machine(self, sighting: Sighting) -> Fact | None:
        host = named_machine(sighting.host)
        if not (host and (sighting.is_fault or sighting.is_timeout)):
            return None
        if sickness := self.sickness(host):
            return sickness.fact(is_quotable=sighting.quotable)
        return others.one_machines(sighting, self._on_the_same_machine(sighting))

    def _of_fault(self, past: Past, fault: Sighting, streak: Iterable[Sighting], own: Sequence[Sighting]) -> Past:
        same_cause = self._same_cause(fault)
        is_recent = same_cause and self._now - fault.ended < outages.LOOKBACK
        if is_recent and (outage := self.outage(fault.signature)):
            past = replace(past, outage=outage.fact)
        is_explained = past.outage and fault.category not in LOCAL
        lone = [] if is_explained else self._lone_stops(fault, [stop for stop in streak if stop.is_fault])
        if not (own and (lone or reruns.lasting_fault(fault, same_cause, None))):
            return past
        elsewhere = passes.last_of(*self._scope, fault.job, passes.SHA.not_in({other.sha for other in own}))
        lasting = reruns.lasting_fault(fault, same_cause, elsewhere)
        lone_fault = reruns.lone_fault(lone, elsewhere) if lone else None
        return replace(
            past,
            lone_fault=lone_fault,
            lasting_fault=lasting,
            awaits_pass=bool(lasting or (lone and not lone_fault)),
        )

    def _lone_stops(self, fault: Sighting, stops: list[Sighting]) -> list[Sighting]:
        """Return the job's stops on this pull request that nothing trusted explains, if there are several."""
        if len(stops) < 2:
            return []
        lone = [
            stop
            for stop in stops
            if stop.is_like(fault) and not is_credible(self._at_the_same_time(stop) + self._on_the_same_machine(stop))
        ]
        if fault.category in LOCAL and stops[-1] in lone:
            return stops  # a true fault on the attempt before may have hidden it
        return lone if len(lone) > 1 else []
