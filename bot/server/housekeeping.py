"""Keeps the tables bounded."""

from datetime import UTC, datetime, timedelta

from bot.server.followup import Followup
from bot.server.services import Services
from bot.store import checkpoints, repositories

INTERVAL_SECONDS = 120
CHECKPOINT = "pruned"
PRUNE_INTERVAL = timedelta(hours=1)


async def keep_house(services: Services) -> Followup:
    database, now = services.database, datetime.now(UTC)
    await services.queue.tidy()
    pruned = await database.run(checkpoints.get, CHECKPOINT)
    if pruned is None or now - pruned > PRUNE_INTERVAL:
        while await database.run(repositories.prune, now - timedelta(days=services.settings.history_days)):
            pass  # in batches, so that webhooks get their turn
        await database.run(checkpoints.save, CHECKPOINT, now)
    return Followup(INTERVAL_SECONDS)
