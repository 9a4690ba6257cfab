"""A report as the pull request's comment."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from textwrap import dedent
from urllib.parse import quote

from bot.model import QUEUE_EVENT, Diagnosis, Job, Line, Location, Name, Sentence, Verdict
from bot.render import inert
from bot.render.advice import headline, next_step
from bot.triage.report import Cause, Report, Section
from bot.triage.words import count, listed

MARKER = "<!-- ci-triage -->"
MAX_BYTES = 60_000  # GitHub's limit is 65,536
OPEN_CAUSES = 4  # in a section; the rest are folded
INLINE_JOBS = 3
FAULT_LINES = 2  # the author has nothing to fix in them
OUTSIDE_REPOSITORY = re.compile(r"^([/~<]|\w:)|(^|/)(\.\.|node_modules|site-packages)/")
TITLES = {
    Section.CODE: ("Code failures", "a retest will not help"),
    Section.UNKNOWN: ("Unknown failures", "the evidence does not tell, so they may be this change's"),
    Section.BASE: ("Already failing on {base}", "so these jobs say nothing about this change"),
    Section.INFRASTRUCTURE: ("Infrastructure faults", "a retest may help"),
    Section.CANCELLED: ("Cancelled", "not failures"),
    Section.RERUNNING: ("Being rerun", "with why they failed before"),
}


@dataclass(frozen=True, slots=True)
class Detail:
    causes: int  # in a section
    jobs: int  # of a cause
    lines: int  # of an excerpt
    notes: int
    width: int = 240


# From the fullest form to one that holds the counts and little else.
DETAILS = (
    Detail(causes=50, jobs=300, lines=6, notes=20),
    Detail(causes=30, jobs=50, lines=3, notes=10),
    Detail(causes=15, jobs=10, lines=1, notes=5),
    Detail(causes=4, jobs=3, lines=1, notes=2, width=120),
    Detail(causes=0, jobs=0, lines=0, notes=2),
)


def render_comment(report: Report) -> str:
    for detail in DETAILS:
        body = MARKER + "\n" + "\n\n".join(_Writer(report, detail).paragraphs())
        if len(body.encode()) <= MAX_BYTES:
            break
    return body


class _Writer:
    def __init__(self, report: Report, detail: Detail) -> None:
        self._report = report
        self._detail = detail
        jobs = [job for cause in report.causes for job in cause.jobs] + [*report.consequences, *report.passed]
        self._namesakes = Counter(job.name for job in jobs)
        self._workflow_namesakes = Counter((job.workflow, job.name) for job in jobs)

    def paragraphs(self) -> Iterator[str]:
        report = self._report
        notes = [self._sentence(note) for note in report.notes[: self._detail.notes]]
        if report.is_green:
            yield " ".join([headline(report), *self._recoveries(), *self._machines_passed(), *notes])
            return
        yield headline(report)
        for section in Section:
            yield from self._section(section, [cause for cause in report.causes if cause.section is section])
        if report.consequences:
            yield f"Stopped only because of these, and not counted: {self._names(report.consequences)}."
        if report.waiting:
            yield f"Awaiting approval: {self._names(report.waiting)}."
        yield from self._recoveries()
        yield from self._machines_passed()
        yield from notes
        yield next_step(report)

    def _section(self, section: Section, causes: list[Cause]) -> Iterator[str]:
        if not causes:
            return
        title, hint = TITLES[section]
        is_contradicted = any(cause.flaky or cause.held for cause in causes)  # by a note from history
        yield f"**{title.format(base=inert.code(self._report.pull.base))}**" + f" ({hint})" * (not is_contradicted)
        shown, dropped = causes[: self._detail.causes], causes[self._detail.causes :]
        is_list = section in (Section.CANCELLED, Section.RERUNNING)
        fold = len(shown) if is_list or len(shown) <= OPEN_CAUSES + 1 else OPEN_CAUSES
        if is_list:
            yield "\n".join(f"- {inert.prose(cause.diagnosis.summary)}: {self._names(cause.jobs)}" for cause in shown)
        else:
            yield from map(self._cause, shown[:fold])
        if folded := shown[fold:]:
            kinds = listed(list(dict.fromkeys(cause.diagnosis.category or "other" for cause in folded)))
            title = f"{count(len(folded), 'more cause')}: {inert.prose(''.join(kinds))}"
            yield _folded(title, "\n\n".join(map(self._cause, folded)))
        if dropped:
            jobs = sum(len(cause.jobs) for cause in dropped)
            yield f"Not shown, for lack of room: {count(len(dropped), 'cause')} in {count(jobs, 'job')}."

    def _cause(self, cause: Cause) -> str:
        diagnosis, jobs = cause.diagnosis, cause.jobs
        title = inert.prose(diagnosis.summary)
        is_machines_doing = cause.section in (Section.INFRASTRUCTURE, Section.UNKNOWN)
        if is_machines_doing and cause.hosts:
            title += " on " + "".join(listed([inert.code(host) for host in cause.hosts]))
        where = self._names(jobs) if len(jobs) <= INLINE_JOBS else count(len(jobs), "job")
        is_place_unclear = (is_machines_doing and cause.hosts) or ":" in title or "," in title
        title += f": {where}" if is_place_unclear else f" in {where}"
        if diagnosis.location and cause.section is not Section.INFRASTRUCTURE:
            title += f", at {self._source(diagnosis.location)}"
        if tests := diagnosis.tests:
            title += f"\nFailed {'test' if len(tests) == 1 else 'tests'}: "
            title += "".join(listed([inert.code(test) for test in tests]))
        if lines := _quoted_lines(diagnosis, self._detail.lines):
            title += "\n" + inert.block(lines, self._detail.width)
        notes = [f"> {self._sentence(note)}" for note in cause.notes[: self._detail.notes]]
        return "\n\n".join([title, *notes, *self._job_list(jobs)])

    def _job_list(self, jobs: Sequence[Job]) -> Iterator[str]:
        if len(jobs) > INLINE_JOBS:
            rows = [self._job(job) for job in jobs[: self._detail.jobs]]
            rows += [f"and {len(jobs) - len(rows):,} more"] * (len(rows) < len(jobs))
            yield _folded(f"The {len(jobs):,} jobs", "\n".join(f"- {row}" for row in rows))

    def _recoveries(self) -> Iterator[str]:
        by_attempt = defaultdict(list)
        for job in self._report.recovered:
            by_attempt[job.attempt].append(job)
        if parts := [f"{self._names(by_attempt[n])} passed on attempt {n}" for n in sorted(by_attempt)[-3:]]:
            yield f"({'; '.join(parts)})" if self._report.is_green else f"{'; '.join(parts)}."

    def _machines_passed(self) -> Iterator[str]:
        """Where testers report from machines of their own, which of them passed is news too."""
        if jobs := [job for job in self._report.passed if job.remark]:
            yield f"Passed: {self._names(jobs, most=max(2, min(self._detail.jobs, 20)))}."

    def _names(self, jobs: Sequence[Job], most: int = 4) -> str:
        return "".join(part if isinstance(part, str) else self._job(part) for part in listed(jobs, most))

    def _job(self, job: Job) -> str:
        name = job.name
        if self._namesakes[job.name] > 1 and job.workflow:
            name = f"{job.workflow} / {name}"
        if self._workflow_namesakes[job.workflow, job.name] > 1 and job.event:
            name = f"{name} ({'merge queue' if job.event == QUEUE_EVENT else job.event})"
        remark = f" ({inert.code(job.remark, 200)})" if job.remark else ""
        return self._part(Name(name, job.url)) + remark

    def _source(self, location: Location) -> str:
        path, line = location.path.replace("\\", "/").removeprefix("./"), location.line
        url = f"{self._report.repository.url}/blob/{self._report.pull.sha}/{quote(path, errors='replace')}"
        name = Name(f"{path}:{line}", f"{url}#L{line}") if line else Name(path, url)
        return inert.code(name.text) if OUTSIDE_REPOSITORY.search(path) else self._part(name)

    def _sentence(self, sentence: Sentence) -> str:
        return "".join(map(self._part, sentence)).strip()

    def _part(self, part: str | Name) -> str:
        return (
            part if isinstance(part, str) else inert.link(inert.code(part.text, 200), part.url, self._report.pull.url)
        )


def _quoted_lines(diagnosis: Diagnosis, most: int) -> list[str]:
    """The decisive line with what directly follows it. Where the cause is unknown, with what led up to it too."""
    rows = [row for row in diagnosis.excerpt if row.text.strip()]
    start = end = next((index for index, row in enumerate(rows) if row.line == diagnosis.line), 0)
    if not (rows and most):
        return []
    most = min(most, FAULT_LINES) if diagnosis.verdict is Verdict.INFRASTRUCTURE else most
    while end + 1 < min(len(rows), start + most) and _are_adjacent(rows[end], rows[end + 1]):
        end += 1
    if diagnosis.verdict is Verdict.UNKNOWN:
        start = max(0, end + 1 - most)
    return dedent("\n".join(row.text.replace("\n", " ") for row in rows[start : end + 1])).split("\n")


def _are_adjacent(first: Line, second: Line) -> bool:
    return (second.line or 0) - (first.line or 0) in (0, 1, 2)  # a blank line may have been left out


def _folded(title: str, body: str) -> str:
    return f"<details><summary>{title}</summary>\n\n{body}\n\n</details>"
