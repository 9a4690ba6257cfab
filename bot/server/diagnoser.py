"""Classifies each failed attempt once, in the background, so that a slow log never holds up the comment."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any
from weakref import WeakValueDictionary

from bot.ci.examine import examine
from bot.ci.protocol import Commit
from bot.ci.systems import Systems
from bot.metrics import DIAGNOSES
from bot.model import UNREAD_RULE, Job, Result, State
from bot.scanner import Scanner
from bot.store import diagnoses
from bot.store.database import Database
from bot.store.diagnoses import Stored
from bot.triage.report import EarlierFailure

PATIENCE_SECONDS = 1.0
READS_PER_SYSTEM = 8  # and installation
FIRST_RETRY_SECONDS = 4


@dataclass(frozen=True)
class Reading:
    results: list[Result]
    earlier: dict[str, EarlierFailure]
    retry_at: datetime | None
    pending: list[asyncio.Task[Any]]
    new: int  # how many attempts had not been read before

    def joined(self, other: "Reading") -> "Reading":
        """With the results of another commit, whose earlier attempts are not this one's."""
        return Reading(
            self.results + other.results,
            self.earlier,
            min(filter(None, (self.retry_at, other.retry_at)), default=None),
            self.pending + other.pending,
            self.new + other.new,
        )


class Diagnoser:
    def __init__(self, database: Database, systems: Systems, scanner: Scanner) -> None:
        self._database = database
        self._systems = systems
        self._scanner = scanner
        self._reads: dict[tuple[int, str, str], asyncio.Task[Stored]] = {}
        self._turns: WeakValueDictionary[tuple[int, str], asyncio.Semaphore] = WeakValueDictionary()

    async def diagnose(self, commit: Commit, jobs: Sequence[Job]) -> Reading:
        repository_id = commit.api.repository.id
        failed = [job for job in jobs if job.state is State.FAILED]
        # Taken before the stored ones are loaded, so that a read which ends meanwhile is not repeated.
        reads = {job.id: read for job in failed if (read := self._reads.get((repository_id, commit.sha, job.id)))}
        stored = await self._database.run(diagnoses.of_commit, repository_id, commit.sha)
        known = _match(failed, stored)
        for job in failed:
            if job.id not in reads and _is_due(known.get(job.id)):
                reads[job.id] = self._start(commit, job, known.get(job.id))
        new = len(reads.keys() - known.keys())
        if reads:
            await asyncio.wait(reads.values(), timeout=PATIENCE_SECONDS)
        known |= {job_id: read.result() for job_id, read in reads.items() if read.done()}
        # One attempt is stored under two ids if its CI server was down at first.
        attempts = Counter(key for key, _ in {(each.job_key, each.finished or each.job_id) for each in stored})
        return Reading(
            results=[_result(job, known.get(job.id)) for job in jobs],
            earlier={each.job_key: EarlierFailure(each.diagnosis, attempts[each.job_key]) for each in stored},
            retry_at=min((each.retry_at for each in known.values() if each.retry_at), default=None),
            pending=[read for read in reads.values() if not read.done()],
            new=new,
        )

    def cancel(self) -> None:
        for read in self._reads.values():
            read.cancel()

    def _start(self, commit: Commit, job: Job, before: Stored | None) -> asyncio.Task[Stored]:
        key = commit.api.repository.id, commit.sha, job.id
        read = self._reads[key] = asyncio.create_task(self._read(commit, job, before.tries if before else 0))
        read.add_done_callback(lambda _: self._reads.pop(key, None))
        return read

    async def _read(self, commit: Commit, job: Job, tries: int) -> Stored:
        repository = commit.api.repository
        async with self._turns.setdefault((repository.installation, job.system), asyncio.Semaphore(READS_PER_SYSTEM)):
            found = await examine(self._systems.of(job), commit, job, self._scanner)
        wait = found.wait or (FIRST_RETRY_SECONDS * 2**tries if tries < found.retries else None)
        retry_at = datetime.now(UTC) + timedelta(seconds=wait) if wait else None
        stored = Stored(job.id, job.key, job.finished, found.diagnosis, tries + (not found.wait), retry_at)
        await self._database.run(diagnoses.save, repository.id, commit.sha, stored)
        DIAGNOSES.labels(found.diagnosis.verdict).inc()
        return stored


def _match(failed: Sequence[Job], stored: Sequence[Stored]) -> dict[str, Stored]:
    by_id = {each.job_id: each for each in stored}
    originals = {(each.job_key, each.finished): each for each in stored if not each.retry_at}
    found = {job.id: by_id.get(job.id) or (job.copied and originals.get((job.key, job.finished))) for job in failed}
    return {job_id: each for job_id, each in found.items() if each}


def _result(job: Job, stored: Stored | None) -> Result:
    """A log that is merely missing is waited for only once, since it may never come."""
    if stored is None:
        return Result(job)
    is_expected = stored.retry_at is not None and (stored.tries < 2 or stored.diagnosis.rule == UNREAD_RULE)
    return Result(job, stored.diagnosis, provisional=is_expected)


def _is_due(stored: Stored | None) -> bool:
    return stored is None or (stored.retry_at is not None and stored.retry_at <= datetime.now(UTC))
