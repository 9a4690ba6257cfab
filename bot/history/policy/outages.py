"""One fault on several pull requests at once, and when to try whether it is over."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from bot.history.policy.machines import LOCAL
from bot.history.records import Attribution, Failure, NextResult, count_sources
from bot.hosts import named_machine
from bot.model import Sentence
from bot.text.words import listed

PULLS = 3
WINDOW = timedelta(minutes=30)
LOOKBACK = timedelta(hours=24)
QUIET = timedelta(hours=2)  # with no new fault, after which an outage is taken to be over
FIRST_PROBE = timedelta(minutes=5)
LULL = timedelta(minutes=20)
LONGEST_PAUSE = timedelta(hours=1)


@dataclass(frozen=True, slots=True)
class Outage:
    witnesses: tuple[Failure, ...]  # the faults that first showed it
    expires: datetime
    next_probe: datetime
    only_machine: str | None = None  # the named one that has had all its faults

    @property
    def note(self) -> Sentence:
        """Holds no running count, which would have every comment rewritten for every new fault."""
        since = f"{self.witnesses[0].ended.astimezone(UTC):%H:%M} UTC"
        places = listed([each.place for each in self.witnesses])
        return (f"**Outage** since {since}: this has hit ", *places, ", so a retest is unlikely to help yet.")


def find_outage(faults: Sequence[Failure], now: datetime) -> Outage | None:
    """`faults` share one signature. A rerun that passes clears those from before it began."""
    recovered = max(
        (each.next_at for each in faults if each.next_result is NextResult.PASSED and each.next_at), default=None
    )
    streak: list[Failure] = []
    authors, expires = set[str | None](), now
    for fault in faults:
        if fault.attribution is Attribution.WITHDRAWN or (recovered and fault.ended <= recovered):
            continue
        if streak and fault.ended > expires:
            streak, authors = [], set()
        if fault.trusted or fault.author not in authors:  # one fork's author can't keep it going
            expires = fault.ended + QUIET
        streak.append(fault)
        authors.add(fault.author)
    if now >= expires or not (witnesses := _first_witnesses(streak)):
        return None
    declared = witnesses[-1].ended
    probes = [each for each in faults if each.probed and each.probed >= declared]
    planned = _next_probe(declared, probes)
    # While other jobs keep meeting a service's fault, they tell what a probe would, and spend nobody's budget.
    fresh = [each for each in streak if each.ended > declared and not each.probed and each.category not in LOCAL]
    next_probe = max(planned, min(fresh[-1].ended + LULL, planned + LONGEST_PAUSE)) if fresh else planned
    hosts = {named_machine(each.host) for each in streak}
    return Outage(witnesses, expires, next_probe, hosts.pop() if len(hosts) == 1 else None)


def _first_witnesses(faults: Sequence[Failure]) -> tuple[Failure, ...]:
    window: deque[Failure] = deque()
    for fault in faults:
        window.append(fault)
        while fault.ended - window[0].ended > WINDOW:
            window.popleft()
        firsts = {each.pull: each for each in reversed(window)}
        if len(firsts.keys() - {None}) >= PULLS and count_sources(window) >= PULLS and _is_widespread(window):
            return tuple(sorted(firsts.values(), key=lambda each: each.ended))
    return ()


def _is_widespread(faults: Sequence[Failure]) -> bool:
    """A full disk or a broken device on a machine or two leaves the others to rerun on."""
    return faults[0].category not in LOCAL or len({named_machine(each.host) or each.job_id for each in faults}) >= PULLS


def _next_probe(declared: datetime, probes: Sequence[Failure]) -> datetime:
    if not probes:
        return declared + FIRST_PROBE
    last = max(probes, key=lambda each: each.probed or declared)
    # Each probe spends a job's budget, so the one under way is waited for.
    pause: timedelta = FIRST_PROBE * 2 ** min(len(probes), 10) if last.next_result else LONGEST_PAUSE
    return (last.probed or declared) + min(pause, LONGEST_PAUSE)
