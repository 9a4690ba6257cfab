"""Trouble that concerns a repository's maintainers, as incidents that begin and end."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from enum import StrEnum
from hashlib import sha256

from bot.history.questions.machines import Sickness
from bot.history.questions.outages import Outage
from bot.history.records import Sighting
from bot.model import Name, Sentence, Verdict
from bot.text import listed

MOST_OPEN = 10  # of one kind in one repository
MOST_JOBS = 20  # listed in one incident
CONFIRMATION = timedelta(minutes=15)  # for which trouble has to be back before its incident is reopened
LASTING_FAULT = timedelta(hours=20)  # two nights in a row


class IncidentKind(StrEnum):
    SICK_MACHINE = "sick_machine"
    OUTAGE = "outage"
    BROKEN_BASE = "broken_base"
    FAILING_NIGHTLY = "failing_nightly"

    @property
    def relapse_window(self) -> timedelta:
        """Trouble that returns within this time is the same incident, which then needs this long to end."""
        return timedelta(hours=36 if self is IncidentKind.FAILING_NIGHTLY else 2)


@dataclass(frozen=True, slots=True)
class Suspects:
    """The commits that came between a job's last pass and its first failure."""

    last_pass: str | None
    first_failure: str
    commits: tuple[str, ...]  # those that are known, newest first


@dataclass(frozen=True, slots=True)
class Description:
    """It holds no line of a log, and nothing at all from a log that may not be quoted."""

    title: Sentence
    lead: Sentence
    jobs: tuple[Sentence, ...] = ()
    suspects: Suspects | None = None


@dataclass(frozen=True, slots=True)
class Trouble:
    """What the history shows at one moment."""

    kind: IncidentKind
    subject: str  # the machine, the fault's signature, the branch, or the branch and pipeline
    since: datetime
    description: Description


@dataclass(frozen=True, slots=True)
class Incident:
    id: str
    kind: IncidentKind
    subject: str
    description: Description
    began: datetime
    ended: datetime | None = None
    has_relapsed: bool = False
    clear_since: datetime | None = None  # while it waits to end after a relapse
    issue: int | None = None
    issue_tried: bool = False  # a request to create it may have taken effect
    issue_digest: str | None = None
    issue_closed: bool = False  # by the bot
    announced: str | None = None  # the `state` that the last message told of

    @property
    def state(self) -> str:
        return "ended" if self.ended else "open"


def advance(known: Sequence[Incident], troubles: Sequence[Trouble], now: datetime) -> list[Incident]:
    """The incidents as they now stand. `known` holds the open and recent ones, oldest first."""
    present = {(each.kind, each.subject): each for each in troubles}
    incidents = []
    for incident in known:
        is_over = incident.ended and now - incident.ended > incident.kind.relapse_window
        trouble = None if is_over else present.pop((incident.kind, incident.subject), None)
        incidents.append(_with_trouble(incident, trouble, now) if trouble else _without_trouble(incident, now))
    open_ones = Counter(each.kind for each in incidents if not each.ended)
    for trouble in present.values():
        open_ones[trouble.kind] += 1
        if open_ones[trouble.kind] <= MOST_OPEN:
            name = sha256(ascii((trouble.kind.value, trouble.subject, now)).encode()).hexdigest()[:16]
            incidents.append(Incident(name, trouble.kind, trouble.subject, trouble.description, trouble.since))
    return incidents


def _with_trouble(incident: Incident, trouble: Trouble, now: datetime) -> Incident:
    if not incident.ended:
        return replace(incident, description=trouble.description, clear_since=None)
    if now - max(trouble.since, incident.ended) < CONFIRMATION:
        return incident
    return replace(incident, description=trouble.description, ended=None, has_relapsed=True)


def _without_trouble(incident: Incident, now: datetime) -> Incident:
    clear_since = incident.clear_since or now
    if incident.ended:
        return incident
    if incident.has_relapsed and now - clear_since < incident.kind.relapse_window:
        return replace(incident, clear_since=clear_since)
    return replace(incident, ended=now, clear_since=None)


def is_broken(failures: Sequence[Sighting], *, is_flaky: bool) -> bool:
    """Whether a job's failures since its last pass on a base branch are more than bad luck."""
    if all(each.verdict is Verdict.INFRASTRUCTURE for each in failures):
        return failures[-1].ended - failures[0].ended > LASTING_FAULT
    return len(failures) > 1 or not is_flaky


def sick_machine(sickness: Sickness) -> Trouble:
    first, is_public = sickness.faults[0], all(each.quotable for each in sickness.faults)
    machine = Name(sickness.host) if is_public else "A machine that only private logs name"
    title = ("Sick machine: ", Name(sickness.host)) if is_public else ("Sick machine in ", Name(first.system))
    lead = (machine, f" {sickness.record}: ", Name(sickness.cause, first.url), ". It needs an administrator.")
    return Trouble(IncidentKind.SICK_MACHINE, sickness.host, first.ended, Description(title, lead))


def outage(found: Outage) -> Trouble:
    first = found.witnesses[0]
    lead = ("The same fault has stopped jobs on several pull requests. Automatic retests wait until it is over.",)
    jobs = tuple((Name(each.title, each.url), " on ", Name(each.place.text)) for each in found.witnesses[:MOST_JOBS])
    description = Description(("Outage: ", Name(first.summary)), lead, jobs)
    return Trouble(IncidentKind.OUTAGE, first.signature or "", first.ended, description)


def failing_jobs(jobs: Sequence[tuple[Sighting, Sighting]], suspects: Suspects, *, is_nightly: bool) -> Trouble:
    """`jobs` has each job's first and latest failure on one branch, the oldest breakage first."""
    first, _ = jobs[0]
    branch, pipeline = Name(first.branch or ""), Name(first.workflow_name or first.system)
    lines = [_job_line(each, latest) for each, latest in jobs]
    lines[MOST_JOBS:] = [(f"and {len(jobs) - MOST_JOBS:,} more",)] if len(jobs) > MOST_JOBS else []
    if is_nightly:
        kind, subject = IncidentKind.FAILING_NIGHTLY, f"{first.branch}:{first.workflow}"
        title: Sentence = ("Scheduled run of ", pipeline, " is failing on ", branch)
    else:
        kind, subject, title = IncidentKind.BROKEN_BASE, first.branch or "", ("CI is broken on ", branch)
    lead = ("Failing jobs:" if len(jobs) > 1 else "Failing job:",)
    return Trouble(kind, subject, first.ended, Description(title, lead, tuple(lines), suspects))


def _job_line(first: Sighting, latest: Sighting) -> Sentence:
    """Links to the earliest run with this cause that is at hand, so that each new run does not change the issue."""
    shown = first if (first.signature, first.summary) == (latest.signature, latest.summary) else latest
    tests = [Name(each.test) for each in shown.findings if each.test and shown.quotable]
    return (Name(shown.title, shown.url), ": ", Name(shown.summary), *((" in ", *listed(tests)) if tests else ()))
