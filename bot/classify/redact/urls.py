"""Secrets within addresses."""

import re
from collections.abc import Iterator

from bot.classify.redact.values import HEX_KEY, PASSWORD_LIKE, Span

# Nobody escapes a password, so it runs up to the last @. A port and a path with an @ must not pass for one.
_USER_INFO = r"""(?x):(?:\\?/){2}(?!git@|\[|[A-Za-z]:[\\/])(?:
        ([^\s/:"]{0,200}+:(?!\d{1,5}(?![^/?\#'\s,)])|\$\{?\w*PORT)
          (?: (?:(?!',|://)[^\s"]){1,500}(?<!/)(?=@)
            | [^\s"]{1,500}?(?=@)
            | [^\s"@/]{1,99}+(?:[ ][^\s"@/]{1,99}+){1,3}(?=@[\w.-]{1,200}+[:/])
            | [^\W\d][^\s"'/.]{1,200}+(?=\.\.\.)                  # cut short by a test runner
          )
        )
      | (?!localhost)([\w-]{1,99}+:\d{1,5}[/?\#][^\s"@/]{1,200}+)@(?!sha\d)[a-z][\w.-]{0,200}+[:/]
      | ([^\s/:@]{16,500}+)@
    )"""
_PATH = re.compile(r"""(?:://|(?:url:|GET|POST|PUT) (?=/))([^\s"'?#<>]{10,1000}+)""")
_SEGMENT = re.compile(r"(?<=/)[\w@:!~+=%-]{8,}+(?![.]\w)")
# An address that is called without a login has its secret soon after a word that says so, or an API's version.
_BEFORE_SECRET = (
    r"(?i)(?:hook(?:s|b2)?|(?<![a-z])(?:token|(?:api)?key|secret|trigger|ping|integration|heartbeat|invite|reset|(?<=/)t)s?)"
    r"(?:\.[\w.:-]+)?(?:/[^/]*){0,3}/$|/v\d/$"
)
_TOKEN = re.compile(
    r"(?![0-9a-f]{40}$)(?:.*[0-9a-f]{8}-[0-9a-f]{4}-|.*?(?=[^\W_]{16})[^\W_]*?(?:[A-Za-z]\d|\d[A-Za-z]))"
)
_NAMED_KEY = re.compile(r"(?:private|secret|token|key)[_-][0-9a-f]{16}")
_NAMED_SEGMENT = re.compile(r"(?:/(?:token|key|secret|password)|/hooks?/(?:\w+/)?\d+)/$")


def user_infos(text: str) -> Iterator[Span]:
    for found in re.finditer(_USER_INFO, text) if "@" in text or "..." in text else ():
        yield found.span(found.lastindex or 0)


def path_secrets(text: str) -> Iterator[Span]:
    """An id can't be told from a secret, so the segment's place has to decide."""
    for path in _PATH.finditer(text) if "://" in text or " /" in text else ():
        for segment in _SEGMENT.finditer(text, *path.span(1)):
            if _is_secret(segment[0], before=text[path.start(1) : segment.start()][-200:]):
                yield segment.span()


def _is_secret(segment: str, before: str) -> bool:
    if before.count("/") == 1 and HEX_KEY.match(segment):
        return True
    if _NAMED_KEY.match(segment):
        return True
    if _NAMED_SEGMENT.search(before) and PASSWORD_LIKE.match(segment):
        return True
    return bool(_TOKEN.match(segment[:100]) and re.search(_BEFORE_SECRET, before))
