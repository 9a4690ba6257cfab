"""Finds the pull requests whose comments other commits' results have outdated, from the history alone.

A task runs once at a time across all replicas, so no two probes of one outage can be chosen at once.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import datetime

from bot.history.lookup import RECENT, History
from bot.history.questions.outages import LONGEST_PAUSE
from bot.history.records import Sighting
from bot.history.store import sightings
from bot.model import Verdict, named_machine
from bot.store import Connection, pulls


def review_base(
    connection: Connection, repository_id: int, branch: str, jobs: Collection[str], now: datetime
) -> set[int]:
    """Return the pull requests for which these jobs' new results on their base change something."""
    shown = (
        sightings.shown(connection, repository_id, sightings.is_compared_with(repository_id, branch, jobs))
        if jobs
        else []
    )
    return _outdated(connection, repository_id, History(connection, repository_id, now, shown), shown)


def review_cause(
    connection: Connection, repository_id: int, signature: str, now: datetime
) -> tuple[set[int], datetime | None]:
    """Return the pull requests to wake, and when to look again."""
    shown = sightings.shown(connection, repository_id, sightings.has_signature(signature, now - RECENT))
    history = History(connection, repository_id, now, shown)
    # The jobs of one matrix get the same answers, except from their machines.
    distinct = {(sighting.sha, named_machine(sighting.host), sighting.errors): sighting for sighting in shown}
    wake = _outdated(connection, repository_id, history, list(distinct.values()))
    if not (outage := history.outage(signature)):
        return wake, None
    held = [sighting for sighting in shown if sighting.is_held and not sighting.probed]
    if not held:
        return wake, outage.expires
    if now < outage.next_probe:
        return wake, min(outage.next_probe, outage.expires)
    probe = held[-1]
    assert probe.pull
    sightings.amend(connection, repository_id, [replace(probe, probed=now)], "probed")
    return wake | {probe.pull}, now + LONGEST_PAUSE


def _outdated(connection: Connection, repository_id: int, history: History, shown: Sequence[Sighting]) -> set[int]:
    heads = pulls.at_heads(connection, repository_id, {sighting.sha for sighting in shown})
    wake = set()
    for sighting in shown:
        # A commit in the merge queue is no pull request's head.
        for pull in heads.get(sighting.sha) or [pulls.get(connection, (repository_id, sighting.pull or 0))]:
            # Of two pull requests that share a job, only the first one's answers are stored.
            if pull.number not in wake and (pull.number != sighting.pull or _has_changed(history, sighting, pull.base)):
                wake.add(pull.number)
    return wake


def _has_changed(history: History, sighting: Sighting, branch: str | None) -> bool:
    changed = history.past(sighting, branch).topics ^ set((sighting.answers or "").split())
    if sighting.judged is Verdict.INFRASTRUCTURE:  # that others met it too is not worth a new comment
        changed.discard("others")
    return bool(changed)
