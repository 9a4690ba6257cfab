"""How a value is written, and what a secret one looks like."""

import re

Span = tuple[int, int]

QUOTE = r"""(?:\\{0,7}["']|&quot;|&\#3[49];|%22|\\u002[27])"""  # also as JSON, HTML and URLs escape it
NEXT_ARGUMENT = rf"(?:{QUOTE},[ ]?|[ ]++)"  # in a list of strings, or on a command line
QUOTED = rf"""(?x:
    (?:[bruEN]|[A-Z]\w{{1,20}}\()?                  # a prefix or a wrapper
    (?P<quote>{QUOTE}|\$\$)
    (?P<quoted>(?>''|.){{0,1000}}?)                 # SQL doubles a quote within
    (?:(?<!\\)(?P=quote)(?!(?<=')')|$)
)"""
# A password can hold any character, so one ends it only where it looks like the syntax around.
_BARE = r"""(?x:(?P<bare>
    (?!&[\w.-]{1,30}=)[^\s"'=:]
    (?: [^\s"'\\<&;,]
      | ["'](?=\w)
      | \\(?![nrtu"'\\&]|\s|$)                      # no escape
      | <(?!/|br\b)                                 # no tag
      | [&;,](?![\w .-]{1,30}=|[\s"'&]|$)           # no further setting
    ){0,1000}+
))"""
VALUE = f"(?:{QUOTED}|{_BARE})"

OPAQUE = re.compile(r"(?=.{0,50}\d)(?:sha\d+=)?(?:[A-Za-z0-9+/%]{16}|[0-9a-f]{8}-[0-9a-f]{4}-)")
HEX_KEY = re.compile(r"[0-9a-f]{32}$|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}$")  # of no commit's length
PASSWORD_LIKE = re.compile(r"(?=.*[A-Za-z])(?=.*(?:\d|[!@#$%^*+].))(?!.*(?:/|\.[a-z]{1,4}\b|::)).{6}")

_NOT_A_VALUE = r"\W*$|\$[{(]|\$[A-Za-z_]+$|%\w+%|\*\*\*|~?/[\w.-]+/|(?i:true|false|yes|no|none|null|nil|undefined)\W*$"
_BRACKETED = re.compile(r"""<.{0,300}>|\{.{0,300}\}|\[.{0,300}\]|\(.{0,300}\)|[<{\[(]+["'\\]""")


def value_at(text: str, start: int) -> re.Match[str] | None:
    """Return the value that starts here, unless it is a placeholder or opens a structure."""
    value = re.compile(VALUE, re.MULTILINE).match(text, start)
    if not value or re.match(_NOT_A_VALUE, value[value.lastgroup or 0]):
        return None
    is_bracketed = _BRACKETED.fullmatch(value["quoted"]) if value["quote"] else _BRACKETED.match(text, start)
    return None if is_bracketed else value
