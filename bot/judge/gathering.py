"""Gives each failed job of a commit the evidence that bears on it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from bot.groups import grouped
from bot.judge.causes import cause_of
from bot.judge.evidence import Change, Correction, Evidence, Siblings
from bot.judge.result import Result
from bot.model import Job, State, Verdict


def with_evidence(results: Sequence[Result], change: Change, corrections: Mapping[str, Correction]) -> list[Result]:
    """Keep each result's past, and gather the rest afresh. `corrections` is by cause."""
    siblings = {matrix: _siblings(members) for matrix, members in matrices(results).items()}

    def gathered(result: Result) -> Result:
        job = result.job
        correction = corrections.get(cause_of(result.reading) or "") if corrections else None
        evidence = Evidence(job.name, change, siblings[matrix_of(job)], result.evidence.past, correction=correction)
        return replace(result, evidence=evidence)

    return [gathered(result) if has_own_failure(result) else result for result in results]


def has_own_failure(result: Result) -> bool:
    is_failure = result.diagnosis is not None and result.diagnosis.verdict not in (Verdict.CANCELLED, Verdict.PASSED)
    return is_failure and not result.consequence


def matrix_of(job: Job) -> tuple[str, ...]:
    return job.system, job.workflow, job.event, job.name.partition(" (")[0]


def matrices(results: Sequence[Result]) -> Mapping[tuple[str, ...], list[Result]]:
    return grouped((matrix_of(result.job), result) for result in results if result.job.state is not State.SKIPPED)


def _siblings(matrix: Sequence[Result]) -> Siblings:
    causes = (
        {cause_of(result.diagnosis) if result.diagnosis else None for result in matrix} if len(matrix) > 1 else {None}
    )
    return Siblings(
        passed=sum(result.job.state is State.PASSED for result in matrix),
        all_fail_alike=len(causes) == 1 and None not in causes,
    )
