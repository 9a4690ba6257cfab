"""Strangers' text as Markdown that does nothing: no mention, backlink, markup or command for another bot."""

import re
from collections.abc import Iterable
from urllib.parse import quote, urlsplit

from bot.classify.redact import has_credential, redact

MAX_NAME = 120
MAX_URL = 500
BREAK = "\u200b"  # invisible, and splits a word for any program that reads the raw comment

UNPRINTABLE = re.compile(
    r"[\x00-\x08\x0a-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufeff]"
)
# Each match is followed by a BREAK. Other bots read the raw text, and some ignore code blocks.
TRIGGERS = re.compile(
    r"""
      @(?=\w)                                       # mentions, and commands such as "@bot merge"
    | (?:\#|GH-)(?=\d)                              # issue references
    | /(?=(?:issues|pull|discussions)/\d)           # issue URLs
    | ^\s*[/!.](?=[a-z][\w-]*(?:\s|$))              # commands at the start of a line
    | /(?=retest|rerun|ci-triage\s)
    | <(?=!--)                                      # the markers by which bots find their comments
    | t(?=est\W+this\W+please|o\W+(?:test|whitelist)) | s(?=kip\W+ci)   # Jenkins's Pull Request Builder
    | \bb(?=ors:?\s)
    """,
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)
DISCUSSION = re.compile(r"/(issues|pull|discussions)/\d", re.IGNORECASE)
MARKUP = re.compile(r"[\\`*_\[\]<>&~|$]|:(?=\S)|(?<=www)\.|^[-+#=]|(?<=^\d)[.)]")


def code(text: str, most: int = MAX_NAME) -> str:
    text = _defuse(_tidy(text, most).strip()) or "?"
    fence = _fence(text, 1)
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"


def block(lines: Iterable[str], width: int) -> str:
    text = _defuse("\n".join(_tidy(line, width).rstrip() for line in lines))
    return f"{_fence(text, 3)}\n{text}\n{_fence(text, 3)}"


def prose(text: str, most: int = 200) -> str:
    """For a summary, which a repository's rule or a plug-in may have written."""
    return MARKUP.sub(r"\\\g<0>", _defuse(_tidy(text, most).strip()))


def plain(text: str) -> str:
    """For where Markdown is not read, such as an issue's title."""
    return _defuse(_tidy(text, MAX_NAME).strip())


def link(label: str, url: str | None, own_pull: str = "") -> str:
    """`label` is Markdown already. A URL that is unsafe, or would leave a backlink elsewhere, is left out."""
    address = safe_address(url, own_pull)
    return f"[{label}]({address})" if address else label


def safe_address(url: str | None, own_pull: str = "") -> str | None:
    try:
        parts = urlsplit(url or "")
    except ValueError:
        return None
    if parts.scheme not in ("http", "https") or not parts.netloc or "@" in parts.netloc:
        return None
    address = parts.geturl()
    if has_credential(address):
        address = parts._replace(query="", fragment="").geturl()
    is_own = own_pull != "" and re.match(re.escape(own_pull) + r"(#|/checks|$)", address) is not None
    if len(address) > MAX_URL or has_credential(address) or (DISCUSSION.search(address) and not is_own):
        return None
    address = quote(address, safe="%/:?#=&+,;~", errors="replace")
    return TRIGGERS.sub(_percent_encode_letter, address)


def _percent_encode_letter(match: re.Match[str]) -> str:
    return f"%{ord(match[0]):02X}" if match[0].isalpha() else match[0]


def _tidy(text: str, most: int) -> str:
    text = redact(UNPRINTABLE.sub(" ", text[: most * 20]))
    return text if len(text) <= most else text[: most - 1] + "…"


def _defuse(text: str) -> str:
    return TRIGGERS.sub(rf"\g<0>{BREAK}", text)


def _fence(text: str, shortest: int) -> str:
    return "`" * max([shortest, *(len(run) + 1 for run in re.findall("`+", text))])
