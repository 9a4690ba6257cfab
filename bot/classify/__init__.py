"""Works out why a job stopped, from its log and from what its CI system says about it.

The engine is imported on first use, so that `redact` stays light.
"""

from collections.abc import Iterable

from bot.model import WORDING_RULE, Clues, Context, Diagnosis, RuleChoices

NO_CLUES, NO_CHOICES, NO_CONTEXT = Clues(), RuleChoices(), Context()


def classify(
    log: Iterable[bytes] | None,
    clues: Clues = NO_CLUES,
    choices: RuleChoices = NO_CHOICES,
    context: Context = NO_CONTEXT,
) -> Diagnosis:
    """`log` is UTF-8 in chunks of any size. Without one, the job is judged on its clues alone."""
    from bot.classify.engine import reason

    return reason(log, clues, choices, context).diagnosis


def rule_ids() -> frozenset[str]:
    """The built-in rules that give a verdict, which are those that a repository can turn off."""
    from bot.classify.scan import built_in

    return frozenset(rule.id for rule in built_in().rules if rule.verdict) | {WORDING_RULE}
