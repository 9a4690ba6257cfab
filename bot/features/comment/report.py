"""All that the comment says about a commit's results, before it is put into words."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property

from bot.judge.grouping import JobNames, Trait, by_cause, diagnosis_of, merged_findings
from bot.model import (
    BILLING_RULE,
    QUEUE_EVENT,
    Diagnosis,
    Job,
    Name,
    Pull,
    Repository,
    Result,
    Sentence,
    State,
    Verdict,
)

UNEXPLAINED = Diagnosis(Verdict.UNKNOWN, "other", "Failed")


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
    jobs: tuple[Job, ...]
    hosts: tuple[str, ...] = ()
    notes: tuple[Sentence, ...] = ()
    base_fixed: bool = False
    flaky: bool = False
    held: bool = False
    trait: Trait | None = None
    known_issue: Name | None = None
    blocks_merge: bool = False
    usual_seconds: float | None = None  # of the first job

    @property
    def is_unpaid(self) -> bool:
        """A fault that no retest cures."""
        return self.diagnosis.rule == BILLING_RULE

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
    changed_files: Collection[str] = ()
    rerun_asked: Set[str] = frozenset()  # the ids of the jobs whose retest is waiting to start

    def causes_in(self, section: Section) -> list[Cause]:
        return [cause for cause in self.causes if cause.section is section]

    def jobs(self, section: Section) -> list[Job]:
        return [job for cause in self.causes_in(section) for job in cause.jobs]

    def changed_file(self, path: str, is_inexact: bool) -> str | None:
        """The changed file that a log's path means. An inexact path may lack folders at its start, or have more."""
        namesakes = self._changed_by_name.get(path.rpartition("/")[2], [])
        alike = [each for each in namesakes if path.endswith(f"/{each}") or each.endswith(f"/{path}")]
        return path if path in namesakes else alike[0] if is_inexact and len(alike) == 1 else None

    @cached_property
    def _changed_by_name(self) -> dict[str, list[str]]:
        by_name = defaultdict(list)
        for path in self.changed_files:
            by_name[path.rpartition("/")[2]].append(path)
        return by_name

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
    changed_files: Collection[str] = (),
) -> Report:
    """`earlier` is by job key. `rerunning` and `rerun_asked` hold job ids."""
    earlier = earlier or {}
    failed: defaultdict[tuple[Section, Hashable], list[Result]] = defaultdict(list)
    others: defaultdict[State, list[Job]] = defaultdict(list)
    consequences, unread = [], []
    counted = [result for result in results if not result.ignored]
    for result in counted:
        job = result.job
        if job.id in rerunning or (job.state is State.RUNNING and job.key in earlier):
            before = result.diagnosis or (earlier[job.key].diagnosis if job.key in earlier else UNEXPLAINED)
            failed[Section.RERUNNING, before.summary].append(Result(job, before))
        elif job.state is not State.FAILED:
            others[job.state].append(job)
        elif result.diagnosis is None:
            unread.append(job)
        elif result.consequence:
            consequences.append(job)
        else:
            marks = result.flaky, result.base_fixed, result.known_issue, bool(result.diagnosis.opinion)
            failed[_section(result), marks].append(result)
    names = JobNames((result.job for result in counted), others[State.PASSED])
    causes = [
        _cause(section, group, names) for (section, _), alike in failed.items() for group in _groups(section, alike)
    ]
    causes.sort(key=lambda cause: (list(Section).index(cause.section), cause.flaky, -len(cause.jobs)))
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
        changed_files=changed_files,
        rerun_asked=rerun_asked,
    )


def _section(result: Result) -> Section:
    if result.known_issue:
        return Section.KNOWN
    return Section.BASE if result.on_base else Section(diagnosis_of(result).verdict)


def _groups(section: Section, alike: list[Result]) -> list[list[Result]]:
    if section in (Section.KNOWN, Section.RERUNNING):  # one entry for each issue, or each summary
        return [sorted(alike, key=lambda result: not result.job.quotable)]
    return by_cause(alike)


def _cause(section: Section, group: list[Result], names: JobNames) -> Cause:
    first, jobs = group[0], tuple(result.job for result in group)
    quotable = [diagnosis_of(result) for result in group if result.job.quotable]
    notes = [note for result in group for note in result.notes]
    if quotable:
        flaky_tests = tuple(dict.fromkeys(test for each in quotable for test in each.flaky_tests))
        findings, complete = merged_findings(quotable), all(each.complete for each in quotable)
        diagnosis = replace(quotable[0], findings=findings, complete=complete, flaky_tests=flaky_tests)
    else:
        diagnosis = verdict_alone(diagnosis_of(first))
        notes.append(("The log is not public, so it is not quoted here. ", *first.job.quote_hint))
    return Cause(
        section,
        diagnosis,
        jobs,
        hosts=tuple(sorted({each.host for each in quotable if each.host})),
        notes=_distinct(notes),
        base_fixed=first.base_fixed,
        flaky=first.flaky,
        held=any(result.held for result in group),
        trait=names.trait(jobs),
        known_issue=first.known_issue,
        blocks_merge=any(result.blocks_merge for result in group),
        usual_seconds=first.usual_seconds,
    )


def verdict_alone(full: Diagnosis) -> Diagnosis:
    """Without anything from the log, which a language model's reason may quote too."""
    return Diagnosis(
        full.verdict,
        full.category,
        full.summary,
        full.rule,
        signature=full.signature,
        confidence=full.confidence,
        opinion=None if full.opinion is None else "",
    )


def _distinct(notes: Sequence[Sentence]) -> tuple[Sentence, ...]:
    """Notes that differ only in their links say one thing."""
    by_text: dict[tuple[str, ...], Sentence] = {}
    for note in notes:
        by_text.setdefault(tuple(part if isinstance(part, str) else part.text for part in note), note)
    return tuple(by_text.values())
