"""Checks the rules that a repository supplies."""

import re2

from bot.model import CATEGORIES, CustomRule

MAX_RULES = 50


def problems(rule: CustomRule) -> list[str]:
    """Why the rule is refused; empty if it is fine."""
    found = []
    if rule.category not in CATEGORIES[rule.verdict]:
        found.append(f"the category must be one of: {', '.join(CATEGORIES[rule.verdict])}")
    options = re2.Options()
    options.log_errors = False
    try:
        pattern = re2.compile(rule.pattern, options)
    except re2.error as error:
        return [*found, f"the pattern is not valid RE2: {error}"]
    found += [f"the example does not match: {text}" for text in rule.examples if not pattern.search(text)]
    return found + [f"the counterexample matches: {text}" for text in rule.counterexamples if pattern.search(text)]
