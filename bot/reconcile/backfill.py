"""Reads a base branch's results from before the bot was listening, as far as a pull request needs them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from itertools import zip_longest

import sqlalchemy as sa

from bot.ci.protocol import Commit
from bot.github.errors import RateLimited, Unreachable
from bot.groups import grouped
from bot.history.questions import base
from bot.history.recording import store_base_results
from bot.history.records import Identity, Sighting, identity
from bot.history.store import sightings
from bot.judge import Result
from bot.logs import log
from bot.model import Job, State
from bot.reconcile.base import base_jobs, base_marks
from bot.reconcile.diagnoses import diagnose
from bot.services import Services

COMMITS = 3  # from the tip back, while a job has no result
LOGS = 20  # for one pull request's commit
RETRY_SECONDS = 20
ENDED = (State.PASSED, State.FAILED)


@dataclass(frozen=True, slots=True)
class Backfill:
    is_complete: bool = True
    retry_at: datetime | None = None


async def backfill_base(
    services: Services,
    commit: Commit,
    branch: str,
    present: Sequence[Sighting],
) -> Backfill:
    wanted, patient = _choose(present), replace(services, reads=services.reads.to_the_end)
    reader = _BaseReader(patient, commit, branch, wanted)
    latest = await reader.latest() if wanted else []
    if not (reader.unread(latest) or (len(latest) < len(wanted) and not reader.is_listed)):
        return Backfill()
    key = "base", commit.api.repository.id, commit.sha, branch
    return await services.reads.result(key, reader.read) or Backfill(is_complete=False)


class _BaseReader:
    def __init__(self, services: Services, commit: Commit, branch: str, wanted: set[Identity]) -> None:
        self._services, self._commit, self._branch, self._wanted = services, commit, branch, wanted
        self._repository_id = commit.api.repository.id
        self._listing = "base listed", self._repository_id, branch

    @property
    def is_listed(self) -> bool:
        return self._listing in self._services.recent

    async def latest(self) -> list[Sighting]:
        """Return the last failure on the base of each wanted job that has one."""
        names, since = {name for _, _, name in self._wanted}, datetime.now(UTC) - base.MAX_AGE
        on_base = await self._services.database.run(sightings.on_base, self._repository_id, self._branch, names, since)
        return [on_base[job][-1] for job in self._wanted if job in on_base]

    def unread(self, latest: Sequence[Sighting]) -> list[Sighting]:
        unread = [found for found in latest if found.verdict is None and not found.next_result]
        return [found for found in unread if self._tried(found) not in self._services.recent]

    async def read(self) -> Backfill:
        try:
            async with self._services.turns(self._listing):
                self._commit.api.client.limits.admit_optional()
                await self._read_logs({} if self.is_listed else await self._list())
        except (RateLimited, Unreachable) as error:
            wait = error.seconds if isinstance(error, RateLimited) else RETRY_SECONDS
            return Backfill(is_complete=False, retry_at=datetime.now(UTC) + timedelta(seconds=wait))
        except Exception:  # the comment must not depend on it
            log.exception("the base branch could not be read")
            self._services.recent[self._listing] = True
        return Backfill()

    async def _list(self) -> dict[str, list[Job]]:
        listed: dict[str, list[Job]] = {}
        decided: set[Identity] = set()
        async for sha in self._commit.api.first_parents(self._branch, COMMITS):
            jobs = await base_jobs(self._services, self._at(sha))
            listed[sha] = [job for job in jobs if job.state in ENDED and identity(job) not in decided]
            await self._store(sha, [Result(job) for job in listed[sha]])
            decided.update(map(identity, listed[sha]))
            if self._wanted <= decided:
                break
        self._services.recent[self._listing] = True
        return listed

    async def _read_logs(self, listed: dict[str, list[Job]]) -> None:
        unread = self.unread(await self.latest())
        for sha in {found.sha for found in unread}:
            earlier, ids = self._at(sha), {found.job_id for found in unread if found.sha == sha}
            jobs = [job for job in listed.get(sha) or await base_jobs(self._services, earlier) if job.id in ids]
            await self._store(sha, (await diagnose(self._services, earlier, jobs)).results)
            self._services.recent.update({self._tried(found): True for found in unread if found.sha == sha})

    async def _store(self, sha: str, results: Sequence[Result]) -> None:
        services, waiting = self._services, self._commit.pull.number if self._commit.pull else 0

        def record(connection: sa.Connection) -> None:
            changed = store_base_results(connection, self._repository_id, sha, self._branch, results, datetime.now(UTC))
            marks = base_marks(connection, services, self._repository_id, self._branch, changed, waiting)
            services.schedule(connection, marks)

        if results:
            await services.database.run(record)

    def _at(self, sha: str) -> Commit:
        return self._services.commit(self._commit.api, sha, self._commit.config)

    def _tried(self, failure: Sighting) -> tuple[str, int, str, str]:
        return "base log", self._repository_id, failure.sha, failure.job_id


def _choose(present: Sequence[Sighting]) -> set[Identity]:
    """The jobs whose logs on the base are worth their calls: one for each cause, before a second for any."""
    by_cause = grouped((sighting.signature, sighting.identity) for sighting in present if sighting.evidence)
    return set([job for turn in zip_longest(*by_cause.values()) for job in turn if job][:LOGS])
