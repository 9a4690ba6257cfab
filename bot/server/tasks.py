"""The kinds of durable work, and their keys in the queue."""

import asyncio
from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any, Self


class Kind(StrEnum):
    PULL = "pull"  # reconcile a pull request; the subject is its number
    COMMIT = "commit"  # find out what a commit belongs to; the subject is its id and, after a colon, its branch
    BASE = "base"  # record a base branch's commit; the subject is as above
    OUTAGE = "outage"  # watch a fault; the subject is its signature
    DELIVERIES = "deliveries"
    HOUSEKEEPING = "housekeeping"


@dataclass(frozen=True, slots=True)
class Task:
    kind: Kind
    repository_id: int = 0
    subject: str = ""

    @classmethod
    def pull(cls, repository_id: int, number: int) -> Self:
        return cls(Kind.PULL, repository_id, str(number))

    @classmethod
    def commit(cls, repository_id: int, sha: str, branch: str | None = None) -> Self:
        return cls(Kind.COMMIT, repository_id, f"{sha}:{branch or ''}")

    @classmethod
    def base(cls, repository_id: int, sha: str, branch: str) -> Self:
        return cls(Kind.BASE, repository_id, f"{sha}:{branch}")

    @classmethod
    def from_key(cls, key: str) -> Self:
        kind, repository_id, subject = key.split("/", 2)
        return cls(Kind(kind), int(repository_id), subject)

    @property
    def key(self) -> str:
        return f"{self.kind}/{self.repository_id}/{self.subject}"


@dataclass(frozen=True, slots=True)
class Followup:
    """When a task has to run again, even if no event comes."""

    delay: float | None = None
    after: Collection[asyncio.Task[Any]] = ()  # or as soon as these reads have finished

    @classmethod
    def at(cls, moment: datetime | None) -> Self:
        return cls(max(1, (moment - datetime.now(UTC)).total_seconds()) if moment else None)
