"""The health report's wording, as tables that the terminal and the page both show."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from bot.features.report.health import Breakage, Health, RepositoryHealth
from bot.text import count

KIND_NAMES = {
    "code": "Code",
    "flaky": "Flaky",
    "base": "Broken base",
    "infrastructure": "Infrastructure",
    "unknown": "Unknown",
}
ORIGINS = {"automatic": "Automatic", "requested": "By /retest or the label", "elsewhere": "In the CI system"}
MACHINE_STATES = {
    "sick-when-last-used": "Sick when last used",
    "passing": "Has passed a job since",
    "unclear": "No pass since; the cause may lie elsewhere",
}
MADE_UP = "Made-up history: a simulated month of a project that does not exist."


@dataclass(frozen=True, slots=True)
class Cell:
    text: str
    url: str | None = None
    detail: str | None = None  # a second, quieter line
    is_code: bool = False
    bar: float | None = None  # from 0 to 1
    kind: str | None = None  # its colour
    alert: bool = False


@dataclass(frozen=True, slots=True)
class Table:
    title: str
    about: str
    headings: Sequence[str]  # of a column of figures if it starts with "#"
    rows: list[list[Cell | str]]
    if_empty: str

    @property
    def columns(self) -> list[tuple[str, bool]]:
        return [(heading.removeprefix("#"), heading.startswith("#")) for heading in self.headings]

    @property
    def cells(self) -> list[list[Cell]]:
        return [[Cell(cell) if isinstance(cell, str) else cell for cell in row] for row in self.rows]


def period(health: Health) -> str:
    return f"{_day(health.since)} {health.since.year} to {_day(health.until)} {health.until.year}, UTC"


def figures(health: RepositoryHealth) -> list[tuple[str, str]]:
    jobs, not_theirs = health.passed + health.failed, health.total("base") + health.total("infrastructure")
    helped, tried = sum(r.passed for r in health.retests), sum(r.passed + r.failed for r in health.retests)
    found = [(_share(health.failed, jobs), f"of {count(jobs, 'job')} failed")]
    if health.failed:
        found.append((f"{_hours(health.failed_hours)} h", f"of CI went into {count(health.failed, 'failed job')}"))
        found.append((_share(not_theirs, health.failed), "of failures were faults or a broken base"))
    if tried:
        found.append((_share(helped, tried), f"of {count(tried, 'retest')} passed"))
    return found


def tables(health: RepositoryHealth) -> list[Table]:
    return [table(health) for table in (_broken, _machines, _incidents, _causes, _flaky, _retests, _rules, _unknown)]


def _broken(health: RepositoryHealth) -> Table:
    return Table(
        title="Failing now",
        about="Jobs on base branches and in nightlies whose latest result is a failure.",
        headings=("Job", "Branch", "Failing since", "#Runs", "Between the last pass and the first failure"),
        rows=[
            [
                Cell(breakage.job, breakage.url, breakage.summary),
                Cell(breakage.branch, detail="scheduled" if breakage.is_scheduled else None, is_code=True),
                _time(breakage.since),
                f"{breakage.runs:,}",
                _suspects(breakage),
            ]
            for breakage in health.broken
        ],
        if_empty="Nothing is failing on a base branch.",
    )


def _suspects(breakage: Breakage) -> Cell:
    if not breakage.commits:
        return Cell("No new commit" if breakage.last_pass else "No earlier pass is known")
    shown = " ".join(sha[:7] for sha in breakage.commits[:5]) + (" …" if len(breakage.commits) > 5 else "")
    return Cell(count(len(breakage.commits), "commit"), breakage.compare_url, shown)


def _machines(health: RepositoryHealth) -> Table:
    return Table(
        title="Sick machines",
        about="Named machines that are sick, or on which faults and time-outs are over twice as common as elsewhere.",
        headings=("Machine", "State", "Commonest fault", "#Faults in jobs", "#Rate"),
        rows=[
            [
                Cell(machine.name, is_code=True),
                Cell(f"Sick: {machine.sick}", alert=True) if machine.sick else MACHINE_STATES[machine.state],
                Cell(machine.cause, machine.url, f"last on {_time(machine.last_fault)}"),
                f"{machine.faults:,} of {machine.jobs:,}",
                Cell(_share(machine.faults, machine.jobs), bar=machine.faults / machine.jobs, kind="infrastructure"),
            ]
            for machine in health.machines
        ],
        if_empty="Faults do not concentrate on any named machine.",
    )


def _incidents(health: RepositoryHealth) -> Table:
    return Table(
        title="Incidents",
        about="Sick machines, outages, broken base branches and failing nightlies: the open ones, then the latest.",
        headings=("Incident", "Began", "Ended"),
        rows=[
            [
                Cell(incident.title, incident.url),
                _time(incident.began),
                _time(incident.ended) if incident.ended else Cell("Open", alert=True),
            ]
            for incident in health.incidents
        ],
        if_empty="There was no incident.",
    )


def _causes(health: RepositoryHealth) -> Table:
    most = max((cause.hours for cause in health.causes), default=0) or 1
    return Table(
        title="Top causes",
        about="By the time that their failed jobs ran for.",
        headings=("Cause", "Verdict", "#Jobs", "#PRs", "#CI hours"),
        rows=[
            [
                Cell(cause.summary, cause.url, cause.example),
                Cell(KIND_NAMES[cause.kind], kind=cause.kind),
                f"{cause.jobs:,}",
                f"{cause.pulls:,}",
                Cell(_hours(cause.hours), bar=cause.hours / most, kind=cause.kind),
            ]
            for cause in health.causes
        ],
        if_empty="No job failed.",
    )


def _flaky(health: RepositoryHealth) -> Table:
    most = max((test.flakes for test in health.flaky_tests), default=1)
    return Table(
        title="Flaky tests",
        about="They failed, and then passed on a rerun of the same commit.",
        headings=("Test", "Last", "#PRs", "#Flakes"),
        rows=[
            [
                Cell(test.name, test.url, is_code=True),
                _day(test.last),
                f"{test.pulls:,}",
                Cell(f"{test.flakes:,}", bar=test.flakes / most, kind="flaky"),
            ]
            for test in health.flaky_tests
        ],
        if_empty="No test passed on a rerun.",
    )


def _retests(health: RepositoryHealth) -> Table:
    return Table(
        title="Retests that helped",
        about="Failed jobs that were run again on the same commit.",
        headings=("Started", "#Reruns", "#Passed"),
        rows=[
            [
                ORIGINS[retests.origin],
                f"{retests.passed + retests.failed:,}",
                _rate(retests.passed, retests.passed + retests.failed),
            ]
            for retests in health.retests
        ],
        if_empty="No failed job was rerun.",
    )


def _rules(health: RepositoryHealth) -> Table:
    return Table(
        title="Each rule's record",
        about="A fault should pass on a rerun. It is withdrawn when it follows one pull request, or lasts over a day.",
        headings=("Rule", "Verdict", "#Jobs", "#Withdrawn", "#Reruns", "#Passed"),
        rows=[
            [
                Cell(record.rule, is_code=True),
                Cell(KIND_NAMES[record.verdict], kind=record.verdict),
                f"{record.jobs:,}",
                f"{record.withdrawn:,}" if record.withdrawn else "",
                f"{record.reruns:,}" if record.reruns else "",
                _rate(record.passed, record.reruns),
            ]
            for record in health.rules
        ],
        if_empty="No rule has matched.",
    )


def _unknown(health: RepositoryHealth) -> Table:
    most = max((unknown.jobs for unknown in health.unknown), default=1)
    return Table(
        title="Unknown failures",
        about="The commonest lines that no rule explains: candidates for new rules.",
        headings=("Line", "#Jobs"),
        rows=[
            [
                Cell(unknown.line, unknown.url, is_code=True),
                Cell(f"{unknown.jobs:,}", bar=unknown.jobs / most, kind="unknown"),
            ]
            for unknown in health.unknown
        ],
        if_empty="There is no candidate for a new rule.",
    )


def _rate(part: int, whole: int) -> Cell:
    return Cell(_share(part, whole), bar=part / whole, kind="passed") if whole else Cell("")


def _share(part: int, whole: int) -> str:
    share = part / whole if whole else 0
    return f"{share:.1%}" if 0 < share < 0.1 or 0.99 < share < 1 else f"{share:.0%}"


def _hours(hours: float) -> str:
    return f"{hours:,.{1 if hours < 100 else 0}f}"


def _day(moment: datetime) -> str:
    return f"{moment.day} {moment:%b}"


def _time(moment: datetime) -> str:
    return f"{_day(moment)}, {moment:%H:%M}"
