"""The rules that a repository supplies. They are a stranger's, so their number, size and reach are limited."""

from functools import lru_cache

import re2

from bot.classify.scan.matcher import Matcher, built_in
from bot.classify.scan.prefilter import required_literals
from bot.classify.scan.rulebook import Role, Rule
from bot.classify.scan.text import shown
from bot.model import CATEGORIES, CustomRule, Verdict

MAX_RULES = 50
MAX_PATTERN_LENGTH = 500
MAX_PROGRAM_SIZE = 1000
MIN_LITERAL_LENGTH = 3

_ROLES = {
    Verdict.CODE: Role.FAILURE,
    Verdict.INFRASTRUCTURE: Role.FAULT,
    Verdict.CANCELLED: Role.ENDING,
    Verdict.UNKNOWN: Role.ENDING,
}
# A rule that would excuse lines as common as these is too broad to be meant.
_EVERYDAY_FAILURES = (
    "src/main.c:1:1: error: expected ';' before '}' token",
    "FAILED tests/test_main.py::test_main - AssertionError: assert 1 == 2",
    "Traceback (most recent call last):",
    "make: *** [all] Error 1",
    "Process completed with exit code 1.",
    "ERROR: Job failed: exit code 1",
)


def problems(rule: CustomRule) -> list[str]:
    """Why the rule is refused; empty if it is fine."""
    if rule.verdict not in _ROLES:
        return [f"the verdict must be one of: {', '.join(_ROLES)}"]
    found = [f"the id {rule.id!r} belongs to a built-in rule" for other in built_in().rules if other.id == rule.id]
    if rule.category not in CATEGORIES[rule.verdict]:
        found.append(f"the category of a {rule.verdict} rule must be one of: {', '.join(CATEGORIES[rule.verdict])}")
    if problem := _pattern_problem(rule.pattern):
        return [*found, problem]
    checked = as_rule(rule)
    everyday = [text for text in _EVERYDAY_FAILURES if rule.verdict is not Verdict.CODE and checked.matches(text)]
    found += [f"the pattern is too broad, as it matches an everyday failure: {text}" for text in everyday[:1]]
    return found + checked.failed_examples()


@lru_cache(maxsize=64)
def compiled(rules: tuple[CustomRule, ...]) -> Matcher | None:
    """A matcher for those of the rules that are not refused."""
    accepted = [as_rule(rule) for rule in rules[:MAX_RULES] if not problems(rule)]
    return Matcher.compile(accepted) if accepted else None


def as_rule(rule: CustomRule) -> Rule:
    return Rule(
        rule.id,
        _ROLES[rule.verdict],
        (rule.pattern,),
        rule.verdict,
        rule.category,
        rule.summary,
        weight=10,
        examples=rule.examples,
        counterexamples=rule.counterexamples,
    )


def _pattern_problem(pattern: str) -> str | None:
    if len(pattern) > MAX_PATTERN_LENGTH:
        return f"the pattern is longer than {MAX_PATTERN_LENGTH} characters"
    options = re2.Options()
    options.log_errors = False
    options.max_mem = 1 << 20
    try:
        size = re2.compile(pattern.encode(), options).programsize
    except UnicodeEncodeError:
        return "the pattern is not valid Unicode"
    except re2.error as error:
        return f"the pattern is not valid RE2: {shown(error.args[0].decode(errors='replace'))}"
    if size > MAX_PROGRAM_SIZE:
        return f"the pattern is too large: it compiles to {size} steps, and the limit is {MAX_PROGRAM_SIZE}"
    if pattern.count("(") > 50:
        return "the pattern has more than 50 groups"
    literals, _ = required_literals(pattern)
    if min(len(literal.strip().encode()) for literal in literals) < MIN_LITERAL_LENGTH:
        return f"the pattern needs literal text, of {MIN_LITERAL_LENGTH} characters or more, that every match contains"
    return None
