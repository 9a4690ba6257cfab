"""A person's request, and whether they may make it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from enum import StrEnum

from bot.config import Config
from bot.features.commands.parsing import USAGES, Access, Verb


class RequestState(StrEnum):
    NEW = "new"
    WAITING = "waiting"
    DONE = "done"
    UNDER_WAY = "under-way"  # another's rerun answered it, so it costs no budget
    EMPTY = "empty"  # there was nothing to rerun, or the reply says why nothing was done
    UNKNOWN_NAME = "unknown-name"
    OVER_BUDGET = "over-budget"
    DENIED = "denied"
    LAPSED = "lapsed"


@dataclass(frozen=True, slots=True)
class Request:
    """A command in a comment; or a wish for a retest, made with the label or the check's button."""

    id: str
    actor: str
    created: datetime
    scopes: tuple[str, ...] = ("",)  # the argument of each such command in the comment
    sha: str | None = None  # a comment names no commit, so it is bound to the head when it is first handled
    comment_id: int | None = None
    label: str | None = None
    state: RequestState = RequestState.NEW
    budgeted: bool = False  # made without triage access
    answered: bool = False
    verb: Verb = Verb.RETEST
    reply: str | None = None  # in Markdown


def requests_in(
    comment_id: int, author: str, time: datetime, commands: Mapping[Verb, tuple[str, ...]]
) -> list[Request]:
    """One for each kind of command in a comment."""
    ids = {verb: f"{'comment' if verb is Verb.RETEST else verb}:{comment_id}" for verb in commands}
    return [Request(ids[verb], author, time, commands[verb], comment_id=comment_id, verb=verb) for verb in commands]


def admit(request: Request, access: Access, *, spent: int, config: Config) -> Request:
    """Accept or refuse a new request. Without triage access, a retest comes out of the commit's budget."""
    if access < USAGES[request.verb].access:
        return replace(request, state=RequestState.DENIED)
    if request.verb is not Verb.RETEST or access >= Access.TRIAGE:
        return replace(request, state=RequestState.WAITING)
    if spent >= config.author_retest_limit:
        return replace(request, state=RequestState.OVER_BUDGET)
    return replace(request, state=RequestState.WAITING, budgeted=True)
