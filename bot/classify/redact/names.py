"""Secrets that are known by the name in front of them."""

import re
from collections.abc import Iterator

from bot.classify.redact.values import NEXT_ARGUMENT, OPAQUE, PASSWORD_LIKE, QUOTE, Span, value_at

_NAME = re.compile(r"%(?:26|3[BF])|[\w.-]+")  # or a separator, as a URL escapes it
_NAMED = rf"""(?x)(?P<name>[\w.-]++)
    (?: (?:{QUOTE}?,?[ ]*+{QUOTE}?[A-Za-z]{{0,12}}[vV]alue{QUOTE}?[ ]?(?=[:=])|{QUOTE}?[ ]--value)(?P<pair>[:= ])[ ]?
      | (?:[ ][\w:]{{1,30}}="[^"\n]{{0,200}}"){{0,5}}+"?(?P<element>>|&gt;)
        (?:<!\[CDATA\[)?(?=[^<\n]{{1,300}}(?:<|&lt;)/)
      | {QUOTE}?\]?(?::[ ]?[\w&\[\]?]{{1,30}}(?=[ ]=[ ]["']))?                  # with its type, if it is declared
        (?P<assigned>[ \t]*+(?:=>|[:?]=|=|:|%3[AD]|<-(?=[ ]["']))[ \t]*+)(?:pass:)?
      | (?P<called>\()(?={QUOTE}[^"'\n]{{1,200}}+["']\))
      | (?P<spaced>{NEXT_ARGUMENT}(?:(?:is|was|to):?[ ])?)(?:pass:)?
    )"""
# The old value in a plan or a diff, up to the new one.
_OLD_VALUE = re.compile(r"""(?:"(?:\\.|[^"\\\n]){0,1000}+"|\([\w ]{1,30}\)|\S{1,200}+)[ ](?:->|=>|→)[ ]""")
_HINT = re.compile(  # for lower-case text, which is much quicker than ignoring case
    r"pass|pw|secret|token|key|auth|cred|pat\b|sig|session|login|jwt|code\b|ps[kw]|private|salt|hmac|pin\b"
    r"|seed|serial|licen"
)
_WORD_START = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|[\W_]+")
_SUFFIX = r"(?:_(?:id|base|value|b64|base64|data|hash|plain|string|text|prod|production|staging|dev))?_?\d*$"
_SECRET_NAME = (
    r"(?:pass_?(?:word|wd|phrase|code)|secret|(?:_|store|key|ssh|db|pg|require)pass|pass(?:in|out)|(?<![a-z])(?:pwd?|ps[kw])"
    r"|(?:root|bind|admin)pw|^x_\w+_token"
    r"|(?:api|access|auth|refresh|private|secret|account|signing|license|encryption|master)_?(?:key|token)|_auth)"
    + _SUFFIX
)
_DOUBTFUL_NAME = (
    r"(?:token|key|(?<![a-z])(?:auth|pat|pass|sig|jwt|code|salt|hmac|private)|credentials?|creds|signature|session(?:id)?|login"
    r"|serial(?:_number)?|licen[cs]e)" + _SUFFIX
)
_SECRET_VARIABLE = r"[A-Z0-9_]*(?:TOKEN|^PASS|_KEY|_PAT|_PIN|_CREDENTIALS?|_CREDS)"
_SEED_NAME = r"(?!.*(?:test|rand|rng|shuffle|fuzz)).*(?<![a-z])seed$"
_RUN_SEED = r"(?:-?\d+|(?:0x)?[0-9A-Fa-f]{1,16})(?!\w)"  # which one needs to repeat a run
_BASE32 = r"[A-Z2-7]{16}"
_SERIAL_NUMBER = r"(?=.{0,30}\d)[A-Z0-9]{2,6}(?:-[A-Z0-9]{4,6}){3}"
_PIN_NAME = r"(?<![a-z])pin(?:_code)?$"
_HARMLESS_NAME = r"(?:public|pub|cache|primary|foreign|sort|partition|project|restore|gpg)_key(?:_token)?$"
_EXPRESSION = r"[A-Za-z_.]+[(\[]|[a-z_]+(?:\.[A-Za-z_]+)+\W*$|(?i:str|string|bytes|any|required)\W*$"


def named_values(text: str) -> Iterator[Span]:
    if not _HINT.search(text.lower()):
        return
    for name in _NAME.finditer(text):
        if _HINT.search(name[0].lower()) and (named := re.compile(_NAMED).match(text, name.start())):
            for value in _values_after(named):
                if _is_secret(named, value):
                    yield value.span(value.lastgroup or 0)


def _values_after(named: re.Match[str]) -> Iterator[re.Match[str]]:
    """Return the value, and the one that it changes to."""
    old = _OLD_VALUE.match(named.string, named.end()) if named["assigned"] else None
    starts = [named.end(), old.end()] if old else [named.end()]
    return filter(None, (value_at(named.string, start) for start in starts))


def _is_secret(named: re.Match[str], found: re.Match[str]) -> bool:
    """The surer the name and the syntax, the less the value has to look like a secret."""
    name, value, is_quoted = named["name"][-80:], found[found.lastgroup or 0], bool(found["quote"])
    words = _WORD_START.sub("_", name).lower()
    is_option = name.startswith("-")
    is_prose = bool(named["spaced"]) and not is_option
    is_test = name == "PASS" or name.startswith(("test", "Test"))
    if re.search(_HARMLESS_NAME, words) or (is_test and "=" not in named[0] and not is_quoted):
        return False
    if named["assigned"] == ":" and "." in name and not is_quoted:  # Maven's group:artifact
        return False
    is_parameter = is_option or (named["assigned"] == "=" and named.string.endswith(("?", "&"), 0, named.start()))
    is_token = is_parameter and words.endswith("token")
    if not (re.search(_SECRET_NAME, words) or re.fullmatch(_SECRET_VARIABLE, name) or is_token):
        if re.search(_DOUBTFUL_NAME, words) and re.match(_SERIAL_NUMBER, value):
            return True
        return _is_secret_in_prose(name, value) if is_prose else _fits_doubtful_name(words, value)
    if is_prose or named["called"]:
        if is_quoted and value.startswith(" "):  # the quote in `"Enter a password " + hint` opens nothing
            return False
        # A string after any other name may only say which secret is meant.
        is_given = is_quoted and words.endswith("password") and named["spaced"] in (" ", None)
        return is_given or _looks_secret(value)
    if is_option:
        return not value.startswith("-") and not name.startswith("--no-")
    is_variable = (name.isupper() and "_" in name) or words.startswith("x_")  # or a header
    if is_quoted or is_variable or named["pair"] or named["element"]:
        return True
    if re.match(_EXPRESSION, value) or value.rstrip(")") == name:
        return False
    ends_line = found.string[found.end() : found.end() + 1] in "\r\n,"
    return ends_line or " " not in named["assigned"] or _looks_secret(value)


def _is_secret_in_prose(name: str, value: str) -> bool:
    if name == "pass":
        return bool(PASSWORD_LIKE.match(value))
    return name.lower().endswith("token") and bool(OPAQUE.match(value))


def _fits_doubtful_name(words: str, value: str) -> bool:
    if re.match(_SEED_NAME, words):
        is_ordinary = re.match(_RUN_SEED, value) or re.match(_EXPRESSION, value)
        return not is_ordinary and (_looks_secret(value) or bool(re.match(_BASE32, value)))
    if re.search(_PIN_NAME, words):
        return value.isdecimal() and len(value) >= 4
    if not re.search(_DOUBTFUL_NAME, words):
        return False
    return _looks_secret(value) if words.endswith(("token", "credentials", "pass")) else bool(OPAQUE.match(value))


def _looks_secret(value: str) -> bool:
    return bool(OPAQUE.match(value) or PASSWORD_LIKE.match(value))
