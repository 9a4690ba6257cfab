"""Faults that follow one pull request around, and so may be its own doing."""

from collections.abc import Sequence
from datetime import timedelta

from bot.model import Name, Pass, Sentence, Verdict
from bot.triage.history import machines, outages
from bot.triage.history.records import Failure, Sequel

REPEATS = 2
# A change can use these up on any day, so a pass from before it shows that the job fits its machines.
RESOURCES = ("disk", "memory")
RESOURCE_WINDOW = timedelta(days=7)


def lone_repeats(failure: Failure, own: Sequence[Failure], faults: Sequence[Failure]) -> list[Failure]:
    """This pull request's attempts with the fault since the job last passed here, if enough are unexplained."""
    streak: list[Failure] = []
    for each in own:
        if each.identity != failure.identity or each.event != failure.event:
            continue
        if each.sequel in (Sequel.PASSED, Sequel.GONE):
            streak.clear()
        elif each.verdict is Verdict.INFRASTRUCTURE and each.signature == failure.signature:
            streak.append(each)
    if len(streak) < REPEATS:
        return []
    witnesses = [each for each in faults if each.trusted and each.pull != failure.pull]
    alone = [each for each in streak if not any(_explains(witness, each) for witness in witnesses)]
    return alone if len(alone) >= REPEATS else []


def is_contrast(elsewhere: Pass, repeats: Sequence[Failure]) -> bool:
    first = repeats[0]
    since = first.ended - (RESOURCE_WINDOW if first.category in RESOURCES else timedelta())
    return elsewhere.ended >= since


def explanation(repeats: Sequence[Failure], elsewhere: Pass) -> Sentence:
    return (
        f"No longer counted as a fault: it happened {len(repeats)} times on this pull request alone (",
        Name("first", repeats[0].url),
        "), while the same job passed on ",
        Name(elsewhere.sha[:7], elsewhere.url),
        ". This change may be the cause.",
    )


def _explains(witness: Failure, fault: Failure) -> bool:
    if abs(witness.ended - fault.ended) > outages.WINDOW:
        return False
    if fault.category not in machines.LOCAL:
        return True
    host = machines.lasting(fault.host)
    return machines.lasting(witness.host) == host and (host is not None or witness.identity == fault.identity)
