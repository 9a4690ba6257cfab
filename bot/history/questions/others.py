"""Do other changes meet it: at about the same time, or on the same machine?"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from datetime import timedelta
from operator import attrgetter

from bot.history.records import LOCAL, Pass, Sighting, count_sources, is_credible
from bot.judge import Fact
from bot.model import QUEUE_EVENT, Name, Sentence, named_machine
from bot.text import listed

SAME_TIME = timedelta(minutes=30)


def at_the_same_time(sighting: Sighting, same_cause: Sequence[Sighting]) -> list[Sighting]:
    """`same_cause` is oldest first."""
    ended = attrgetter("ended")
    first = bisect_left(same_cause, sighting.ended - SAME_TIME, key=ended)
    near = same_cause[first : bisect_right(same_cause, sighting.ended + SAME_TIME, key=ended)]
    if not sighting.is_fault:
        return _one_for_each_change(
            sighting, (other for other in near if not (other.is_cured or is_queued_ahead(sighting, other)))
        )
    if sighting.category not in LOCAL:
        return _one_for_each_change(sighting, near)
    # A full disk explains only the jobs of its own machine. Single-use ones are all alike for one job.
    if named_machine(sighting.host):
        return on_the_same_machine(sighting, near)
    same_job = (other for other in near if other.name == sighting.name and not named_machine(other.host))
    return _one_for_each_change(sighting, same_job)


def is_queued_ahead(first: Sighting, second: Sighting) -> bool:
    """In a merge queue, a change is tested together with those ahead of it, and so fails by their mistakes."""
    is_queued = first.event == second.event == QUEUE_EVENT and first.pull != second.pull
    return is_queued and first.began < second.began < first.ended + SAME_TIME


def on_the_same_machine(sighting: Sighting, same_cause: Iterable[Sighting]) -> list[Sighting]:
    host = named_machine(sighting.host)
    return _one_for_each_change(sighting, (other for other in same_cause if host and other.host == host))


def with_no_pass_between(sighting: Sighting, others: Iterable[Sighting], passes: Sequence[Pass]) -> list[Sighting]:
    """What is broken for everybody lets no job pass. A mistake that many authors make does."""
    starts = [passed.began for passed in passes]
    before = max((start for start in starts if start < sighting.began), default=None)
    after = min((start for start in starts if start > sighting.began), default=None)
    return [other for other in others if not ((before and other.began < before) or (after and other.began > after))]


def shared(sighting: Sighting, others: Sequence[Sighting]) -> Fact | None:
    """One other change is not enough if it may hold the same mistake: it has the same author, or the error is vague."""
    is_independent = sighting.category != "other" and any(other.author != sighting.author for other in others)
    if not (others and (sighting.is_fault or is_independent or count_sources(others) > 1)):
        return None
    said = "met the same fault" if sighting.is_fault else "failed in the same way"
    return Fact("others", (*_places(others), f" {said} at about the same time."), is_credible(others))


def one_machines(sighting: Sighting, others: Sequence[Sighting]) -> Fact | None:
    if not others:
        return None
    machine = Name(sighting.host) if sighting.host and sighting.quotable else "its machine"
    text = ("**Probably the machine:** ", machine, " has stopped ", *_places(others), " in the same way.")
    return Fact("machine", text, is_credible(others))


def _one_for_each_change(sighting: Sighting, same_cause: Iterable[Sighting]) -> list[Sighting]:
    firsts: dict[int | str, Sighting] = {}
    for other in same_cause:
        change = other.pull or other.sha
        if change not in firsts and other.is_unrelated_to(sighting) and other.is_like(sighting):
            firsts[change] = other
    return list(firsts.values())


def _places(others: Sequence[Sighting]) -> Sentence:
    """Name the first few, with no count that would have the comment rewritten for each new one."""
    return listed([other.place for other in others[:3]])
