"""How far a recurring job has got."""

from datetime import datetime

import sqlalchemy as sa

from bot.store.database import upsert
from bot.store.tables import checkpoints


def get(connection: sa.Connection, name: str) -> datetime | None:
    moment: datetime | None = connection.scalar(sa.select(checkpoints.c.moment).where(checkpoints.c.name == name))
    return moment


def save(connection: sa.Connection, name: str, moment: datetime) -> None:
    upsert(connection, checkpoints, [{"name": name, "moment": moment}])
