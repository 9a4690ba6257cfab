"""Secrets that are known by the name in front of them."""

import re
from collections.abc import Iterator

from bot.classify.redact.values import NEXT_ARGUMENT, OPAQUE, PASSWORD_LIKE, QUOTE, Span, value_at

_NAME = re.compile(r"%(?:26|3[BF])|[\w.-]+")  # or a separator, as a URL escapes it
_NAMED = re.compile(
    rf"""(?P<name>[\w.-]++)
    (?: {QUOTE}?,?[ ]*+{QUOTE}?[A-Za-z]{{0,12}}[vV]alue{QUOTE}?[ ]?(?P<pair>[:=])[ ]?
      | (?:[ ][\w:]{{1,30}}="[^"\n]{{0,200}}"){{0,5}}+"?(?P<element>>|&gt;)
        (?:<!\[CDATA\[)?(?=[^<\n]{{1,300}}(?:<|&lt;)/)
      | {QUOTE}?\]?(?P<assigned>[ \t]*+(?:=>|:=|=|:|%3[AD])[ \t]*+)(?:pass:)?
      | (?P<spaced>{NEXT_ARGUMENT}(?:(?:is|was|to):?[ ])?)(?:pass:)?
    )""",
    re.VERBOSE,
)
_HINT = re.compile(  # for lower-case text, which is much quicker than ignoring case
    r"pass|pw|secret|token|key|auth|cred|pat\b|sig|session|login|jwt|code\b|ps[kw]|private|salt|hmac|_pin\b"
)
_WORD_START = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|[\W_]+")
_SUFFIX = r"(?:_(?:id|base|value|b64|base64|data|hash|plain|string|text|prod|production|staging|dev))?_?\d*$"
_SECRET_NAME = re.compile(
    r"(?:pass_?(?:word|wd|phrase|code)|secret|(?:_|store|key|ssh|db|pg|require)pass|pass(?:in|out)|(?<![a-z])(?:pwd?|ps[kw])"
    r"|(?:api|access|auth|refresh|private|secret|account|signing|license|encryption|master)_?(?:key|token)|_auth)"
    + _SUFFIX
)
_DOUBTFUL_NAME = re.compile(
    r"(?:token|key|(?<![a-z])(?:auth|pat|pass|sig|jwt|code|salt|hmac|private)|credentials?|creds|signature|session(?:id)?|login)"
    + _SUFFIX
)
_SECRET_VARIABLE = re.compile(r"[A-Z0-9_]*(?:TOKEN|^PASS|_KEY|_PAT|_PIN|_CREDENTIALS?|_CREDS)")
_HARMLESS_NAME = re.compile(r"(?:public|pub|cache|primary|foreign|sort|partition|project|restore|gpg)_key(?:_token)?$")
_EXPRESSION = re.compile(r"[A-Za-z_.]+[(\[]|[a-z_]+(?:\.[A-Za-z_]+)+\W*$|(?i:str|string|bytes|any|required)\W*$")


def named_values(text: str) -> Iterator[Span]:
    if not _HINT.search(text.lower()):
        return
    for name in _NAME.finditer(text):
        named = _HINT.search(name[0].lower()) and _NAMED.match(text, name.start())
        if named and (value := value_at(text, named.end())) and _is_secret(named, value):
            yield value.span(value.lastgroup or 0)


def _is_secret(named: re.Match[str], found: re.Match[str]) -> bool:
    """The surer the name and the syntax, the less the value has to look like a secret."""
    name, value, is_quoted = named["name"][-80:], found[found.lastgroup or 0], bool(found["quote"])
    words = _WORD_START.sub("_", name).lower()
    is_option, is_variable = name.startswith("-"), name.isupper() and "_" in name
    is_prose = named["spaced"] and not is_option
    is_test = name == "PASS" or name.startswith(("test", "Test"))
    if _HARMLESS_NAME.search(words) or (is_test and "=" not in named[0] and not is_quoted):
        return False
    if named["assigned"] == ":" and "." in name and not is_quoted:  # Maven's group:artifact
        return False
    if not (_SECRET_NAME.search(words) or _SECRET_VARIABLE.fullmatch(name) or (is_option and words.endswith("token"))):
        if not _DOUBTFUL_NAME.search(words):
            return False
        if is_prose:
            return bool(
                OPAQUE.match(value) if words.endswith("token") else name == "pass" and PASSWORD_LIKE.match(value)
            )
        is_likely = words.endswith(("token", "credentials", "pass"))
        return bool(OPAQUE.match(value) or (is_likely and PASSWORD_LIKE.match(value)))
    if is_prose:
        is_statement = name == "PASSWORD" and is_quoted  # SQL
        return is_statement or bool(OPAQUE.match(value) or PASSWORD_LIKE.match(value))
    if is_option:
        return not value.startswith("-") and not name.startswith("--no-")
    if is_quoted or is_variable or named["pair"] or named["element"]:
        return True
    if _EXPRESSION.match(value) or value.rstrip(")") == name:
        return False
    ends_line = found.string[found.end() : found.end() + 1] in "\r\n,"
    return ends_line or " " not in named["assigned"] or bool(PASSWORD_LIKE.match(value) or OPAQUE.match(value))
