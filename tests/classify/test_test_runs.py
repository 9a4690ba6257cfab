from hypothesis import given
from hypothesis import strategies as st

from bot.classify.test_runs import Outcome, TestRun, merge

NAMES, OUTCOMES = st.sampled_from("abc"), st.sampled_from(Outcome)
RUNS = st.lists(st.builds(TestRun, NAMES, OUTCOMES, st.sampled_from([None, 1, 2])), max_size=12)


def failed(runs):
    return {test.name for test in merge(runs).failed}


@given(RUNS)
def test_a_failure_is_undone_only_by_a_later_pass_in_its_own_suite(runs):
    for index, run in enumerate(runs):
        if run.outcome is Outcome.FAILED and run.name not in failed(runs):
            later = [other.outcome for other in runs[index:] if (other.suite, other.name) == (run.suite, run.name)]
            assert run.suite is not None
            assert later[-1] in (Outcome.PASSED, Outcome.FLAKY)
            assert run.name in merge(runs).flaky


@given(RUNS)
def test_only_a_test_with_a_failed_run_is_blamed_and_it_is_nothing_else(runs):
    results = merge(runs)
    assert failed(runs) <= {run.name for run in runs if run.outcome is Outcome.FAILED}
    assert failed(runs).isdisjoint([*results.flaky, *(test.name for test in results.allowed)])
    assert results.complete or results.failed


@given(RUNS)
def test_suites_do_not_affect_each_other(runs):
    apart = [failed([run for run in runs if run.suite == suite]) for suite in (None, 1, 2)]
    assert failed(runs) == set().union(*apart)


@given(st.lists(st.builds(TestRun, NAMES, st.sampled_from([Outcome.PASSED, Outcome.FAILED]))))
def test_without_an_order_a_name_that_both_failed_and_passed_is_in_doubt(runs):
    failures, passes = ({run.name for run in runs if run.outcome is kind} for kind in (Outcome.FAILED, Outcome.PASSED))
    assert (failed(runs), merge(runs).complete) == (failures, failures.isdisjoint(passes))
