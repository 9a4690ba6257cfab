"""The `/retest` grammar."""

import re
from collections.abc import Iterator
from itertools import pairwise

from markdown_it import MarkdownIt
from markdown_it.token import Token

INFRA = "infra"
MAX_COMMANDS = 20
MAX_NAME = 200
COMMAND = re.compile(r"/retest(?:\s+(.*))?", re.IGNORECASE)
QUOTES = "\"'\u201c\u201d\u2018\u2019"

# Without emphasis and links, `test_*` and `build [gpu]` stay as typed.
MARKDOWN = MarkdownIt("commonmark").disable(["emphasis", "link", "image", "autolink", "reference"])


def retest_scopes(comment: str) -> tuple[str, ...]:
    """The argument of each `/retest` that starts a line outside quotes and code; "" for none."""
    if "/retest" not in comment.lower():
        return ()
    commands = filter(None, map(COMMAND.fullmatch, _plain_lines(comment)))
    scopes = (" ".join((command[1] or "").strip(QUOTES).split()).lower()[:MAX_NAME] for command in commands)
    return tuple(dict.fromkeys(scopes))[:MAX_COMMANDS]


def _plain_lines(comment: str) -> Iterator[str]:
    for opening, content in pairwise(MARKDOWN.parse(comment)):
        if opening.type == "paragraph_open" and opening.level == 0:
            yield from _paragraph_lines(content.children or [])


def _paragraph_lines(tokens: list[Token]) -> Iterator[str]:
    line: list[Token] = []
    for token in [*tokens, Token("softbreak", "", 0)]:
        if token.type not in ("softbreak", "hardbreak"):
            line.append(token)
            continue
        if line and line[0].type == "text":
            yield "".join(part.content for part in line).strip()
        line = []
