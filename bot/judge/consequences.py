"""Jobs that failed only because of other jobs, or that did not really fail."""

import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta

from bot.groups import grouped
from bot.judge.result import Result
from bot.model import APPROVAL_RULE, GATE_RULE, WORDING_RULE, Job, State, Verdict

# A gate's name is made of these words alone, and has one of the first set: `ci-success`, but not `license-gate`.
OUTCOME_WORDS = {
    *("complete", "conclusion", "done", "gate", "good", "green", "ok", "pass", "passed", "required"),
    *("result", "results", "status", "success", "summary"),
}
SCOPE_WORDS = {"all", "alls", "build", "check", "checks", "ci", "final", "jobs", "matrix", "test", "tests"}
GATE_DURATION = timedelta(seconds=60)


def mark_consequences(results: Sequence[Result]) -> list[Result]:
    results = [_awaiting_approval(result) for result in results]
    failed = [result for result in results if result.job.state is State.FAILED]
    roots = grouped(
        (result.job.run, result) for result in failed if not (_is_fail_fast(result) or _may_be_gate(result))
    )
    return [
        replace(result, consequence=True) if _follows_from(result, roots[result.job.run]) else result
        for result in results
    ]


def _awaiting_approval(result: Result) -> Result:
    if result.diagnosis and result.diagnosis.rule == APPROVAL_RULE:
        return Result(replace(result.job, state=State.WAITING))
    return result


def _is_fail_fast(result: Result) -> bool:
    return result.diagnosis is not None and result.diagnosis.category == "fail-fast"


def _may_be_gate(result: Result) -> bool:
    """Its log says so; or it has a gate's name, ended within moments, and shows no cause of its own."""
    diagnosis, job = result.diagnosis, result.job
    if diagnosis is None or (diagnosis.verdict is not Verdict.UNKNOWN and diagnosis.rule != WORDING_RULE):
        return False
    is_brief = bool(job.started and job.finished and job.finished - job.started <= GATE_DURATION)
    words = set(re.findall(r"[^\W_]+", job.name.lower()))
    is_named_so = words <= OUTCOME_WORDS | SCOPE_WORDS and not words.isdisjoint(OUTCOME_WORDS)
    return diagnosis.rule == GATE_RULE or (diagnosis.category == "other" and is_brief and is_named_so)


def _follows_from(result: Result, roots: list[Result]) -> bool:
    if not result.job.run:
        return False
    if _is_fail_fast(result):
        return any(root.verdict is not Verdict.CANCELLED for root in roots)
    return _may_be_gate(result) and any(_ended_first(root.job, result.job) for root in roots)


def _ended_first(root: Job, gate: Job) -> bool:
    return not (root.finished and gate.finished) or root.finished <= gate.finished
