"""Words that look like a password, where the text around them speaks of credentials."""

import re
from collections.abc import Iterator

from bot.classify.redact.values import PASSWORD_LIKE, Span

# Where no syntax ties a value to its name, a word about credentials shortly before it has to do.
_TOPIC = re.compile(
    r"(?<![\w/.\\])(?:(?:ht|ch|smb)?pass(?:word|wd|phrase|code)|secret|token|api.?key|credential|cred|bearer|auth"
    r"|authenticat(?:e|ing)|log(?:ging )?[ -]?in|http-basic\.[\w.-]{1,99}|bundle config|alias set|net use"
    r"|add_?user|useradd)s?(?![\w/-]|\.\w).{0,100}",
    re.IGNORECASE,
)
_TOPIC_HINT = re.compile(r"pass|secret|token|key|cred|bearer|auth|log(?:ging )?[ -]?in|http-basic|bundle|alias|use")
_LONE_WORD = re.compile(r"""(?<=[\s"'`:=,(>|[])[A-Za-z0-9][\w!#$%^*+.-]{7,}+(?=[\s"'`,;)<|\]]|$)""")
_TECHNICAL = re.compile(
    r"[Tt]est|v?\d+[._-]\d|\d+[a-z]{0,2}\W*$|0x|[0-9a-f]{7,12}\W*$|(?:[0-9a-f]{40}|[0-9a-f]{64})\W*$"
    r"|[A-Z0-9]+[_-][A-Z0-9_-]+\W*$|.*(?:\.[a-z]{2}|\d\.\d|[A-Za-z]{3}(?:2|32|64|256)(?:[A-Z_.-]|$)|x86)"
)


def likely_passwords(text: str) -> Iterator[Span]:
    for topic in _TOPIC.finditer(text) if _TOPIC_HINT.search(text.lower()) else ():
        for word in _LONE_WORD.finditer(text, topic.start(), topic.end() + 40):
            if PASSWORD_LIKE.match(word[0].rstrip(".!")) and not _TECHNICAL.match(word[0]):
                yield word.span()
