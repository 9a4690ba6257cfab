"""The Action's comment, whose hidden last line tells the next run what this one knew."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

from bot.action import LOGIN
from bot.features.comment.publisher import digest
from bot.features.comment.wording import MARKER
from bot.github.errors import Rejected
from bot.github.payloads import Comment
from bot.github.repository import MAX_VERSIONS, RepositoryAPI
from bot.text import Removal, find_removal

ANY_MARKER = re.compile(r"<!-- ci-triage .*?-->")  # of the comment, or of a reply
FOOTER = re.compile(r"(.*)\n\n<!-- state: (\w*) (\w*) (finished|unfinished) ([\w-]*) (edited|unedited) (\w+) -->", re.S)


@dataclass(frozen=True, slots=True)
class Footer:
    sha: str = ""
    fingerprint: str = ""  # of the CI results that were read; empty if they are worth reading again
    is_finished: bool = False
    last_answer: str = ""  # the state of the last retest request, of which a reaction tells too little
    was_edited: bool = False  # by a person, at any time

    @classmethod
    def of(cls, comment: Comment) -> Self:
        match = FOOTER.fullmatch(comment.body)
        if not match or match[7] != _checksum(match[1]):
            return cls(was_edited=True)
        return cls(match[2], match[3], match[4] == "finished", match[5], match[6] == "edited")

    def concludes(self, sha: str) -> bool:
        return self.is_finished and sha.startswith(self.sha)

    def below(self, text: str) -> str:
        progress = "finished" if self.is_finished else "unfinished"
        editing = "edited" if self.was_edited else "unedited"
        fields = self.sha[:12], self.fingerprint, progress, self.last_answer, editing, _checksum(text)
        return f"{text}\n\n<!-- state: {' '.join(fields)} -->"


def own_comment(comments: Iterable[Comment]) -> Comment | None:
    return next((each for each in comments if each.author == LOGIN and each.body.startswith(MARKER)), None)


async def find_unmarked(api: RepositoryAPI, comments: Sequence[Comment]) -> Comment | None:
    """The comment, if a person replaced its marker too. Other workflows' comments have the same author."""
    with suppress(Rejected):
        for comment in [each for each in comments if each.author == LOGIN and not ANY_MARKER.match(each.body)][-5:]:
            if any(version.text.startswith(MARKER) for version in await api.comment_versions(comment)):
                return comment
    return None


def is_from_app(comment: Comment) -> bool:
    return comment.author.endswith("[bot]") and comment.author != LOGIN and comment.body.startswith(MARKER)


async def delete_doubles(api: RepositoryAPI, comments: Sequence[Comment]) -> None:
    """Two runs at once can both post the comment, or a reply. The older stays, unless the App has a comment."""
    markers = {MARKER} if any(map(is_from_app, comments)) else set()
    for comment in comments:
        if comment.author == LOGIN and (marker := ANY_MARKER.match(comment.body)):
            if marker[0] in markers:
                await api.delete_comment(comment.id)
            markers.add(marker[0])


async def read_removals(api: RepositoryAPI, comment: Comment) -> list[Removal] | None:
    """What people took out of the comment, or None if its edit history no longer tells."""
    try:
        versions = await api.comment_versions(comment)
    except Rejected:
        return None
    edits = [(before.text, after.text) for after, before in pairwise(versions) if after.login != LOGIN]
    if len(versions) >= MAX_VERSIONS or not all(before and after for before, after in edits):
        return None
    return [find_removal(before, after) for before, after in edits]


def _checksum(text: str) -> str:
    return digest(text)[:12]
