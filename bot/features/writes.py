"""What the publishers share in writing to GitHub."""

from collections.abc import Iterator
from contextlib import contextmanager

from bot.github.errors import Rejected
from bot.github.payloads import Comment
from bot.github.repository import RepositoryAPI
from bot.logs import log
from bot.services import Services


@contextmanager
def best_effort(what: str) -> Iterator[None]:
    try:
        yield
    except Rejected as error:
        log.warning("GitHub refused a write", write=what, reason=error)


async def own_comments(services: Services, api: RepositoryAPI, number: int, marker: str) -> list[Comment]:
    """By marker and author, since anyone can copy a marker."""
    author, marked = services.author, [each for each in await api.comments(number) if each.body.startswith(marker)]
    return [each for each in marked if each.app_id == author.id or each.author == await author.login()]
