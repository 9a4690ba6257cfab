"""Names causes and findings so that they stay the same across times, paths, ids and machines."""

import re
from collections.abc import Iterable
from functools import lru_cache
from hashlib import blake2b

from bot.classify.scan.text import shown
from bot.model import Finding

_PASSING = re.compile(
    r"(?!\B[A-Za-z])"  # saves trying each alternative inside a word
    r"(?:\d{4}-\d\d-\d\d[T ][\d:.,]+Z?|\b\d\d:\d\d:\d\d[.,\d]*|\b0x[0-9a-fA-F]{6,}|@[0-9a-f]{6,8}\b"
    r"|\b[0-9a-f]{8}-[0-9a-f-]{27}"
    r"|\b(?=[a-f]*\d)[0-9a-f]{12,}\b|(?:/tmp|/var/folders)/[^\s'\"\]]*| ?\([\d.]+ ?m?s\)$)"
)
_FOLDERS = re.compile(r"(?<![\w:/.\\-])(?:[A-Za-z]:|\.{1,2})?[/\\](?:[\w.@+~=-]+[/\\])+")
_NUMBER = re.compile(r"\b\d+(?:\.\d+)*(?:m?s)?\b")
_VARIANT = re.compile(r"^\[[\w -]+\] \u203a |(?<=\.[jt]s):\d+:\d+")
_QUOTES = str.maketrans('\u2018\u2019`“”"', "''''''")


def digest(*parts: object) -> str:
    return blake2b("\x1f".join(map(str, parts)).encode(errors="replace"), digest_size=8).hexdigest()


def of_set(findings: Iterable[Finding]) -> str:
    return digest(*sorted(finding.signature for finding in findings))


@lru_cache(maxsize=256)  # a log repeats its messages
def gist(text: str) -> str:
    """A message without what differs from run to run."""
    text = _FOLDERS.sub("", _PASSING.sub("", text[:1000].translate(_QUOTES)))
    return " ".join(_NUMBER.sub("0", text).split())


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
    stable = _VARIANT.sub("", _PASSING.sub("", name[:1000])).replace("\\", "/")
    return Finding(digest("test", " ".join(stable.split())), shown(stable.strip()), path)
