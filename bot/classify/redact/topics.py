"""Words that look like a password, where no syntax ties them to a name and the text around them has to do."""

import re
from collections.abc import Iterator

from bot.classify.redact.values import HEX_KEY, PASSWORD_LIKE, Span

_REACH = 140  # of a topic, in characters
# In a sentence or a command, any word after these may be the secret.
_TOPIC = (
    r"(?i)(?<![\w/.\\])(?:(?:ht|ch|smb)?pass(?:word|wd|phrase|code)|secret|token|api.?key|credential|cred|bearer|auth"
    r"|authenticat(?:e|ing)|log(?:ging )?[ -]?in|http-basic\.[\w.-]{1,99}|bundle config|alias set|net user?"
    r"|(?:add|set)_?user|useradd|community|passwort|kennwort|contraseña|senha|mot de passe|пароль)s?"
    r"(?![\w/-]|\.\w).{0,100}"
)
_TOPIC_HINT = re.compile(
    r"pass|secret|token|key|cred|bearer|auth|log(?:ging )?[ -]?in|http-basic|bundle|alias|use"
    r"|community|kennwort|contraseña|senha|пароль"
)
_LONE_WORD = re.compile(r"""(?<=[\s"'`:=,(>|[])[A-Za-z0-9][\w!#$%^*+.-]{7,}+(?=[\s"'`,;)<|\]]|$)""")

# In code, only a string may be: near a name about logins, or where values are listed without their names.
_CODE_TOPIC = re.compile(
    r"""passw|secret|credential|login|connect\(|args ?[=:] ?[(\[]|parameters: [(\[]|send(?:line)?[ (]["']|" -> \""""
)
_STRING = re.compile(r"""(?<=["'])[^\s"'\\]{8,100}+(?=["'\\])""")
# A test's id holds its arguments.
_TEST_ARGUMENTS = re.compile(r"(?:passw|secret|credential|login|api_?key|token(?!i))\w{0,60}+\[([^\s\]]{8,200})")
_TEST_ARGUMENT = re.compile(r"(?<=[\[-])(?![a-z_]+-)(?![a-z_]{1,20}\d(?![^-\]]))[^\s\]-]{8,}+")

_TECHNICAL = (
    r"[Tt]est|v?\d+[._-]\d|\d+[a-z]{0,2}\W*$|0x|[0-9a-f]{7,12}\W*$|(?:[0-9a-f]{40}|[0-9a-f]{64})\W*$"
    r"|[A-Z0-9]+[_-][A-Z0-9_-]+\W*$|.*(?:\.[a-z]{2}|\d\.\d|[A-Za-z]{3}(?:2|32|64|256)(?:[A-Z_.-]|$)|x86)"
)
_GENERATED = r"(?=.*[a-z])(?=.*[A-Z])(?=.*\d)(?=.*[!#$%^*|~])(?!.*[(){}=])[A-Za-z0-9]"
_CHOSEN = r"(?=.*\d)(?![a-z_-]+[_-]\d+$|\w*_\w*_)[A-Za-z0-9][\w!?@#$%^&*+-]*$"  # but no identifier


def likely_passwords(text: str) -> Iterator[Span]:
    lowered = text.lower()
    for topic in re.finditer(_TOPIC, text) if _TOPIC_HINT.search(lowered) else ():
        words = _LONE_WORD.finditer(text, topic.start(), topic.end() + 40)
        yield from (word.span() for word in words if _looks_like_password(word[0]))
    if len(lowered) != len(text):  # a few letters grow in lower case, and would shift the spans
        lowered = text
    for topic in _CODE_TOPIC.finditer(lowered) if "'" in text or '"' in text else ():
        strings = _STRING.finditer(text, max(topic.start() - _REACH // 2, 0), topic.end() + _REACH)
        yield from (string.span() for string in strings if _is_password_string(string[0]))
    for test in _TEST_ARGUMENTS.finditer(lowered) if "[" in text else ():
        arguments = _TEST_ARGUMENT.finditer(text, *test.span(1))
        yield from (argument.span() for argument in arguments if _is_password_string(argument[0]))


def _looks_like_password(word: str) -> bool:
    return bool(HEX_KEY.match(word) or (PASSWORD_LIKE.match(word.rstrip(".!")) and not re.match(_TECHNICAL, word)))


def _is_password_string(string: str) -> bool:
    return bool(re.match(_GENERATED, string) or (re.match(_CHOSEN, string) and _looks_like_password(string)))
