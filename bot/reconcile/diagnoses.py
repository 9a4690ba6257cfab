"""Classifies each failed attempt once for each set of rules. A slow log never holds up the comment."""

import asyncio
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import partial
from hashlib import sha256

from bot.ci.examine import Examination, FindContext, examine
from bot.ci.protocol import Commit
from bot.features.comment.report import EarlierFailure
from bot.judge import Result
from bot.logs import log
from bot.metrics import DIAGNOSES
from bot.model import UNREAD_RULE, Job, RuleChoices, State
from bot.reconcile.context import find_context, may_tell_more, refine, with_test_reports
from bot.services import Services
from bot.store import diagnoses
from bot.text import has_removed_text

READS_PER_SYSTEM = 8  # and installation
FIRST_RETRY_SECONDS = 4
RESTORE_SECONDS = 10  # longer than for a new log, since a verdict that has been given depends on it


@dataclass(frozen=True)
class DiagnosedJobs:
    results: list[Result]
    earlier: dict[str, EarlierFailure]  # by job key
    retry_at: datetime | None


async def diagnose(services: Services, commit: Commit, jobs: Sequence[Job]) -> DiagnosedJobs:
    repository_id, number = commit.api.repository.id, commit.number
    failed = {("log", repository_id, commit.sha, job.id): job for job in jobs if job.state is State.FAILED}
    # Taken before the stored ones are loaded, so that a read which ends meanwhile is not repeated.
    under_way = {key: read for key in failed if (read := commit.reads.running.get(key))}
    rows = await services.database.run(diagnoses.rows_of, repository_id, commit.sha)
    stored = await asyncio.to_thread(diagnoses.decoded, rows) if rows else []
    known, rules = _match(list(failed.values()), stored), _digest(commit.config.rule_choices)
    known |= {failed[key].id: read.result() for key, read in under_way.items() if read.done()}
    due = {key: job for key, job in failed.items() if _is_due(known.get(job.id), rules)}
    reads = {key: partial(_read, services, commit, job, known.get(job.id)) for key, job in due.items()}
    known |= {each.job_id: each for each in (await commit.reads.results(reads)).values()}
    rough = {job.id: job for job in failed.values() if (each := known.get(job.id)) and not each.is_refined}
    refinements = {
        ("refine", repository_id, commit.sha, job_id): partial(_refine, services, commit, job, known[job_id])
        for job_id, job in rough.items()
        if known[job_id].rules == rules
    }
    refined = await commit.reads.results(refinements, wait=False)
    known |= {job_id: each for (*_, job_id), each in refined.items()}
    if shared := [each.job_id for each in known.values() if each.pull not in (None, number)]:
        await services.database.run(diagnoses.share, repository_id, commit.sha, shared)
    own = [each for each in stored if each.pull in (None, number)]
    # One attempt is stored under two ids if its CI server was down at first.
    attempts = Counter(key for key, _ in {(each.job_key, each.finished or each.job_id) for each in own})
    return DiagnosedJobs(
        results=[_result(job, known.get(job.id), rules) for job in jobs],
        earlier={each.job_key: EarlierFailure(each.diagnosis, attempts[each.job_key]) for each in own},
        retry_at=min((each.retry_at for each in known.values() if each.retry_at), default=None),
    )


async def with_removed_text(services: Services, commit: Commit, results: Sequence[Result]) -> list[Result]:
    """Put back, from the logs, what people took out of the comment and so out of the store. It is judged, not shown."""

    reads = replace(services.reads, patience=services.reads.patience and RESTORE_SECONDS)

    async def read_again(job: Job) -> None:
        found = (await _examine(services, commit, job)).diagnosis
        if found.rule != UNREAD_RULE:
            services.recent[_key("whole diagnosis", commit, job)] = await with_test_reports(
                services, commit, job, found
            )

    async def restored(result: Result) -> Result:
        if not ((kept := result.diagnosis) and has_removed_text(kept)):
            return result
        if (key := _key("whole diagnosis", commit, result.job)) not in services.recent:
            await reads.result(key, partial(read_again, result.job))
        whole = services.recent.get(key, kept)
        if (whole.signature, whole.line) != (kept.signature, kept.line):  # its log has been deleted
            return result
        return replace(result, diagnosis=replace(kept, findings=whole.findings, excerpt=whole.excerpt))

    return list(await asyncio.gather(*map(restored, results)))


async def examine_ahead(services: Services, commit: Commit, job: Job, context_of: FindContext) -> Examination | None:
    """Examine a job, and keep the result for the reconcile that comes to it. Return None while that is slow."""

    async def read() -> Examination:
        patient = replace(commit, reads=commit.reads.to_the_end)
        async with services.turns((commit.api.repository.installation, job.system), READS_PER_SYSTEM):
            return await examine(services.systems.of(job), patient, job, services.scanner, context_of)

    return await commit.reads.kept(services.recent, _key("examination", commit, job), read)


async def _read(
    services: Services, commit: Commit, job: Job, before: diagnoses.StoredDiagnosis | None
) -> diagnoses.StoredDiagnosis:
    found = await _examine(services, commit, job)
    tries = before.tries if before else 0
    wait = found.wait or (FIRST_RETRY_SECONDS * 2**tries if tries < found.retries else None)
    # A log that has expired since it was read leaves its diagnosis as it was.
    is_lost = before and found.diagnosis.category == "no-log" and before.diagnosis.category != "no-log"
    stored = diagnoses.StoredDiagnosis(
        job.id,
        job.key,
        job.finished,
        before.diagnosis if before and is_lost else found.diagnosis,
        tries=tries + (not found.wait),
        retry_at=datetime.now(UTC) + timedelta(seconds=wait) if wait else None,
        pull=before.pull if before else commit.number,
        rules=_digest(commit.config.rule_choices),
        is_refined=bool(wait or is_lost) or not may_tell_more(services, commit, job, found.diagnosis),
    )
    DIAGNOSES.labels(found.diagnosis.verdict).inc()
    return await _save(services, commit, job, stored)


async def _refine(
    services: Services, commit: Commit, job: Job, stored: diagnoses.StoredDiagnosis
) -> diagnoses.StoredDiagnosis:
    repository = commit.api.repository
    async with services.turns((repository.installation, "refinements"), READS_PER_SYSTEM):
        try:
            stored = replace(stored, diagnosis=await refine(services, commit, job, stored.diagnosis))
        except Exception:  # the log's own diagnosis stands, but a report may have named more
            log.exception("diagnosis could not be refined", job=job.id)
            stored = replace(stored, diagnosis=replace(stored.diagnosis, complete=False))
    return await _save(services, commit, job, replace(stored, is_refined=True))


async def _examine(services: Services, commit: Commit, job: Job) -> Examination:
    commit = replace(commit, reads=commit.reads.to_the_end)
    found = await examine_ahead(services, commit, job, partial(find_context, services, commit, job))
    assert found
    services.recent.pop(_key("examination", commit, job), None)  # the next look may tell more
    return found


async def _save(
    services: Services, commit: Commit, job: Job, stored: diagnoses.StoredDiagnosis
) -> diagnoses.StoredDiagnosis:
    kept = await services.database.run(diagnoses.save, commit.api.repository.id, commit.sha, stored)
    if has_removed_text(kept.diagnosis) and not has_removed_text(stored.diagnosis):
        services.recent[_key("whole diagnosis", commit, job)] = stored.diagnosis
    return kept


def _key(kind: str, commit: Commit, job: Job) -> Hashable:
    return kind, commit.api.repository.id, job.id, _digest(commit.config.rule_choices)


def _digest(choices: RuleChoices) -> str | None:
    """None for the built-in rules alone."""
    text = ascii((choices.added, sorted(choices.disabled)))
    return sha256(text.encode()).hexdigest()[:16] if choices != RuleChoices() else None


def _match(failed: Sequence[Job], stored: Sequence[diagnoses.StoredDiagnosis]) -> dict[str, diagnoses.StoredDiagnosis]:
    by_id = {each.job_id: each for each in stored}
    originals = {(each.job_key, each.finished): each for each in stored if not each.retry_at}
    found = {job.id: by_id.get(job.id) or (job.copied and originals.get((job.key, job.finished))) for job in failed}
    return {job_id: each for job_id, each in found.items() if each}


def _result(job: Job, stored: diagnoses.StoredDiagnosis | None, rules: str | None) -> Result:
    """A log that is merely missing is waited for only once, since it may never come."""
    if stored is None:
        return Result(job)
    is_expected = stored.retry_at is not None and (stored.tries < 2 or stored.diagnosis.rule == UNREAD_RULE)
    return Result(job, stored.diagnosis, provisional=is_expected or stored.rules != rules or not stored.is_refined)


def _is_due(stored: diagnoses.StoredDiagnosis | None, rules: str | None) -> bool:
    return stored is None or stored.rules != rules or bool(stored.retry_at and stored.retry_at <= datetime.now(UTC))
