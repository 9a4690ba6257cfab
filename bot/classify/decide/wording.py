"""What a line reads like, by the weights of its words and pairs of words. `python -m training` fits them."""

import json
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, lru_cache
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

WEIGHTS_FILE = Path(__file__).with_name("wording.json")
KINDS = ("code", "network", "runner", "other")
BIAS = ""
_READ = 200  # characters at each end of a line
_STEM = 5
_HOST = re.compile(r"://|\w\.(?:com|org|net|io)\b(?!\.)")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\b[45]\d\d\b")

Weights = Mapping[str, Sequence[float]]  # for each term: how telling it makes a line, then a weight for each kind


class Reading(NamedTuple):
    """The summed weights of some terms."""

    size: int  # how many terms
    sums: Sequence[float]

    @property
    def telling(self) -> float:
        return self.sums[0] / math.sqrt(self.size)

    def kinds(self, weights: Weights) -> list[float]:
        """The probability of each kind. A term counts for less the more there are, so unfamiliar lines tell little."""
        scale = self.size**-0.5
        return softmax([bias + total * scale for bias, total in zip(weights[BIAS][1:], self.sums[1:], strict=True)])


def softmax(logits: Iterable[float]) -> list[float]:
    odds = list(map(math.exp, logits))
    whole = sum(odds)
    return [part / whole for part in odds]


def read(found: Sequence[str], weights: Weights) -> Reading:
    rows = filter(None, map(weights.get, found))
    return Reading(len(found) or 1, list(map(sum, zip(*rows, strict=True))) or [0.0] * (1 + len(KINDS)))


def together(readings: Iterable[Reading]) -> Reading:
    sizes, sums = zip(*readings, strict=True)
    return Reading(sum(sizes), list(map(sum, zip(*sums, strict=True))))


def abridged(line: str) -> str:
    """The start and the end of a long line. Maven and others give the root cause last."""
    return line if len(line) <= 2 * _READ else f"{line[:_READ]} {line[-_READ:]}"


def terms(line: str) -> tuple[str, ...]:
    stems = [stem for token in abridged(line).replace("n't", " not").split() for stem in _stems(token[:100])]
    return tuple(dict.fromkeys([*stems, *map(" ".join, pairwise(stems))]))


@lru_cache(maxsize=20_000)
def _stems(token: str) -> list[str]:
    """The words in an address or a path say nothing about the failure."""
    if _HOST.search(token):
        return ["url"]
    if token.count("/") + token.count("\\") > 1:
        return ["path"]
    return ["5xx" if word[0] == "5" else word[:_STEM].lower() for word in _WORD.findall(token)]


@cache
def shipped() -> Weights:
    return dict(json.loads(WEIGHTS_FILE.read_bytes()))
