"""GitHub never resends a delivery that failed, so the bot asks for those that it missed."""

from collections.abc import AsyncIterator
from datetime import UTC, datetime, timedelta

import sqlalchemy as sa
import structlog

from bot.github.app import Delivery
from bot.github.events import is_read
from bot.metrics import REDELIVERIES
from bot.server.followup import Followup
from bot.server.services import Services
from bot.store import checkpoints, tasks
from bot.store.tasks import Kind, Mark, Task

CHECKPOINT = "deliveries"
WINDOW = timedelta(days=3)  # as long as GitHub keeps them
OVERLAP = timedelta(minutes=2)  # a delivery is listed only once it has ended, under the time when it began
MOST_LISTED = 300_000  # which takes 3,000 of the App's 5,000 calls an hour
WRONG_SECRET = 401
REFUSALS = (400, 413)  # the bot's own, which it would repeat
# Commands come first. Other events only say "look again", which a run's end says for all of its jobs.
URGENCY = {"issue_comment": 0, "pull_request": 0, "installation": 0, "workflow_run": 1, "status": 1}
HARMLESS_LOSSES = {("check_run", "created"), ("workflow_run", "requested"), ("workflow_job", "completed")}

log = structlog.get_logger()


async def recover_deliveries(services: Services) -> Followup:
    """Makes a task of each one, so that a long outage is listed only once."""
    database, pace = services.database, services.settings.write_interval_seconds
    checkpoint = await database.run(checkpoints.get, CHECKPOINT)
    since = checkpoint - OVERLAP if checkpoint else datetime.now(UTC) - WINDOW
    in_hand = await database.run(tasks.subjects, Kind.REDELIVERY)
    missed, newest = await _missed(services.app.deliveries(), since)
    missed = sorted((each for each in missed if str(each.id) not in in_hand), key=_turn)

    def hand_over(connection: sa.Connection) -> None:
        marks = (Mark(Task.redelivery(each.id), turn * pace, each.guid) for turn, each in enumerate(missed))
        tasks.mark(connection, marks)
        if newest:  # a redelivery that fails is listed anew
            checkpoints.save(connection, CHECKPOINT, newest)

    await database.run(hand_over)
    if missed:
        log.info("missed deliveries found", missed=len(missed))
    return Followup(services.settings.recovery_seconds)


async def redeliver(services: Services, delivery_id: int) -> None:
    await services.app.redeliver(delivery_id)
    REDELIVERIES.inc()


def _turn(delivery: Delivery) -> tuple[int, datetime, int]:
    return URGENCY.get(delivery.event, 2), delivery.time, delivery.id


async def _missed(deliveries: AsyncIterator[Delivery], since: datetime) -> tuple[list[Delivery], datetime | None]:
    """The deliveries of which no attempt arrived, and the time of the newest attempt of all."""
    recovered: set[str] = set()  # not all that arrived, which in a busy minute are very many
    failed: dict[str, Delivery] = {}
    newest, listed = None, 0
    async for delivery in deliveries:
        if newest is None and delivery.status == WRONG_SECRET:
            return [delivery], None  # one is enough to learn whether the secret has been mended
        newest = newest or delivery.time
        if delivery.time < since:
            break
        if (listed := listed + 1) > MOST_LISTED:
            log.error("too many deliveries to list: older ones are not recovered", before=delivery.time.isoformat())
            break
        if 200 <= delivery.status < 300 or delivery.status in REFUSALS:
            if delivery.is_repeat:
                recovered.add(delivery.guid)
        elif is_read(delivery.event, delivery.action) and (delivery.event, delivery.action) not in HARMLESS_LOSSES:
            failed.setdefault(delivery.guid, delivery)
    return [delivery for guid, delivery in failed.items() if guid not in recovered], newest
