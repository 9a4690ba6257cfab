"""Keeps the one comment, and writes it as seldom as a reader allows."""

import asyncio
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from hashlib import sha256

from bot.features.comment.wording import MARKER, render_comment
from bot.features.reconciliation import WRITE_COST, PullDecision, Reconciliation
from bot.features.retest.reruns import AUTOMATIC
from bot.features.writes import own_comments
from bot.github.errors import RateLimited, Rejected
from bot.logs import log
from bot.metrics import COMMENT_WRITES
from bot.store import diagnoses
from bot.text import clean_comment


async def announce_reruns(step: Reconciliation) -> None:
    """The comment must not wait behind paced writes; and a rerun that passes would leave no failure to start one."""
    orders = step.decision.plan.orders
    if any(AUTOMATIC in order.requests for order in orders) or (orders and step.record.comment_id is None):
        await _publish(step, step.decision.as_if_sent)


async def write_comment(step: Reconciliation) -> None:
    if step.is_followed:
        await _publish(step, step.decision)


async def _publish(step: Reconciliation, decision: PullDecision) -> None:
    """A change of counts alone can wait."""
    # In threads, since thousands of failed tests would hold up the replies to webhooks.
    report, record = await asyncio.to_thread(lambda: decision.report), step.record
    may_create = report.has_failure and report.pull.is_open
    if not (record.may_have_comment or may_create):
        return
    # Text may have been removed since the reconcile began.
    removed = await step.services.database.run(diagnoses.removed, step.key)
    if removed != decision.removed:
        report = await asyncio.to_thread(lambda: replace(decision, removed=removed).report)
    body = clean_comment(await asyncio.to_thread(render_comment, report), removed)
    if step.workflow:
        body = step.workflow.with_footer(step, body)
    if digest(body) == record.comment_digest:
        return
    causes = {(cause.section, cause.diagnosis.signature or cause.diagnosis.summary) for cause in report.causes}
    essence = digest(repr((report.pull.sha, sorted(causes), bool(report.waiting), decision.news)))
    if record.comment_written and essence == record.comment_essence and not report.is_final:
        due = record.comment_written + timedelta(seconds=step.services.settings.progress_seconds)
        if due > datetime.now(UTC):
            step.deadlines.append(due)
            return
    try:
        await _write(step, body, essence, may_create=may_create)
    except RateLimited as error:  # retests go on meanwhile
        step.retry_after(error.seconds)
    except Rejected as error:  # as in a locked conversation
        log.warning("GitHub refused a write", write="comment", reason=error)


async def _write(step: Reconciliation, body: str, essence: str, *, may_create: bool) -> None:
    # Until the write is known to have ended, nothing is assumed about the comment's text.
    await step.update(comment_digest=None, comment_essence=essence, comment_written=None)
    step.cost += WRITE_COST
    comment_id = step.record.comment_id
    if comment_id is None or not await step.api.edit_comment(comment_id, body):
        comment_id = await _adopt(step, body)
    if comment_id is None and not may_create:
        await step.update(comment_id=None, comment_essence=None)
        return
    if comment_id is None:
        comment_id = await step.api.create_comment(step.decision.pull.number, body)
    await step.update(comment_id=comment_id, comment_digest=digest(body), comment_written=datetime.now(UTC))
    COMMENT_WRITES.inc()
    log.info("comment written", comment=comment_id)


async def _adopt(step: Reconciliation, body: str) -> int | None:
    """Find the comment by marker and author, as after a reply that was lost, and bring it up to date."""
    api = step.api
    own = await own_comments(step.services, api, step.decision.pull.number, MARKER)
    for extra in own[1:]:
        await api.delete_comment(extra.id)
    if own and (own[0].body == body or await api.edit_comment(own[0].id, body)):
        return own[0].id
    return None


def digest(text: str) -> str:
    return sha256(text.encode(errors="replace")).hexdigest()
