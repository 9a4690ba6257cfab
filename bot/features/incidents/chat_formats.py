"""A message in the form that each chat service reads. In each, a stranger's text stays text and pings nobody."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from bot.model import Name, Sentence
from bot.text import inert, written

Payload = dict[str, Any]

DISCORD_LENGTH = 2000
DISCORD_WITHOUT_PREVIEWS = 4
# Each match is followed by a BREAK, since some service acts on it even within code.
ACTIVE = re.compile(
    r"""
      :(?=//) | \bwww(?=\.) | \bmailto(?=:)    # addresses
    | <                                        # mentions
    | \](?=\()                                 # the end of a link's text
    | \{(?=\{)                                 # the functions of Teams's cards
    """,
    re.IGNORECASE | re.VERBOSE,
)
# A backtick would end the code. Mattermost takes a bar for part of a link, wherever it stands.
LOOKALIKES = str.maketrans({"`": "'", "|": "¦"})
SLACK_ESCAPES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})


def slack(message: Sequence[Sentence]) -> Payload:
    return {"text": "\n".join(_lines(message, _in_slack_markup)), "parse": "none", "unfurl_links": False}


def mattermost(message: Sequence[Sentence]) -> Payload:
    """It takes Slack's form too, but would show Slack's escapes."""
    return {"text": "\n".join(_lines(message, _in_markdown))}


def discord(message: Sequence[Sentence]) -> Payload:
    content = _shortened(_lines(message, _in_markdown), DISCORD_LENGTH)
    return {"content": content, "allowed_mentions": {"parse": []}, "flags": DISCORD_WITHOUT_PREVIEWS}


def teams(message: Sequence[Sentence]) -> Payload:
    """An Adaptive Card of text runs, since Teams reads no Markdown in those."""
    body = [{"type": "RichTextBlock", "inlines": [_text_run(part) for part in line]} for line in message]
    card = {"type": "AdaptiveCard", "version": "1.2", "body": body, "msteams": {"width": "Full"}}
    attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "content": card}
    return {"type": "message", "attachments": [attachment]}


def _lines(message: Sequence[Sentence], show: Callable[[Name], str]) -> list[str]:
    return [written(line, show) for line in message]


def _shortened(lines: list[str], most: int) -> str:
    """Leave out whole lines, so that no link or code is cut open. The first and the last matter most."""
    abridged = [[*lines[:kept], "…", lines[-1]] for kept in range(len(lines) - 2, 0, -1)]
    texts = ("\n".join(choice) for choice in [lines, *abridged])
    return next((text for text in texts if len(text) <= most), lines[0])


def _in_slack_markup(name: Name) -> str:
    code, address = f"`{_text(name).translate(SLACK_ESCAPES)}`", _address(name)
    return f"<{address.translate(SLACK_ESCAPES)}|{code}>" if address else code


def _in_markdown(name: Name) -> str:
    code, address = f"`{_text(name)}`", _address(name)
    return f"[{code}]({address})" if address else code


def _text_run(part: str | Name) -> Payload:
    if isinstance(part, str):
        return {"type": "TextRun", "text": part}
    run: Payload = {"type": "TextRun", "text": _text(part), "fontType": "Monospace"}
    if address := _address(part):
        run["selectAction"] = {"type": "Action.OpenUrl", "url": address}
    return run


def _text(name: Name) -> str:
    return ACTIVE.sub(rf"\g<0>{inert.BREAK}", inert.plain(name.text)).translate(LOOKALIKES) or "?"


def _address(name: Name) -> str | None:
    """A link from a chat leaves no backlink, so it may lead to any issue."""
    return inert.safe_address(name.url, own_pull=name.url or "")
