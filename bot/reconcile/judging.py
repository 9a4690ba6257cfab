"""Adds to a pull request's results the evidence that can change between two reads: its files, and what people said."""

import asyncio
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from bot.features.known_issues import queries as known_issues
from bot.features.known_issues.evidence import with_known_issues
from bot.features.known_issues.policy import (
    IssueHit,
    KnownIssue,
    Match,
    find_matches,
    recalled_matches,
    signatures_by_issue,
)
from bot.features.known_issues.publisher import load_known_issues
from bot.features.merge_check.policy import CHECK_NAME, mark_blocking, mark_ignored
from bot.features.reconciliation import PullDecision
from bot.github.repository import RepositoryAPI
from bot.judge import Change, ChangedFiles, Correction, Result, has_own_failure, with_evidence
from bot.model import Job, State, Verdict
from bot.reconcile.context import pull_diff
from bot.services import Services
from bot.store import Connection, Mark, Task, TaskKind
from bot.text import has_removed_text


@dataclass(frozen=True)
class Guidance:
    """What a repository's maintainers have said about failures."""

    issues: Sequence[KnownIssue] = ()
    corrections: Mapping[str, Correction] = field(default_factory=dict)
    required_checks: Set[str] = frozenset()


async def load_guidance(services: Services, api: RepositoryAPI, base: str, jobs: Iterable[Job]) -> Guidance:
    """It costs calls, and so is empty until a job has failed."""
    if not any(job.state is State.FAILED for job in jobs):
        return Guidance()
    key = "required", api.repository.id, base
    issues, corrections, required = await asyncio.gather(
        load_known_issues(services, api),
        services.database.run(known_issues.corrections_of, api.repository.id),
        services.optional(api, key, lambda: api.required_checks(base), frozenset[str]()),
    )
    return Guidance(issues, corrections, required or frozenset())


async def judged(services: Services, decision: PullDecision, guidance: Guidance | None = None) -> PullDecision:
    commit, queue = decision.commit, decision.queue
    if guidance is None or queue:  # a failure in the queue may need it when the head does not
        results = (*decision.head, *(queue.results if queue else ()))
        guidance = await load_guidance(services, commit.api, decision.pull.base, (result.job for result in results))
    if queue:
        queue = replace(queue, results=await _judged(services, decision, queue.sha, queue.results, guidance))
    if decision.override:
        guidance = replace(guidance, required_checks=guidance.required_checks - {CHECK_NAME})
    return replace(decision, head=await _judged(services, decision, commit.sha, decision.head, guidance), queue=queue)


async def _judged(
    services: Services, decision: PullDecision, sha: str, results: Sequence[Result], guidance: Guidance
) -> list[Result]:
    """`sha` is what the results are of: the pull request's head, or its commit in the merge queue."""
    commit, pull, repository_id = decision.commit, decision.pull, decision.commit.api.repository.id
    matches = await _matches(services, repository_id, results, guidance.issues)
    may_be_its = any(
        has_own_failure(result) and result.reading.verdict is not Verdict.INFRASTRUCTURE for result in results
    )
    diff = await pull_diff(services, commit) if matches or may_be_its else None
    files = ChangedFiles(diff.paths) if diff and diff.paths is not None else None
    results = with_evidence(results, Change(files, pull.closes, pull.is_fork), guidance.corrections)

    def cover(connection: Connection) -> list[Result]:
        now, keeps_check = datetime.now(UTC), bool(commit.config.checked_jobs)
        for job in (result.job for result in results if result.job.id in matches and not result.job.copied):
            hit, matched = IssueHit(pull.number, job.name, job.url, now), signatures_by_issue(matches[job.id])
            if known_issues.add_hits(connection, repository_id, matched, job.id, hit):
                services.schedule(connection, [Mark(Task(TaskKind.KNOWN_ISSUES, repository_id))])
        place = repository_id, pull.number
        return with_known_issues(connection, place, sha, results, matches, now, keeps_check=keeps_check)

    if matches and diff:
        results = await services.database.run(cover)
    elif matches:  # until GitHub has listed the files
        results = [replace(result, provisional=True) if result.job.id in matches else result for result in results]
    return mark_blocking(mark_ignored(results, commit.config), guidance.required_checks, commit.config)


async def _matches(
    services: Services, repository_id: int, results: Sequence[Result], issues: Sequence[KnownIssue]
) -> dict[str, list[Match]]:
    if not issues:
        return {}
    matches = await asyncio.to_thread(find_matches, results, issues)
    for result in results:
        if result.diagnosis and has_removed_text(result.diagnosis):  # and its log is gone too
            matched = await services.database.run(known_issues.hit_by, repository_id, result.job.id)
            if both := [*recalled_matches(result, issues, matched), *matches.get(result.job.id, ())]:
                matches[result.job.id] = list({match.finding: match for match in both}.values())
    return matches
