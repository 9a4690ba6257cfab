"""What a batch of events changes in the store, and which tasks it makes due. Nothing here calls GitHub."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta

from bot.ci.systems import announced_state
from bot.features.commands.parsing import Verb
from bot.features.commands.policy import Request, requests_in
from bot.features.comment.purge import purge_commit, rewrite
from bot.features.known_issues import queries as known_issues
from bot.features.retest import queries as retests
from bot.github.events import (
    CommentChanged,
    CommitChanged,
    ConfigChanged,
    Event,
    JobPassed,
    KnownIssueChanged,
    PullChanged,
    Removed,
    RetestClicked,
)
from bot.history.records import precise_time
from bot.history.store import branches
from bot.model import State
from bot.reconcile.configs import keeps_merge_check, stored_config
from bot.server.ci_routing import CiDelivery, route_ci
from bot.settings.app import Settings
from bot.store import Connection, Mark, Priority, Task, TaskKind, diagnoses, pulls, repositories
from bot.text import Removal

PUSHES = ("opened", "synchronize")
ARRIVALS = (*PUSHES, "reopened")  # of a head commit, which may have failed already
UNPRIVILEGED_COMMANDS_PER_HOUR = 20  # of one person in a repository. Even a refusal costs calls and a write


@dataclass(frozen=True, slots=True)
class Delivered:
    id: str
    event: Event
    commands: Mapping[Verb, tuple[str, ...]] = field(default_factory=dict)  # of a new comment, with their arguments
    removal: Removal | None = None  # what a person took out of the bot's comment


def route(connection: Connection, batch: Sequence[Delivered], settings: Settings) -> list[Mark]:
    marks: list[Mark] = []
    commits: defaultdict[int, list[CiDelivery]] = defaultdict(list)
    for delivered in batch:
        match delivered.event:
            case CommitChanged() | JobPassed() as event:
                commits[event.repository.id].append((delivered.id, event))
            case PullChanged() as event:
                marks += _pull(connection, delivered.id, event, settings)
            case CommentChanged() as event:
                marks += _comment(connection, delivered, event, settings)
            case ConfigChanged() as event:
                marks += _config(connection, delivered.id, event)
            case KnownIssueChanged() as event:
                marks += _known_issue(connection, delivered.id, event)
            case RetestClicked() as event:
                marks += _click(connection, delivered.id, event)
            case Removed() as event:
                _remove(connection, event)
    for events in commits.values():
        marks += route_ci(connection, events, settings)
    return marks


def _pull(connection: Connection, delivery: str, event: PullChanged, settings: Settings) -> Iterator[Mark]:
    key = event.repository.id, event.pull.number
    record, task = pulls.get(connection, key), Task.pull(*key)
    if event.action == "labeled" and event.label and _may_be_retest_label(connection, event, record.tracked):
        request = Request(f"label:{delivery}", event.sender, datetime.now(UTC), sha=event.pull.sha, label=event.label)
        if retests.add_request(connection, key, request):
            yield Mark(task, 0, delivery, Priority.URGENT)
    elif event.action == "unlabeled" and record.label and record.label.lower() == (event.label or "").lower():
        yield Mark(task, 0, delivery)
    elif not event.label:
        # A late event can leave an old head here. That costs a lookup, or is mended by the reconcile.
        pushed = _latest(record.pushed, event.pull.updated if event.action in PUSHES else None)
        reset = (
            precise_time(event.pull.updated, datetime.now(UTC)) if event.action in ("synchronize", "enqueued") else None
        )
        changes: dict[str, object] = {"pushed": pushed, "queue_reset": _latest(record.queue_reset, reset)}
        is_followed = record.tracked or record.may_have_comment
        if event.action in (*ARRIVALS, "edited") and not is_followed:
            is_followed = keeps_merge_check(connection, key[0])
        if event.action in PUSHES and event.pull.sha != record.sha:
            changes["silent_since"] = datetime.now(UTC)
        if event.action in ARRIVALS and record.base is None and _is_older_than_store(event, settings):
            changes["comment_essence"], is_followed = "", True  # a comment may have outlived its row
        pulls.save(connection, key[0], event.pull, **changes)
        if event.action in ARRIVALS and not is_followed:
            places = branches.with_shas(connection, key[0], [event.pull.sha]).get(event.pull.sha, ())
            is_followed = any(place.failed for place in places)
        if event.action == "enqueued" and keeps_merge_check(connection, key[0]):
            yield Mark(Task(TaskKind.QUEUE, key[0], str(key[1])), settings.settle_seconds, delivery)
        has_moved = event.pull.base != record.base or event.pull.sha != record.sha
        if is_followed and (event.action != "edited" or has_moved or event.changes_closed_issues):
            priority = Priority.URGENT if event.action in ARRIVALS else Priority.NORMAL
            yield Mark(task, settings.settle_seconds, delivery, priority)


def _is_older_than_store(event: PullChanged, settings: Settings) -> bool:
    created = event.pull.created
    return created is not None and datetime.now(UTC) - created > timedelta(days=settings.history_days)


def _config(connection: Connection, delivery: str, event: ConfigChanged) -> list[Mark]:
    """An owner's `.github` repository holds the config of all that have none."""
    own = event.repository
    affected = repositories.of_installation(connection, own.installation) if own.name.endswith("/.github") else [own]
    return [Mark(Task(TaskKind.CONFIG, each.id), 0, delivery) for each in affected]


def _known_issue(connection: Connection, delivery: str, event: KnownIssueChanged) -> Iterator[Mark]:
    if event.endorser:
        known_issues.endorse(connection, event.repository.id, event.number, event.endorser, event.body)
    yield Mark(Task(TaskKind.KNOWN_ISSUES, event.repository.id), 0, delivery, Priority.URGENT)


def _click(connection: Connection, delivery: str, event: RetestClicked) -> Iterator[Mark]:
    for record in pulls.at_heads(connection, event.repository.id, [event.sha]).get(event.sha, ()):
        key = event.repository.id, record.number
        request = Request(f"button:{delivery}", event.sender, datetime.now(UTC), sha=event.sha)
        if retests.add_request(connection, key, request):
            yield Mark(Task.pull(*key), 0, delivery, Priority.URGENT)


def _latest(*moments: datetime | None) -> datetime | None:
    return max(filter(None, moments), default=None)


def _may_be_retest_label(connection: Connection, event: PullChanged, is_tracked: bool) -> bool:
    """Only the config tells for sure, and a green pull request must not cost the call that reads it."""
    label = (event.label or "").lower()
    known = stored_config(connection, event.repository.id).retest_label
    return is_tracked or "retest" in label or label == known.lower()


def _comment(connection: Connection, delivered: Delivered, event: CommentChanged, settings: Settings) -> Iterator[Mark]:
    key, comment = (event.repository.id, event.number), event.comment
    record, task = pulls.get(connection, key), Task.pull(*key)
    if delivered.commands:
        since = datetime.now(UTC) - timedelta(hours=1)
        if retests.count_unprivileged(connection, key[0], comment.author, since) >= UNPRIVILEGED_COMMANDS_PER_HOUR:
            return
        for request in requests_in(comment.id, comment.author, comment.created, delivered.commands):
            if request.verb is Verb.OVERRIDE:  # never for a commit that was pushed a moment later
                request = replace(request, sha=record.sha)
            if retests.add_request(connection, key, request):
                yield Mark(task, 0, delivered.id, Priority.URGENT)
    elif removal := delivered.removal:
        if comment.id == record.comment_id or comment.app_id == settings.github_app_id:
            yield from _remove_text(connection, key, record.sha, removal)
        if comment.id == record.comment_id and event.action == "deleted":  # it comes back with the next change
            pulls.update(connection, key, comment_id=None, comment_digest=None, comment_written=None)
        elif comment.id == record.comment_id and (removal.in_pull or removal.in_repository):
            yield rewrite(connection, key)  # a write under way may have brought it back
    elif record.tracked or announced_state(comment.body) is State.FAILED:
        yield Mark(task, settings.settle_seconds, delivered.id)


def _remove_text(connection: Connection, key: pulls.PullKey, head: str | None, removal: Removal) -> Iterator[Mark]:
    diagnoses.add_removal(connection, key, removal)
    if head:  # at once, since the next reconcile would show it
        purge_commit(connection, key[0], head, diagnoses.removed(connection, key))
    for number, digests in ((key[1], removal.in_pull), (0, removal.in_repository)):
        if digests:
            yield Mark(Task(TaskKind.PURGE, key[0], str(number)))


def _remove(connection: Connection, event: Removed) -> None:
    for repository in repositories.of_installation(connection, event.installation):
        if event.repository_ids is None or repository.id in event.repository_ids:
            repositories.forget(connection, repository.id)
