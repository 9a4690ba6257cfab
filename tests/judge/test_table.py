"""Each row of the table, their order, and what no evidence may do."""

import re
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.judge.changes import ChangedFiles
from bot.judge.evidence import Change, Correction, Evidence, KnownFailure, Past, Siblings
from bot.judge.table import TABLE, Blame, Ground, judge
from bot.model import ACCESS_RULE, BILLING_RULE, ChangeLink, Diagnosis, Finding, Location, Name, Opinion, Verdict
from tests.support.records import DIAGNOSES, fact, failed_tests

TEST = failed_tests({"tests/test_pool.py::test_race": "assert 1 == 2"})
COMPILE = replace(DIAGNOSES["code"], location=Location("src/gear.c", 3), findings=(Finding("c", path="src/gear.c"),))
NETWORK = Diagnosis(Verdict.INFRASTRUCTURE, "network", "No route", signature="n", in_doubt=True)
DEPENDENCY = Diagnosis(Verdict.CODE, "dependency", "No such package", confidence=0.95)
VAGUE = Diagnosis(Verdict.CODE, "other", "Error", confidence=0.7, in_doubt=True)
UNKNOWN, TIMEOUT = DIAGNOSES["unknown"], Diagnosis(Verdict.UNKNOWN, "timeout", "Timed out")
EDITED = replace(NETWORK, change_link=ChangeLink.EDITED_STEP)
FAULT_OPINION = Opinion(Verdict.INFRASTRUCTURE, "network", 0.9, "The host is down.")
ISSUE = KnownFailure(Name("#12"))


def evidence(*topics, files=("src/cart.py",), is_fork=False, is_repeat=False, is_trusted=True, **fields):
    past = Past(**{topic: fact(topic, is_trusted=is_trusted) for topic in topics}, is_repeat=is_repeat)
    return Evidence(change=Change(files and ChangedFiles(files), is_fork=is_fork), past=past, **fields)


def called(verdict):
    return Correction("cause", verdict, "maintainer", 7)


CASES = [
    (replace(UNKNOWN, rule=ACCESS_RULE), evidence("others", is_fork=True), "no-access", "unknown"),
    (replace(UNKNOWN, rule=ACCESS_RULE), evidence(), "log-alone", "unknown"),
    (replace(NETWORK, change_link=ChangeLink.ADDED), evidence("outage", known=ISSUE), "added", "code"),
    (TEST, evidence("on_base", known=ISSUE), "known", "code"),
    (TEST, evidence("on_base", correction=called(Verdict.INFRASTRUCTURE)), "corrected", "infrastructure"),
    (NETWORK, evidence("outage", correction=called(Verdict.CODE)), "corrected", "code"),
    (NETWORK, evidence("lone_fault", correction=called(Verdict.INFRASTRUCTURE)), "log-alone", "infrastructure"),
    (TEST, evidence("on_base", "cures", correction=called(Verdict.CODE)), "on-base", "code"),
    (TEST, evidence("fixed_on_base"), "fixed-on-base", "code"),
    (EDITED, evidence("others", is_trusted=False), "edited-step", "code"),
    (EDITED, evidence("others"), "shared", "infrastructure"),
    (replace(NETWORK, rule=BILLING_RULE), evidence("outage"), "unpaid", "infrastructure"),
    (NETWORK, evidence("lone_fault", "outage"), "lone-fault", "unknown"),
    (NETWORK, evidence("lasting_fault", "others"), "lasting-fault", "unknown"),
    (NETWORK, evidence("outage", "machine"), "outage", "infrastructure"),
    (NETWORK, evidence("lone_fault", "lasting_fault", "machine"), "machine", "infrastructure"),
    (TIMEOUT, evidence("machine"), "machine", "unknown"),
    (TEST, evidence("cures", "others", files=["tests/test_pool.py"]), "changed-file", "code"),
    (COMPILE, evidence(files=["src/gear.c"]), "changed-file", "code"),
    (UNKNOWN, evidence("cures"), "cured", "infrastructure"),
    (VAGUE, evidence("cures"), "cured", "infrastructure"),
    (DEPENDENCY, evidence("cures", is_trusted=False), "flaky", "code"),
    (DEPENDENCY, evidence("cures"), "cured", "infrastructure"),
    (TEST, evidence("cures", siblings=Siblings(all_fail_alike=True)), "every-time", "code"),
    (TEST, evidence(files=["docs/testing.md", "mkdocs.yml"]), "documents-only", "code"),
    (UNKNOWN, evidence("cures", is_repeat=True), "log-alone", "unknown"),
    (TEST, evidence("cures", "others"), "flaky", "code"),
    (COMPILE, evidence("cures"), "flaky", "code"),
    (TIMEOUT, evidence("cures"), "flaky", "unknown"),
    (TEST, evidence("cures", files=["backend/tests/test_pool.py"]), "log-alone", "code"),
    (TEST, evidence("cures", files=None), "log-alone", "code"),
    (TEST, evidence("cures", "others", is_repeat=True), "shared", "code"),
    (replace(UNKNOWN, opinion=FAULT_OPINION), evidence(), "opinion", "infrastructure"),
    (replace(UNKNOWN, opinion=replace(FAULT_OPINION, confidence=0.5)), evidence(), "log-alone", "unknown"),
    (TEST, evidence(files=["docs/a.png", "README.md"], is_repeat=True), "documents-only", "code"),
    (TEST, evidence(files=["docs/a.md"], job_name="build-docs"), "log-alone", "code"),
    (TEST, evidence(files=["tests/cases/table.md"]), "log-alone", "code"),
    (TEST, evidence(files=["docs/a.md", "requirements.txt"]), "log-alone", "code"),
    (replace(COMPILE, category="lint"), evidence(files=["docs/a.md"]), "log-alone", "code"),
    (TEST, evidence(is_repeat=True), "every-time", "code"),
    (TEST, evidence(siblings=Siblings(all_fail_alike=True)), "every-time", "code"),
]


@pytest.mark.parametrize(("reading", "given_evidence", "ground", "verdict"), CASES)
def test_the_first_row_that_holds_decides(reading, given_evidence, ground, verdict):
    judgement = judge(reading, given_evidence)
    assert (judgement.ground, judgement.verdict) == (ground, verdict)
    assert judgement.reason.text or ground == "log-alone"


def test_the_cases_reach_every_row():
    assert {ground for _, _, ground, _ in CASES} == {row.ground for row in TABLE} == set(Ground)


def test_the_manual_prints_the_table():
    manual = (Path(__file__).parents[2] / "docs/history.md").read_text(encoding="utf-8")
    printed = re.findall(
        r"(?m)^\| `([\w-]+)` \| .+ \| (.+) \| (.+) \|$", manual.partition("\n## The table")[2].partition("\n## ")[0]
    )
    assert printed == [
        (row.ground, f"`{row.verdict}`" if row.verdict else "As given", (row.blame or "by the verdict").capitalize())
        for row in TABLE
    ]


@pytest.mark.parametrize(
    ("reading", "given_evidence", "why"),
    [
        (TEST, evidence(), None),
        (TEST, evidence(files=["tests/test_pool.py"]), None),
        (TEST, evidence(is_repeat=True), "twice in a row"),
        (TEST, evidence(siblings=Siblings(all_fail_alike=True)), "every job of the matrix"),
        (VAGUE, evidence(), None),
        (COMPILE, evidence(), "the same source"),
        (replace(COMPILE, confidence=0.6), evidence(), None),
        (COMPILE, evidence("cures"), None),
        (COMPILE, evidence("others"), None),
        (TEST, evidence("cures", is_repeat=True), None),
    ],
)
def test_a_retest_is_futile_only_for_a_reason(reading, given_evidence, why):
    found = judge(reading, given_evidence).why_futile
    assert why in found if why else found is None


@pytest.mark.parametrize(
    ("reading", "topics", "is_sure"),
    [
        (TEST, ["cures"], False),
        (UNKNOWN, ["cures"], False),
        (NETWORK, ["others"], True),
        (NETWORK, ["machine", "lone_fault"], False),
    ],
)
def test_forks_alone_neither_earn_nor_prevent_an_automatic_rerun(reading, topics, is_sure):
    judgement = judge(reading, evidence(*topics, is_trusted=False))
    assert (judgement.blame, judgement.is_sure) == (Blame.ELSEWHERE, is_sure)
    assert judge(reading, evidence(*topics)).is_sure


@given(
    st.sampled_from([TEST, COMPILE]),
    st.sets(st.sampled_from(["on_base", "fixed_on_base", "others", "cures"])),
    st.sampled_from([None, ("README.md",), ("src/gear.c",)]),
    st.sampled_from([None, FAULT_OPINION]),
    st.booleans(),
)
def test_only_a_maintainer_turns_a_failed_test_or_a_diagnostic_into_a_fault(reading, topics, files, opinion, is_repeat):
    judgement = judge(replace(reading, opinion=opinion), evidence(*topics, files=files, is_repeat=is_repeat))
    assert judgement.verdict is Verdict.CODE


def test_a_known_issue_lends_no_trust_to_a_forks_flake():
    judgement = judge(TEST, evidence("cures", is_trusted=False, known=ISSUE))
    assert (judgement.is_flaky, judgement.is_sure) == (True, False)
