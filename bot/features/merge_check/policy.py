"""Whether a commit may be merged: the jobs that must have run have, and none failed because of the change."""

from collections.abc import Collection, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from datetime import timedelta
from enum import Enum, auto

from bot.config import Config
from bot.groups import grouped
from bot.job_names import has_wildcard, matches_any, may_have_part, normalized
from bot.judge import Ground, Result
from bot.model import GATE_RULE, Job, Name, Sentence, State, Verdict

CHECK_NAME = "ci-triage"
CLOCK_SLACK = timedelta(seconds=5)  # between a job's end and the skipping of those that needed it
UNLISTED: Sentence = ("its log does not show that nothing else failed",)
FLAKY_ON_BASE: Sentence = ("the test is flaky, and has failed on the base only twice in a row",)


class JobStatus(Enum):
    """What a job means for the merge."""

    PASSED = auto()
    NOT_NEEDED = auto()  # skipped where that is allowed, or a duplicate of a job that did run
    KNOWN_ISSUE = auto()
    SAME_AS_BASE = auto()
    GATE = auto()  # it only reports failures that are excused themselves
    UNFINISHED = auto()
    CODE = auto()
    UNPROVEN = auto()  # its failure is known or the base's, but `why_not_excused` has a reason
    FIXED_ON_BASE = auto()
    FAULT = auto()
    UNKNOWN = auto()
    CANCELLED = auto()
    NOT_STARTED = auto()  # a run that ended before its jobs began
    SKIPPED = auto()
    SKIPPED_AFTER_FAILURE = auto()
    TOLERATED = auto()
    FOLLOWS_OTHERS = auto()  # a gate behind which a job blocks


EXCUSED = frozenset({JobStatus.KNOWN_ISSUE, JobStatus.SAME_AS_BASE, JobStatus.GATE})
BLOCKING = frozenset(JobStatus) - EXCUSED - {JobStatus.PASSED, JobStatus.NOT_NEEDED, JobStatus.UNFINISHED}
STOPPED = frozenset({JobStatus.SKIPPED_AFTER_FAILURE, JobStatus.CANCELLED, JobStatus.UNFINISHED})


@dataclass(frozen=True, slots=True)
class Override:
    actor: str
    reason: str

    @property
    def note(self) -> Sentence:
        return Name(self.actor), " overrode the merge check for this commit: ", Name(self.reason)


@dataclass(frozen=True)
class MergeContext:
    """What the check goes by, besides a commit's results and the config."""

    rerunning: Set[str] = frozenset()  # the ids of the jobs whose rerun has begun or is due
    override: Override | None = None
    usual_jobs: Mapping[str, Set[str]] = field(default_factory=dict)  # the names that each pipeline has had
    workflows: Collection[str] = ()  # the names of the repository's, including those that have not run
    why_no_start: str | None = None  # why a workflow that has not started need not have been left out on purpose


@dataclass(frozen=True, slots=True)
class MergeVerdict:
    jobs: Sequence[tuple[Result, JobStatus]]  # those that the config names
    missing: Sequence[str]  # the globs of `merge_check` that name no job so far
    awaited: Sequence[str]  # the unfinished workflows that may yet start such a job
    why_no_start: str | None = None  # set only if a glob of `merge_check_if_run` names no job so far
    override: Override | None = None

    def having(self, statuses: Set[JobStatus]) -> list[Result]:
        return [result for result, status in self.jobs if status in statuses]

    @property
    def state(self) -> State:
        if self.override:
            return State.PASSED
        if self.having(BLOCKING):
            return State.FAILED
        is_waiting = self.missing or self.awaited or self.why_no_start or self.having({JobStatus.UNFINISHED})
        return State.RUNNING if is_waiting else State.PASSED


def is_ignored(job: Job, config: Config) -> bool:
    """A job that the merge check names without a wildcard counts, whatever `ignore_jobs` says."""
    insisted = [glob for glob in config.checked_jobs if not has_wildcard(glob)]
    return matches_any(job, config.ignore_jobs) and not matches_any(job, insisted)


def mark_ignored(results: Sequence[Result], config: Config) -> list[Result]:
    return [replace(result, ignored=True) if is_ignored(result.job, config) else result for result in results]


def mark_blocking(results: Sequence[Result], required: Set[str], config: Config) -> list[Result]:
    """`required` holds the names of the checks that the base branch requires, and that nobody has overridden."""
    statuses = {result.job.id: status for result, status in judge_merge(results, config, MergeContext()).jobs}
    marked = []
    for result in results:
        job, status = result.job, statuses.get(result.job.id)
        blocks = job.state is State.FAILED and (job.name in required or (status in BLOCKING and CHECK_NAME in required))
        reason = why_not_excused(result) if status is JobStatus.UNPROVEN else None
        is_said = not result.known_issue and reason == result.evidence.known.doubt  # by the issue's own note
        marked.append(replace(result, blocks_merge=blocks, why_blocking=None if is_said else reason))
    return marked


def why_not_excused(result: Result) -> Sentence | None:
    """For a failure that is known or the base's: what keeps it from passing the check."""
    diagnosis = result.reading
    if not (diagnosis.complete and diagnosis.findings):
        return UNLISTED
    if not result.judgement.reason.is_trusted:
        return FLAKY_ON_BASE
    return diagnosis.why_unfinished or result.evidence.known.doubt


def judge_merge(results: Sequence[Result], config: Config, context: MergeContext) -> MergeVerdict:
    counted = [result for result in results if not result.ignored]
    named = {glob: [r.job for r in counted if matches_any(r.job, [glob])] for glob in config.checked_jobs}
    ids = {job.id for jobs in named.values() for job in jobs}
    workflows = {normalized(name) for name in (*context.workflows, *(result.job.workflow for result in results))}
    awaited, lost_runs = set[str](), set[str]()
    for job in _open_runs(results, config):
        if globs := [glob for glob, found in named.items() if _may_bring(job, glob, found, workflows)]:
            if job.state is not State.FAILED or not job.is_whole_run:
                awaited.add(job.workflow or job.name)
            elif _may_have_had(job, globs, results, context):
                lost_runs.add(job.id)
    statuses = _Statuses(results, ids, lost_runs, config, context.rerunning)
    behind_gates = {r.job.id for gate in counted if gate.job.id in ids for r in statuses.blocking_behind(gate)}
    stopped_groups = {
        result.job.id
        for result in counted
        if may_have_part(result.job, config.checked_jobs) and statuses.of(result) in STOPPED
    }
    shown = ids | lost_runs | behind_gates | stopped_groups
    has_absent = not all(named[glob] for glob in config.merge_check_if_run)
    return MergeVerdict(
        jobs=[(result, statuses.of(result)) for result in counted if result.job.id in shown],
        missing=[glob for glob in config.merge_check if not named[glob]],
        awaited=sorted(awaited),
        why_no_start=context.why_no_start if has_absent else None,
        override=context.override,
    )


def _run_of(job: Job) -> tuple[str, str, str]:
    return job.system, job.pipeline or job.workflow, job.event


def _open_runs(results: Sequence[Result], config: Config) -> list[Job]:
    """One job of each run that has not listed all its jobs, unless the config ignores whatever it may list."""
    runs = {_run_of(r.job): r.job for r in results if r.job.is_whole_run or not r.job.run_finished}
    return [job for job in runs.values() if not matches_any(replace(job, name="\0", shard=""), config.ignore_jobs)]


def _may_bring(run: Job, glob: str, found: Sequence[Job], workflows: Set[str]) -> bool:
    """Whether a run may hold more jobs that match. A job that needs another is not listed until that one ends."""
    if not has_wildcard(glob) and any(_run_of(job) == _run_of(run) and not job.is_whole_run for job in found):
        return False
    named_workflows = {name for name in workflows if normalized(glob).startswith(f"{name} / ")}
    # A job that calls a workflow puts its own name before those of the jobs there, and may be a workflow's namesake.
    is_called = any(normalized(job.workflow) not in named_workflows for job in found)
    return not named_workflows or is_called or normalized(run.workflow) in named_workflows


def _may_have_had(run: Job, globs: Sequence[str], results: Sequence[Result], context: MergeContext) -> bool:
    """For a run that ended before its jobs began. One that was cancelled counts only if it usually has such a job."""
    if not any(result.job is run and result.verdict is Verdict.CANCELLED for result in results):
        return True
    listed = {result.job.name for result in results if result.job.pipeline == run.pipeline}
    unlisted = context.usual_jobs.get(run.pipeline, set()) - listed
    return any(matches_any(replace(run, name=name), globs) for name in unlisted)


class _Statuses:
    def __init__(
        self, results: Sequence[Result], named: Set[str], lost_runs: Set[str], config: Config, rerunning: Set[str]
    ) -> None:
        """The sets hold job ids."""
        self._lost_runs, self._config, self._rerunning = lost_runs, config, rerunning
        self._runs = grouped((_run_of(result.job), result) for result in results)
        not_cancelled = (result.job for result in results if result.verdict is not Verdict.CANCELLED)
        self._tested = [job for job in not_cancelled if job.id in named and not job.did_not_run]

    def of(self, result: Result) -> JobStatus:
        job = result.job
        if job.state is State.PASSED:
            return JobStatus.PASSED
        if job.state is State.SKIPPED:
            return self._of_skipped(job) if job.did_not_run else JobStatus.TOLERATED
        if self._is_unsettled(result):
            return JobStatus.UNFINISHED
        if _is_gate(result):
            return self._of_gate(result)
        if result.verdict is Verdict.CANCELLED:
            return self._of_cancelled(result)
        if job.is_whole_run:
            return JobStatus.NOT_STARTED
        if result.verdict is not Verdict.CODE:
            return JobStatus.FAULT if result.verdict is Verdict.INFRASTRUCTURE else JobStatus.UNKNOWN
        if result.ground is Ground.FIXED_ON_BASE:
            return JobStatus.FIXED_ON_BASE
        if not (result.known_issue or result.is_on_base):
            return JobStatus.CODE
        if why_not_excused(result):
            return JobStatus.UNPROVEN
        return JobStatus.KNOWN_ISSUE if result.known_issue else JobStatus.SAME_AS_BASE

    def blocking_behind(self, gate: Result) -> list[Result]:
        """A gate stands for its whole run, less the jobs that were skipped on purpose."""
        return [result for result in self._behind(gate) if self.of(result) in BLOCKING - {JobStatus.SKIPPED}]

    def _is_unsettled(self, result: Result) -> bool:
        job = result.job
        if job.state is not State.FAILED or job.id in self._rerunning or not result.is_read:
            return True
        # A known issue's retest is planned only once every log of its run has been read.
        run = self._runs[_run_of(job)]
        return result.wants_retest and any(other.job.state is State.FAILED and not other.is_read for other in run)

    def _of_skipped(self, job: Job) -> JobStatus:
        """GitHub does not say why it skipped a job, so any earlier failure in its run may be the reason."""
        failed = [result for result in self._runs[_run_of(job)] if result.job.state is State.FAILED]
        earlier = [result for result in failed if _may_have_stopped(result.job, job)]
        if self._will_run_again(earlier):
            return JobStatus.UNFINISHED
        if any(result.verdict is not Verdict.CANCELLED for result in earlier):
            return JobStatus.SKIPPED_AFTER_FAILURE
        if duplicate := self._as_duplicate(job):
            return duplicate
        if earlier:
            return JobStatus.SKIPPED_AFTER_FAILURE
        return JobStatus.NOT_NEEDED if self._is_optional(job) else JobStatus.SKIPPED

    def _of_cancelled(self, result: Result) -> JobStatus:
        if result.job.id in self._lost_runs:
            return JobStatus.CANCELLED
        if not result.consequence:
            return self._as_duplicate(result.job) or JobStatus.CANCELLED
        run = self._runs[_run_of(result.job)]
        roots = [other for other in run if other.job.state is State.FAILED and not other.consequence]
        return JobStatus.UNFINISHED if self._will_run_again(roots) else JobStatus.CANCELLED

    def _of_gate(self, gate: Result) -> JobStatus:
        if self.blocking_behind(gate):
            return JobStatus.FOLLOWS_OTHERS
        return JobStatus.UNFINISHED if JobStatus.UNFINISHED in map(self.of, self._behind(gate)) else JobStatus.GATE

    def _behind(self, gate: Result) -> list[Result]:
        run = self._runs[_run_of(gate.job)] if _is_gate(gate) else []
        return [result for result in run if not (_is_gate(result) or result.ignored)]

    def _will_run_again(self, causes: Sequence[Result]) -> bool:
        roots = [result for result in causes if not result.consequence]
        return bool(roots) and all(map(self._is_unsettled, roots))

    def _as_duplicate(self, job: Job) -> JobStatus | None:
        """A job without a result leaves the word to its namesake in another run of its workflow."""

        def is_other_run(other: Job) -> bool:
            return bool(job.pipeline) and other.pipeline == job.pipeline and other.event != job.event

        namesakes = (other for other in self._tested if job.is_whole_run or job.stands_for(other))
        if job.passed_in_other_run or any(map(is_other_run, namesakes)):
            return JobStatus.NOT_NEEDED
        if any(is_other_run(run[0].job) and not run[0].job.run_finished for run in self._runs.values()):
            return JobStatus.UNFINISHED
        return None

    def _is_optional(self, job: Job) -> bool:
        """Where both lists match, the glob with more text of its own decides."""

        def closeness(globs: Sequence[str]) -> int:
            return max((len(glob) - glob.count("*") for glob in globs if matches_any(job, [glob])), default=-1)

        return closeness(self._config.merge_check_if_run) > closeness(self._config.merge_check)


def _may_have_stopped(failed: Job, skipped: Job) -> bool:
    return not (failed.finished and skipped.finished) or failed.finished <= skipped.finished + CLOCK_SLACK


def _is_gate(result: Result) -> bool:
    return result.consequence and result.diagnosis is not None and result.diagnosis.rule == GATE_RULE
