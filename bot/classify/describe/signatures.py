"""Names causes and findings so that they stay the same across times, paths, ids and machines."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from hashlib import blake2b
from operator import eq

from bot.classify.scan import shown
from bot.model import Finding

# What differs in every run, even in a test's name.
_PASSING = r"""
      \d{4}-\d\d-\d\d[T ][\d:.,]+(?:Z|[+-]\d\d:?\d\d)? | \b\d\d?:\d\d:\d\d[.,\d]*           # times
    | \b0x[0-9a-fA-F]{6,} | @[0-9a-f]{6,8}\b                                                # addresses
    | \b[0-9a-fA-F]{8}-[0-9a-fA-F-]{27} | \b(?=[a-f]*\d)(?=\d*[a-f])[0-9a-f]{12,}\b         # ids
    | (?:/tmp|/var/folders|\\Temp)[/\\][^\s'"\]]*                                           # temporary files
"""
# What differs in a message too, but may tell two tests apart in a name.
_INCIDENTAL = r"""
      \b1[5-9]\d{8}(?:\d{3}|\.\d+)?\b | @[0-9a-f]{5}\b                                      # clocks; short hashes
    | \b\d+(?:\.\d+)?[ ]?(?:[mnµu]?s|secs?|(?:milli)?seconds?|minutes?)\b                   # durations
    | \b\d{1,3}(?:\.\d{1,3}){3}(?::\d+|',[ ]\d+)? | (?:(?<=localhost)|(?<=\]))(?::|',[ ])\d+  # hosts and ports
    | (?i:\b(?:port|pid|process|thread|goroutine|seed|id)\b[ =:'"-]{1,3}\d{3,})
    | (?<![\w:/.\\-])(?:[A-Za-z]:)?[/\\](?:[\w.@+~=-]+[/\\]+){2,}(?=[\w-]+\.\w)             # a file's folder
    | (?<=\.\w\w):\d+(?::\d+)? | (?<=\.\w\w\w):\d+(?::\d+)?                                 # a line, which edits move
"""
# The first condition saves trying each alternative inside a word.
_IN_NAME = re.compile(rf"(?x)(?!\B[A-Za-z])(?:{_PASSING} | \b\d{{12,}}\b | [ ]?\([\d.]+[ ]?m?s\)$)")
_IN_MESSAGE = re.compile(rf"(?x)(?![ ]|\B[A-Za-z])(?:{_PASSING} | {_INCIDENTAL})")
_FOLDERS = re.compile(r"(?<![\w:/.\\-])(?:[A-Za-z]:|\.{1,2})?[/\\](?:[\w.@+~=-]+[/\\])+")
_NUMBER = re.compile(r"\b\d+(?:\.\d+)*(?:m?s)?\b")
_VARIANT = re.compile(r"^\[[\w -]+\] \u203a |(?<=\.[jt]s):\d+:\d+")
_ERROR_QUOTES = str.maketrans("\u2018\u2019“”", "''\"\"")
_QUOTES = str.maketrans('\u2018\u2019`“”"', "''''''")


def digest(*parts: object) -> str:
    return blake2b("\x1f".join(map(str, parts)).encode(errors="replace"), digest_size=8).hexdigest()


def of_set(findings: Iterable[Finding]) -> str:
    return digest(*sorted(finding.signature for finding in findings))


@lru_cache(maxsize=256)  # a log repeats its messages
def gist(text: str) -> str:
    """Return a message without what differs from run to run, and with 0 for every number."""
    text = _FOLDERS.sub("", _IN_NAME.sub("", text[:1000].translate(_QUOTES)))
    return " ".join(_NUMBER.sub("0", text).split())


@lru_cache(maxsize=256)
def error_of(message: str | None) -> str | None:
    """Name an error so that two runs can be compared. Unlike its gist, this keeps the values that a test compared."""
    return digest(*_IN_MESSAGE.sub("", message.translate(_ERROR_QUOTES)).split()) if message else None


def name_words(test: str) -> tuple[str, ...]:
    """A test's name from its end, in a form that `a/b.py::c`, `a.b.c` and `c (a.b)` share."""
    return tuple(re.findall(r"\w+", class_first(test).replace(".py::", ".")))[::-1] or ("",)


def class_first(test: str) -> str:
    """`a.b.c` for `c (a.b)`, and for the spellings that repeat a part."""
    if inverted := re.fullmatch(r"([\w.]+) ?\(([\w.]+\.\w+)\)", test):
        method = inverted[1].removeprefix(inverted[2] + ".")
        if "." not in method:
            return f"{inverted[2].removesuffix('.' + method)}.{method}"
    return test


def of_test(name: str, path: str | None = None) -> Finding:
    stable = _VARIANT.sub("", _IN_NAME.sub("", name[:1000])).replace("\\", "/")
    return Finding(digest("test", " ".join(stable.split())), shown(stable.strip()), path)


class Spellings:
    """Names of tests, found by any spelling that has more or fewer of the packages and classes before them."""

    def __init__(self, names: Iterable[str]) -> None:
        self._by_ending = defaultdict[tuple[str, str], dict[str, tuple[str, ...]]](dict)
        for name in names:
            self.add(name)

    def add(self, name: str) -> None:
        self._alike(name)[name] = name_words(name)

    def of(self, name: str) -> list[str]:
        words = name_words(name)
        return [other for other, own in self._alike(name).items() if own[: len(words)] == words[: len(own)]]

    def take(self, name: str) -> str | None:
        """Removes and returns the closest spelling, so that one name never stands for two tests."""
        closest = max(self.of(name), key=lambda other: sum(map(eq, other[::-1], name[::-1])), default=None)
        self._alike(name).pop(closest or "", None)
        return closest

    def _alike(self, name: str) -> dict[str, tuple[str, ...]]:
        """Parameters must be equal to the letter, since `[1]` and `[-1]` have the same words."""
        parameters = name.rpartition("[")[2] if name.endswith("]") else ""
        return self._by_ending[name_words(name)[0], parameters]
