"""Keeps the one comment, and writes it as seldom as a reader allows."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta
from hashlib import sha256

import structlog

from bot.github.errors import Rejected
from bot.github.repository import RepositoryAPI
from bot.metrics import COMMENT_WRITES
from bot.render.comment import MARKER, render_comment
from bot.server.services import Services
from bot.store import pulls
from bot.store.pulls import PullRecord
from bot.triage.report import Report

BURST_SECONDS = 10  # between writes while failures pour in

log = structlog.get_logger()


class Publisher:
    def __init__(self, services: Services, api: RepositoryAPI, record: PullRecord) -> None:
        self._services = services
        self._api = api
        self._record = record

    @property
    def has_comment(self) -> bool:
        """Or may have, since a write can take effect without its reply arriving."""
        return self._record.comment_essence is not None

    @property
    def is_posted(self) -> bool:
        return self._record.comment_id is not None

    async def publish(self, report: Report, news: object, *, in_burst: bool = False) -> datetime | None:
        """Write the report now, or return when it should be. A change in `news` is urgent."""
        if not (self.has_comment or report.has_failure):
            return None
        body = render_comment(report)
        if _digest(body) == self._record.comment_digest:
            return None
        causes = {(cause.section, cause.diagnosis.signature or cause.diagnosis.summary) for cause in report.causes}
        essence = _digest(repr((report.pull.sha, sorted(causes), bool(report.waiting), news)))
        is_urgent = report.is_final or essence != self._record.comment_essence
        interval = self._services.settings.progress_seconds
        if is_urgent:
            interval = min(interval, BURST_SECONDS) if in_burst else 0
        written = self._record.comment_written
        if written and (due := written + timedelta(seconds=interval)) > datetime.now(UTC):
            return due
        try:
            await self._write(body, essence, may_create=report.has_failure)
        except Rejected as error:  # as in a locked conversation, where retests must still work
            log.warning("GitHub refused a write", write="comment", reason=error)
        return None

    async def _write(self, body: str, essence: str, *, may_create: bool) -> None:
        # Until the write is known to have ended, nothing is assumed about the comment's text.
        await self._remember(comment_digest=None, comment_essence=essence, comment_written=None)
        comment_id = self._record.comment_id
        if comment_id is None or not await self._api.edit_comment(comment_id, body):
            comment_id = await self._adopt(body)
        if comment_id is None and not may_create:
            await self._remember(comment_id=None, comment_essence=None)
            return
        if comment_id is None:
            comment_id = await self._api.create_comment(self._record.number, body)
        await self._remember(comment_id=comment_id, comment_digest=_digest(body), comment_written=datetime.now(UTC))
        COMMENT_WRITES.inc()
        log.info("comment written", comment=comment_id)

    async def _adopt(self, body: str) -> int | None:
        """Find the comment by marker and author, as after a reply that was lost, and bring it up to date."""
        app = self._services.app
        marked = [each for each in await self._api.comments(self._record.number) if each.body.startswith(MARKER)]
        own = [each for each in marked if each.app_id == app.id or each.author == await app.login()]
        for extra in own[1:]:
            await self._api.delete_comment(extra.id)
        if own and (own[0].body == body or await self._api.edit_comment(own[0].id, body)):
            return own[0].id
        return None

    async def _remember(self, **changes: object) -> None:
        await self._services.database.run(pulls.update, (self._api.repository.id, self._record.number), **changes)
        self._record = replace(self._record, **changes)  # type: ignore[arg-type]


def _digest(text: str) -> str:
    return sha256(text.encode(errors="replace")).hexdigest()
