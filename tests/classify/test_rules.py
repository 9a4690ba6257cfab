import re

import pytest
import re2
from hypothesis import given
from hypothesis import strategies as st

from bot.classify.scan.hits import scan
from bot.classify.scan.matcher import built_in
from bot.classify.scan.prefilter import required_literals
from bot.classify.scan.rulebook import CONTEXT_ROLES, STEP_ROLES, read_entries
from bot.classify.scan.text import bare, pasted
from bot.model import CATEGORIES, Verdict

RULES = built_in().rules
EXAMPLES = [text for rule in RULES for text in (*rule.examples, *rule.counterexamples)]
PREFIXES = [
    "",
    "  ",
    "\t",
    "\ufeff2026-01-02T03:04:05.1234567Z ",
    "[03:04:05] ",
    "##[error]",
    "#9 1.20 ",
    "[INFO] ",
    "3>",
]


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule.id)
def test_a_rule_matches_its_examples_and_not_its_counterexamples(rule):
    assert rule.examples
    assert rule.counterexamples
    assert rule.failed_examples() == []
    texts = [text if rule.role in STEP_ROLES else bare(text) for text in rule.examples]
    assert [pattern for pattern in rule.patterns if not any(re2.search(pattern, text) for text in texts)] == []
    if rule.verdict:
        assert rule.category in CATEGORIES[rule.verdict]
        assert rule.summary


def test_ids_are_unique_and_every_category_has_a_rule():
    ids = [entry["id"] for entry in read_entries()]
    assert len(ids) == len(set(ids))
    wanted = {(verdict, category) for verdict, categories in CATEGORIES.items() for category in categories}
    assert wanted - {(rule.verdict, rule.category) for rule in RULES} == {(Verdict.UNKNOWN, "no-log")}


def without_prefilter(lines):
    patterns = [
        (rule, re2.compile("|".join(f"(?:{re.sub('[?]P<[a-z]+>', '?:', p)})" for p in rule.patterns))) for rule in RULES
    ]
    found = set()
    for number, line in enumerate(lines, 1):
        text = pasted(line)
        marked, words = text, bare(text)
        for rule, pattern in patterns:
            if rule.role not in CONTEXT_ROLES and pattern.search(marked if rule.role in STEP_ROLES else words):
                found.add((number, rule.id))
    return found


@pytest.mark.parametrize(("offset", "ending"), [(0, "\n"), (3, "\r\n"), (6, " \n")])
def test_the_prefilter_loses_no_match(offset, ending):
    lines = [PREFIXES[(index + offset) % len(PREFIXES)] + text for index, text in enumerate(EXAMPLES)]
    scanned = scan([ending.join(lines).encode()], [built_in(), built_in(near_end=True)])
    assert {(hit.line, hit.rule.id) for hit in scanned.hits} == without_prefilter(lines)


ATOMS = st.sampled_from(["a", "b", "ab", "C", r"\.", ".", r"\d", "[ab]", "[^a]", r"\Qa.\E", "^", "$", r"\b", "é"])
PATTERNS = st.recursive(
    ATOMS,
    lambda parts: (
        st.lists(parts, min_size=2, max_size=4).map("".join)
        | st.lists(parts, min_size=2, max_size=3).map(lambda options: f"(?:{'|'.join(options)})")
        | st.tuples(parts, st.sampled_from(["?", "*", "+", "{2}", "{0,2}"])).map("({0[0]}){0[1]}".format)
    ),
)


@given(PATTERNS, st.booleans(), st.lists(st.text("abC.1é ", max_size=8), min_size=30, max_size=30))
def test_every_match_holds_a_required_literal(pattern, caseless, texts):
    pattern = "(?i)" * caseless + pattern
    literals, _ = required_literals(pattern)
    for text in texts:
        if re2.search(pattern, text):
            assert any(literal in (text.lower() if caseless else text) for literal in literals)
