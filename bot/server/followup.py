"""What a task returns."""

import asyncio
from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Self


@dataclass(frozen=True, slots=True)
class Followup:
    """When a task has to run again, even if no event comes."""

    delay: float | None = None
    after: Collection[asyncio.Task[Any]] = ()  # or as soon as these reads have finished

    @classmethod
    def at(cls, *moments: datetime | None, after: Collection[asyncio.Task[Any]] = ()) -> Self:
        """At the earliest of them."""
        moment = min(filter(None, moments), default=None)
        return cls(max(1, (moment - datetime.now(UTC)).total_seconds()) if moment else None, after)
