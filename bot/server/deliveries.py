"""GitHub never resends a delivery that failed, so the bot asks for those that it missed."""

from collections.abc import AsyncIterator
from datetime import UTC, datetime, timedelta

from bot.github.app import App, Delivery
from bot.github.errors import GitHubError, Rejected
from bot.github.events import is_read
from bot.logs import log
from bot.metrics import REDELIVERIES
from bot.services import Services
from bot.store import Connection, Followup, Mark, Task, TaskKind, checkpoint, save_checkpoint, shared_time, subjects

LISTED, RELISTED = "deliveries", "late deliveries"  # checkpoints
WINDOW = timedelta(days=3)  # as long as GitHub keeps them
OVERLAP = timedelta(seconds=30)  # a delivery is listed only once it has ended, under the time when it began
LATENESS = timedelta(minutes=10)  # by which one may be listed late; every few looks go back that far
LOOKS_BETWEEN = 5
BATCH = 50
MOST_LISTED = 300_000  # which takes 3,000 of the App's 5,000 calls an hour
WRONG_SECRET = 401
REFUSALS = (400, 413)  # the bot's own, which it would repeat
# Commands come first. Other events only say "look again", which a run's end says for all of its jobs.
URGENCY = {"issue_comment": 0, "pull_request": 0, "installation": 0, "workflow_run": 1, "status": 1}
HARMLESS_LOSSES = {("check_run", "created"), ("workflow_run", "requested"), ("workflow_job", "completed")}


async def recover_deliveries(services: Services, app: App) -> Followup:
    """Makes tasks of them, so that a long outage is listed only once."""
    database, settings = services.database, services.settings
    now = datetime.fromtimestamp(await database.run(shared_time), UTC)
    listed, relisted = await database.run(lambda c: (checkpoint(c, LISTED), checkpoint(c, RELISTED)))
    is_second_look = not relisted or now - relisted > timedelta(seconds=LOOKS_BETWEEN * settings.recovery_seconds)
    since = now - WINDOW
    if listed:
        since = min(listed, relisted or listed) - LATENESS if is_second_look else listed - OVERLAP
    in_hand = {asked for batch in await database.run(subjects, TaskKind.REDELIVERY) for asked in batch.split(",")}
    missed, newest = await _missed(app.deliveries(), since)
    ids = [str(each.id) for each in sorted(missed, key=_turn) if str(each.id) not in in_hand]

    def hand_over(connection: Connection) -> None:
        for start in range(0, len(ids), BATCH):
            task = Task(TaskKind.REDELIVERY, subject=",".join(ids[start : start + BATCH]))
            services.schedule(connection, [Mark(task, start * settings.write_interval_seconds)])
        if newest:  # a redelivery that fails is listed anew
            save_checkpoint(connection, LISTED, newest)
        if is_second_look and (newest or not missed):
            save_checkpoint(connection, RELISTED, now)

    await database.run(hand_over)
    if ids:
        log.info("missed deliveries found", missed=len(ids))
    return Followup(settings.recovery_seconds, cost=0)


async def redeliver(services: Services, app: App, batch: str) -> Followup:
    ids = batch.split(",")
    for done, delivery_id in enumerate(ids):
        try:
            await app.redeliver(int(delivery_id))
            REDELIVERIES.inc()
        except Rejected:  # as for one that has grown too old meanwhile
            continue
        except GitHubError:
            if not done:
                raise
            # The rest is a task of its own, since a batch that began again each time might never end.
            await services.mark([Mark(Task(TaskKind.REDELIVERY, subject=",".join(ids[done:])))])
            break
    return Followup()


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
