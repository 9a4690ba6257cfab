"""What a repository's maintainers have said about failures: known issues, corrections, ignored and required jobs."""

import asyncio
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

import sqlalchemy as sa

from bot.ci.protocol import Commit
from bot.features.known_issues import queries as known_issues
from bot.features.known_issues.policy import (
    Change,
    IssueHit,
    KnownIssue,
    Match,
    cover,
    find_matches,
    recalled_matches,
    signatures_by_issue,
)
from bot.features.known_issues.publisher import load_known_issues
from bot.features.merge_check.policy import CHECK_NAME, Override, mark_blocking, mark_ignored
from bot.features.reconciliation import Reconciliation
from bot.history.repeats import RepeatFinder
from bot.judge.changes import ChangedFiles
from bot.judge.corrections import Correction, apply_corrections
from bot.model import Job, Result, State
from bot.reconcile.context import pull_diff
from bot.reconcile.results import shown_from_queue
from bot.services import Services
from bot.store.tasks import Mark, Task, TaskKind
from bot.text.removals import has_removed_text


@dataclass(frozen=True)
class Guidance:
    issues: Sequence[KnownIssue] = ()
    corrections: Mapping[str, Correction] = field(default_factory=dict)
    required_checks: Set[str] = frozenset()


async def load_guidance(services: Services, commit: Commit, jobs: Iterable[Job]) -> Guidance:
    """It costs calls, and so is empty until a job has failed."""
    api, pull = commit.api, commit.pull
    assert pull
    if not any(job.state is State.FAILED for job in jobs):
        return Guidance()
    key = "required", api.repository.id, pull.base
    issues, corrections, required = await asyncio.gather(
        load_known_issues(services, api),
        services.database.run(known_issues.corrections_of, api.repository.id),
        services.optional(api, key, lambda: api.required_checks(pull.base), frozenset[str]()),
    )
    return Guidance(issues, corrections, required or frozenset())


async def guide(step: Reconciliation, guidance: Guidance | None = None) -> None:
    """Decide afresh, from the judged results and what the maintainers have said by now."""
    services, commit, results, override = step.services, step.decision.commit, step.results, step.requests.override
    if guidance is None or results.queue:  # a failure in the queue may need it when the head does not
        jobs = (result.job for judgement in results.judgements for result in judgement.results)
        guidance = await load_guidance(services, commit, jobs)
    head = await _apply(services, commit, commit.sha, results.reading.results, guidance, override)
    queue = await _apply(services, commit, results.queue.sha, results.queue.results, guidance) if results.queue else []
    reading = replace(results.reading, results=head + (shown_from_queue(queue) if results.shows_queue else []))
    step.decision = replace(step.decision, reading=reading, queue_results=queue, override=override)


async def _apply(
    services: Services,
    commit: Commit,
    sha: str,
    results: Sequence[Result],
    guidance: Guidance,
    override: Override | None = None,
) -> list[Result]:
    """`commit` is the pull request's head. `sha` is what the results are of, which may be in its merge queue."""
    covered = await _cover(services, commit, sha, apply_corrections(results, guidance.corrections), guidance.issues)
    required = guidance.required_checks - {CHECK_NAME} if override else guidance.required_checks
    return mark_blocking(mark_ignored(covered, commit.config), required, commit.config)


async def _cover(
    services: Services, commit: Commit, sha: str, results: list[Result], issues: Sequence[KnownIssue]
) -> list[Result]:
    pull, repository_id = commit.pull, commit.api.repository.id
    assert pull
    if not issues:
        return results
    matches = await asyncio.to_thread(find_matches, results, issues)
    for index, result in enumerate(results):
        if result.diagnosis and has_removed_text(result.diagnosis):  # and its log is gone too
            matched = await services.database.run(known_issues.hit_by, repository_id, result.job.id)
            both = (*recalled_matches(result, issues, matched), *matches[index])
            matches[index] = list({match.finding: match for match in both}.values())
    if not any(matches):
        return results
    if (diff := await pull_diff(services, commit)) is None:
        return [
            replace(result, provisional=True) if found else result
            for result, found in zip(results, matches, strict=True)
        ]
    change = Change(None if diff.paths is None else ChangedFiles(diff.paths), pull.closes)

    def weigh(connection: sa.Connection) -> list[Result]:
        finder, covered = RepeatFinder(connection, repository_id, sha, pull.number, results), []
        for result, found in zip(results, matches, strict=True):
            if found:
                _count_hits(connection, services, commit, result.job, found)
                repeats = finder.of(result, datetime.now(UTC))
                result = cover(result, found, change, repeats, keeps_check=bool(commit.config.checked_jobs))
            covered.append(result)
        return covered

    return await services.database.run(weigh)


def _count_hits(
    connection: sa.Connection, services: Services, commit: Commit, job: Job, matches: Sequence[Match]
) -> None:
    assert commit.pull
    repository_id, hit = commit.api.repository.id, IssueHit(commit.pull.number, job.name, job.url, datetime.now(UTC))
    matched = signatures_by_issue(matches)
    if not job.copied and known_issues.add_hits(connection, repository_id, matched, job.id, hit):
        services.schedule(connection, [Mark(Task(TaskKind.KNOWN_ISSUES, repository_id))])
