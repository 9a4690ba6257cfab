"""The earlier attempts at a commit's jobs, for a bot that was not there to see them."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import pairwise

from bot.ci.actions.listing import listed_job, number_namesakes, trace
from bot.ci.actions.runs import run_of
from bot.github.payloads import Json, moment, state_of
from bot.github.repository import RepositoryAPI
from bot.groups import grouped
from bot.model import Job, State


@dataclass(frozen=True, slots=True)
class ReplacedJob:
    job: Job
    time: datetime  # at which its rerun began


async def replaced_jobs(api: RepositoryAPI, jobs: Sequence[Job]) -> list[ReplacedJob]:
    """The attempts at these jobs that were run again, oldest first."""
    by_run = grouped((run_of(job).data["id"], job) for job in jobs if job.attempt > 1 and not job.is_whole_run)
    listings = await asyncio.gather(*(api.run_jobs(run, "all") for run in by_run))
    return [job for pair in zip(by_run.values(), listings, strict=True) for job in _replaced(*pair)]


def _replaced(jobs: Sequence[Job], listed: Sequence[Json]) -> Iterator[ReplacedJob]:
    present, shards = {(job.name, job.shard): job for job in jobs}, number_namesakes(listed)
    attempts: defaultdict[int, dict[Job, Json]] = defaultdict(dict)
    for data in listed:
        if job := present.get((data["name"], shards.get(data["id"], ""))):
            attempts[data.get("run_attempt", 1)][job] = data
    for earlier, later in pairwise(attempts[number] for number in sorted(attempts)):
        both = [job for job in later if job in earlier]
        # An attempt copies the jobs that it leaves out. Times are in whole seconds, so all can seem copied.
        changed = [job for job in both if trace(earlier[job]) != trace(later[job])]
        for job in changed or [job for job in both if state_of(earlier[job]) is State.FAILED and not job.copied]:
            began = moment(later[job].get("created_at") or later[job].get("started_at")) or datetime.now(UTC)
            if before := listed_job(earlier[job]):
                attempt = job.attempt - run_of(job).data["run_attempt"] + earlier[job].get("run_attempt", 1)
                yield ReplacedJob(_earlier_attempt(job, before, attempt), began)


def _earlier_attempt(present: Job, before: Job, attempt: int) -> Job:
    return replace(
        present,
        id=before.id,
        state=before.state,
        url=before.url,
        attempt=attempt,
        copied=False,
        host=before.host,
        started=before.started,
        finished=before.finished,
        log_url=None,
        report=before.report,
        clues=before.clues,
    )
