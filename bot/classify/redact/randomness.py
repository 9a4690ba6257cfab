"""Strings that look random enough to be a key."""

import re
from collections.abc import Iterator

from bot.classify.redact.values import Span

_LONG_RUN = re.compile(r"(?<![\w+/-])(?:[\w+/-]{20,}+=*|[A-Za-z0-9+/]{6,}+==?(?=\\n|[\"']?$))", re.ASCII | re.MULTILINE)
# Hexadecimal of no commit's length as a setting or in an API's path, and a value whose name is on the line above.
_UNNAMED_KEY = re.compile(
    r"(?:=(?i:(?<!md5=)(?<!sum=)(?<!hash=)(?<!id=))|=(?<=[?&]appid=)|/v\d/)([0-9a-f]{32})(?![\w.-])"
    r"""|value:(?<=\bvalue:)[ ]["']?([A-Za-z0-9]{16,}+)["']?$""",
    re.MULTILINE,
)
_LONG_WORD = re.compile(r"[A-Za-z0-9]{20,}")
_PLAIN_PART = re.compile(r"(?<![^/_-])[a-z]{3,}+(?![^/_-])")
_DIGEST = re.compile(r"(?i:sha-?\d{1,3}[:=]|h1:)$")
_READABLE = re.compile(r"sha\d{1,3}-|_{1,2}[ZR][A-Za-z0-9]|(?:0x|\+)?[0-9A-Fa-f]+$")  # digests and mangled symbols
_SYLLABLES = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_WORD = re.compile(r"[A-Z]?(?=[a-z]{0,3}[aeiouy])[a-z]{3,}|[A-Z][aeiou][a-z]")


def random_strings(text: str) -> Iterator[Span]:
    """Hexadecimal is left alone, as commit ids and digests are written so."""
    for key in _UNNAMED_KEY.finditer(text) if "=" in text or "/v" in text or "value:" in text else ():
        if key[1] or _is_random(key[2], needs_both_cases=True):
            yield key.span(key.lastindex or 0)
    for run in _LONG_RUN.finditer(text):
        start, whole = run.start(), run[0]
        if _READABLE.match(whole) or _DIGEST.search(text, max(start - 8, 0), start):
            continue
        separators = sum(map(whole.count, "/_-"))
        if separators and whole.islower():  # most paths, and nothing below would mask one
            continue
        is_path = separators * 7 >= len(whole) or len(_PLAIN_PART.findall(whole)) > 1
        if not is_path and _is_random(whole, needs_both_cases=separators > 0):
            yield run.span()
        else:
            words = _LONG_WORD.finditer(text, *run.span())
            yield from (word.span() for word in words if _is_random(word[0], needs_both_cases=True))


def _is_random(text: str, *, needs_both_cases: bool) -> bool:
    """Names are made of words, while random text changes between capitals, small letters and digits all the time."""
    if text.islower() or text.isupper():
        return not needs_both_cases and len(text) >= 24 and len(text) < 4 * len(_SYLLABLES.findall(text))
    in_words = sum(map(len, _WORD.findall(text))) / len(text)
    capitals = sum(map(str.isupper, text)) / len(text)
    if capitals < 0.15 or re.search(r"[0-9a-f]{16}|[0-9A-F]{20}(?<!AAAA)", text):
        return False
    is_choppy = len(text) < 3 * len(_SYLLABLES.findall(text))
    is_key_line = len(text) >= 60 and "_" not in text  # where zeros make runs of one letter
    return (is_choppy and in_words < 0.55) or (is_key_line and in_words < 0.45)
