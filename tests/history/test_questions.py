"""The edges of history's decisions. The end-to-end tests play each case through."""

from dataclasses import replace
from datetime import timedelta

import pytest
import sqlalchemy as sa

from bot.config import Config
from bot.features.retest.policy import Restraint, Situation, plan_retests
from bot.features.retest.reruns import AUTOMATIC, Rerun, RerunState
from bot.history.lookup import History
from bot.history.next_results import follow_up
from bot.history.questions.base import compare
from bot.history.questions.machines import find_sickness
from bot.history.questions.outages import find_outage
from bot.history.recording import with_pasts
from bot.history.records import NextResult, Origin, Pass, Sighting, sighting_of
from bot.history.store import passes, sightings
from bot.judge.table import Ground
from bot.model import Finding, RerunScope, Verdict
from bot.store import pulls
from bot.store.tables import metadata
from tests.support.records import NOW, result, with_past


def ago(minutes):
    return NOW - timedelta(minutes=minutes)


def failure(minutes=0, **fields):
    moment = ago(minutes)
    plain = Sighting(f"sha{minutes}", f"id{minutes}", "CI", "", "unit", "", moment, moment, moment, complete=True)
    return replace(plain, **fields)


def failing(*tests, **fields):
    findings = tuple(Finding(test, test) for test in tests)
    return failure(**{"verdict": Verdict.CODE, "category": "test", "signature": "s", "findings": findings} | fields)


def fault(minutes, pull, category="network", **fields):
    plain = failure(minutes, pull=pull, verdict=Verdict.INFRASTRUCTURE, category=category, signature=category)
    return replace(plain, job_id=f"id{minutes}-{pull}", **fields)


def passing(minutes, **fields):
    return Pass("other", "unit", ago(minutes), ago(minutes), **fields)


def stored(failures, passed=()):
    connection = sa.create_engine("sqlite://").connect()
    metadata.create_all(connection)
    sightings.add(connection, 1, failures)
    passes.add(connection, 1, passed)
    for number in {sighting.pull for sighting in failures} - {None}:
        pulls.update(connection, (1, number), base="main")
    return connection


def past(*own, others=(), passed=()):
    """Return what the history says of the last of a pull request's failures."""
    with stored([*own, *others], passed) as connection:
        return History(connection, 1, NOW, own).past(own[-1], "main", own)


FIXED = {"next_result": NextResult.GONE, "next_sha": "fix", "next_at": ago(30)}


@pytest.mark.parametrize(
    ("mine", "theirs", "answer"),
    [
        (failing("a"), [failing("a", "b")], "on-base"),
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
        (failing("a", minutes=40), [failing("a", minutes=50, **FIXED)], "fixed-on-base"),
        (failing("a", minutes=20), [failing("a", minutes=50, **FIXED)], None),
        (failing("a", minutes=40), [failing("a", sha="fix", **FIXED)], None),  # it passed the next night
        (fault(0, 1), [fault(5, None)], None),
    ],
)
def test_what_the_base_excuses(mine, theirs, answer):
    found = compare(mine, mine.began, theirs)
    assert found.topics & {"on-base", "fixed-on-base"} == {answer} - {None}


def test_a_flaky_test_has_to_fail_twice_on_the_base_and_thrice_for_the_check():
    once, twice = [failing("a", minutes=9)], [failing("a", minutes=9), failing("a", minutes=5)]
    assert compare(failing("a"), NOW, once, is_flaky=True).on_base is None
    assert compare(failing("a"), NOW, twice, is_flaky=True).on_base.is_trusted is False
    assert compare(failing("a"), NOW, [*twice, failing("a")], is_flaky=True).on_base.is_trusted


def test_namesakes_are_not_compared_with_the_base():
    one, other = result("unit", "code"), result("unit", "passed", id="other")
    with stored([sighting_of(one, Origin("base", branch="main"), NOW)]) as connection:
        for results, is_on_base in ([one], True), ([one, other], False):
            found = with_pasts(connection, 1, Origin("head", 1), "main", results, NOW)
            assert bool(found[0].evidence.past.on_base) is is_on_base


@pytest.mark.parametrize("others", [1, 6])
def test_a_private_log_lends_no_name_to_a_note(others):
    assert "secret" not in repr(compare(failing("a", "secret", quotable=False), NOW, [failing("a")]).near_base.text)
    earlier = [fault(n, n, "disk", host="elm") for n in range(others + 1, 1, -1)]
    assert "elm" not in repr(past(fault(0, 1, "disk", host="elm", quotable=False), others=earlier).machine.text)


@pytest.mark.parametrize(
    ("tests", "fields", "is_flake"),
    [
        ("a", {}, True),
        ("ab", {"signature": "both"}, True),
        ("abcdefghijk", {}, False),
        ("a", {"ground": Ground.ON_BASE}, False),
        ("a", {"next_result": NextResult.GONE}, False),
        ("a", {"pull": 1}, False),
        ("a", {"complete": False}, False),
    ],
)
def test_what_is_a_flake(tests, fields, is_flake):
    earlier = failing(*tests, **{"minutes": 90, "pull": 2, "next_result": NextResult.PASSED} | fields)
    assert bool(past(failing("a", pull=1), others=[earlier]).cures) is is_flake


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
    earlier = sighting_of(result("unit", "code", finished=ago(10)), Origin("head", 1), NOW)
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
    found = past(*own, others=others, passed=[passing(5)])
    assert found.outage
    assert (
        with_past(result("unit", "fault"), outage=found.outage, lone_fault=found.lone_fault).verdict is Verdict.UNKNOWN
    )


def held(count, rerun_scope=RerunScope.ONE_OR_ALL):
    faults = [result(f"job{n}", "fault", rerun_scope=rerun_scope) for n in range(count)]
    return [with_past(job, "outage", is_probe=n == 1) for n, job in enumerate(faults)]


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
        ([fault(n, 1, "disk", host="elm") for n in (20, 0)], [fault(900, 2, "disk", host="elm")], False),
        ([fault(n, 1, "disk", host="oak") for n in (20, 0)], [fault(10, 2, "disk", host="elm")], True),
    ],
)
def test_which_repeats_are_the_pull_requests_alone(own, others, is_lone):
    assert bool(past(*own, others=others, passed=[passing(5)]).lone_fault) is is_lone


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
    ],
)
def test_the_error_has_to_match_too(mine, theirs, is_same, note):
    found = compare(with_errors(*mine), NOW, [with_errors(*theirs)])
    assert bool(found.on_base) is is_same
    assert note in repr((found.on_base or found.near_base).text)


@pytest.mark.parametrize(
    ("error", "authors", "is_trusted"), [("a", "xyz", True), ("b", "xyz", None), ("a", "xyy", False)]
)
def test_a_flake_needs_the_same_error_and_is_trusted_from_three_strangers(error, authors, is_trusted):
    rerun = {"next_result": NextResult.PASSED, "trusted": False}
    earlier = [with_errors("a", minutes=n, pull=n, author=author, **rerun) for n, author in enumerate(authors, 1)]
    cures = past(with_errors(error, pull=9), others=earlier).cures
    assert (cures and cures.is_trusted) is is_trusted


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


@pytest.mark.parametrize(
    ("hosts", "note"),
    [("ab", None), ("abc", "This change may be the cause"), ("aaa", "either that machine or the change")],
)
def test_a_fault_that_every_rerun_meets_is_not_excused(hosts, note):
    found = past(*(fault(n, 1, host=host) for n, host in reversed(list(enumerate(hosts)))))
    assert note in found.lone_fault.text[-1] if note else (found.lone_fault, found.awaits_pass) == (None, True)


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
    own, others = [seen for seen in faults if seen.pull == 1], [seen for seen in faults if seen.pull != 1]
    found = past(*own, others=others, passed=[passing(60 * passed)] if passed else [])
    assert (found.lasting_fault is None) is is_excused


@pytest.mark.parametrize(
    ("record", "odds"), [("P", 2 / 3), ("PPP", 0.8), ("PF", None), ("PPPF", 2 / 3), ("PPPGG", 0.8), ("PPPGGG", None)]
)
def test_what_a_record_of_reruns_shows(record, odds):
    ends = {"P": NextResult.PASSED, "F": NextResult.FAILED, "G": NextResult.GONE}
    odd = {"verdict": Verdict.UNKNOWN, "signature": "odd"}
    reruns = [failure(n, pull=n, next_result=ends[mark], **odd) for n, mark in enumerate(record, 100)]
    cures = past(failure(pull=1, **odd), others=reruns).cures
    assert (cures and cures.confidence) == odds


@pytest.mark.parametrize(
    ("others", "passed", "is_shared"),
    [
        ([with_errors("a", minutes=10, pull=2, author="bob")], [], True),
        ([with_errors("a", minutes=10, pull=2, author="bob")], [passing(5)], False),
        ([with_errors("a", minutes=10, pull=2, author="bob")], [passing(5, seconds=600)], True),  # began before
        ([with_errors("b", minutes=10, pull=2, author="bob")], [], False),
        ([with_errors("a", minutes=40, pull=2, author="bob")], [], False),
        ([with_errors("a", minutes=10, pull=2, author="ann")], [], False),
        ([with_errors("a", minutes=n, pull=n, author="ann") for n in (3, 2)], [], True),
    ],
)
def test_when_others_meet_a_failed_test(others, passed, is_shared):
    assert bool(past(with_errors("a", pull=1, author="ann"), others=others, passed=passed).others) is is_shared


@pytest.mark.parametrize(
    ("category", "passed", "is_the_machines"),
    [
        ("disk", [], True),
        ("disk", [passing(300, host="elm")], False),
        ("network", [], False),
        ("network", [passing(300, host="oak")], True),
    ],
)
def test_when_a_fault_is_one_machines(category, passed, is_the_machines):
    found = past(fault(0, 1, category, host="elm"), others=[fault(600, 2, category, host="elm")], passed=passed)
    assert bool(found.machine) is is_the_machines


def test_a_stranger_vouches_neither_for_one_of_two_flakes_nor_for_the_odds():
    cured, stranger = {"next_result": NextResult.PASSED}, {"trusted": False, "author": "eve"}
    flakes = [
        failing("a", minutes=90, pull=2, **cured),
        *(failing("b", minutes=n, pull=n, **cured, **stranger) for n in (70, 80)),
    ]
    assert not past(failing("a", "b", pull=1), others=flakes).cures.is_trusted
    odd = {"verdict": Verdict.UNKNOWN, "signature": "odd"}
    cures = [failure(90, pull=2, **odd, **cured), *(failure(n, pull=n, **odd, **cured, **stranger) for n in (70, 80))]
    assert not past(failure(pull=1, **odd), others=cures).cures.is_trusted


def test_only_the_attempt_before_makes_a_repeat():
    attempts = [with_errors(error, minutes=9 - n, pull=1) for n, error in enumerate("abaa")]
    assert [past(*attempts[:count]).is_repeat for count in (3, 4)] == [False, True]


def test_reruns_during_an_outage_are_not_the_pull_requests_alone():
    found = past(*(fault(n, 1) for n in (110, 70, 35, 0)), others=[fault(112, 2), fault(111, 3)])
    assert (bool(found.outage), found.lone_fault) == (True, None)
