"""GitHub never resends a delivery that failed, so the bot asks for those that it missed."""

from collections.abc import AsyncIterator
from datetime import UTC, datetime, timedelta

import structlog

from bot.github.app import App, Delivery
from bot.github.errors import Rejected, Unreachable
from bot.github.events import is_read
from bot.metrics import REDELIVERIES
from bot.server.followup import Followup
from bot.server.services import Services
from bot.store import checkpoints

CHECKPOINT = "deliveries"
WINDOW = timedelta(days=3)  # as long as GitHub keeps them
OVERLAP = timedelta(minutes=2)  # a delivery is listed only once it has ended, under the time when it began
PER_ROUND = 300
CATCH_UP_SECONDS = 2
WRONG_SECRET = 401
REFUSALS = (400, 413)  # the bot's own, which it would repeat
# Commands first. Other events only say "look again", and a later one often says the same.
URGENT_EVENTS = ("issue_comment", "pull_request", "installation")
HARMLESS_LOSSES = {("check_run", "created"), ("workflow_run", "requested"), ("workflow_job", "completed")}

log = structlog.get_logger()


async def recover_deliveries(services: Services) -> Followup:
    checkpoint = await services.database.run(checkpoints.get, CHECKPOINT)
    since = checkpoint - OVERLAP if checkpoint else datetime.now(UTC) - WINDOW
    missed, newest = await _missed(services.app.deliveries(), since)
    missed.sort(key=lambda delivery: (delivery.event not in URGENT_EVENTS, delivery.time, delivery.id))
    asked = [await _redeliver(services.app, delivery) for delivery in missed[:PER_ROUND]]
    if missed:
        log.info("missed deliveries asked for", asked=sum(asked), missed=len(missed))
    if sum(asked) < len(missed):
        return Followup(CATCH_UP_SECONDS if any(asked) else services.settings.recovery_seconds)
    if newest:  # a redelivery that fails is listed anew, so the checkpoint can pass those just asked for
        await services.database.run(checkpoints.save, CHECKPOINT, newest)
    return Followup(services.settings.recovery_seconds)


async def _redeliver(app: App, delivery: Delivery) -> bool:
    """False if it has to be asked for again."""
    try:
        await app.redeliver(delivery)
    except Unreachable:
        return False
    except Rejected as error:
        log.warning("redelivery refused", delivery=delivery.guid, reason=str(error))
    else:
        REDELIVERIES.inc()
    return True


async def _missed(deliveries: AsyncIterator[Delivery], since: datetime) -> tuple[list[Delivery], datetime | None]:
    """The deliveries of which no attempt arrived, and the time of the newest attempt of all."""
    arrived: set[str] = set()
    failed: dict[str, Delivery] = {}
    newest = None
    async for delivery in deliveries:
        if newest is None and delivery.status == WRONG_SECRET:
            return [delivery], None  # one is enough to learn whether the secret has been mended
        newest = newest or delivery.time
        if delivery.time < since:
            break
        if 200 <= delivery.status < 300 or delivery.status in REFUSALS:
            arrived.add(delivery.guid)
        elif is_read(delivery.event, delivery.action) and (delivery.event, delivery.action) not in HARMLESS_LOSSES:
            failed.setdefault(delivery.guid, delivery)
    return [delivery for guid, delivery in failed.items() if guid not in arrived], newest
