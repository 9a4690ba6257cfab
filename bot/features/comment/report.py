"""All that the comment says about a commit's results, before it is put into words."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property

from bot.judge import (
    Blame,
    ChangedFiles,
    Ground,
    JobNames,
    Judgement,
    Result,
    Trait,
    as_judged,
    by_cause,
    merged_findings,
)
from bot.model import QUEUE_EVENT, Diagnosis, Job, Name, Pull, Repository, Sentence, State, Verdict
from bot.text import clean_diagnosis, without_removed

UNEXPLAINED = Diagnosis(Verdict.UNKNOWN, "other", "Failed")
QUEUE_NOTE: Sentence = ("In the merge queue, which tests this change together with the base and those ahead of it.",)
GROUNDS = list(Ground)  # in the order of the table


class Section(StrEnum):
    """The parts of the comment, in order."""

    CODE = "code"
    UNKNOWN = "unknown"
    BASE = "base"
    KNOWN = "known"
    INFRASTRUCTURE = "infrastructure"
    CANCELLED = "cancelled"
    RERUNNING = "rerunning"


@dataclass(frozen=True, slots=True)
class Cause:
    """The jobs that stopped for one reason."""

    section: Section
    diagnosis: Diagnosis  # of the first job, with the findings of all
    judgement: Judgement  # of the job whose row stands highest in the table
    jobs: tuple[Job, ...]
    hosts: tuple[str, ...] = ()
    notes: tuple[Sentence, ...] = ()
    trait: Trait | None = None
    known_issue: Name | None = None
    blocks_merge: bool = False
    usual_seconds: float | None = None  # of the first job

    @property
    def is_queued(self) -> bool:
        """It happened in the merge queue only."""
        return all(job.event == QUEUE_EVENT for job in self.jobs)


@dataclass(frozen=True)
class Report:
    repository: Repository
    pull: Pull
    results: Sequence[Result] = ()
    causes: tuple[Cause, ...] = ()
    consequences: tuple[Job, ...] = ()
    ignored: tuple[Job, ...] = ()  # failed, but the config says that they never count
    unread: tuple[Job, ...] = ()
    running: tuple[Job, ...] = ()
    waiting: tuple[Job, ...] = ()
    passed: tuple[Job, ...] = ()
    recovered: tuple[Job, ...] = ()  # those of `passed` that failed on an earlier attempt
    notes: tuple[Sentence, ...] = ()
    rerun_asked: Set[str] = frozenset()  # the ids of the jobs whose retest is waiting to start

    def causes_in(self, section: Section) -> list[Cause]:
        return [cause for cause in self.causes if cause.section is section]

    def jobs(self, section: Section) -> list[Job]:
        return [job for cause in self.causes_in(section) for job in cause.jobs]

    @cached_property
    def changed_files(self) -> ChangedFiles:
        return next(filter(None, (result.evidence.change.files for result in self.results)), ChangedFiles(()))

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
    rerun_asked: Set[str] = frozenset(),
    notes: Sequence[Sentence] = (),
    removed: Set[str] = frozenset(),
    may_quote: bool = True,
) -> Report:
    """`earlier` is by job key. `rerunning` and `rerun_asked` hold job ids, and `removed` digests of text."""
    earlier = earlier or {}
    failed: defaultdict[tuple[Section, Hashable], list[Result]] = defaultdict(list)
    others: defaultdict[State, list[Job]] = defaultdict(list)
    consequences, unread = [], []
    counted = [result for result in results if not result.ignored]
    for result in counted:
        job = result.job
        if job.id in rerunning or (job.state is State.RUNNING and job.key in earlier):
            before = result.diagnosis or (earlier[job.key].diagnosis if job.key in earlier else UNEXPLAINED)
            rerun = Result(job, before)
            failed[Section.RERUNNING, rerun.judgement.summary].append(rerun)
        elif job.state is not State.FAILED:
            others[job.state].append(job)
        elif result.diagnosis is None:
            unread.append(job)
        elif result.consequence:
            consequences.append(job)
        else:
            failed[_section(result), _apart(result)].append(result)
    names = JobNames((result.job for result in counted), others[State.PASSED])
    causes = [
        _shown(_cause(section, group, names), removed, may_quote=may_quote)
        for (section, _), alike in failed.items()
        for group in _groups(section, alike)
    ]
    causes.sort(
        key=lambda cause: (
            list(Section).index(cause.section),
            cause.judgement.blame is Blame.ELSEWHERE,
            -len(cause.jobs),
        )
    )
    recovered = (
        replace(job, attempt=max(job.attempt if not job.copied else 1, earlier[job.key].attempts + 1))
        for job in others[State.PASSED]
        if job.key in earlier and earlier[job.key].diagnosis.verdict is not Verdict.CANCELLED
        if not (job.pull and job.attempt == 1)  # a new run, as after an edit or a change of base, is no second attempt
    )
    return Report(
        repository=repository,
        pull=pull,
        results=results,
        causes=tuple(causes),
        consequences=tuple(consequences),
        ignored=tuple(result.job for result in results if result.ignored and result.job.state is State.FAILED),
        unread=tuple(unread),
        running=tuple(others[State.RUNNING]),
        waiting=tuple(others[State.WAITING]),
        passed=tuple(others[State.PASSED]),
        recovered=tuple(recovered),
        notes=tuple(notes),
        rerun_asked=rerun_asked,
    )


def _section(result: Result) -> Section:
    if result.known_issue:
        return Section.KNOWN
    return Section.BASE if result.is_on_base else Section(result.judgement.verdict)


def _apart(result: Result) -> Hashable:
    """Return what keeps jobs in entries of their own, so that one job's excuse never covers another's failure."""
    judgement = result.judgement
    is_cleared = judgement.blame is Blame.ELSEWHERE and judgement.verdict is not Verdict.INFRASTRUCTURE
    return judgement.ground if is_cleared or judgement.ground is Ground.OPINION else None, result.known_issue


def _groups(section: Section, alike: list[Result]) -> list[list[Result]]:
    if section in (Section.KNOWN, Section.RERUNNING):  # one entry for each issue, or each summary
        return [sorted(alike, key=lambda result: not result.job.quotable)]
    return by_cause(alike)


def _cause(section: Section, group: list[Result], names: JobNames) -> Cause:
    first, jobs = group[0], tuple(result.job for result in group)
    judgement = min((result.judgement for result in group), key=lambda judgement: GROUNDS.index(judgement.ground))
    quotable = [result.reading for result in group if result.job.quotable]
    diagnosis, notes = as_judged(first.reading, judgement), _notes(judgement, group)
    if quotable:
        diagnosis = replace(
            diagnosis,
            findings=merged_findings(quotable),
            complete=all(reading.complete for reading in quotable),
            flaky_tests=tuple(dict.fromkeys(test for reading in quotable for test in reading.flaky_tests)),
        )
    else:
        diagnosis = _verdict_alone(diagnosis)
        notes.append(("The log is not public, so it is not quoted here. ", *first.job.quote_hint))
    return Cause(
        section,
        diagnosis,
        judgement,
        jobs,
        hosts=tuple(sorted({reading.host for reading in quotable if reading.host})),
        notes=tuple(notes),
        trait=names.trait(jobs),
        known_issue=first.known_issue,
        blocks_merge=any(result.blocks_merge for result in group),
        usual_seconds=first.evidence.past.usual_seconds,
    )


def _notes(judgement: Judgement, group: Sequence[Result]) -> list[Sentence]:
    """Return the reason, and then one note on each topic that any of the jobs has."""
    by_topic = {"queue": QUEUE_NOTE} if any(result.job.event == QUEUE_EVENT for result in group) else {}
    if judgement.ground is not Ground.KNOWN:  # the entry's title names the issue
        by_topic[judgement.reason.topic] = judgement.reason.text
    for result in group:
        for note in result.judgement.notes:
            by_topic.setdefault(note.topic, note.text)
        if result.why_blocking:
            by_topic.setdefault("check", ("The merge check does not excuse this: ", *result.why_blocking, "."))
    return [note for note in by_topic.values() if note]


def _shown(cause: Cause, removed: Set[str], *, may_quote: bool) -> Cause:
    """Return the cause without the text that people have taken out of the comment."""
    if not may_quote:
        return replace(cause, diagnosis=_verdict_alone(cause.diagnosis), hosts=())
    if not removed:
        return cause
    tests: dict[str | Name, Name] = {Name(test): Name(without_removed(test, removed)) for test in cause.diagnosis.tests}
    return replace(
        cause,
        diagnosis=clean_diagnosis(cause.diagnosis, removed),
        hosts=tuple(host for host in cause.hosts if without_removed(host, removed) == host),
        notes=tuple(tuple(tests.get(part, part) for part in note) for note in cause.notes),
    )


def _verdict_alone(full: Diagnosis) -> Diagnosis:
    """Return it without anything from the log, which a language model's reason may quote too."""
    return Diagnosis(
        full.verdict, full.category, full.summary, full.rule, signature=full.signature, confidence=full.confidence
    )
