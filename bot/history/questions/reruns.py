"""Do reruns cure it? What keeps going away is chance, and a fault that keeps coming back is no longer excused."""

from collections.abc import Callable, Sequence
from datetime import timedelta

from bot.history.records import (
    LOCAL,
    SEVERAL_AUTHORS,
    UNRECORDED_ERROR,
    NextResult,
    Pass,
    Sighting,
    count_sources,
    is_credible,
)
from bot.judge import Fact
from bot.model import CONFIDENT, QUEUE_EVENT, Name, Sentence, named_machine
from bot.text import count

WINDOW = timedelta(days=30)
LEAST_ODDS = 2 / 3  # that the next rerun passes, which one cure gives
LONGEST_FAULT = timedelta(days=1)
CLEARED = (NextResult.PASSED, NextResult.GONE)


def has_flaked(
    sighting: Sighting, cured: Sequence[Sighting], is_trusted: Callable[[list[Sighting]], bool]
) -> Fact | None:
    """Each of its findings must have flaked with the same error. The least flaky one is cited."""
    elsewhere = [other for other in cured if other.is_flake and other.is_unrelated_to(sighting)]
    by_finding = [
        [other for other in elsewhere if {(finding, error), (finding, UNRECORDED_ERROR)} & other.errors]
        for finding, error in sighting.errors
    ]
    if not (cures := min(by_finding, key=len)):
        return None
    how = "when queued again" if all(cure.event == QUEUE_EVENT for cure in cures) else "on a rerun"
    record = f"The same failure passed {how} {count(len(cures), 'time')} elsewhere in the last {WINDOW.days} days"
    return Fact("cures", (record, ", last in ", cures[-1].place, "."), all(map(is_trusted, by_finding)))


def has_been_cured(sighting: Sighting, settled: Sequence[Sighting]) -> Fact | None:
    """Weigh the record of a failure as a whole. `settled` have its signature and a next result."""
    elsewhere = [other for other in settled if other.is_unrelated_to(sighting) and other.is_like(sighting)]
    cures = [other for other in elsewhere if other.is_cured]
    reruns = len(cures) + sum(other.next_result is NextResult.FAILED for other in elsewhere)
    # People do not rerun what they know to be their own bug, so the failures that a push ended count too.
    pushed_over = sum(other.next_result is NextResult.GONE for other in elsewhere)
    odds = (len(cures) + 1) / (reruns + 2)  # Laplace's rule of succession
    if odds < LEAST_ODDS or len(cures) <= pushed_over:
        return None
    record = f"The same failure passed on {len(cures):,} of {count(reruns, 'rerun')} elsewhere"
    text = (f"{record} in the last {WINDOW.days} days, last in ", cures[-1].place, ".")
    return Fact("cures", text, odds >= CONFIDENT and count_sources(cures) >= SEVERAL_AUTHORS, odds)


def since_last_pass(sighting: Sighting, own: Sequence[Sighting]) -> list[Sighting]:
    """Return the job's failures on this pull request since it last passed here."""
    streak: list[Sighting] = []
    for other in own:
        if (other.identity, other.event) == (sighting.identity, sighting.event):
            streak = [] if other.next_result in CLEARED else [*streak, other]
    return streak


def is_repeat(sighting: Sighting, streak: Sequence[Sighting]) -> bool:
    earlier = [other for other in streak if other.sha != sighting.sha or other.next_result is NextResult.FAILED]
    return bool(earlier) and earlier[-1].is_like(sighting)


def lone_fault(stops: Sequence[Sighting], elsewhere: Pass | None) -> Fact | None:
    """`stops` are two or more that nothing explains. `elsewhere` is the job's last pass on another commit."""
    text: Sentence = (
        f"No longer counted as a fault: the job has stopped {len(stops)} times on this pull request (",
        Name("first", stops[0].url),
        ")",
    )
    # A change can fill a disk on any day, so a pass from before it also shows that the job fits its machines.
    if elsewhere and (elsewhere.ended >= stops[0].ended or stops[-1].category in LOCAL):
        text += (", while it passed on ", Name(elsewhere.sha[:7], elsewhere.url))
    elif len(stops) == 2:
        return None
    hosts = {named_machine(stop.host) for stop in stops}
    if len(hosts) == 1 and None not in hosts:
        return Fact(
            "lone", (*text, ". It ran on one machine each time, so either that machine or the change is at fault.")
        )
    return Fact("lone", (*text, ", and nothing elsewhere explains it. This change may be the cause."))


def lasting_fault(sighting: Sighting, faults: Sequence[Sighting], last_pass: Pass | None) -> Fact | None:
    """Say so if the job has stopped with this fault for too long, since it last passed anywhere."""
    same = [other for other in faults if other.identity == sighting.identity]
    cleared = [other.next_at for other in same if other.next_result in CLEARED and other.next_at]
    since = max([*cleared, last_pass.ended] if last_pass else cleared, default=None)
    streak = [other for other in same if since is None or other.ended > since]
    # Two faults on different pull requests, days apart in a quiet repository, may be chance.
    is_proven = all(other.pull == sighting.pull for other in streak) or (len(streak) > 2 and is_credible(streak))
    if not (streak and is_proven and streak[-1].ended - streak[0].ended > LONGEST_FAULT):
        return None
    day = f"{streak[0].ended.day} {streak[0].ended:%b}"
    text = (
        f"No longer counted as a fault: the job has stopped like this for more than a day (first on {day}, in ",
        streak[0].place,
        ") and has not passed since. Something that it needs may be gone for good, so a retest is unlikely to help.",
    )
    return Fact("lasting", text)
