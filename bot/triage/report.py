"""Groups a commit's results by cause."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from enum import StrEnum

from bot.model import QUEUE_EVENT, Diagnosis, Job, Pull, Repository, Result, Sentence, State, Verdict

UNEXPLAINED = Diagnosis(Verdict.UNKNOWN, "other", "Failed")


class Section(StrEnum):
    """The parts of the comment, in order."""

    CODE = "code"
    UNKNOWN = "unknown"
    BASE = "base"
    INFRASTRUCTURE = "infrastructure"
    CANCELLED = "cancelled"
    RERUNNING = "rerunning"


@dataclass(frozen=True, slots=True)
class Cause:
    """The jobs that stopped for one reason."""

    section: Section
    diagnosis: Diagnosis
    jobs: tuple[Job, ...]
    hosts: tuple[str, ...] = ()
    notes: tuple[Sentence, ...] = ()
    base_fixed: bool = False
    flaky: bool = False
    held: bool = False

    @property
    def is_queued(self) -> bool:
        """It happened in the merge queue only."""
        return all(job.event == QUEUE_EVENT for job in self.jobs)


@dataclass(frozen=True, slots=True)
class Report:
    """All that the comment says."""

    repository: Repository
    pull: Pull
    causes: tuple[Cause, ...] = ()
    consequences: tuple[Job, ...] = ()
    unread: tuple[Job, ...] = ()
    running: tuple[Job, ...] = ()
    waiting: tuple[Job, ...] = ()
    passed: tuple[Job, ...] = ()
    recovered: tuple[Job, ...] = ()  # those of `passed` that failed on an earlier attempt
    notes: tuple[Sentence, ...] = ()

    def jobs(self, section: Section) -> list[Job]:
        return [job for cause in self.causes if cause.section is section for job in cause.jobs]

    @property
    def has_failure(self) -> bool:
        return any(cause.diagnosis.verdict is not Verdict.CANCELLED for cause in self.causes)

    @property
    def is_final(self) -> bool:
        return not (self.running or self.unread or self.jobs(Section.RERUNNING))

    @property
    def is_green(self) -> bool:
        return bool(self.passed) and self.is_final and not (self.causes or self.consequences or self.waiting)


@dataclass(frozen=True, slots=True)
class EarlierFailure:
    """The last failed attempt at a job on this commit."""

    diagnosis: Diagnosis
    attempts: int


def build_report(
    repository: Repository,
    pull: Pull,
    results: Sequence[Result],
    *,
    earlier: Mapping[str, EarlierFailure] | None = None,
    rerunning: Set[str] = frozenset(),
    notes: Sequence[Sentence] = (),
) -> Report:
    """`earlier` is by job key, and `rerunning` holds job ids."""
    earlier = earlier or {}
    groups: defaultdict[tuple[Section, Hashable], list[Result]] = defaultdict(list)
    others: defaultdict[State, list[Job]] = defaultdict(list)
    consequences, unread = [], []
    for result in results:
        job = result.job
        if job.id in rerunning or (job.state is State.RUNNING and job.key in earlier):
            before = result.diagnosis or (earlier[job.key].diagnosis if job.key in earlier else UNEXPLAINED)
            groups[Section.RERUNNING, before.summary].append(Result(job, before))
        elif job.state is not State.FAILED:
            others[job.state].append(job)
        elif result.diagnosis is None:
            unread.append(job)
        elif result.consequence:
            consequences.append(job)
        else:
            section = Section.BASE if result.on_base else Section(result.diagnosis.verdict)
            groups[section, (_identity(job, result.diagnosis), result.flaky, result.base_fixed)].append(result)
    causes = [_cause(section, group) for (section, _), group in groups.items()]
    causes.sort(key=lambda cause: (list(Section).index(cause.section), cause.flaky, -len(cause.jobs)))
    recovered = (
        replace(job, attempt=max(job.attempt if not job.copied else 1, earlier[job.key].attempts + 1))
        for job in others[State.PASSED]
        if job.key in earlier and earlier[job.key].diagnosis.verdict is not Verdict.CANCELLED
    )
    return Report(
        repository=repository,
        pull=pull,
        causes=tuple(causes),
        consequences=tuple(consequences),
        unread=tuple(unread),
        running=tuple(others[State.RUNNING]),
        waiting=tuple(others[State.WAITING]),
        passed=tuple(others[State.PASSED]),
        recovered=tuple(recovered),
        notes=tuple(notes),
    )


def _identity(job: Job, diagnosis: Diagnosis) -> Hashable:
    """Without a signature, only jobs that would read the same are grouped."""
    if diagnosis.verdict is Verdict.CANCELLED:
        return diagnosis.summary
    decisive = tuple(row.text for row in diagnosis.excerpt if row.line == diagnosis.line) if job.quotable else ()
    return diagnosis.signature or (diagnosis.summary, decisive)


def _cause(section: Section, group: list[Result]) -> Cause:
    quotable = [result for result in group if result.job.quotable]
    diagnosis = (quotable or group)[0].diagnosis
    assert diagnosis
    notes = [note for result in group for note in result.notes]
    if not quotable:
        diagnosis = replace(diagnosis, excerpt=(), line=None, location=None, findings=(), host=None)
        notes.append(("The log is not public, so it is not quoted here.",))
    hosts = {result.diagnosis.host for result in quotable if result.diagnosis and result.diagnosis.host}
    jobs = tuple(result.job for result in group)
    marks = group[0].base_fixed, group[0].flaky, any(result.held for result in group)
    return Cause(section, diagnosis, jobs, tuple(sorted(hosts)), _distinct(notes), *marks)


def _distinct(notes: Sequence[Sentence]) -> tuple[Sentence, ...]:
    """Notes that differ only in their links say one thing."""
    by_text: dict[tuple[str, ...], Sentence] = {}
    for note in notes:
        by_text.setdefault(tuple(part if isinstance(part, str) else part.text for part in note), note)
    return tuple(by_text.values())
