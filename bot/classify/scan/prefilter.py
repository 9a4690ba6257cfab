"""Derives from an RE2 pattern what Hyperscan should look for: something that every matching line must contain.

That is a few plain strings where the pattern has rare ones, as they cost next to nothing to compile and to scan for.
"""

import re
from collections import deque
from typing import NamedTuple

from bot.classify.scan.rulebook import PATH

_MAX_STRINGS = 40
_TOKEN = re.compile(
    r"""\\Q.*?(?:\\E|$) | \\[pPx]\{[^}]*\} | \\[pP]. | \\x.. | \\[0-7]+ | \\.
      | \[\^?\]?(?:\[:\^?\w+:\]|\\.|[^\]])*\]
      | \(\?P?<\w+> | \(\?[a-zA-Z-]*[:)]
      | (?:[*+?]|\{\d+(?:,\d*)?\})\?? | .""",
    re.VERBOSE | re.DOTALL,
)
_REPEAT = re.compile(r"[*+?]|\{(\d+)")
_ANYTHING = frozenset({""})
_RARE_LENGTH = 9
_ALARMING = re.compile("Error:|Exception:|FAILED|not ok")  # short, but rare in all but the lines that are wanted
# What passing logs are full of, and so counts for less.
_COMMON = re.compile(r"[\d ]|Tests run|Failures:|Errors:|,|Time elapsed|WARNING|\[ERROR\]|coverage|Exception|Testcase")
# A line is matched without its timestamp and indentation, which the raw text still has.
_LOOSER = {"^": r"(?:^|[^!-=?-\\^-~])", "$": r"[ \t]*(?:\r|$)", r"\s": r"[^\S\n]", r"\W": r"[^\w\n]"}


class _Shape(NamedTuple):
    """What is known of the texts that part of a pattern matches."""

    holds: frozenset[str] = _ANYTHING  # each text holds one of these
    exact: bool = False  # they are the texts themselves


def expressions(pattern: str, literals_only: bool) -> set[str]:
    """A stranger's pattern, or a very loose one, never reaches Hyperscan's compiler: only its literals do."""
    found = set()
    for branch in [pattern] if literals_only else _branches(pattern):
        literals, caseless = required_literals(branch)
        is_rare = _rarity(literals) >= _rarity(frozenset({"x" * _RARE_LENGTH}))
        if not (literals_only or is_rare or all(map(_ALARMING.search, literals))):
            found.add(_loosened(branch))
        else:
            found |= {"(?i)" * caseless + "".join(f"\\x{byte:02x}" for byte in text.encode()) for text in literals}
    return found


def _branches(pattern: str) -> list[str]:
    flags = "(?i)" if pattern.startswith("(?i)") else ""
    branches, depth = [flags], 0
    for token in _TOKEN.findall(pattern.removeprefix(flags)):
        depth += token.startswith("(") - (token[0] in "()" and token.endswith(")"))
        if token == "|" and not depth:
            branches.append(flags)
        else:
            branches[-1] += token
    return branches


def _loosened(branch: str) -> str:
    """Hyperscan counts bytes where RE2 counts characters, sees many lines at once, and reports every end of a match."""
    branch = re.sub(r"\(\?P<\w+>", "(?:", branch).replace("(?:)", "")
    branch = re.sub(rf"^\^?((?:\(\?:)+){re.escape(PATH)}", r"\1\\S", branch)
    tokens = (_LOOSER.get(token) or re.sub(r"^\[\^", r"[^\\n", token) for token in _TOKEN.findall(branch))
    return re.sub(
        r"(?:(?:\.|\[\^[^\]]*\])\*|(?<=[^\\])\+)(?=\)*$)", "", re.sub(r"\.\{\d+,\d+\}", ".*", "".join(tokens))
    )


def required_literals(pattern: str) -> tuple[frozenset[str], bool]:
    """The strings for a valid pattern, and whether their case is free. An empty string means that there are none."""
    tokens = _TOKEN.findall(pattern)
    caseless = any(re.fullmatch(r"\(\?[a-zA-Z]*i.*", token) for token in tokens)
    if caseless:  # the prefilter folds ASCII alone
        tokens = [token if token.isascii() else "." for token in tokens]
    found = _alternatives(deque(tokens)).holds
    found = frozenset(text.lower() for text in found) if caseless else found
    return frozenset(text for text in found if not any(other in text for other in found - {text})), caseless


def _alternatives(tokens: deque[str]) -> _Shape:
    options = [_sequence(tokens)]
    while tokens and tokens.popleft() == "|":
        options.append(_sequence(tokens))
    return _Shape(frozenset().union(*(option.holds for option in options)), all(option.exact for option in options))


def _sequence(tokens: deque[str]) -> _Shape:
    """Exact parts are joined for as long as the strings are few. Of all the runs and parts, the rarest is kept."""
    run, ended = _ANYTHING, list[frozenset[str]]()
    while tokens and tokens[0] not in ("|", ")"):
        part = _repeated(_atom(tokens), tokens)
        if part.exact and len(run) * len(part.holds) <= _MAX_STRINGS:
            run = frozenset(first + second for first in run for second in part.holds)
        else:
            ended += [run, part.holds]
            run = part.holds if part.exact else _ANYTHING
    return _Shape(max([run, *ended], key=_rarity), exact=not ended)


def _repeated(part: _Shape, tokens: deque[str]) -> _Shape:
    while tokens and (repeat := _REPEAT.match(tokens[0])):
        tokens.popleft()
        if repeat[0] == "?" and part.exact:
            part = _Shape(part.holds | _ANYTHING, exact=True)
        else:
            part = _Shape(part.holds if repeat[0] == "+" or int(repeat[1] or 0) else _ANYTHING)
    return part


def _atom(tokens: deque[str]) -> _Shape:
    token = tokens.popleft()
    if token in ("^", "$", r"\b", r"\B", r"\A", r"\z") or (token.startswith("(?") and token.endswith(")")):
        return _Shape(exact=True)
    if token.startswith("("):
        return _alternatives(tokens)
    if token.startswith(r"\Q"):  # a repeat after it applies to its last character alone
        tokens.extendleft(re.escape(character) for character in reversed(token[2:].removesuffix(r"\E")))
        return _Shape(exact=bool(token[2:].removesuffix(r"\E")))
    if token in (r"\d", "[1-9]"):
        return _Shape(frozenset("0123456789" if token == r"\d" else "123456789"), exact=True)
    if re.fullmatch(r"\[[^\\^\[-]{1,6}\]", token):
        return _Shape(frozenset(token[1:-1]), exact=True)
    if re.fullmatch(r"\\[^a-zA-Z0-9]|[^.]", token):
        return _Shape(frozenset(token[-1]), exact=True)
    return _Shape()


def _rarity(texts: frozenset[str]) -> float:
    """Longer strings stop the scan less often, and fewer of them keep it fast."""
    lengths = (len(text.encode()) - sum(map(len, _COMMON.findall(text))) * 0.7 for text in texts)
    return -sum(2.5 ** -min(length, 16) for length in lengths)
