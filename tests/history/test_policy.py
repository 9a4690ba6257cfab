"""The edges of history's decisions. The end-to-end tests play each case through."""

from dataclasses import replace
from datetime import timedelta

import pytest

from bot.config import Config
from bot.features.retest.policy import Restraint, Situation, plan_retests
from bot.features.retest.reruns import AUTOMATIC, Rerun, RerunState
from bot.history.policy.base import compare
from bot.history.policy.flaky import earlier_flakes, flakes_of, judge_flaky
from bot.history.policy.judge import History, judge
from bot.history.policy.machines import find_sickness
from bot.history.policy.next_results import follow_up
from bot.history.policy.outages import find_outage
from bot.history.policy.reruns import lone_repeats
from bot.history.records import UNRECORDED_ERROR, Attribution, Failure, NextResult, Origin, Pass, failure_of
from bot.model import Diagnosis, Finding, RerunScope, Verdict
from tests.support.records import NOW, result


def ago(minutes):
    return NOW - timedelta(minutes=minutes)


def failure(minutes=0, **fields):
    moment = ago(minutes)
    plain = Failure(f"sha{minutes}", f"id{minutes}", "CI", "", "unit", "", moment, moment, moment, complete=True)
    return replace(plain, **fields)


def failing(*tests, **fields):
    findings = tuple(Finding(test, test) for test in tests)
    return failure(**{"verdict": Verdict.CODE, "category": "test", "signature": "s", "findings": findings} | fields)


def fault(minutes, pull, category="network", **fields):
    plain = failure(minutes, pull=pull, verdict=Verdict.INFRASTRUCTURE, category=category, signature=category)
    return replace(plain, job_id=f"id{minutes}-{pull}", **fields)


def passing(minutes):
    return Pass("other", "unit", ago(minutes), ago(minutes))


FIXED = {"next_result": NextResult.GONE, "next_sha": "fix", "next_at": ago(30)}


@pytest.mark.parametrize(
    ("mine", "theirs", "attribution"),
    [
        (failing("a"), [failing("a", "b")], Attribution.ON_BASE),
        (failing("a", "b"), [failing("a")], None),
        (failing("a", complete=False), [failing("a")], None),
        (failing("a"), [failing("a", complete=False)], None),
        (failing(signature=None), [failing(signature=None)], None),
        (failing(signature="one"), [failing(signature="another")], None),
        (failing("a", category="compile"), [failing("a")], None),
        (failing("a", name="unit (${{ matrix.os }})"), [failing("a")], None),
        (failing("a"), [failing("a"), failing("b")], None),
        (failing("a"), [failing("a"), failure()], None),  # the latest is unread
        (failing("a"), [failing("a", next_result=NextResult.PASSED)], None),
        (failing("a"), [failing("a", next_result=NextResult.VOID)], None),  # no later pass is noted on it
        (failing("a", minutes=40), [failing("a", minutes=50, **FIXED)], Attribution.FIXED),
        (failing("a", minutes=20), [failing("a", minutes=50, **FIXED)], None),
        (failing("a", minutes=40), [failing("a", sha="fix", **FIXED)], None),  # it passed the next night
        (fault(0, 1), [fault(5, None)], None),
    ],
)
def test_what_the_base_excuses(mine, theirs, attribution):
    assert compare(mine, mine.began, theirs).attribution is attribution


def test_a_flaky_test_has_to_fail_twice_on_the_base():
    once, twice = [failing("a", minutes=9)], [failing("a", minutes=9), failing("a", minutes=5)]
    assert compare(failing("a"), NOW, once, is_flaky=True).attribution is None
    assert compare(failing("a"), NOW, twice, is_flaky=True).attribution is Attribution.ON_BASE


def test_namesakes_are_not_compared_with_the_base():
    one, other = result("unit", "code"), result("unit", "passed", id="other")
    there = failure_of(one, Origin("base", branch="main"), NOW)
    history = History(NOW, base={there.identity: [there]})
    assert judge([one], Origin("head", 1), history).results[0].on_base
    assert not judge([one, other], Origin("head", 1), history).results[0].on_base


def test_a_private_log_lends_no_name_to_a_note():
    (note,) = compare(failing("a", "secret", quotable=False), NOW, [failing("a")]).notes
    assert "secret" not in repr(note)
    job = result("unit", "fault", quote_hint=("Ask the operator.",))
    job = replace(job, diagnosis=replace(job.diagnosis, host="elm"))
    sickness = find_sickness("elm", [fault(n, n, "disk", host="elm") for n in range(6, 0, -1)])
    history = History(NOW, sicknesses={"elm": sickness})
    assert sickness
    assert judge([job], Origin("head", 9), history).results[0].notes == ()


@pytest.mark.parametrize(
    ("test", "path", "changed", "is_flaky"),
    [
        ("tests/test_a.py::test_x", "/build/tests/test_a.py", ["tests/test_a.py"], False),
        ("tests/test_a.py::test_x", "tests/test_a.py", ["tests/test_b.py"], True),
        ("com.acme.GearTest.turns", None, ["src/it/com/acme/GearTest.java"], False),
        ("TestTurns", None, ["gear_test.go"], False),  # it could be in any test file
        ("TestTurns", None, ["gear.go"], True),
        ("TestTurns", None, None, False),
    ],
)
def test_a_change_to_the_tests_file_is_not_called_flaky(test, path, changed, is_flaky):
    mine = failing(pull=2, findings=(Finding("x", test, path),))
    flakes = flakes_of(replace(mine, pull=1, sha="other", next_result=NextResult.PASSED))
    assert judge_flaky(mine, earlier_flakes(mine, {"x": flakes}), [], changed)[0] is is_flaky


def test_what_is_no_flake():
    assert flakes_of(failing(*"abcdefghijk", next_result=NextResult.PASSED)) == []
    assert flakes_of(failing("a", next_result=NextResult.PASSED, attribution=Attribution.ON_BASE)) == []
    assert flakes_of(failing("a", next_result=NextResult.GONE)) == []


@pytest.mark.parametrize(
    ("sha", "outcome", "job", "next_result"),
    [
        ("head", "passed", {}, NextResult.PASSED),
        ("head", "code", {}, NextResult.FAILED),
        ("head", "code", {"copied": True}, None),
        ("head", "manual", {}, NextResult.VOID),
        ("head", "running", {}, None),
        ("head", "passed", {"finished": ago(20)}, None),
        ("head", "passed", {"event": "push"}, None),
        ("next", "passed", {}, NextResult.GONE),
    ],
)
def test_what_follows_a_failure(sha, outcome, job, next_result):
    earlier = failure_of(result("unit", "code", finished=ago(10)), Origin("head", 1), NOW)
    followed = follow_up([earlier], [result("unit", outcome, id="later", **job)], Origin(sha, 1), NOW)
    assert [each.next_result for each in followed] == [next_result] * bool(next_result)


@pytest.mark.parametrize(
    ("faults", "is_outage"),
    [
        ([fault(30, 1), fault(20, 2), fault(1, 3)], True),
        ([fault(40, 1), fault(20, 2), fault(1, 3)], False),
        ([fault(3, 1), fault(2, 1), fault(1, 2), fault(0, None)], False),
        ([fault(n, n, trusted=False) for n in (3, 2, 1)], False),
        ([*(fault(n, n, trusted=False, author="eve") for n in (3, 2, 1)), fault(0, 4)], False),
        ([*(fault(n, n, trusted=False, author=f"a{n % 2}") for n in (3, 2, 1)), fault(0, None, branch="main")], True),
        ([*(fault(300, n) for n in (3, 2, 1)), *(fault(n, 4, author="eve") for n in (200, 100, 0))], True),
        ([*(fault(300, n) for n in (3, 2, 1)), *(fault(n, 4, trusted=False) for n in (200, 100, 0))], False),
        ([fault(130 + n, n) for n in (3, 2, 1)], False),
        ([fault(9, 1, next_result=NextResult.PASSED, next_at=ago(2)), fault(8, 2), fault(7, 3), fault(1, 4)], False),
        ([fault(9, 1, next_result=NextResult.PASSED, next_at=ago(8)), fault(3, 2), fault(2, 3), fault(1, 4)], True),
    ],
)
def test_what_is_an_outage(faults, is_outage):
    assert bool(find_outage(faults, NOW)) is is_outage


def test_probes_come_at_growing_intervals():
    faults, last, pauses = [fault(0, pull) for pull in range(1, 8)], NOW, []
    for index in range(6):
        due = find_outage(faults, NOW).next_probe
        pauses.append((due - last) // timedelta(minutes=1))
        faults[index], last = replace(faults[index], probed=due, next_result=NextResult.FAILED), due
    assert pauses == [5, 10, 20, 40, 60, 60]


@pytest.mark.parametrize(("category", "minutes"), [("network", 18), ("disk", -5)])
def test_no_probe_is_spent_while_new_jobs_show_that_a_service_is_down(category, minutes):
    faults = [fault(10, pull, category) for pull in (1, 2, 3)] + [fault(2, 4, category)]
    assert find_outage(faults, NOW).next_probe == NOW + timedelta(minutes=minutes)


def test_an_outage_on_another_machine_does_not_excuse_a_repeat():
    own = [fault(n, 1, "disk", host="oak") for n in (20, 0)]
    others = [fault(10, pull, "disk", host=f"elm{pull}") for pull in (2, 3, 4)]
    again = result("unit", "fault", system="CI", finished=NOW)
    again = replace(again, diagnosis=replace(again.diagnosis, signature="disk", host="oak"))
    history = History(NOW, own, faults={"disk": [own[0], *others, own[1]]}, passes={own[0].identity: passing(5)})
    history = replace(history, outages={"disk": find_outage(history.faults["disk"], NOW)})
    assert history.outages["disk"]
    assert judge([again], Origin("sha0", 1), history).results[0].verdict is Verdict.UNKNOWN


def held(count, rerun_scope=RerunScope.ONE_OR_ALL):
    return [replace(result(f"job{n}", "fault", rerun_scope=rerun_scope), held=True, probe=n == 1) for n in range(count)]


@pytest.mark.parametrize(("results", "jobs"), [(held(3), 1), (held(3, RerunScope.ALL), 3), (held(9), 9)])
def test_a_probe_is_one_job_where_the_others_can_follow(results, jobs):
    (order,) = plan_retests(Situation(results, [], NOW), [], Config(auto_retest=True)).orders
    assert len(order.jobs) == jobs
    assert results[1].job in order.jobs


def test_a_spent_probe_does_not_strand_its_run():
    results = [result(f"job{n}", "fault") for n in range(3)]
    reruns = [Rerun("earlier", results[0].job.key, "run", AUTOMATIC, NOW, RerunState.STARTED)]
    (order,) = plan_retests(Situation(results, reruns, NOW), [], Config(auto_retest=True)).orders
    assert (order.jobs, order.whole_run) == ((results[1].job,), False)
    again = plan_retests(Situation(results, reruns + order.reruns(NOW), NOW), [], Config(auto_retest=True))
    assert (again.orders, again.restrained[Restraint.RUN_UNFINISHED]) == ([], [results[2].job])


@pytest.mark.parametrize(
    ("record", "found"),
    [("FFFF", None), ("FFFFF", (5, 5)), ("....." * 2 + "FFFFF", (5, 6)), ("F.F.F.F.F", None), ("FFFFF..", None)],
)
def test_what_is_a_sick_machine(record, found):
    jobs = [fault(-n, n, "disk", host="elm") if mark == "F" else passing(-n) for n, mark in enumerate(record)]
    sickness = find_sickness("elm", jobs)
    assert (sickness and (len(sickness.faults), sickness.jobs)) == found


def test_a_machine_is_not_blamed_for_a_fault_that_others_share():
    jobs = [fault(n, n, host="elm") for n in range(9, 3, -1)]
    assert find_sickness("elm", jobs, jobs)
    assert not find_sickness("elm", jobs, [fault(n, n, host="oak") for n in (3, 2, 1)])


@pytest.mark.parametrize(
    ("own", "others", "is_lone"),
    [
        ([fault(20, 1), fault(0, 1)], [], True),
        ([fault(0, 1)], [], False),
        ([fault(20, 1, next_result=NextResult.PASSED), fault(0, 1)], [], False),
        ([fault(20, 1), fault(0, 1)], [fault(10, 2)], False),
        ([fault(20, 1), fault(0, 1)], [fault(10, 2, trusted=False)], True),
        ([fault(20, 1, "runner"), fault(0, 1)], [], False),
        ([fault(20, 1, "runner"), fault(0, 1, "memory")], [], True),
        ([fault(n, 1, "disk", host="elm") for n in (20, 0)], [fault(10, 2, "disk", host="elm")], False),
        ([fault(n, 1, "disk", host="oak") for n in (20, 0)], [fault(10, 2, "disk", host="elm")], True),
    ],
)
def test_which_repeats_are_the_pull_requests_alone(own, others, is_lone):
    assert bool(lone_repeats(own[-1], own, own + others)) is is_lone


def with_errors(*errors, **fields):
    return failing(findings=tuple(Finding(f"t{n}", f"t{n}", error=each) for n, each in enumerate(errors)), **fields)


@pytest.mark.parametrize(
    ("mine", "theirs", "is_same", "note"),
    [
        (["a"], ["a"], True, "in the same way"),
        ([None], [None], True, "not every error could be compared"),
        (["a"], ["b"], False, "with a different error"),
        ([None], ["b"], False, "with a different error"),
        (["a", "b"], ["a", "c"], False, "has 1 of these failures too"),
        (["a"], [UNRECORDED_ERROR], False, "()"),
        ([None], [UNRECORDED_ERROR], False, "()"),
    ],
)
def test_the_error_has_to_match_too(mine, theirs, is_same, note):
    found = compare(with_errors(*mine), NOW, [with_errors(*theirs)])
    assert (found.attribution is Attribution.ON_BASE) is is_same
    assert note in repr(found.notes)


@pytest.mark.parametrize(
    ("error", "authors", "is_flaky"), [("a", "xyz", True), ("b", "xyz", False), ("a", "xyy", False)]
)
def test_a_flake_needs_the_same_error_and_more_than_two_strangers(error, authors, is_flaky):
    rerun = {"next_result": NextResult.PASSED, "trusted": False}
    earlier = [with_errors("a", minutes=n, pull=n, author=each, **rerun) for n, each in enumerate(authors, 1)]
    known = {"t0": [flake for each in earlier for flake in flakes_of(each)]}
    assert bool(earlier_flakes(with_errors(error, pull=9), known)) is is_flaky


@pytest.mark.parametrize(("hosts", "is_outage"), [("aaa", False), ("aab", False), ("abc", True), ([None] * 3, True)])
def test_a_broken_device_on_a_few_machines_is_no_outage(hosts, is_outage):
    faults = [fault(-n, n, "hardware", host=host) for n, host in enumerate(hosts)]
    assert bool(find_outage(faults, NOW)) is is_outage


@pytest.mark.parametrize(("pulls", "is_sick"), [([1, 2, 3, 4, 5], True), ([1] * 5, False)])
def test_time_outs_make_a_machine_sick_unless_one_change_has_them_all(pulls, is_sick):
    jobs = [fault(-n, pull, "timeout", host="elm", verdict=Verdict.UNKNOWN) for n, pull in enumerate(pulls)]
    assert bool(find_sickness("elm", jobs)) is is_sick


@pytest.mark.parametrize(("pulls", "is_sick"), [([1] * 20, False), ([2] + [1] * 20, True)])
def test_one_change_that_fills_the_disk_makes_no_machine_sick(pulls, is_sick):
    jobs = [fault(-n, pull, "disk", host="elm") for n, pull in enumerate(pulls)]
    assert bool(find_sickness("elm", jobs)) is is_sick


def judged(diagnosis, **history):
    """What becomes of the last failure of pull request 1."""
    mine = replace(result("unit", "fault", system="CI", finished=NOW), diagnosis=diagnosis)
    return judge([mine], Origin("sha0", 1), History(NOW, **history)).results[0]


NETWORK = Diagnosis(Verdict.INFRASTRUCTURE, "network", "No route", signature="network")


@pytest.mark.parametrize(("hosts", "is_excused"), [("ab", True), ("abc", False), ("aaa", True), ("aaaa", False)])
def test_a_fault_that_every_rerun_meets_is_not_excused(hosts, is_excused):
    own = [fault(n, 1, host=host) for n, host in reversed(list(enumerate(hosts)))]
    assert (judged(NETWORK, own=own, faults={"network": own}).verdict is Verdict.INFRASTRUCTURE) is is_excused


@pytest.mark.parametrize(
    ("hours", "pulls", "passed", "is_excused"),
    [
        ([25, 9, 0], [3, 2, 1], None, False),
        ([23, 9, 0], [3, 2, 1], None, True),
        ([25, 9, 0], [3, 2, 1], 12, True),
        ([25, 0], [2, 1], None, True),
        ([25, 0], [1, 1], None, False),
    ],
)
def test_a_fault_that_lasts_over_a_day_is_not_excused(hours, pulls, passed, is_excused):
    faults = [fault(60 * hour, pull) for hour, pull in zip(hours, pulls, strict=True)]
    passes = {faults[0].identity: passed and passing(60 * passed)}
    found = judged(NETWORK, own=[each for each in faults if each.pull == 1], faults={"network": faults}, passes=passes)
    assert (found.verdict is Verdict.INFRASTRUCTURE) is is_excused


ODD = Diagnosis(Verdict.UNKNOWN, "other", "Failed", signature="odd")


@pytest.mark.parametrize(
    ("diagnosis", "record", "attempts", "verdict", "is_flaky"),
    [
        (ODD, "PPP", 1, Verdict.INFRASTRUCTURE, False),
        (ODD, "PP", 1, Verdict.UNKNOWN, False),
        (ODD, "PPPF", 1, Verdict.UNKNOWN, False),
        (ODD, "PPPGG", 1, Verdict.INFRASTRUCTURE, False),
        (ODD, "PPPGGG", 1, Verdict.UNKNOWN, False),
        (ODD, "PPP", 2, Verdict.UNKNOWN, False),
        (replace(ODD, category="timeout"), "PPP", 1, Verdict.UNKNOWN, True),
        (replace(ODD, findings=(Finding("t", "t"),)), "PPP", 1, Verdict.UNKNOWN, False),
        (replace(ODD, verdict=Verdict.CODE, in_doubt=True), "PPP", 1, Verdict.CODE, False),
    ],
)
def test_what_a_record_of_reruns_changes(diagnosis, record, attempts, verdict, is_flaky):
    ends = {"P": NextResult.PASSED, "F": NextResult.FAILED, "G": NextResult.GONE}
    odd = {"verdict": Verdict.UNKNOWN, "signature": "odd"}
    rerun = [failure(n, pull=n, next_result=ends[mark], **odd) for n, mark in enumerate(record, 10)]
    found = judged(diagnosis, own=[failure(n, pull=1, **odd) for n in range(attempts)], unknowns={"odd": rerun})
    assert (found.verdict, found.flaky, found.on_base) == (verdict, is_flaky, False)
    assert ("passed on 3 of 3 reruns" in repr(found.notes)) is (is_flaky or verdict is Verdict.INFRASTRUCTURE)


@pytest.mark.parametrize(
    ("changes", "other", "verdict"),
    [
        ({}, fault(10, 2), Verdict.INFRASTRUCTURE),
        ({}, fault(90, 2), Verdict.CODE),
        ({}, fault(10, 2, trusted=False), Verdict.CODE),
        ({"in_doubt": False}, fault(10, 2), Verdict.CODE),
        ({"findings": (Finding("t", "t"),)}, fault(10, 2), Verdict.CODE),
    ],
)
def test_a_failure_in_an_edited_step_is_a_fault_if_others_meet_it(changes, other, verdict):
    blamed = replace(NETWORK, **{"verdict": Verdict.CODE, "category": "config", "in_doubt": True} | changes)
    assert judged(blamed, faults={"network": [other]}).verdict is verdict
