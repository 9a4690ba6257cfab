"""Reads a repository's known issues from GitHub, and keeps the bot's one comment on each."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from bot.config import ConfigError
from bot.features.known_issues import queries as known_issues
from bot.features.known_issues.blocks import parse_blocks
from bot.features.known_issues.policy import QUIET, KnownIssue
from bot.features.known_issues.wording import HITS_MARKER, ISSUE_MARKER, QUIET_COMMENT, hits_comment
from bot.features.writes import best_effort, own_comments
from bot.github.errors import Rejected
from bot.github.payloads import Issue
from bot.github.repository import RepositoryAPI
from bot.model import KNOWN_ISSUE_LABEL
from bot.services import Services
from bot.store import Connection, Followup, Mark, Task, TaskKind

LIST_INTERVAL = timedelta(minutes=10)  # for an App that does not hear of issues, or an event that is lost
PROMPT_HITS = 10  # are shown at once; after that the comment is edited every EDIT_INTERVAL at most
EDIT_INTERVAL = timedelta(hours=1)
TASK_COST = 30


async def load_known_issues(services: Services, api: RepositoryAPI) -> list[KnownIssue]:
    repository_id = api.repository.id
    listed = await services.database.run(known_issues.listed_at, repository_id)
    if not listed or datetime.now(UTC) - listed >= LIST_INTERVAL:
        listing = services.reads.to_the_end.result(
            ("known issues", repository_id), lambda: list_known_issues(services, api)
        )
        await api.optional(listing, None)
    records = await services.database.run(known_issues.issues_of, repository_id)
    return await asyncio.to_thread(_valid_issues, records) if records else []


def _valid_issues(records: Sequence[known_issues.IssueRecord]) -> list[KnownIssue]:
    issues = []
    for record in records:
        if record.url and record.body:
            with suppress(ConfigError):
                issues.append(KnownIssue(record.number, record.url, parse_blocks(record.body)))
    return issues


async def list_known_issues(services: Services, api: RepositoryAPI, opened: Sequence[Issue] = ()) -> None:
    """Stores GitHub's list, which may still lack those that the bot has just `opened`."""
    repository_id, began, issues = api.repository.id, datetime.now(UTC), dict[int, Issue]()
    with suppress(Rejected):  # a token may lack access to issues
        issues = {issue.number: issue for issue in [*await api.issues(label=KNOWN_ISSUE_LABEL), *opened]}
    records = {each.number: each for each in await services.database.run(known_issues.issues_of, repository_id)}
    listed = []
    for issue in issues.values():
        body = await _trusted_body(services, api, issue, records.get(issue.number))
        listed.append(known_issues.ListedIssue(issue.number, issue.url, body, is_current=body == issue.body))

    def save(connection: Connection) -> None:
        if known_issues.save_list(connection, repository_id, listed, began):
            wake_failing_pulls(services, connection, repository_id)
            services.schedule(connection, [Mark(Task(TaskKind.KNOWN_ISSUES, repository_id))])

    await services.database.run(save)


def wake_failing_pulls(services: Services, connection: Connection, repository_id: int) -> None:
    numbers = known_issues.failing_pulls(connection, repository_id)
    services.schedule(connection, (Mark(Task.pull(repository_id, number)) for number in numbers))


async def keep_known_issues(services: Services, api: RepositoryAPI) -> Followup:
    """A task, so that one replica at a time writes the comments."""
    await list_known_issues(services, api)
    records = [each for each in await services.database.run(known_issues.issues_of, api.repository.id) if each.url]
    for record in records if not services.settings.dry_run else ():
        with best_effort("comment on a known issue"):
            await _keep_comment(services, api, record)
    return Followup(LIST_INTERVAL.total_seconds() if records else None, TASK_COST)


async def _trusted_body(
    services: Services, api: RepositoryAPI, issue: Issue, record: known_issues.IssueRecord | None
) -> str | None:
    """The latest body that someone with triage access wrote or labelled. An author can always edit their issue."""
    trusted = record.body if record else None
    if issue.body == trusted or await _is_bots_own(services, issue):
        return issue.body

    async def ask_github() -> str | None:
        if await _may_triage(api, issue.author):
            return issue.body
        is_endorsed = record and record.endorser and await _may_triage(api, record.endorser)
        endorsed = record.endorsed_body if record and is_endorsed else None
        if endorsed == issue.body:
            return endorsed
        return await _trusted_version(api, issue) or trusted or endorsed

    key = "trusted body", api.repository.id, issue.number, issue.updated, hash((issue.body, record and record.endorser))
    return await services.cached(key, ask_github)


async def _is_bots_own(services: Services, issue: Issue) -> bool:
    """Another bot may only be repeating a stranger. A preview can't tell which bot is this one, but writes nothing."""
    is_marked = issue.author.endswith("[bot]") and issue.body.startswith(ISSUE_MARKER)
    return is_marked and await services.author.login() in (issue.author, None)


async def _trusted_version(api: RepositoryAPI, issue: Issue) -> str | None:
    """From the issue's history, for when no event told of its label."""
    try:
        history = await api.issue_history(issue.number)
    except Rejected:
        return None
    if history is None:
        return None
    labellings = [each for each in history.labellings if each.text.lower() == KNOWN_ISSUE_LABEL]
    logins = list({each.login for each in (*history.bodies, *labellings)} - {issue.author})
    trusted = dict(zip(logins, await asyncio.gather(*(_may_triage(api, login) for login in logins)), strict=True))
    labelled = max((each.time for each in labellings if trusted.get(each.login)), default=None)
    for body in history.bodies:
        # Times are in whole seconds, so only the first body is sure to precede a label of the same second.
        is_first = body is history.bodies[-1] and body.time == issue.created
        if trusted.get(body.login) or (labelled and (body.time < labelled or is_first)):
            return body.text
    return None


async def _may_triage(api: RepositoryAPI, login: str) -> bool:
    with suppress(Rejected):  # a token without push access is not told
        return await api.may_triage(login)
    return False


async def _keep_comment(services: Services, api: RepositoryAPI, record: known_issues.IssueRecord) -> None:
    now, place = datetime.now(UTC), (api.repository.id, record.number)
    hits = await services.database.run(known_issues.hits_of, *place, now - QUIET)
    refusal = None
    try:
        await asyncio.to_thread(parse_blocks, record.body or "")
    except ConfigError as error:
        refusal = str(error) if record.body is not None else None
    is_sound = bool(record.is_current) and not refusal
    if is_sound and now - record.last_active >= QUIET:
        text = QUIET_COMMENT
    else:
        text = hits_comment(hits, refusal=refusal, is_trusted=bool(record.is_current), applies=record.body is not None)
    is_recent = record.comment_written and now - record.comment_written < EDIT_INTERVAL
    if text == record.comment_text or (is_sound and is_recent and len(hits) > PROMPT_HITS):
        return
    comment_id = record.comment_id or next(
        (comment.id for comment in await own_comments(services, api, record.number, HITS_MARKER)), None
    )
    if not (comment_id and await api.edit_comment(comment_id, text)):
        await services.database.run(known_issues.update_issue, *place, comment_id=None)
        comment_id = await api.create_comment(record.number, text)
    changes = {"comment_id": comment_id, "comment_text": text, "comment_written": now}
    await services.database.run(known_issues.update_issue, *place, **changes)
