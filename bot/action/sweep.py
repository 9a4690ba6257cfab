"""Finds the pull requests for which an event may have been lost, or was never sent."""

import asyncio
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from bot.action import LOGIN
from bot.action.api import WorkflowAPI
from bot.action.comment import Footer, is_from_app, own_comment
from bot.action.pull import ServedByApp
from bot.action.recall import ANSWERS, is_recent
from bot.features.commands.parsing import parse_commands
from bot.features.retest.policy import LONGEST_WAIT
from bot.github.payloads import Comment, Json, moment
from bot.github.repository import RepositoryAPI
from bot.model import Pull, State
from bot.reconcile.configs import load_config
from bot.services import Services

MOST_COMMENTS = 1000
CHANCES = 3  # how many sweeps see each change, since one may run out of calls


@dataclass(frozen=True)
class Candidate:
    pull: Pull
    comment: Comment | None
    is_suspect: bool  # by what the repository's lists show

    async def needs_triage(self, api: RepositoryAPI) -> bool:
        """Other CI systems have no list of failures, so any other pull request costs two calls."""
        if self.is_suspect:
            return True
        plain = RepositoryAPI(api.client, api.repository)  # which spends no call on hiding the bot's own runs
        checks, statuses = await asyncio.gather(plain.checks(self.pull.sha), plain.statuses(self.pull.sha))
        failures = [report for report in checks + statuses if report.state is State.FAILED]
        return not all(_is_shown(failure.finished, self.comment) for failure in failures)


async def find_candidates(services: Services, api: WorkflowAPI, workflow_path: str) -> list[Candidate]:
    """Return the pull requests to look at, the most urgent first."""
    since = await _look_back_to(api, workflow_path)
    pulls = [pull for pull in await api.recent_pulls(since) if not pull.is_locked]
    if not pulls:
        return []
    comments, runs = await asyncio.gather(api.recent_comments(since, MOST_COMMENTS), api.failed_runs(since))
    if any(is_from_app(comment) and is_recent(comment.updated) for comment in comments):
        raise ServedByApp
    label = (await load_config(services, api)).config.retest_label if any(pull.labels for pull in pulls) else ""
    random.shuffle(pulls)  # so that none is always the one left over
    own = {pull.number: own_comment(comment for comment in comments if comment.number == pull.number) for pull in pulls}

    def suspects() -> Iterator[Pull]:
        asked = {comment.number for comment in comments if _may_be_unanswered(comment)}
        yield from (pull for pull in pulls if pull.number in asked or label.lower() in pull.labels)
        yield from (pull for pull in pulls if _has_unshown_run(pull, own[pull.number], runs, since))
        yield from (pull for pull in pulls if _is_unfinished(pull, own[pull.number]))

    first = {pull.number: pull for pull in suspects()}
    changed = [pull for pull in pulls if pull.number not in first and pull.updated and pull.updated > since]
    return [Candidate(pull, own[pull.number], pull.number in first) for pull in (*first.values(), *changed)]


async def _look_back_to(api: RepositoryAPI, workflow_path: str) -> datetime:
    """Go by the sweeps that did run, as a schedule can be any time late. Add a day for what was under way then."""
    earlier = await api.scheduled_passes(workflow_path, CHANCES)
    return min(earlier, default=datetime.now(UTC)) - LONGEST_WAIT


def _may_be_unanswered(comment: Comment) -> bool:
    is_open = comment.author != LOGIN and is_recent(comment.created) and comment.reactions.isdisjoint(ANSWERS)
    return is_open and bool(parse_commands(comment.body))


def _has_unshown_run(pull: Pull, comment: Comment | None, runs: Sequence[Json], since: datetime) -> bool:
    ends = (moment(run.get("updated_at")) for run in runs if run["head_sha"] == pull.sha)
    return any(end and end > since and not _is_shown(end, comment) for end in ends)


def _is_shown(failed: datetime | None, comment: Comment | None) -> bool:
    return bool(failed and comment and comment.updated and comment.updated > failed)


def _is_unfinished(pull: Pull, comment: Comment | None) -> bool:
    return comment is not None and not Footer.of(comment).concludes(pull.sha)
