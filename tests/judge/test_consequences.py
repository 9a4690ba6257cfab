from dataclasses import replace
from datetime import timedelta

import pytest

from bot.judge.consequences import mark_consequences
from bot.model import GATE_RULE
from tests.support.records import DIAGNOSES, NOW, result

ROOT = result("linux", "code", finished=NOW)


def gate(name="ci-success", outcome="unknown", seconds=3, ends=10, **job):
    finished = NOW + timedelta(seconds=ends)
    return result(name, outcome, started=finished - timedelta(seconds=seconds), finished=finished, **job)


@pytest.mark.parametrize(
    ("other", "candidate", "is_consequence"),
    [
        (ROOT, gate(), True),
        (ROOT, replace(gate("merge"), diagnosis=replace(DIAGNOSES["unknown"], rule=GATE_RULE)), True),
        (ROOT, result("mac", "fail-fast"), True),
        (ROOT, gate("smoke"), False),
        (ROOT, gate("license-gate"), False),
        (ROOT, gate(outcome="code"), False),
        (ROOT, gate(seconds=600), False),
        (ROOT, gate(ends=-10), False),
        (ROOT, gate(run="another"), False),
        (result("linux", "passed"), gate(), False),
        (gate("all-green"), gate(), False),
        (result("linux", "passed"), result("mac", "fail-fast"), False),
    ],
)
def test_only_what_follows_from_another_failure_is_a_consequence(other, candidate, is_consequence):
    first, second = mark_consequences([other, candidate])
    assert (first.consequence, second.consequence) == (False, is_consequence)
