"""A report as the pull request's comment."""

from collections.abc import Iterator

from bot.features.comment.advice import headline, next_step
from bot.features.comment.entry import Detail, Entry, bullets, folded, is_unexplained_check
from bot.features.comment.references import References
from bot.features.comment.report import Cause, Report, Section
from bot.groups import grouped
from bot.judge import Blame
from bot.text import count, inert, joined

MARKER = "<!-- ci-triage -->"
MAX_BYTES = 60_000  # GitHub's limit is 65,536
OPEN_CAUSES = 4  # in a section; the rest are folded
TITLES = {
    Section.CODE: ("Code failures", None),
    Section.UNKNOWN: ("Unknown failures", "the evidence does not tell, so they may be this change's"),
    Section.BASE: ("Already failing on {base}", "so these jobs say nothing about this change"),
    Section.KNOWN: ("Known issues", "an open issue covers each"),
    Section.INFRASTRUCTURE: ("Infrastructure faults", "a retest may help"),
    Section.CANCELLED: ("Cancelled", "not failures"),
    Section.RERUNNING: ("Being rerun", "with why they failed before"),
}
# From the fullest form to one that holds the counts and little else.
DETAILS = (
    Detail(causes=50, jobs=300, findings=1000, lines=6, notes=20),
    Detail(causes=50, jobs=300, findings=200, lines=6, notes=20),
    Detail(causes=30, jobs=50, findings=40, lines=3, notes=10, width=300),
    Detail(causes=15, jobs=10, findings=0, lines=1, notes=5, width=240),
    Detail(causes=4, jobs=3, findings=0, lines=1, notes=2, width=120),
    Detail(causes=0, jobs=0, findings=0, lines=0, notes=2),
)


def render_comment(report: Report) -> str:
    refer = References(report)
    for detail in DETAILS:
        paragraphs, size = [], len(MARKER)
        for paragraph in _Writer(report, refer, detail).paragraphs():
            if (size := size + len(paragraph.encode()) + 2) > MAX_BYTES:
                break
            paragraphs.append(paragraph)
        else:
            break
    return MARKER + "\n" + "\n\n".join(paragraphs)


class _Writer:
    def __init__(self, report: Report, refer: References, detail: Detail) -> None:
        self._report = report
        self._refer = refer
        self._detail = detail

    def paragraphs(self) -> Iterator[str]:
        report = self._report
        notes = [self._refer.sentence(note) for note in report.notes[: self._detail.notes]]
        if report.is_green:
            yield " ".join([headline(report), *self._recoveries(), *self._machines_passed(), *notes])
            yield from self._ignored()
            return
        yield headline(report)
        for section in Section:
            if causes := report.causes_in(section):
                yield self._title(section, causes)
                yield from self._section(section, causes)
        if report.consequences:
            yield f"Stopped only because of these, and not counted: {self._refer.jobs(report.consequences)}."
        if report.waiting:
            yield f"Awaiting approval: {self._refer.jobs(report.waiting)}."
        yield from self._recoveries()
        yield from self._machines_passed()
        yield from self._ignored()
        yield from notes
        yield next_step(report, self._refer)

    def _title(self, section: Section, causes: list[Cause]) -> str:
        title = f"**{TITLES[section][0].format(base=inert.code(self._report.pull.base))}**"
        return f"{title} ({hint})" if (hint := _hint(section, causes)) else title

    def _section(self, section: Section, causes: list[Cause]) -> Iterator[str]:
        shown, dropped = causes[: self._detail.causes], causes[self._detail.causes :]
        if section in (Section.CANCELLED, Section.RERUNNING):
            rows = [f"{inert.prose(cause.diagnosis.summary)}: {self._refer.jobs(cause.jobs)}" for cause in shown]
            yield bullets(rows, len(rows))
        else:
            fold = len(shown) if len(shown) <= OPEN_CAUSES + 1 else OPEN_CAUSES
            yield from map(self._entry, shown[:fold])
            if rest := shown[fold:]:
                jobs = sum(len(cause.jobs) for cause in rest)
                title = f"{count(len(rest), 'more cause')} in {count(jobs, 'job')}"
                yield folded(title, "\n\n".join(map(self._entry, rest)))
        if dropped:
            jobs = sum(len(cause.jobs) for cause in dropped)
            yield f"Not shown, for lack of room: {count(len(dropped), 'cause')} in {count(jobs, 'job')}."

    def _entry(self, cause: Cause) -> str:
        return "\n\n".join(Entry(cause, self._refer, self._detail).paragraphs())

    def _ignored(self) -> Iterator[str]:
        if jobs := self._report.ignored:
            rows = [self._refer.job(job) for job in jobs[: self._detail.jobs]]
            yield folded(f"{count(len(jobs), 'ignored job')} did not pass", bullets(rows, len(jobs)))

    def _recoveries(self) -> Iterator[str]:
        by_attempt = grouped((job.attempt, job) for job in self._report.recovered)
        if parts := [f"{self._refer.jobs(by_attempt[n])} passed on attempt {n}" for n in sorted(by_attempt)[-3:]]:
            yield f"({'; '.join(parts)})" if self._report.is_green else f"{'; '.join(parts)}."

    def _machines_passed(self) -> Iterator[str]:
        """Where testers report from machines of their own, which of them passed is news too."""
        if jobs := [job for job in self._report.passed if job.remark]:
            yield f"Passed: {self._refer.jobs(jobs, most=max(2, min(self._detail.jobs, 20)))}."


def _hint(section: Section, causes: list[Cause]) -> str | None:
    """Return what holds for every cause in the section."""
    judgements = [cause.judgement for cause in causes]
    if section is Section.CODE:
        reasons = list(dict.fromkeys(judgement.why_futile or "" for judgement in judgements))
        return f"a retest will not help: {joined(reasons)}" if all(reasons) else None
    if section is Section.UNKNOWN:
        is_cleared = any(judgement.blame is Blame.ELSEWHERE for judgement in judgements)
        return None if is_cleared or all(map(is_unexplained_check, causes)) else TITLES[section][1]
    is_futile = any(judgement.is_held or judgement.why_futile for judgement in judgements)
    return None if section is Section.INFRASTRUCTURE and is_futile else TITLES[section][1]
