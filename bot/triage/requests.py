"""A request for a retest, and who may make one."""

from dataclasses import dataclass, replace
from datetime import datetime
from enum import StrEnum

from bot.config import Config


class RequestState(StrEnum):
    NEW = "new"
    WAITING = "waiting"
    DONE = "done"
    EMPTY = "empty"  # there was nothing to rerun
    UNKNOWN_NAME = "unknown-name"
    OVER_BUDGET = "over-budget"
    DENIED = "denied"
    LAPSED = "lapsed"


@dataclass(frozen=True, slots=True)
class Request:
    """A person's wish for a retest, made with a comment or with a label."""

    id: str
    actor: str
    created: datetime
    scopes: tuple[str, ...] = ("",)  # the argument of each `/retest`
    sha: str | None = None  # a comment names no commit, so it is bound to the head when it is first handled
    comment_id: int | None = None
    label: str | None = None
    state: RequestState = RequestState.NEW
    budgeted: bool = False  # made without triage access
    answered: bool = False


def admit(request: Request, *, may_triage: bool, may_spend: bool, spent: int, config: Config) -> Request:
    """Accept or refuse a new request. `may_spend` is for those whose retests come out of the commit's budget."""
    if may_triage:
        return replace(request, state=RequestState.WAITING)
    if not may_spend:
        return replace(request, state=RequestState.DENIED)
    if spent >= config.author_retest_limit:
        return replace(request, state=RequestState.OVER_BUDGET)
    return replace(request, state=RequestState.WAITING, budgeted=True)
