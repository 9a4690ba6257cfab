"""Logs in which a test failed and then passed, or was allowed to fail."""
# ruff: noqa: RUF001

import pytest

from bot.classify import classify
from tests.support.logs import actions_log

PUSH = "+ docker push registry.example.com/gears\nreceived unexpected HTTP status: 503 Service Unavailable"
GO = """\
✖  gears (6ms)
DONE 2 tests, 1 failure in 0.5s
✓  gears (6ms)
=== Failed
=== FAIL: gears TestSlips (0.00s)
    gear_test.go:3: expected 2, got 1
DONE 2 runs, 3 tests, 1 failure in 0.9s"""
GO_AGAIN = GO.replace("DONE 2 runs", "=== FAIL: gears TestSlips (re-run 1) (0.00s)\nDONE 2 runs")
PLAYWRIGHT = """\
Running 2 tests using 1 worker
  1) [firefox] › gear.spec.js:2:1 › slips › first step ───────
    TypeError: Cannot read properties of null (reading 'teeth')
  1 flaky
    [firefox] › gear.spec.js:2:1 › slips ─────────────────────
  1 passed (2.6s)"""
SUREFIRE = """\
[INFO]  T E S T S
[ERROR] Tests run: 2, Failures: 1, Errors: 0, Skipped: 0, Time elapsed: 0.1 s <<< FAILURE! -- in gears.GearTest
[ERROR] gears.GearTest.slips -- Time elapsed: 0.1 s <<< FAILURE!
org.opentest4j.AssertionFailedError: expected: <2> but was: <1>
[WARNING] Flakes:
[WARNING] gears.GearTest.slips
[ERROR]   Run 1: GearTest.slips:9 expected: <2> but was: <1>
[INFO]   Run 2: PASS
[WARNING] Tests run: 2, Failures: 0, Errors: 0, Skipped: 0, Flakes: 1"""
CTEST = """\
Test project /src/build
1/1 Test #1: slips ......***Failed    0.01 sec
[  FAILED  ] Gear.Slips (0 ms)
    Start 1: slips
    Test #1: slips ......   Passed    0.01 sec"""
NEXTEST = """\
    Starting 2 tests across 2 binaries
  TRY 1 FAIL [   0.062s] gears slips
    test slips ... FAILED
    test result: FAILED. 0 passed; 1 failed; 0 ignored
  TRY 2 PASS [   0.004s] gears slips"""
PYTEST = "test_gear.py::test_slips RERUN [ 50%]\ntest_gear.py::test_slips PASSED [ 50%]"
CATCH2 = """\
gear.cpp:3: FAILED:
  CHECK( teeth == 2 )
test cases: 2 | 1 passed | 1 failed as expected
assertions: 2 | 1 passed | 1 failed as expected"""
GRADLE = "GearTest > slips() FAILED\n    java.lang.AssertionError\n3 tests completed, 1 failed\nBUILD SUCCESSFUL in 3s"


def diagnose(*parts):
    return classify([actions_log(*"\n".join(parts).split("\n")).encode()])


@pytest.mark.parametrize(
    ("log", "flaky"),
    [
        (GO, ("TestSlips",)),
        (PLAYWRIGHT, ("gear.spec.js › slips",)),
        (SUREFIRE, ("gears.GearTest.slips",)),
        (SUREFIRE.replace("gears.GearTest.slips --", "slips(gears.GearTest) "), ("gears.GearTest.slips",)),
        (CTEST, ("slips",)),
        (NEXTEST, ("gears slips",)),
        (PYTEST, ("test_gear.py::test_slips",)),
        (CATCH2, ()),
        (GRADLE, ()),
    ],
    ids=["go", "playwright", "surefire", "old surefire", "ctest", "nextest", "pytest", "catch2", "gradle"],
)
class TestATestThatDidNotFailInTheEnd:
    def test_does_not_overrule_a_fault(self, log, flaky):
        found = diagnose(log, PUSH)
        assert (found.category, found.tests, found.flaky_tests) == ("registry", (), flaky)
        assert found.confidence >= 0.8

    def test_is_not_blamed_beside_one_that_did(self, log, flaky):
        found = diagnose(log, PUSH, "FAILED test_cog.py::test_jams - assert 1 == 2")
        assert ([finding.test for finding in found.findings], found.flaky_tests) == (["test_cog.py::test_jams"], flaky)


@pytest.mark.parametrize(
    ("log", "test"),
    [
        pytest.param(GO_AGAIN, "TestSlips", id="failed again"),
        pytest.param(f"{GO_AGAIN}\n{GO}", "TestSlips", id="passed only in a later command"),
        pytest.param(f"{GO}\nERROR rerun aborted", "TestSlips", id="the reruns were given up"),
        pytest.param(GO_AGAIN.replace("gears TestSlips (re", "cogs TestSlips (re"), "TestSlips", id="another package"),
        pytest.param(
            PLAYWRIGHT.replace("1) [firefox]", "1) [webkit]"), "gear.spec.js › slips › first step", id="browser"
        ),
        pytest.param(SUREFIRE.replace("GearTest.slips --", "CogTest.slips --"), "gears.CogTest.slips", id="class"),
        pytest.param(
            f"{NEXTEST}\n  TRY 2 FAIL [ 0.1s] cogs slips\nassertion failed: ok", "cogs slips", id="another crate"
        ),
        pytest.param(CTEST.replace("    Start 1: slips", "Test project /src/release"), "slips", id="another build"),
        pytest.param(
            f"{CTEST}\n1/1 Test #1: slips ......***Failed    0.01 sec", "slips", id="repeated until it failed"
        ),
        pytest.param("  3 - slips (Not Run)", "slips", id="could not start"),
        pytest.param("____ test_slips ____\nRERUN test_gear.py::test_slips", "test_slips", id="no pass after a rerun"),
        pytest.param(GRADLE.replace("BUILD", "BUILD FAILED in 1s\nBUILD"), "GearTest > slips()", id="a later build"),
        pytest.param(GRADLE.replace("BUILD", "    BUILD"), "GearTest > slips()", id="a build that the test printed"),
    ],
)
def test_any_other_failure_stands(log, test):
    found = diagnose(log, PUSH)
    assert (found.verdict, test in found.tests, test in found.flaky_tests) == ("code", True, False)


def test_failures_stand_where_the_runner_does_not_let_them_all_off():
    assert diagnose(CATCH2.replace("1 passed", "1 failed"), PUSH).verdict == "code"
    assert diagnose(GRADLE).tests == ("GearTest > slips()",)


def test_a_fault_that_a_retry_got_past_excuses_nothing():
    log = GO.replace("expected 2, got 1", "write gear.db: no space left on device")
    assert diagnose(log).verdict != "infrastructure"


def test_a_flaky_test_of_a_step_that_passed_is_still_named():
    found = classify([f"##[group]Run go\n##[endgroup]\n{GO}\n{actions_log(PUSH)}".encode()])
    assert (found.category, found.flaky_tests) == ("registry", ("TestSlips",))


def test_a_flaky_tests_error_leaves_the_list_of_the_others_complete():
    found = diagnose(PLAYWRIGHT.replace("  1) ", "  1) gear.spec.js:9:1 › jams ───\n    Error: stuck\n  2) "))
    assert (found.tests, found.complete) == (("gear.spec.js › jams",), True)


@pytest.mark.parametrize(("second", "complete"), [("got 1", True), ("no such table", False)])
def test_namesakes_with_different_errors_leave_the_list_incomplete(second, complete):
    failure = "--- FAIL: TestOpen (0.00s)\n    db_test.go:3: {}"
    found = diagnose(failure.format("got 1"), failure.format(second))
    assert (found.tests, found.complete) == (("TestOpen",), complete)
