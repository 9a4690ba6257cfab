"""Is there an outage, one fault on several pull requests at once? And when to try whether it is over?"""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from bot.history.questions.others import SAME_TIME
from bot.history.records import LOCAL, NextResult, Sighting, count_sources
from bot.judge import Fact
from bot.model import named_machine
from bot.text import listed

PULLS = 3
LOOKBACK = timedelta(hours=24)
QUIET = timedelta(hours=2)  # with no new fault, after which an outage is taken to be over
FIRST_PROBE = timedelta(minutes=5)
LULL = timedelta(minutes=20)
LONGEST_PAUSE = timedelta(hours=1)


@dataclass(frozen=True, slots=True)
class Outage:
    witnesses: tuple[Sighting, ...]  # the faults that first showed it
    expires: datetime
    next_probe: datetime
    faults: Sequence[Sighting]  # all of them

    @property
    def fact(self) -> Fact:
        """It holds no running count, which would have every comment rewritten for every new fault."""
        since = f"{self.witnesses[0].ended.astimezone(UTC):%H:%M} UTC"
        places = listed([seen.place for seen in self.witnesses])
        text = (f"**Outage** since {since}: this has hit ", *places, ", so a retest is unlikely to help yet.")
        return Fact("outage", text)


def find_outage(faults: Sequence[Sighting], now: datetime) -> Outage | None:
    """`faults` share one signature. A rerun that passes clears those from before it began."""
    recovered = max(
        (seen.next_at for seen in faults if seen.next_result is NextResult.PASSED and seen.next_at), default=None
    )
    streak: list[Sighting] = []
    authors, expires = set[str | None](), now
    for fault in faults:
        if recovered and fault.ended <= recovered:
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
    probes = [seen for seen in faults if seen.probed and seen.probed >= declared]
    planned = _next_probe(declared, probes)
    # While other jobs keep meeting a service's fault, they tell what a probe would, and spend nobody's budget.
    fresh = [seen for seen in streak if seen.ended > declared and not seen.probed and seen.category not in LOCAL]
    next_probe = max(planned, min(fresh[-1].ended + LULL, planned + LONGEST_PAUSE)) if fresh else planned
    return Outage(witnesses, expires, next_probe, streak)


def _first_witnesses(faults: Sequence[Sighting]) -> tuple[Sighting, ...]:
    window: deque[Sighting] = deque()
    for fault in faults:
        window.append(fault)
        while fault.ended - window[0].ended > SAME_TIME:
            window.popleft()
        firsts = {seen.pull: seen for seen in reversed(window)}
        if len(firsts.keys() - {None}) >= PULLS and count_sources(window) >= PULLS and _is_widespread(window):
            return tuple(sorted(firsts.values(), key=lambda seen: seen.ended))
    return ()


def _is_widespread(faults: Sequence[Sighting]) -> bool:
    """A full disk or a broken device on a machine or two leaves the others to rerun on."""
    return faults[0].category not in LOCAL or len({named_machine(seen.host) or seen.job_id for seen in faults}) >= PULLS


def _next_probe(declared: datetime, probes: Sequence[Sighting]) -> datetime:
    if not probes:
        return declared + FIRST_PROBE
    last = max(probes, key=lambda seen: seen.probed or declared)
    # Each probe spends a job's budget, so the one under way is waited for.
    pause: timedelta = FIRST_PROBE * 2 ** min(len(probes), 10) if last.next_result else LONGEST_PAUSE
    return (last.probed or declared) + min(pause, LONGEST_PAUSE)
