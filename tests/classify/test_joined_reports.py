"""A log and its job's test results, whether those come with the log or after it."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.classify import classify
from bot.classify.test_reports import with_test_results
from bot.model import Clues, FailedTest, TestResults

DISK = "OSError: [Errno 28] No space left on device"
OUTAGE = "requests.exceptions.ConnectionError: HTTPSConnectionPool(host='files.example.com'): Connection timed out"


def together(log, results):
    return classify([log.encode()], Clues(test_results=results))


def afterwards(log, results):
    return with_test_results(classify([log.encode()]), results)


pytestmark = pytest.mark.parametrize("join", [together, afterwards])


def logged(*names, message="assert 1 == 2"):
    return "".join(f"FAILED gear.py::{name} - {message}\n" for name in names)


def reported(*names, message="assert 1 == 2", **facts):
    return TestResults(tuple(FailedTest(f"gear.{name}", message) for name in names), **facts)


NAMES = st.lists(st.sampled_from(["a", "b", "Cog::a", "Axle::a", "p[1]", "p[-1]", "p[x.y]", "p[x y]"]), unique=True)


@given(NAMES, NAMES)
def test_every_failed_test_of_either_is_listed_once(join, in_log, in_report):
    found = join(logged(*in_log), reported(*(name.replace("::", ".") for name in in_report)))
    names = [test.replace("gear.py::", "").removeprefix("gear.").replace("::", ".") for test in found.tests]
    assert sorted(names) == sorted(name.replace("::", ".") for name in {*in_log, *in_report})


def test_a_test_that_only_the_report_has_changes_the_cause(join):
    alone, joined = join(logged("a"), reported("a")), join(logged("a"), reported("a", "b"))
    assert alone.signature == classify([logged("a").encode()]).signature != joined.signature
    assert joined.complete


@pytest.mark.parametrize(
    ("log", "results", "tests"),
    [
        pytest.param(logged("a"), reported(complete=False), 1, id="an unread report"),
        pytest.param(logged("a"), reported("a", complete=False), 1, id="a capped report"),
        pytest.param(logged("a"), reported(flaky=("gear.a",)), 1, id="the only failure passed later"),
        pytest.param(logged("a", "b"), reported("b", flaky=("gear.a",)), 1, id="one failure passed later"),
        pytest.param("=== 3 failed in 1.0s ===", reported("a", "b"), 2, id="a higher count"),
        pytest.param("run.sh: line 3: 12 Segmentation fault ./gears", reported("a"), 1, id="a crash"),
        pytest.param("tar: No space left on device", reported("a"), 1, id="a fault"),
        pytest.param(
            "", TestResults((FailedTest("a", "KeyError: 1"), FailedTest("a", "OSError: 2"))), 1, id="namesakes"
        ),
    ],
)
def test_any_doubt_leaves_the_list_incomplete(join, log, results, tests):
    found = join(log, results)
    assert (found.verdict, len(found.tests), found.complete) == ("code", tests, False)


@pytest.mark.parametrize("log", ["", "=== 1 failed in 1.0s ===", "AssertionError: 3 != 4"])
def test_a_report_can_be_the_whole_story(join, log):
    found = join(log, reported("a", message="AssertionError: 3 != 4"))
    assert (found.tests, len(found.findings), found.complete) == (("gear.a",), 1, True)


def test_a_failed_check_without_a_name_is_the_reported_test_at_its_place(join):
    failed, allowed = FailedTest("bad", "1==2", "at gear.cpp:12"), FailedTest("known", "1==2", "at gear.cpp:3")
    log = "gear.cpp:1: FAILED:\ngear.cpp:3: FAILED:\ngear.cpp:12: FAILED:"
    found = join(log, TestResults((failed,), allowed=(allowed,)))
    assert [(finding.test, finding.line) for finding in found.findings if not finding.test] == [(None, 1)]
    assert found.tests == ("bad",)


def test_a_fault_behind_the_logs_test_does_not_excuse_another_in_the_report(join):
    log = logged("a", message=DISK)
    assert join(log, reported("a", message=DISK)).category == "disk"
    found = join(log, reported("b"))
    assert (found.verdict, found.tests[-1], found.complete) == ("code", "gear.b", False)


def test_a_fault_behind_the_reports_test_does_not_hide_it_beside_a_real_failure(join):
    found = join(logged("a"), reported("b", message=DISK))
    assert (found.verdict, found.tests) == ("code", ("gear.py::a", "gear.b"))


def test_a_report_does_not_settle_a_log_whose_tests_failed_beside_a_fault(join):
    log = f"____ test_a ____\nE   assert 1 == 2\n---- Captured log call ----\n{OUTAGE}\n=== 1 failed in 1.0s ==="
    assert join(log, TestResults()).rule == "tests-beside-fault"
    assert join(log, reported("b", message=DISK)).verdict == "unknown"
    assert not join(log, reported("b")).complete
