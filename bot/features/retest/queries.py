"""Retest requests, and the reruns made for them."""

from collections.abc import Sequence
from dataclasses import asdict, fields
from datetime import datetime
from typing import TypeVar

import sqlalchemy as sa
from pydantic import TypeAdapter

from bot.features.commands.parsing import Verb
from bot.features.commands.policy import Request, RequestState
from bot.features.retest.reruns import Rerun, RerunState
from bot.store import PullKey, insert, upsert
from bot.store.tables import requests, reruns

T = TypeVar("T", Request, Rerun)

REQUESTS = TypeAdapter(list[Request])
RERUNS = TypeAdapter(list[Rerun])


def add_request(connection: sa.Connection, key: PullKey, request: Request) -> bool:
    """False if it is known already."""
    statement = insert(connection.dialect.name, requests).values(repository_id=key[0], number=key[1], **asdict(request))
    return connection.execute(statement.on_conflict_do_nothing().returning(requests.c.id)).first() is not None


def save_requests(connection: sa.Connection, key: PullKey, changed: Sequence[Request]) -> None:
    upsert(connection, requests, [{"repository_id": key[0], "number": key[1], **asdict(each)} for each in changed])


def requests_of(connection: sa.Connection, key: PullKey) -> list[Request]:
    """Oldest first, without the answered ones of strangers."""
    query = _select(requests, Request).where(
        requests.c.repository_id == key[0],
        requests.c.number == key[1],
        ~(requests.c.answered & (requests.c.state == RequestState.DENIED)),
    )
    rows = connection.execute(query.order_by(requests.c.created, requests.c.comment_id, requests.c.id))
    return REQUESTS.validate_python([row._asdict() for row in rows])


def count_unprivileged(connection: sa.Connection, repository_id: int, actor: str, since: datetime) -> int:
    """A person's commands that were refused, came out of a budget, or needed no access."""
    is_refused = requests.c.state.in_([RequestState.DENIED, RequestState.OVER_BUDGET])
    query = sa.select(sa.func.count()).where(
        requests.c.repository_id == repository_id,
        requests.c.actor == actor,
        requests.c.created > since,
        requests.c.comment_id.is_not(None),
        is_refused | requests.c.budgeted | (requests.c.verb == Verb.HELP),
    )
    return connection.scalar(query) or 0


def reruns_of(connection: sa.Connection, repository_id: int, sha: str) -> list[Rerun]:
    """Oldest first."""
    query = _select(reruns, Rerun).where(reruns.c.repository_id == repository_id, reruns.c.sha == sha)
    rows = connection.execute(query.order_by(reruns.c.created, reruns.c.job_key))
    return RERUNS.validate_python([row._asdict() for row in rows])


def claim_reruns(connection: sa.Connection, repository_id: int, sha: str, planned: Sequence[Rerun]) -> bool:
    """Record reruns before they are sent. False if another worker has claimed them."""
    statement = insert(connection.dialect.name, reruns)
    claim = statement.on_conflict_do_update(
        index_elements=reruns.primary_key,
        set_={"state": statement.excluded.state},
        where=reruns.c.state == RerunState.DEFERRED,
    ).returning(reruns.c.job_id)
    rows = [{"repository_id": repository_id, "sha": sha, **asdict(rerun)} for rerun in planned]
    return all([connection.execute(claim, row).first() for row in rows])  # noqa: C419 (claims every row)


def update_reruns(connection: sa.Connection, repository_id: int, sha: str, changed: Sequence[Rerun]) -> None:
    for rerun in changed:
        this = (reruns.c.job_id == rerun.job_id) & (reruns.c.request == rerun.request)
        statement = sa.update(reruns).where(reruns.c.repository_id == repository_id, reruns.c.sha == sha, this)
        connection.execute(statement.values(state=rerun.state, reason=rerun.reason))


def _select(table: sa.Table, record: type[T]) -> sa.Select[*tuple[object, ...]]:
    return sa.select(*(table.c[field.name] for field in fields(record)))
