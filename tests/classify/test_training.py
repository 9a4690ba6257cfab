import pytest

from bot.classify.decide import scorer
from bot.model import Verdict
from training import data
from training.fitting import Problem, examples_of


@pytest.mark.thorough
def test_fitted_weights_give_the_scorer_the_verdicts_that_it_was_taught():
    samples = list(data.written([["turning the gears"] * 10] * 2))[::12]
    examples = [example for sample in samples for example in examples_of(sample) if example.candidates]
    weights, words = Problem(examples).fit()

    def is_right(example):
        scores = scorer.score(example.candidates, weights, words)
        assert sum(score.share for score in scores) == pytest.approx(1)
        return sum(score.shares.get(Verdict(example.sample.verdict), 0) for score in scores) > 0.5

    assert sum(map(is_right, examples)) > 0.75 * len(examples)
