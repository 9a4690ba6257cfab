"""Finds the commit on which the merge queue tests a pull request, even if no CI event tells of it."""

from datetime import UTC, datetime

from bot.features.reconciliation import next_look
from bot.github.repository import RepositoryAPI
from bot.history.store import branches
from bot.services import Services
from bot.store import Connection, Followup, Mark, Task, pulls


async def find_queued_commit(services: Services, api: RepositoryAPI, number: int) -> Followup:
    """A pull request gets that commit only when its turn comes, so this looks again ever less often."""
    key, now = (api.repository.id, number), datetime.now(UTC)
    record = await services.database.run(pulls.get, key)
    if not (record.sha and record.base and record.queue_reset):
        return Followup()
    if not (found := await api.queue_branches(record.base, number)):
        last = await services.database.run(branches.last_queued, *key)
        has_been_tested = last and last.position >= record.queue_reset
        return Followup() if has_been_tested else Followup.at(next_look(record.queue_reset, now))

    def note(connection: Connection) -> None:
        places = [branches.BranchCommit(sha, branch, now, queued=number) for branch, sha in found.items()]
        branches.note(connection, key[0], places)
        # A late event may have put the entry into the queue after the commit that came of it.
        positions = (branches.position(connection, key[0], place.sha, place.branch) for place in places)
        pulls.update(connection, key, queue_reset=min(record.queue_reset or now, *positions))
        services.schedule(connection, [Mark(Task.pull(*key))])

    await services.database.run(note)
    return Followup()
