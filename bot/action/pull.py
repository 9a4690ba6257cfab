"""Brings one pull request up to date, while other runs of the workflow may be doing the same."""

from asyncio import gather, sleep
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from bot.action import NOT_PERMITTED, ActionError
from bot.action.api import WorkflowAPI
from bot.action.claims import claim_reruns
from bot.action.comment import Footer, delete_doubles, find_unmarked, is_from_app, own_comment, read_removals
from bot.action.recall import WAITING_REACTION, has_retest_label, read_requests, recall
from bot.ci.systems import announced_state
from bot.features.commands.policy import Request, RequestState
from bot.features.comment.publisher import digest
from bot.features.comment.purge import purge_commit
from bot.features.comment.wording import MARKER, render_comment
from bot.features.reconciliation import Reconciliation
from bot.features.retest.policy import LONGEST_WAIT
from bot.features.retest.reruns import RerunState
from bot.features.writes import best_effort
from bot.github.errors import RateLimited
from bot.github.payloads import Comment, state_of
from bot.github.replies import PAGE
from bot.model import Pull, Sentence, State
from bot.reconcile.configs import load_config
from bot.reconcile.once import with_empty_store
from bot.reconcile.pull import publish, read_and_judge
from bot.services import Services
from bot.store import Connection, diagnoses, pulls
from bot.text import Removal, clean_comment

MOST_PASSES = 4
LONGEST_PAUSE = 5  # seconds, for a log that is still being uploaded
UNQUOTED: Sentence = ("No log is quoted: this comment was edited, and its history no longer shows what was removed.",)


class ServedByApp(Exception):
    pass


class Overtaken(Exception):
    """A person or another run has changed the comment since it was read."""


@dataclass(frozen=True)
class Snapshot:
    """What the first five calls tell of a pull request."""

    pull: Pull
    comment: Comment | None
    requests: Sequence[Request]
    has_label: bool
    has_failure: bool
    fingerprint: str

    @property
    def footer(self) -> Footer:
        return Footer.of(self.comment) if self.comment else Footer()

    @property
    def is_quiet(self) -> bool:
        is_asked = self.has_label or not all(each.answered for each in self.requests)
        return not (self.comment or is_asked or (self.has_failure and self.pull.is_open))

    @property
    def has_new_request(self) -> bool:
        return self.has_label or any(each.state is RequestState.NEW for each in self.requests)

    @property
    def is_shown(self) -> bool:
        return self.footer.fingerprint == self.fingerprint


async def triage(services: Services, api: WorkflowAPI, number: int, *, only_news: bool = False) -> str | None:
    """Returns its part of the job summary, or None if there was nothing to do."""
    async with with_empty_store(services, api.repository) as services:
        snapshot = await _look(services, api, number)
        if snapshot.is_quiet or (only_news and snapshot.is_shown and not snapshot.has_new_request):
            return None
        if not snapshot.comment and await _app_has_commented(api):
            raise ServedByApp
        step = await _converge(services, api, snapshot)
        if step is None:
            return None
        removed = await services.database.run(diagnoses.removed, step.key)
    if step.record.may_have_comment and not (step.record.comment_digest or step.decision.pull.is_locked):
        if step.deadlines:
            raise RateLimited((max(step.deadlines) - datetime.now(UTC)).total_seconds())
        raise ActionError(NOT_PERMITTED)
    if any("not accessible by integration" in (rerun.reason or "") for rerun in step.decision.reruns):
        raise ActionError(NOT_PERMITTED)
    text = clean_comment(render_comment(step.decision.report), removed).removeprefix(MARKER)
    return f"## [Pull request {number}]({step.decision.pull.url})\n{text}"


async def _converge(services: Services, api: WorkflowAPI, snapshot: Snapshot) -> Reconciliation | None:
    """Each run looks again after it has written, so whichever writes last leaves a true comment."""
    step = None
    for _ in range(MOST_PASSES):
        began, is_due = datetime.now(UTC), True
        with suppress(Overtaken):
            step, delay = await _Pass(services, api, snapshot).run()
            if is_due := delay is not None and delay <= LONGEST_PAUSE:
                await sleep(delay or 0)
            elif not (step.record.comment_written and step.record.comment_written >= began):
                break
        api.forget()
        services.recent.clear()
        snapshot = await _look(services, api, snapshot.pull.number)
        if snapshot.is_shown and not is_due:
            break
    return step


async def _look(services: Services, api: WorkflowAPI, number: int) -> Snapshot:
    pull, comments = await gather(api.pull(number), api.comments(number))
    if not services.settings.dry_run:
        await delete_doubles(api, comments)
    if any(map(is_from_app, comments)):
        raise ServedByApp
    api.head = pull.sha
    checks, statuses, runs, requests = await gather(
        api.checks(pull.sha), api.statuses(pull.sha), api.runs(pull.sha), read_requests(api, comments)
    )
    has_label = bool(pull.labels) and has_retest_label(pull, (await load_config(services, api)).config)
    states = {report.id: report.state for report in checks + statuses}
    states |= {f"run:{run['id']}:{run.get('run_attempt')}": state_of(run) for run in runs}
    states |= {f"comment:{each.id}": state for each in comments if (state := announced_state(each.body))}
    fingerprint = digest(repr((pull.sha, pull.base, pull.is_open, pull.is_draft, sorted(states.items()))))[:12]
    has_failure = State.FAILED in states.values()
    comment = own_comment(comments) or (await find_unmarked(api, comments) if has_failure else None)
    return Snapshot(pull, comment, requests, has_label, has_failure, fingerprint)


async def _app_has_commented(api: WorkflowAPI) -> bool:
    """A workflow's token can't list a repository's Apps."""
    return any(map(is_from_app, await api.recent_comments(datetime.now(UTC) - LONGEST_WAIT, PAGE)))


class _Pass:
    """One reconcile, from a snapshot."""

    claim_reruns = staticmethod(claim_reruns)

    def __init__(self, services: Services, api: WorkflowAPI, snapshot: Snapshot) -> None:
        self._services, self._api, self._snapshot = services, api, snapshot

    async def run(self) -> tuple[Reconciliation, float | None]:
        """With the seconds after which another is due."""
        services, api, snapshot = self._services, self._api, self._snapshot
        comment, footer = snapshot.comment, snapshot.footer
        removals = await read_removals(api, comment) if comment and footer.was_edited else []
        await services.database.run(self._recall_comment, removals or [])
        config = (await load_config(services, api)).config
        commit = services.commit(api, snapshot.pull.sha, config, snapshot.pull)
        await recall(services, commit, snapshot.pull, snapshot.requests, footer.last_answer)
        step = await read_and_judge(services, api, snapshot.pull.number, even_if_closed=True)
        assert step
        await self._check_not_overtaken()
        step.workflow = self
        if removals is None:
            step.decision = replace(step.decision, may_quote=False, notes=(*step.decision.notes, UNQUOTED))
        return step, (await publish(step)).delay

    async def mark_waiting_requests(self, step: Reconciliation) -> None:
        """A request that still waits must not look answered to the next run."""
        for request in step.requests.retests:
            if request.comment_id and request.state is RequestState.WAITING:
                with best_effort("reaction"):
                    await step.api.react(request.comment_id, WAITING_REACTION)

    def _recall_comment(self, connection: Connection, removals: Sequence[Removal]) -> None:
        key, comment = (self._api.repository.id, self._snapshot.pull.number), self._snapshot.comment
        if comment:
            pulls.update(
                connection, key, comment_id=comment.id, comment_digest=digest(comment.body), comment_essence=""
            )
        for removal in removals:
            diagnoses.add_removal(connection, key, removal)
        purge_commit(connection, key[0], self._snapshot.pull.sha, diagnoses.removed(connection, key))

    async def _check_not_overtaken(self) -> None:
        """Reading the logs took a while, and a write must not undo an edit that was made meanwhile."""
        self._api.forget()
        before, comments = self._snapshot.comment, await self._api.comments(self._snapshot.pull.number)
        now = own_comment(comments) or next((each for each in comments if before and each.id == before.id), None)
        if (before and before.body) != (now and now.body) or any(map(is_from_app, comments)):
            raise Overtaken

    def with_footer(self, step: Reconciliation, comment: str) -> str:
        decision = step.decision
        is_unsent = any(each.state in (RerunState.SENDING, RerunState.DEFERRED) for each in decision.reruns)
        is_due = bool(decision.plan.orders or decision.retry_at or is_unsent)
        heard = [each for each in step.requests.retests if each.comment_id and each.state is not RequestState.DENIED]
        return Footer(
            sha=step.decision.pull.sha,
            fingerprint="" if is_due else self._snapshot.fingerprint,
            is_finished=decision.report.is_final and not (is_due or step.requests.any_open),
            last_answer=heard[-1].state if heard else "",
            was_edited=self._snapshot.footer.was_edited,
        ).below(comment)
