"""Do other changes meet it: at about the same time, or on the same machine?"""

from collections.abc import Iterable, Sequence
from datetime import timedelta

from bot.history.records import LOCAL, Pass, Sighting, count_sources, is_credible
from bot.hosts import named_machine
from bot.judge.evidence import Fact
from bot.model import Name, Sentence
from bot.text.words import listed

SAME_TIME = timedelta(minutes=30)


def at_the_same_time(sighting: Sighting, same_cause: Iterable[Sighting]) -> list[Sighting]:
    near = [other for other in _elsewhere(sighting, same_cause) if abs(other.ended - sighting.ended) <= SAME_TIME]
    if not sighting.is_fault:
        return [other for other in near if not other.is_cured]
    if sighting.category not in LOCAL:
        return near
    # A full disk explains only the jobs of its own machine. Single-use ones are all alike for one job.
    if host := named_machine(sighting.host):
        return [other for other in near if other.host == host]
    return [other for other in near if not named_machine(other.host) and other.identity == sighting.identity]


def on_the_same_machine(sighting: Sighting, same_cause: Iterable[Sighting]) -> list[Sighting]:
    host = named_machine(sighting.host)
    return [other for other in _elsewhere(sighting, same_cause) if host and other.host == host]


def with_no_pass_between(sighting: Sighting, others: Iterable[Sighting], passes: Sequence[Pass]) -> list[Sighting]:
    """What is broken for everybody lets no job pass. A mistake that many authors make does."""
    starts = [passed.began for passed in passes]
    before = max((start for start in starts if start < sighting.began), default=None)
    after = min((start for start in starts if start > sighting.began), default=None)
    return [other for other in others if not ((before and other.began < before) or (after and other.began > after))]


def shared(sighting: Sighting, others: Sequence[Sighting]) -> Fact | None:
    """One other pull request of the same author shows nothing, since the two may well hold the same mistake."""
    if sighting.is_fault:
        said = " met the same fault at about the same time."
    elif count_sources(others) > 1 or any(other.author != sighting.author for other in others):
        said = " failed in the same way at about the same time."
    else:
        return None
    return Fact("others", (*_places(others), said), is_credible(others)) if others else None


def one_machines(sighting: Sighting, others: Sequence[Sighting]) -> Fact | None:
    if not others:
        return None
    machine = Name(sighting.host) if sighting.host and sighting.quotable else "its machine"
    text = ("**Probably the machine:** ", machine, " has stopped ", *_places(others), " in the same way.")
    return Fact("machine", text, is_credible(others))


def _elsewhere(sighting: Sighting, same_cause: Iterable[Sighting]) -> list[Sighting]:
    return [other for other in same_cause if other.is_unrelated_to(sighting) and other.is_like(sighting)]


def _places(others: Sequence[Sighting]) -> Sentence:
    """Name the first few, with no count that would have the comment rewritten for each new one."""
    firsts: dict[str, Name] = {}
    for other in others:
        firsts.setdefault(other.place.text, other.place)
    return listed(list(firsts.values())[:3])
