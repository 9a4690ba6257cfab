"""The trained model: how likely each candidate is to be the decisive line, and each verdict if it is.

Both are linear in a candidate's features. `python -m training` fits the weights.
"""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from bot.classify.decide import wording
from bot.classify.decide.candidates import VERDICTS, Candidate
from bot.classify.scan import Role
from bot.model import Verdict

WEIGHTS_FILE = Path(__file__).with_name("scorer.json")
_NOTHING = (0.0,) * (1 + len(VERDICTS))
# The fit also sees logs with their rules off. On other projects, a line that a rule knows deserves more than it gives.
_RULES_LEAD = 1.5
_NEIGHBOURS = 2  # on each side, whose words are read with a line's own

Weights = Mapping[str, Sequence[float]]  # for each feature: a weight for the line, then one for each verdict


@dataclass(slots=True)
class Score:
    candidate: Candidate
    shares: dict[Verdict, float]  # the probability that this line decides, with that verdict
    reads_like: dict[str, float]  # the probability of each kind of wording, around the line

    @property
    def share(self) -> float:
        return sum(self.shares.values())

    def allowed(self, verdict: Verdict) -> float:
        """Its share of a verdict, once the fault that it may not excuse has gone to `unknown`."""
        vetoed = 0.0 if self.candidate.may_excuse else self.shares.get(Verdict.INFRASTRUCTURE, 0.0)
        moved = {Verdict.INFRASTRUCTURE: -vetoed, Verdict.UNKNOWN: vetoed}
        return self.shares.get(verdict, 0.0) + moved.get(verdict, 0.0)


def score(candidates: Sequence[Candidate], weights: Weights, words: wording.Weights) -> list[Score]:
    """The shares of all the scores add up to 1."""
    scores = []
    for candidate, (telling, measures, kinds) in zip(candidates, readings(candidates, words), strict=True):
        rows = list(filter(None, map(weights.get, candidate.features)))
        rows += [[value * weight for weight in weights[name]] for name, value in measures.items() if name in weights]
        rank, *logits = map(sum, zip(_NOTHING, *rows, strict=True))
        is_known = any(hit.rule.says_why or hit.role is Role.ERROR for hit in candidate.hits)
        odds = math.exp(rank + telling + (_RULES_LEAD if is_known else 0.0))
        shares = {verdict: odds * part for verdict, part in zip(VERDICTS, wording.softmax(logits), strict=True)}
        scores.append(Score(candidate, {Verdict.UNKNOWN: odds} if candidate.is_silent else shares, kinds))
    return normalised(scores)


def normalised(scores: list[Score]) -> list[Score]:
    whole = sum(found.share for found in scores)
    for found in scores:
        found.shares = {verdict: share / whole for verdict, share in found.shares.items()}
    return scores


def readings(
    candidates: Sequence[Candidate], words: wording.Weights
) -> Iterator[tuple[float, dict[str, float], dict[str, float]]]:
    """For each candidate: how telling its words are, the features that have a size, and its kinds of wording."""
    own = [wording.read(candidate.terms, words) for candidate in candidates]
    kinds = [reading.kinds(words) for reading in own]
    faults = [network + runner for _, network, runner, _ in kinds]
    for index, (reading, (code, network, runner, other)) in enumerate(zip(own, kinds, strict=True)):
        first, end = max(index - _NEIGHBOURS, 0), index + _NEIGHBOURS + 1
        around = wording.together(own[first:end]).kinds(words)
        group = "plain" if "group:plain" in candidates[index].features else "known"
        measures = {
            "reads-code": code,
            "reads-fault": network + runner,
            f"{group}/reads-telling": math.log((1 - other + 0.01) / (other + 0.01)) / 4,
            f"{group}/reads-fault-over-code": math.log((network + runner + 0.01) / (code + 0.01)) / 4,
            "around-reads-code": around[0],
            f"{group}/around-reads-fault-over-code": math.log((around[1] + around[2] + 0.01) / (around[0] + 0.01)) / 4,
            "neighbour-reads-fault": max(faults[first:index] + faults[index + 1 : end + _NEIGHBOURS], default=0.0),
        }
        yield reading.telling, measures, dict(zip(wording.KINDS, around, strict=True))


@cache
def shipped() -> Weights:
    return dict(json.loads(WEIGHTS_FILE.read_bytes()))
