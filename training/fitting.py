"""Fits the two tables of weights: what words say about a line's kind, and the scorer that builds on that."""

import random
import zlib
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
from scipy import optimize
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression

from bot.classify.decide import scorer, wording
from bot.classify.decide.candidates import VERDICTS, Candidate
from bot.classify.decide.context import ContextReader
from bot.classify.decide.decision import proposals
from bot.classify.scan.hits import scan
from bot.classify.scan.matcher import built_in
from bot.model import Clues, Context
from training.data import Sample

FOLDS = 5
# How much one log of each source counts.
WEIGHTS = {"real": 1.0, "stories": 3.0, "written": 0.1}
WITHOUT_RULES = 0.35  # and its copy in which no rule knows the marked lines
PROJECT_DAMPING = 0.4
# How hard weights are pulled to zero.
LINE_PENALTY, VERDICT_PENALTY, TERM_PENALTY, KIND_PENALTY = 1.0, 2.0, 0.15, 0.05


@dataclass
class Example:
    sample: Sample
    candidates: list[Candidate]
    weight: float
    knows_rules: bool = True

    @property
    def fold(self) -> int:
        return zlib.crc32(self.sample.project.encode()) % FOLDS


def examples_of(sample: Sample) -> list[Example]:
    """The rules were written with some of these logs in view, so each is also read as if they had missed its cause."""
    found = [Example(sample, _candidates(sample, frozenset()), WEIGHTS[sample.source])]
    if sample.source == "real":
        hits = [hit for line in found[0].candidates for hit in line.hits if sample.is_marked(hit.line)]
        rules = {hit.rule for hit in hits if hit.rule.verdict}
        if not found[0].candidates:  # the rules named its failed tests or diagnostics
            rules = {rule for rule in built_in().rules if rule.role in ("failure", "listed", "tally")}
        if rules:
            without = _candidates(sample, frozenset(rule.id for rule in rules))
            found.append(Example(sample, without, found[0].weight * WITHOUT_RULES, knows_rules=False))
    return found


def _candidates(sample: Sample, disabled: frozenset[str]) -> list[Candidate]:
    own, _ = proposals(scan([sample.log], [built_in()], disabled), Clues(), ContextReader(Context()))
    return [candidate for proposal in own for candidate in proposal.candidates]


def balanced(examples: list[Example]) -> list[Example]:
    """Logs of one project resemble each other, so each counts for less the more there are."""
    sizes = Counter(
        example.sample.project for example in examples if example.knows_rules and example.sample.source == "real"
    )
    shares = {example.sample.project: 1.0 for example in examples}
    shares |= {project: size**-PROJECT_DAMPING for project, size in sizes.items()}
    return [replace(each, weight=each.weight * shares[each.sample.project]) for each in examples]


def passages(example: Example) -> list[tuple[list[str], str, float]]:
    """The terms, kind and weight of what an example says about wording."""
    sample, found = example.sample, []
    if not example.knows_rules:
        return []
    if sample.kind:
        lines = [wording.terms(line) for line in sample.marked_lines()[:6]]
        found.append(([term for line in lines for term in line], sample.kind, 1.0))
        found += [(list(line), sample.kind, 0.4) for line in lines if 1 < len(lines) <= 3]
    if sample.source == "real":
        idle = [each for each in example.candidates if each.terms and not sample.is_marked(each.line)]
        idle = [each for each in idle if not any(hit.rule.verdict for hit in each.hits)]
        chosen = random.Random(sample.id).sample(idle, min(len(idle), 12))
        found += [(list(each.terms), "other", 0.3) for each in chosen]
    return [passage for passage in found if passage[0]]


def fit_kinds(rows: list[tuple[list[str], str, float]]) -> dict[str, list[float]]:
    """A weight for each term and kind, after a zero for how telling it is. A term that was seen once is dropped."""
    counts = Counter(term for terms, _, _ in rows for term in set(terms))
    vectorizer = DictVectorizer()
    table = vectorizer.fit_transform(
        {term: count * len(terms) ** -0.5 for term, count in Counter(terms).items() if counts[term] > 1 + (" " in term)}
        for terms, _, _ in rows
    )
    kinds, weights = [wording.KINDS.index(kind) for _, kind, _ in rows], [weight for _, _, weight in rows]
    model = LogisticRegression(C=1 / KIND_PENALTY, max_iter=300, tol=1e-4).fit(table, kinds, weights)
    fitted = dict(zip(vectorizer.feature_names_, model.coef_.T.tolist(), strict=True))
    return {term: [0.0, *row] for term, row in (fitted | {wording.BIAS: model.intercept_.tolist()}).items()}


def _right_verdicts(example: Example) -> tuple[str, ...]:
    """A log without a verdict still tells that it was no fault, if its marked lines are not those of one."""
    sample = example.sample
    if sample.verdict:
        return (sample.verdict,)
    hits = [hit for each in example.candidates for hit in each.hits if sample.is_marked(hit.line)]
    return ("code", "unknown") if example.knows_rules and all(hit.role != "fault" for hit in hits) else ()


class Problem:
    """The examples as matrices. Each one's wording is read by weights that were fitted without its project."""

    def __init__(self, examples: list[Example]) -> None:
        said = [(example.fold, passage) for example in examples for passage in passages(example)]
        self.examples = examples = [example for example in examples if example.candidates]
        self.kinds = fit_kinds([passage for _, passage in said])
        self.held_out = [fit_kinds([row for other, row in said if other != fold]) for fold in range(FOLDS)]
        features, terms = [], []
        for example in examples:
            readings = scorer.readings(example.candidates, self.held_out[example.fold])
            # This one is not shipped: it takes up what sets a source apart, such as its share of faults.
            source = {} if example.sample.source == "real" else {f"source:{example.sample.source}": 1.0}
            for candidate, (_, measures, _) in zip(example.candidates, readings, strict=True):
                features.append(dict.fromkeys(candidate.features, 1.0) | measures | source)
                terms.append({term: len(candidate.terms) ** -0.5 for term in candidate.terms if term in self.kinds})
        self._names = DictVectorizer(), DictVectorizer()
        self._features, self._terms = self._names[0].fit_transform(features), self._names[1].fit_transform(terms)
        rows = [(example, candidate) for example in examples for candidate in example.candidates]
        self._sizes = np.array([len(example.candidates) for example in examples])
        self._starts = np.cumsum(self._sizes) - self._sizes
        self._allowed = np.array([[not each.is_silent, not each.is_silent, True] for _, each in rows], float)
        self._marked = np.array([example.sample.is_marked(each.line) for example, each in rows], float)
        right = {id(example): [verdict in _right_verdicts(example) for verdict in VERDICTS] for example in examples}
        self._right = np.array([right[id(example)] for example, _ in rows])

    def fit(self, without_fold: int | None = None) -> tuple[dict[str, list[float]], dict[str, list[float]]]:
        """The scorer's weights and the wording's."""
        weights = np.array([each.weight * (each.fold != without_fold) for each in self.examples])
        count = self._features.shape[1]
        start = np.zeros(count * (1 + len(VERDICTS)) + self._terms.shape[1])
        best = optimize.minimize(self._loss, start, (weights,), "L-BFGS-B", jac=True, options={"maxiter": 150}).x
        table, telling = self._unpacked(best)
        telling_of = dict(zip(self._names[1].feature_names_, telling.tolist(), strict=True))
        kinds = self.kinds if without_fold is None else self.held_out[without_fold]
        words = {term: [telling_of.get(term, 0.0), *row[1:]] for term, row in kinds.items()}
        fitted = zip(self._names[0].feature_names_, table.tolist(), strict=True)
        return {name: row for name, row in fitted if not name.startswith("source:")}, words

    def _unpacked(self, vector: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        size = self._terms.shape[1]
        return vector[:-size].reshape(-1, 1 + len(VERDICTS)), vector[-size:]

    def _totals(self, values: np.ndarray) -> np.ndarray:
        """For each candidate, the sum over its example."""
        return np.repeat(np.add.reduceat(values, self._starts), self._sizes)

    def _loss(self, vector: np.ndarray, weights: np.ndarray) -> tuple[float, np.ndarray]:
        """Minus the log of three probabilities: of a marked line, of the right verdict, and of both together."""
        table, telling = self._unpacked(vector)
        logits = self._features @ table
        ranks = logits[:, 0] + self._terms @ telling
        lines = np.exp(ranks - np.repeat(np.maximum.reduceat(ranks, self._starts), self._sizes))
        lines /= self._totals(lines)
        verdicts = np.exp(logits[:, 1:] - logits[:, 1:].max(axis=1, keepdims=True)) * self._allowed + 1e-30
        verdicts /= verdicts.sum(axis=1, keepdims=True)
        joint, loss, slopes = lines[:, None] * verdicts, 0.0, np.zeros_like(logits)
        marked = self._marked[:, None] * self._allowed
        for part, wanted in ((0.7, marked), (0.7, self._right * self._allowed), (0.3, marked * self._right)):
            counts = part * np.repeat(weights, self._sizes) * (self._totals(wanted.sum(axis=1)) > 0)
            total = self._totals((joint * wanted).sum(axis=1)) + 1e-12
            posterior = joint * wanted / total[:, None]
            of_line = posterior.sum(axis=1)
            loss -= float((counts * np.log(total))[self._starts].sum())
            slopes[:, 0] += counts * (lines - of_line)
            slopes[:, 1:] += counts[:, None] * (of_line[:, None] * verdicts - posterior)
        penalties = np.array([LINE_PENALTY, *[VERDICT_PENALTY] * len(VERDICTS)])
        loss += float((penalties * table**2).sum() + TERM_PENALTY * (telling**2).sum()) / 2
        of_table = self._features.T @ slopes + penalties * table
        return loss, np.concatenate([of_table.ravel(), self._terms.T @ slopes[:, 0] + TERM_PENALTY * telling])
