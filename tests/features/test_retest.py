from dataclasses import replace
from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.config import Config
from bot.features.commands.policy import Request, RequestState
from bot.features.retest.policy import MOST_IN_TURN, Restraint, Situation, also_rerun, plan_retests
from bot.features.retest.reruns import PATIENCE, RerunState, settle
from bot.judge.consequences import mark_consequences
from bot.model import RerunScope, Verdict
from tests.support.records import DIAGNOSES, NOW, changing, result, with_past

EAGER = Config(auto_retest=True)
MANUAL = Config()


def run_of(*outcomes, **job):
    return mark_consequences([result(f"job{index}", outcome, **job) for index, outcome in enumerate(outcomes)])


def asking(*scopes):
    return [Request("request", "maintainer", NOW, scopes, state=RequestState.WAITING)]


def plan(results, requests=(), config=MANUAL, reruns=(), now=NOW):
    return plan_retests(Situation(results, reruns, now), requests, config)


def ordered(planned):
    return [[job.name for job in order.jobs] for order in planned.orders]


def carried_out(planned, state=RerunState.STARTED):
    return [replace(rerun, state=state) for order in planned.orders for rerun in order.reruns(NOW)]


@pytest.mark.parametrize(
    ("outcomes", "rerun_scope", "expected"),
    [
        (["fault", "fault", "passed"], RerunScope.ONE_OR_ALL, [["job0", "job1"]]),
        (["fault", "fail-fast"], RerunScope.ALL, [["job0", "job1"]]),
        (["code", "fault"], RerunScope.ONE_OR_ALL, [["job1"]]),
        (["manual", "fault"], RerunScope.ONE_OR_ALL, [["job1"]]),
        (["code", "fault", "fault"], RerunScope.ONE_OR_ALL, []),
        (["code", "fault", "fault"], RerunScope.ANY, [["job1", "job2"]]),
        (["unknown", "fault"], RerunScope.ALL, []),
        (["unread", "fault"], RerunScope.ANY, []),
        (["waiting", "fault"], RerunScope.ANY, []),
        (["code", "unknown", "fail-fast"], RerunScope.ANY, []),
    ],
)
def test_automatic_reruns(outcomes, rerun_scope, expected):
    assert ordered(plan(run_of(*outcomes, rerun_scope=rerun_scope), config=EAGER)) == expected


runs = st.builds(
    lambda outcomes, rerun_scope, finished: run_of(*outcomes, rerun_scope=rerun_scope, run_finished=finished),
    st.lists(st.sampled_from([*DIAGNOSES, "passed", "waiting"]), max_size=6),
    st.sampled_from(RerunScope),
    st.booleans(),
)


@given(runs)
def test_no_real_failure_is_rerun_unasked(results):
    by_id = {each.job.id: each for each in results}
    for order in plan(results, config=EAGER).orders:
        assert all(by_id[job.id].verdict is Verdict.INFRASTRUCTURE or by_id[job.id].consequence for job in order.jobs)
    assert not plan(results).orders


@given(runs, st.sampled_from(["", "infra", "job1"]), st.booleans())
def test_a_job_that_always_fails_causes_no_loop(results, scope, is_eager):
    requests, reruns = asking(scope), []
    for attempt in range(8):
        again = [replace(each, job=replace(each.job, id=f"{each.job.name}/{attempt}")) for each in results]
        planned = plan(again, requests, Config(auto_retest=is_eager), reruns)
        reruns += carried_out(planned)
    assert len(reruns) == len({(rerun.request, rerun.job_key) for rerun in reruns})


def test_the_automatic_budget_can_be_raised():
    reruns = carried_out(plan(run_of("fault"), config=EAGER))
    again = [result("job0", "fault", id="second")]
    assert plan(again, config=EAGER, reruns=reruns).restrained.keys() == {Restraint.SPENT}
    assert ordered(plan(again, config=Config(auto_retest=True, auto_retest_limit=2), reruns=reruns)) == [["job0"]]


def test_a_new_name_gives_a_job_no_new_budget():
    reruns = carried_out(plan(run_of("fault"), config=EAGER))
    renamed = result("job0 (attempt 2)", "fault")
    assert plan([renamed], config=EAGER, reruns=reruns).restrained.keys() == {Restraint.SPENT}
    sibling = result("job0", "passed", id="second")
    assert ordered(plan([sibling, renamed], config=EAGER, reruns=reruns)) == [["job0 (attempt 2)"]]


def test_two_requests_share_one_rerun():
    requests = [*asking("job0"), replace(asking("job1")[0], id="other")]
    results = run_of("code", "code")
    planned = plan(results, requests)
    assert ordered(planned) == [["job0", "job1"]]
    assert set(plan(results, requests, reruns=carried_out(planned)).states.values()) == {RequestState.DONE}


def test_a_request_reruns_finished_runs_and_waits_for_the_rest():
    results = [result("a", "code", run="1"), result("b", "code", run="2", run_finished=False)]
    planned = plan(results, asking(""))
    assert (ordered(planned), [job.name for job in planned.postponed]) == ([["a"]], ["b"])
    later = [result("a", "code", run="1", id="a2"), result("b", "code", run="2")]
    assert ordered(plan(later, asking(""), reruns=carried_out(planned))) == [["b"]]


@pytest.mark.parametrize(
    ("outcomes", "scope", "state"),
    [
        (["passed"], "", RequestState.EMPTY),
        (["code"], "infra", RequestState.EMPTY),
        (["passed", "code"], "job0", RequestState.EMPTY),
        (["code"], "solaris", RequestState.UNKNOWN_NAME),
        (["running"], "", RequestState.WAITING),
        (["unread"], "", RequestState.WAITING),  # its log may show that a rerun would be an approval
    ],
)
def test_requests_that_order_nothing(outcomes, scope, state):
    planned = plan(run_of(*outcomes), asking(scope))
    assert (planned.orders, planned.states) == ([], {"request": state})


def test_a_request_lapses_after_a_day():
    planned = plan(run_of("code"), asking(""), now=NOW + timedelta(hours=25))
    assert (planned.orders, planned.states) == ([], {"request": RequestState.LAPSED})


def test_a_request_stays_open_until_its_rerun_is_confirmed():
    results = run_of("code")
    planned = plan(results, asking(""), reruns=carried_out(plan(results, asking("")), RerunState.SENDING))
    assert (planned.orders, planned.states) == ([], {"request": RequestState.WAITING})


@pytest.mark.parametrize(
    ("job", "repeatable", "state"),
    [
        ({"id": "next attempt"}, False, RerunState.STARTED),
        ({"run_finished": False}, True, RerunState.STARTED),
        ({}, True, RerunState.DEFERRED),
        ({}, False, RerunState.UNCONFIRMED),
    ],
)
def test_an_interrupted_rerun_is_repeated_only_where_that_is_safe(job, repeatable, state):
    (rerun,) = carried_out(plan(run_of("code"), asking("")), RerunState.SENDING)
    assert settle(replace(rerun, repeatable=repeatable), [result("job0", "code", **job).job], NOW).state is state


def test_a_deferred_rerun_is_given_up_in_the_end():
    (rerun,) = carried_out(plan(run_of("code"), asking("")), RerunState.DEFERRED)
    assert settle(rerun, [], NOW + PATIENCE * 2).state is RerunState.REFUSED


def test_a_rerun_that_is_a_new_run_is_not_rerun_for_the_same_request():
    waiting = result("b", "code", run="unfinished", run_finished=False)
    reruns = carried_out(plan([result("a", "code"), waiting], asking("")))
    assert ordered(plan([result("a", "code", id="a2", run="new"), waiting], asking(""), reruns=reruns)) == []


def test_a_few_faults_are_rerun_one_after_another_and_many_with_the_rest():
    requests, reruns, orders = asking("infra"), [], []
    for attempt in range(4):
        results = run_of("code", "fault", "fault")
        results = [replace(each, job=replace(each.job, id=f"{each.job.id}/{attempt}")) for each in results]
        orders += ordered(planned := plan(results, requests, reruns=reruns))
        reruns += carried_out(planned)
        assert not plan(results, requests, reruns=reruns).orders
    assert (orders, planned.states) == ([["job1"], ["job2"]], {"request": RequestState.DONE})
    assert also_rerun(results, [each.job for each in results[1:]]) == []
    for many in (run_of("code", *["fault"] * (MOST_IN_TURN + 1)), run_of("code", "fault", rerun_scope=RerunScope.ALL)):
        assert also_rerun(many, [each.job for each in many[1:]]) == [many[0].job]


@pytest.mark.parametrize(
    ("outcome", "job", "state", "orders"),
    [
        ("running", {"attempt": 2}, RequestState.UNDER_WAY, []),
        ("fault", {"attempt": 2, "finished": NOW + timedelta(seconds=1)}, RequestState.UNDER_WAY, []),
        ("fault", {"attempt": 2, "finished": NOW}, RequestState.WAITING, [["a"]]),
        ("fault", {"finished": NOW + timedelta(seconds=1)}, RequestState.WAITING, [["a"]]),
        ("fault", {"attempt": 2, "copied": True, "finished": NOW + timedelta(1)}, RequestState.WAITING, [["a"]]),
    ],
)
def test_a_rerun_that_was_under_way_answers_the_request(outcome, job, state, orders):
    planned = plan([result("a", outcome, **job)], asking(""))
    assert (planned.states, ordered(planned)) == ({"request": state}, orders)


@pytest.mark.parametrize(
    ("scope", "expected"),
    [
        ("linux, mac", {"linux", "mac (arm, 14)"}),
        ("linux and mac (arm, 14)", {"linux", "mac (arm, 14)"}),
        ("lint, then docs", {"lint, then docs"}),
        ("ci / t (pull_request)", {"t"}),
        ("ci / li", {"linux", "lint, then docs"}),
        ("flaky", {"linux"}),
    ],
)
def test_names_as_people_type_them(scope, expected):
    names = ["linux", "mac (arm, 14)", "lint, then docs", "docs", "t"]
    results = [result(name, "code", workflow="CI", event="pull_request", run=name) for name in names]
    results[0] = with_past(changing(results[0], "gear.py"), "cures")
    assert {name for order in ordered(plan(results, asking(scope))) for name in order} == expected


@pytest.mark.parametrize(
    ("other", "rerun_scope", "expected"),
    [
        ("code", RerunScope.ANY, [["own"]]),
        ("code", RerunScope.ONE_OR_ALL, [["own"]]),
        ("code", RerunScope.ALL, []),
        ("passed", RerunScope.ALL, []),
    ],
)
def test_someone_without_access_reruns_only_what_their_pull_request_started(other, rerun_scope, expected):
    results = [result("own", "code"), result("deploy", other, started_by_pull=False)]
    results = [replace(each, job=replace(each.job, rerun_scope=rerun_scope)) for each in results]
    assert ordered(plan(results, [replace(asking("")[0], budgeted=True)])) == expected
    assert ordered(plan(results, asking("")))


def test_an_unsure_fault_and_a_draft_are_not_rerun_automatically():
    (fault,) = run_of("fault")
    unsure = replace(fault, diagnosis=replace(fault.diagnosis, confidence=0.7))
    for situation, restraint in (
        (Situation([unsure], [], NOW), Restraint.UNSURE),
        (Situation([fault], [], NOW, is_draft=True), Restraint.DRAFT),
    ):
        planned = plan_retests(situation, [], EAGER)
        assert (planned.orders, planned.restrained) == ([], {restraint: [fault.job]})
        assert plan_retests(situation, asking("infra"), EAGER).orders


def test_an_ignored_job_neither_stops_nor_starts_an_automatic_rerun():
    ignored, *faults = run_of("code", "fault", "fault")
    assert ordered(plan([replace(ignored, ignored=True), *faults], config=EAGER)) == [["job0", "job1", "job2"]]
    assert ordered(plan([replace(ignored, ignored=True), faults[0]], config=EAGER)) == [["job1"]]
    assert ordered(plan([replace(faults[0], ignored=True)], config=EAGER)) == []


def test_a_run_that_is_rerun_as_a_whole_has_one_budget_whichever_job_fails():
    reruns = carried_out(plan([result("a", "fault", rerun_scope=RerunScope.ALL)], config=EAGER))
    planned = plan([result("b", "fault", rerun_scope=RerunScope.ALL)], config=EAGER, reruns=reruns)
    assert (planned.orders, planned.restrained.keys()) == ([], {Restraint.SPENT})
