"""Incidents, with what has been said of each."""

import json
from collections.abc import Callable, Collection, Sequence
from dataclasses import asdict, fields, replace
from datetime import UTC, datetime

import sqlalchemy as sa
from pydantic import TypeAdapter

from bot.features.incidents.policy import Incident, IncidentKind
from bot.model import Name, Sentence
from bot.store import upsert
from bot.store.tables import incidents

CODEC = TypeAdapter(Incident)
COLUMNS = [incidents.c[field.name] for field in fields(Incident)]
IS_OPEN = incidents.c.ended.is_(None)
SICK_MACHINES = sa.select(incidents.c.subject).where(
    incidents.c.repository_id == sa.bindparam("id"), incidents.c.kind == IncidentKind.SICK_MACHINE, IS_OPEN
)


def save(connection: sa.Connection, repository_id: int, changed: Sequence[Incident]) -> None:
    rows = [asdict(each) | {"repository_id": repository_id} for each in changed]
    upsert(connection, incidents, [row | {"description": json.dumps(row["description"])} for row in rows])


def since(connection: sa.Connection, repository_id: int, moment: datetime) -> list[Incident]:
    """Those that had not ended by then, oldest first."""
    is_wanted = (incidents.c.repository_id == repository_id) & (IS_OPEN | (incidents.c.ended > moment))
    rows = connection.execute(sa.select(*COLUMNS).where(is_wanted).order_by(incidents.c.began, incidents.c.id))
    return [CODEC.validate_python(row._asdict() | {"description": json.loads(row.description)}) for row in rows]


def rewrite_names(connection: sa.Connection, repository_id: int, rewrite: Callable[[str], str]) -> None:
    """Changes the strangers' text in all of a repository's incidents."""

    def rewritten(sentence: Sentence) -> Sentence:
        return tuple(part if isinstance(part, str) else Name(rewrite(part.text), part.url) for part in sentence)

    for each in since(connection, repository_id, datetime.fromtimestamp(0, UTC)):
        old = each.description
        new = replace(old, title=rewritten(old.title), lead=rewritten(old.lead), jobs=tuple(map(rewritten, old.jobs)))
        if new != old:
            this = (incidents.c.repository_id == repository_id) & (incidents.c.id == each.id)
            values = {"description": json.dumps(asdict(new)), "subject": rewrite(each.subject)}
            connection.execute(sa.update(incidents).where(this).values(values))


def is_any_sick(connection: sa.Connection, repository_id: int, hosts: Collection[str]) -> bool:
    return bool(hosts) and not set(connection.scalars(SICK_MACHINES, {"id": repository_id})).isdisjoint(hosts)


def count_open(connection: sa.Connection) -> dict[IncidentKind, int]:
    rows = connection.execute(sa.select(incidents.c.kind, sa.func.count()).where(IS_OPEN).group_by(incidents.c.kind))
    return dict.fromkeys(IncidentKind, 0) | {IncidentKind(kind): number for kind, number in rows}
