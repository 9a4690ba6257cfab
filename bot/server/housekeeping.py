"""Keeps the tables bounded, and looks at pull requests from whose CI nothing was heard."""

from datetime import UTC, datetime, timedelta

from bot.history.store import passes
from bot.server.engine import Queue
from bot.services import Services
from bot.store import (
    Connection,
    Followup,
    Mark,
    Priority,
    Task,
    checkpoint,
    pulls,
    repositories,
    save_checkpoint,
    shared_time,
)

INTERVAL_SECONDS = 120
PRUNE_INTERVAL = timedelta(hours=1)
SILENCE = timedelta(minutes=3)


async def keep_house(services: Services, queue: Queue) -> Followup:
    database = services.database
    now = datetime.fromtimestamp(await database.run(shared_time), UTC)
    await queue.tidy()
    await database.run(lambda connection: services.schedule(connection, _silent_pulls(connection, now)))
    pruned = await database.run(checkpoint, "pruned")
    if pruned is None or now - pruned > PRUNE_INTERVAL:
        while await database.run(repositories.prune, now - timedelta(days=services.settings.history_days)):
            pass  # in batches, so that webhooks get their turn
        await database.run(save_checkpoint, "pruned", now)
    return Followup(INTERVAL_SECONDS)


def _silent_pulls(connection: Connection, now: datetime) -> list[Mark]:
    """A workflow that fails to start may send no event. A pass that came before its push's event is no silence."""
    return [
        Mark(Task.pull(row.repository_id, row.number), priority=Priority.BACKGROUND)
        for row in pulls.take_silent(connection, now - SILENCE)
        if not passes.any_on(connection, row.repository_id, row.sha, row.silent_since - SILENCE)
    ]
