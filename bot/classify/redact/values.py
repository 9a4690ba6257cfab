"""How a value is written, and what a secret one looks like."""

import re

Span = tuple[int, int]

QUOTE = r"""(?:\\{0,7}["']|&quot;|&\#3[49];|%22|\\u002[27])"""  # also as JSON, HTML and URLs escape it
NEXT_ARGUMENT = rf"(?:{QUOTE},[ ]?|[ ]++)"  # in a list of strings, or on a command line
VALUE = (
    rf"(?:(?:[bru]|[A-Z]\w{{1,20}}\()?(?P<quote>{QUOTE})(?P<quoted>.{{0,1000}}?)(?:(?<!\\)(?P=quote)|$)"
    r"""|(?P<bare>[^\s"'=:](?:[^\s"'\\<&;,]|[&;,](?![\w .-]{1,30}=|[\s"'&]|$)){0,1000}+))"""
)
_ANY_VALUE = re.compile(VALUE, re.MULTILINE)
_NOT_A_VALUE = re.compile(
    r"\W*$|\$[{(]|\$[A-Za-z_]+$|%\w+%|[<{\[(]|\*\*\*|~?/[\w.-]+/|(?i:true|false|yes|no|none|null|nil|undefined)\W*$"
)
OPAQUE = re.compile(r"(?=.{0,50}\d)(?:sha\d+=)?(?:[A-Za-z0-9+/%]{16}|[0-9a-f]{8}-[0-9a-f]{4}-)")
PASSWORD_LIKE = re.compile(r"(?=.*[A-Za-z])(?=.*(?:\d|[!@#$%^*+].))(?!.*(?:/|\.[a-z]{1,4}\b|::)).{6}")


def value_at(text: str, start: int) -> re.Match[str] | None:
    value = _ANY_VALUE.match(text, start)
    return value if value and not _NOT_A_VALUE.match(value[value.lastgroup or 0]) else None
