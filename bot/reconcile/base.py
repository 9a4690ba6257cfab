"""Records what fails on base branches, and wakes the pull requests for which that changes something."""

from datetime import UTC, datetime

from bot.ci.protocol import Commit
from bot.github.repository import RepositoryAPI
from bot.history.questions import base
from bot.history.recording import end_removed_jobs, review_marks, store_base_results
from bot.history.records import Sighting
from bot.history.review import review_base, review_cause
from bot.history.store import branches
from bot.model import Job
from bot.reconcile.configs import load_config
from bot.reconcile.diagnoses import diagnose
from bot.services import Services
from bot.store import Connection, Followup, Mark, Task

LATER_COMMITS = 3


async def record_base(services: Services, api: RepositoryAPI, sha: str, branch: str) -> Followup:
    repository_id = api.repository.id
    commit = services.commit(api, sha, (await load_config(services, api)).config)
    diagnosed = await diagnose(services, commit, await base_jobs(services, commit))
    if services.reads.left:  # an unread failure would end the pull requests' excuses for a moment
        return Followup()

    def record(connection: Connection) -> None:
        changed = store_base_results(connection, repository_id, sha, branch, diagnosed.results, datetime.now(UTC))
        changed += end_removed_jobs(connection, repository_id, sha, branch, diagnosed.results)
        marks = base_marks(connection, services, repository_id, branch, changed)
        if failed := [sighting for sighting in changed if not sighting.next_result]:
            # The later commits' passes were not read, if the branch then seemed green.
            later = branches.after(connection, repository_id, branch, failed[0].position, LATER_COMMITS)
            marks += [Mark(Task.base(repository_id, commit.sha, branch)) for commit in later]
        services.schedule(connection, marks)

    await services.database.run(record)
    return Followup.at(diagnosed.retry_at)


async def base_jobs(services: Services, commit: Commit) -> list[Job]:
    return [job for job in await services.systems.jobs(commit) if job.event in base.EVENTS]


async def watch_cause(services: Services, api: RepositoryAPI, signature: str) -> Followup:
    def step(connection: Connection) -> Followup:
        wake, again_at = review_cause(connection, api.repository.id, signature, datetime.now(UTC))
        services.schedule(connection, [Mark(Task.pull(api.repository.id, number)) for number in wake])
        return Followup.at(again_at)

    return await services.database.run(step)


def base_marks(
    connection: Connection,
    services: Services,
    repository_id: int,
    branch: str,
    changed: list[Sighting],
    besides: int = 0,
) -> list[Mark]:
    jobs = {sighting.name for sighting in changed}
    affected = review_base(connection, repository_id, branch, jobs, datetime.now(UTC)) - {besides}
    marks = [Mark(Task.pull(repository_id, number), services.settings.settle_seconds) for number in affected]
    return marks + review_marks(repository_id, changed, services.settings.settle_seconds)
