"""Each failed attempt's diagnosis, so that it is classified once."""

import json
from dataclasses import asdict, dataclass
from datetime import datetime

import sqlalchemy as sa
from pydantic import TypeAdapter

from bot.model import Diagnosis
from bot.store.database import upsert
from bot.store.tables import diagnoses

CODEC = TypeAdapter(Diagnosis)


@dataclass(frozen=True, slots=True)
class Stored:
    job_id: str
    job_key: str
    finished: datetime | None
    diagnosis: Diagnosis
    tries: int = 1
    retry_at: datetime | None = None  # set while another look may tell more


def of_commit(connection: sa.Connection, repository_id: int, sha: str) -> list[Stored]:
    """Oldest first."""
    query = sa.select(diagnoses).where(diagnoses.c.repository_id == repository_id, diagnoses.c.sha == sha)
    return [
        Stored(row.job_id, row.job_key, row.finished, _decode(row.diagnosis), row.tries, row.retry_at)
        for row in connection.execute(query.order_by(diagnoses.c.finished, diagnoses.c.touched))
    ]


def job_keys(connection: sa.Connection, repository_id: int, sha: str) -> list[str]:
    query = sa.select(diagnoses.c.job_key).where(diagnoses.c.repository_id == repository_id, diagnoses.c.sha == sha)
    return sorted(connection.scalars(query.distinct()))


def save(connection: sa.Connection, repository_id: int, sha: str, stored: Stored) -> None:
    row = asdict(stored)
    row |= {"repository_id": repository_id, "sha": sha, "diagnosis": json.dumps(row["diagnosis"])}
    upsert(connection, diagnoses, [row])


def _decode(text: str) -> Diagnosis:
    return CODEC.validate_python(json.loads(text))  # pydantic's own parser refuses lone surrogates
