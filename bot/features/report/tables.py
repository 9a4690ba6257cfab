"""The health report's wording, as tables that the terminal and the page both show."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from bot.features.report.health import Breakage, Health, RepositoryHealth
from bot.text.words import count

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


Rows = list[list[Cell | str]]


@dataclass(frozen=True, slots=True)
class Table:
    title: str
    about: str
    headings: Sequence[str]  # of a column of figures if it starts with "#"
    rows: Rows
    if_empty: str

    @property
    def columns(self) -> list[tuple[str, bool]]:
        return [(heading.removeprefix("#"), heading.startswith("#")) for heading in self.headings]

    @property
    def cells(self) -> list[list[Cell]]:
        return [[Cell(each) if isinstance(each, str) else each for each in row] for row in self.rows]


def period(health: Health) -> str:
    return f"{_day(health.since)} {health.since.year} to {_day(health.until)} {health.until.year}, UTC"


def figures(health: RepositoryHealth) -> list[tuple[str, str]]:
    jobs, not_theirs = health.passed + health.failed, health.total("base") + health.total("infrastructure")
    helped, tried = sum(r.passed for r in health.retests), sum(r.passed + r.failed for r in health.retests)
    found = [(_share(health.failed, jobs), f"of {count(jobs, 'job')} failed")]
    if health.failed:
        found.append((f"{_hours(health.failed_hours)} h", f"of CI went into {count(health.failed, 'failed job')}"))
        found.append((_share(not_theirs, health.failed), "of failures were faults or a broken base"))
    return found + [(_share(helped, tried), f"of {count(tried, 'retest')} passed")] * bool(tried)


def tables(health: RepositoryHealth) -> list[Table]:
    return [each(health) for each in (_broken, _machines, _incidents, _causes, _flaky, _retests, _rules, _unknown)]


def _broken(health: RepositoryHealth) -> Table:
    rows: Rows = [
        [
            Cell(each.job, each.url, each.summary),
            Cell(each.branch, detail="scheduled" if each.is_scheduled else None, is_code=True),
            _time(each.since),
            f"{each.runs:,}",
            _suspects(each),
        ]
        for each in health.broken
    ]
    headings = "Job", "Branch", "Failing since", "#Runs", "Between the last pass and the first failure"
    about = "Jobs on base branches and in nightlies whose latest result is a failure."
    return Table("Failing now", about, headings, rows, "Nothing is failing on a base branch.")


def _suspects(breakage: Breakage) -> Cell:
    if not breakage.commits:
        return Cell("No new commit" if breakage.last_pass else "No earlier pass is known")
    shown = " ".join(sha[:7] for sha in breakage.commits[:5]) + " …" * (len(breakage.commits) > 5)
    return Cell(count(len(breakage.commits), "commit"), breakage.compare_url, shown)


def _machines(health: RepositoryHealth) -> Table:
    rows: Rows = [
        [
            Cell(each.name, is_code=True),
            Cell(f"Sick: {each.sick}", alert=True) if each.sick else MACHINE_STATES[each.state],
            Cell(each.cause, each.url, f"last on {_time(each.last_fault)}"),
            f"{each.faults:,} of {each.jobs:,}",
            Cell(_share(each.faults, each.jobs), bar=each.faults / each.jobs, kind="infrastructure"),
        ]
        for each in health.machines
    ]
    headings = "Machine", "State", "Commonest fault", "#Faults in jobs", "#Rate"
    about = "Named machines that are sick, or on which faults and time-outs are over twice as common as elsewhere."
    return Table("Sick machines", about, headings, rows, "Faults do not concentrate on any named machine.")


def _incidents(health: RepositoryHealth) -> Table:
    rows: Rows = [
        [Cell(each.title, each.url), _time(each.began), _time(each.ended) if each.ended else Cell("Open", alert=True)]
        for each in health.incidents
    ]
    about = "Sick machines, outages, broken base branches and failing nightlies: the open ones, then the latest."
    return Table("Incidents", about, ("Incident", "Began", "Ended"), rows, "There was no incident.")


def _causes(health: RepositoryHealth) -> Table:
    most = max((each.hours for each in health.causes), default=0) or 1
    rows: Rows = [
        [
            Cell(each.summary, each.url, each.example),
            Cell(KIND_NAMES[each.kind], kind=each.kind),
            f"{each.jobs:,}",
            f"{each.pulls:,}",
            Cell(_hours(each.hours), bar=each.hours / most, kind=each.kind),
        ]
        for each in health.causes
    ]
    headings = "Cause", "Verdict", "#Jobs", "#PRs", "#CI hours"
    return Table("Top causes", "By the time that their failed jobs ran for.", headings, rows, "No job failed.")


def _flaky(health: RepositoryHealth) -> Table:
    most = max((each.flakes for each in health.flaky_tests), default=1)
    rows: Rows = [
        [
            Cell(each.name, each.url, is_code=True),
            _day(each.last),
            f"{each.pulls:,}",
            Cell(f"{each.flakes:,}", bar=each.flakes / most, kind="flaky"),
        ]
        for each in health.flaky_tests
    ]
    about = "They failed, and then passed on a rerun of the same commit."
    return Table("Flaky tests", about, ("Test", "Last", "#PRs", "#Flakes"), rows, "No test passed on a rerun.")


def _retests(health: RepositoryHealth) -> Table:
    rows: Rows = [
        [ORIGINS[each.origin], f"{each.passed + each.failed:,}", _rate(each.passed, each.passed + each.failed)]
        for each in health.retests
    ]
    about = "Failed jobs that were run again on the same commit."
    return Table("Retests that helped", about, ("Started", "#Reruns", "#Passed"), rows, "No failed job was rerun.")


def _rules(health: RepositoryHealth) -> Table:
    rows: Rows = [
        [
            Cell(each.rule, is_code=True),
            Cell(KIND_NAMES[each.verdict], kind=each.verdict),
            f"{each.jobs:,}",
            f"{each.withdrawn:,}" if each.withdrawn else "",
            f"{each.reruns:,}" if each.reruns else "",
            _rate(each.passed, each.reruns),
        ]
        for each in health.rules
    ]
    headings = "Rule", "Verdict", "#Jobs", "#Withdrawn", "#Reruns", "#Passed"
    about = "A fault should pass on a rerun. It is withdrawn when it follows one pull request, or lasts over a day."
    return Table("Each rule's record", about, headings, rows, "No rule has matched.")


def _unknown(health: RepositoryHealth) -> Table:
    most = max((each.jobs for each in health.unknown), default=1)
    rows: Rows = [
        [Cell(each.line, each.url, is_code=True), Cell(f"{each.jobs:,}", bar=each.jobs / most, kind="unknown")]
        for each in health.unknown
    ]
    about = "The commonest lines that no rule explains: candidates for new rules."
    return Table("Unknown failures", about, ("Line", "#Jobs"), rows, "There is no candidate for a new rule.")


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
