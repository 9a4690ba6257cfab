from dataclasses import replace
from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.config import Config
from bot.features.merge_check.policy import MergeContext, Override, judge_merge, mark_blocking, mark_ignored
from bot.features.merge_check.wording import check_summary
from bot.model import END_NOT_SHOWN, GATE_RULE, State
from tests.support.records import DIAGNOSES, NOW, changing, fact, failed_tests, result, with_issue, with_past

FAILED = replace(result("unit", "code"), diagnosis=failed_tests({"a.py::race": "gone"}))
KNOWN = with_issue(FAILED)
OUTCOMES = ["passed", "skipped", "running", "code", "fault", "manual", "unread"]
LINT = result("lint", "passed")


def state(results, globs=("unit", "lint"), ignore=(), if_run=(), **context):
    config = Config(merge_check=globs, merge_check_if_run=if_run, ignore_jobs=ignore)
    verdict = judge_merge(mark_ignored(results, config), config, MergeContext(**context))
    assert check_summary(verdict)
    return verdict.state


@pytest.mark.parametrize(
    ("unit", "expected"),
    [
        (result("unit", "passed"), State.PASSED),
        (KNOWN, State.PASSED),
        (with_past(FAILED, "on_base"), State.PASSED),
        (with_past(FAILED, on_base=fact("on_base", is_trusted=False)), State.FAILED),
        (FAILED, State.FAILED),
        (with_past(changing(FAILED, "gear.py"), "cures"), State.FAILED),
        (with_past(FAILED, "others"), State.FAILED),
        (changing(FAILED, "README.md"), State.FAILED),
        (with_past(FAILED, "fixed_on_base"), State.FAILED),
        (replace(KNOWN, diagnosis=replace(FAILED.diagnosis, complete=False)), State.FAILED),
        (replace(KNOWN, diagnosis=replace(FAILED.diagnosis, why_unfinished=END_NOT_SHOWN)), State.FAILED),
        *((replace(KNOWN, diagnosis=DIAGNOSES[name]), State.FAILED) for name in ("fault", "unknown", "manual")),
        (replace(result("unit", "fail-fast"), consequence=True), State.FAILED),
        (result("unit", "skipped"), State.FAILED),
        (replace(KNOWN, provisional=True), State.RUNNING),
        *((result("unit", outcome), State.RUNNING) for outcome in ("running", "waiting", "unread")),
        (result("another", "passed"), State.RUNNING),
    ],
)
def test_only_a_pass_a_known_issue_or_the_bases_failure_passes(unit, expected):
    assert state([unit, LINT, result("docs", "code")]) is expected
    assert state([unit], override=Override("maintainer", "why")) is State.PASSED


def test_a_wildcard_waits_for_the_jobs_that_may_yet_start():
    assert state([result("lint", "passed", run_finished=False)], ["lint"]) is State.PASSED
    assert state([result("lint", "passed", run_finished=False)], ["l*"]) is State.RUNNING
    lint = result("lint", "passed", workflow="CI")
    building = result("build", "running", workflow="GPU", run="other", run_finished=False)
    assert [state([lint, building], [glob]) for glob in ("l*", "CI / l*")] == [State.RUNNING, State.PASSED]
    assert state([lint, result("GPU", "waiting", workflow="GPU", is_whole_run=True)], ["l*"]) is State.RUNNING
    assert state([lint, result("GPU", "code", workflow="GPU", is_whole_run=True)], ["l*"]) is State.FAILED
    assert state([], ["*"]) is State.RUNNING


def test_a_known_issue_waits_for_the_retest_that_it_asks_for():
    asking = with_issue(FAILED, wants_retest=True)
    assert state([asking, LINT]) is State.PASSED
    assert state([asking, LINT, result("docs", "unread")]) is State.RUNNING
    assert state([asking, LINT], rerunning={"unit"}) is State.RUNNING


@pytest.mark.parametrize(
    ("required", "optional", "expected"),
    [
        (["*"], ["deploy"], State.PASSED),
        (["lint"], ["*"], State.PASSED),
        (["deploy"], ["*"], State.FAILED),
        (["dep*"], ["*"], State.FAILED),
        (["*"], ["*"], State.FAILED),
    ],
)
def test_the_closer_glob_says_whether_a_job_may_be_skipped(required, optional, expected):
    assert state([LINT, result("deploy", "skipped", did_not_run=True)], required, if_run=optional) is expected


def test_a_job_that_was_skipped_before_another_failed_was_not_skipped_for_that():
    def skipped_at(minutes):
        skipped = result("e2e", "skipped", did_not_run=True, finished=NOW + timedelta(minutes=minutes))
        return state([result("docs", "code", finished=NOW), skipped], [], if_run=["e2e"])

    assert (skipped_at(-1), skipped_at(0)) == (State.PASSED, State.FAILED)


@given(
    st.lists(st.tuples(st.sampled_from(OUTCOMES), st.sampled_from(["push", "pull_request"])), max_size=4), st.randoms()
)
def test_a_required_job_passes_only_if_it_passed_somewhere_and_whatever_the_order(outcomes, random):
    results = [
        result("unit", outcome, id=str(number), pipeline="ci.yml", event=event, did_not_run=outcome == "skipped")
        for number, (outcome, event) in enumerate(outcomes)
    ]
    found, seen = state(results, ["unit"]), {outcome for outcome, _ in outcomes}
    assert found is not State.PASSED or ("passed" in seen and seen <= {"passed", "skipped", "manual"})
    random.shuffle(results)
    assert state(results, ["unit"]) is found


def test_ignoring_a_job_never_leaves_the_check_with_nothing_to_require():
    assert state([FAILED, LINT], ["*"], ignore=["unit"]) is State.PASSED
    assert state([FAILED, LINT], ["unit"], ignore=["u*"]) is State.FAILED
    assert state([FAILED, LINT], ["u*"], ignore=["unit"]) is State.RUNNING


def test_a_gate_stands_for_its_whole_run():
    gate = result("all-green", "unknown")
    gate = replace(gate, consequence=True, diagnosis=replace(gate.diagnosis, rule=GATE_RULE))
    assert state([KNOWN, LINT, gate], ["all-green"]) is State.PASSED
    assert state([FAILED, LINT, gate], ["all-green"]) is State.FAILED
    assert state([KNOWN, result("deploy", "skipped", did_not_run=True), gate], ["all-green"]) is State.FAILED


def test_a_failure_blocks_if_its_job_is_required_or_fails_a_required_merge_check():
    results, config = [KNOWN, result("lint", "code"), result("docs", "code")], Config(merge_check=("unit", "lint"))
    for required, blocking in (({"unit"}, ["unit"]), ({"ci-triage"}, ["lint"]), (set(), [])):
        assert [each.job.name for each in mark_blocking(results, required, config) if each.blocks_merge] == blocking
