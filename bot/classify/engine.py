"""Puts the classifier together: the built-in rules, a repository's choices, and the plug-ins."""

from collections.abc import Iterable

from bot.classify.diagnose import Reasoning, diagnose
from bot.classify.matcher import built_in
from bot.classify.plugins import reconsidered
from bot.model import Clues, RuleChoices


def reason(log: Iterable[bytes] | None, clues: Clues, choices: RuleChoices) -> Reasoning:
    matchers = [built_in()]
    if choices.added:
        from bot.classify.custom import compiled

        matchers += filter(None, [compiled(choices.added)])
    reasoning = diagnose(log or (), clues, matchers, choices.disabled)
    return Reasoning(reconsidered(reasoning.diagnosis, reasoning.case), reasoning.case)
