"""Jobs that failed only because of other jobs, or that did not really fail."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta

from bot.model import APPROVAL_RULE, GATE_RULE, Job, Result, State, Verdict

GATE_NAME = re.compile(
    r"\b(gate|conclusion|required|alls?[ _-]?(green|good|done|checks|jobs|tests|passed)"
    r"|(ci|build|tests?|checks?|jobs|matrix|final)[ _-](ok|pass|passed|success|status|results?|summary|complete))\b",
    re.IGNORECASE,
)
GATE_DURATION = timedelta(seconds=60)


def mark_consequences(results: Sequence[Result]) -> list[Result]:
    results = [_awaiting_approval(result) for result in results]
    roots: defaultdict[str, list[Result]] = defaultdict(list)
    for result in results:
        if result.job.state is State.FAILED and not (_is_fail_fast(result) or _may_be_gate(result)):
            roots[result.job.run].append(result)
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
    if diagnosis is None or diagnosis.verdict is not Verdict.UNKNOWN:
        return False
    is_brief = bool(job.started and job.finished and job.finished - job.started <= GATE_DURATION)
    looks_like_gate = diagnosis.category == "other" and is_brief and GATE_NAME.search(job.name) is not None
    return diagnosis.rule == GATE_RULE or looks_like_gate


def _follows_from(result: Result, roots: list[Result]) -> bool:
    if not result.job.run:
        return False
    if _is_fail_fast(result):
        return any(root.verdict is not Verdict.CANCELLED for root in roots)
    return _may_be_gate(result) and any(_ended_first(root.job, result.job) for root in roots)


def _ended_first(root: Job, gate: Job) -> bool:
    return not (root.finished and gate.finished) or root.finished <= gate.finished
