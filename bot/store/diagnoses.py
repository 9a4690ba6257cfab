"""Each failed attempt's diagnosis, so that it is classified once, and the text that people have removed from them."""

import json
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from functools import lru_cache
from typing import Any

import sqlalchemy as sa
from pydantic import TypeAdapter

from bot.model import Diagnosis
from bot.store.database import insert, upsert
from bot.store.pulls import PullKey
from bot.store.tables import diagnoses, removals
from bot.text import Removal, clean_diagnosis

CODEC = TypeAdapter(Diagnosis)
OF_COMMIT = (diagnoses.c.repository_id == sa.bindparam("id")) & (diagnoses.c.sha == sa.bindparam("commit"))
ROWS = sa.select(diagnoses).where(OF_COMMIT).order_by(diagnoses.c.finished, diagnoses.c.touched)
KEYS = sa.select(diagnoses.c.job_key).where(OF_COMMIT).distinct()
REMOVED = sa.select(removals.c.digest).where(
    removals.c.repository_id == sa.bindparam("id"), removals.c.number.in_([sa.literal(0), sa.bindparam("number")])
)


@dataclass(frozen=True, slots=True)
class StoredDiagnosis:
    job_id: str
    job_key: str
    finished: datetime | None
    diagnosis: Diagnosis
    tries: int = 1
    retry_at: datetime | None = None  # set while another look may tell more
    pull: int | None = None  # None on a branch, and for a job that several pull requests show
    rules: str | None = None
    is_refined: bool = True


def of_commit(connection: sa.Connection, repository_id: int, sha: str) -> list[StoredDiagnosis]:
    """Oldest first."""
    return decoded(rows_of(connection, repository_id, sha))


def of_job(connection: sa.Connection, repository_id: int, sha: str, job_id: str) -> StoredDiagnosis | None:
    rows = connection.execute(ROWS.where(diagnoses.c.job_id == job_id), {"id": repository_id, "commit": sha}).all()
    return decoded(rows)[0] if rows else None


def rows_of(connection: sa.Connection, repository_id: int, sha: str) -> Sequence[Any]:
    return connection.execute(ROWS, {"id": repository_id, "commit": sha}).all()


def decoded(rows: Sequence[Any]) -> list[StoredDiagnosis]:
    """Apart from the query, so that webhooks need not wait for the database while a large commit is decoded."""
    return [
        StoredDiagnosis(
            *(row.job_id, row.job_key, row.finished, _decode(row.diagnosis), row.tries, row.retry_at, row.pull),
            rules=row.rules,
            is_refined=row.is_refined is not False,
        )
        for row in rows
    ]


def job_keys(connection: sa.Connection, repository_id: int, sha: str) -> list[str]:
    return sorted(connection.scalars(KEYS, {"id": repository_id, "commit": sha}))


def save(connection: sa.Connection, repository_id: int, sha: str, stored: StoredDiagnosis) -> StoredDiagnosis:
    """Returns it as it is kept: without any text that a person has removed."""
    hidden = removed(connection, (repository_id, stored.pull or 0))
    stored = replace(stored, diagnosis=clean_diagnosis(stored.diagnosis, hidden))
    row = asdict(stored)
    row |= {"repository_id": repository_id, "sha": sha, "diagnosis": json.dumps(row["diagnosis"])}
    upsert(connection, diagnoses, [row])
    return stored


def share(connection: sa.Connection, repository_id: int, sha: str, job_ids: Collection[str]) -> None:
    statement = sa.update(diagnoses).where(OF_COMMIT, diagnoses.c.job_id.in_(job_ids)).values(pull=None)
    connection.execute(statement, {"id": repository_id, "commit": sha})


def removed(connection: sa.Connection, key: PullKey) -> set[str]:
    return set(connection.scalars(REMOVED, {"id": key[0], "number": key[1]}))


def add_removal(connection: sa.Connection, key: PullKey, removal: Removal) -> None:
    scoped = [(key[1], digest) for digest in removal.in_pull] + [(0, digest) for digest in removal.in_repository]
    if rows := [{"repository_id": key[0], "number": number, "digest": digest} for number, digest in scoped]:
        connection.execute(insert(connection.dialect.name, removals).on_conflict_do_nothing(), rows)


def clean(connection: sa.Connection, repository_id: int, sha: str, digests: set[str]) -> bool:
    """Deletes removed text from a commit's diagnoses, and tells whether there was any."""
    stored = of_commit(connection, repository_id, sha)
    cleaned = [replace(each, diagnosis=clean_diagnosis(each.diagnosis, digests)) for each in stored]
    changed = [after for before, after in zip(stored, cleaned, strict=True) if asdict(before) != asdict(after)]
    for each in changed:
        save(connection, repository_id, sha, each)
    return bool(changed)


def commits(connection: sa.Connection, repository_id: int, number: int | None = None) -> list[str]:
    query = sa.select(diagnoses.c.sha).where(diagnoses.c.repository_id == repository_id).distinct()
    return list(connection.scalars(query.where(diagnoses.c.pull == number) if number else query))


@lru_cache(1024)
def _decode(text: str) -> Diagnosis:
    return CODEC.validate_python(json.loads(text))  # pydantic's own parser refuses lone surrogates
