import contextlib
import io
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.classify import classify, test_reports, test_runs
from bot.classify.test_reports import ReportError, is_test_report, read_archive, read_test_report, with_test_results
from bot.model import FailedTest, Location, TestResults, Verdict
from tests.support.archives import zipped

JUNIT = """<?xml version="1.0" encoding="UTF-8"?>
<!-- written by a runner -->
<testsuites><testsuite name="outer">
  <testcase classname="gears.GearTest" name="turns"/>
  <testsuite name="inner">
    <testcase classname="gears.GearTest" name="zähne" file="tests/gear.py" line="7">
      <failure type="AssertionError" message="3 != 4"/><rerunFailure message="3 != 4"/>
    </testcase>
    <testcase classname="gears.GearTest" name="loads"><error>KeyError: 'int16'</error></testcase>
    <testcase classname="gears.GearTest" name="later"><skipped/></testcase>
    <testcase classname="gears.GearTest" name="wobbles"><flakyFailure message="too slow"/></testcase>
  </testsuite>
  <testsuite name="gears.Broken"><error message="no such class"/></testsuite>
</testsuite></testsuites>"""
TRX = """<TestRun xmlns="http://microsoft.com/schemas/VisualStudio/TeamTest/2010"><Results>
  <UnitTestResult testId="1" testName="Turns" outcome="Passed"/>
  <UnitTestResult testId="2" testName="Later" outcome="NotExecuted"/>
  <UnitTestResult testId="3" testName="Teeth" outcome="Failed"><InnerResults>
    <UnitTestResult testId="3" testName="Teeth (1)" outcome="Passed"/>
    <UnitTestResult testId="3" testName="Teeth (2)" outcome="Failed"><Output><ErrorInfo>
      <Message>Assert.AreEqual failed.</Message>
      <StackTrace>at Gears.Tests.Teeth() in D:\\a\\gears\\gears\\tests\\Gear.cs:line 25</StackTrace>
    </ErrorInfo></Output></UnitTestResult>
  </InnerResults></UnitTestResult></Results>
  <TestDefinitions>
  <UnitTest id="3"><TestMethod className="Gears.Tests, Gears" name="Teeth"/></UnitTest></TestDefinitions>
</TestRun>"""
SILENT = classify([b"##[error]Process completed with exit code 1.\n"])
DISK = "OSError: [Errno 28] No space left on device"


def read_bytes(data):
    return read_archive(io.BytesIO(data))


def failing(*messages, **options):
    return TestResults(tuple(FailedTest(f"test_{n}", message) for n, message in enumerate(messages)), **options)


@pytest.mark.parametrize(
    "data",
    [
        *(JUNIT.encode(encoding) for encoding in ("utf-8", "utf-8-sig", "utf-16")),
        JUNIT.replace("UTF-8", "ISO-8859-1").encode("latin-1"),
        ("\r\n" + JUNIT.replace("KeyError", "\x1b[31mKeyError&#27;[0m")).encode(),
    ],
    ids=["plain", "marked", "utf-16", "latin-1", "coloured"],
)
def test_junit_gives_failures_errors_and_flakes_however_it_was_saved(data):
    results = read_test_report(data)
    assert is_test_report(data[:500])
    assert results.failed == (
        FailedTest("gears.GearTest.zähne", "AssertionError: 3 != 4", "", Location("tests/gear.py", 7)),
        FailedTest("gears.GearTest.loads", "", "KeyError: 'int16'"),
        FailedTest("gears.Broken", "no such class"),
    )
    assert (results.flaky, results.passed, results.complete) == (("gears.GearTest.wobbles",), 2, True)


def test_trx_gives_the_failed_row_of_a_data_driven_test():
    results = read_test_report(TRX.encode())
    assert ([test.name for test in results.failed], results.passed) == (["Gears.Tests.Teeth (2)"], 2)
    assert with_test_results(SILENT, results).location == Location("tests/Gear.cs", 25)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (JUNIT[:-30], "not well-formed"),
        ("", "not well-formed"),
        ("<coverage/>", "neither"),
        ('<!DOCTYPE testsuite [<!ENTITY a "b">]><testsuite name="&a;"/>', "entities"),
        ("<testsuite>" * 200, "nests"),
    ],
    ids=lambda value: value[:15],
)
def test_a_bad_report_says_what_is_wrong(text, reason):
    with pytest.raises(ReportError, match=reason):
        read_test_report(text.encode())


@pytest.mark.parametrize("limit", ["MAX_REPORT_BYTES", "MAX_ELEMENTS", "MAX_ATTRIBUTES"])
def test_a_report_past_a_limit_is_refused(monkeypatch, limit):
    monkeypatch.setattr(test_reports, limit, 5)
    with pytest.raises(ReportError, match=r"larger than|has over"):
        read_test_report(JUNIT.encode())


@given(st.integers(0, 900), st.binary(max_size=4))
def test_damage_raises_nothing_else(offset, junk):
    def damaged(data):
        return data[:offset] + junk + data[offset + len(junk) :]

    with contextlib.suppress(ReportError):
        read_test_report(damaged(JUNIT.encode()))
    assert len(read_bytes(damaged(zipped({"a.xml": JUNIT}))).failed) in (0, 3)


def test_a_broken_member_costs_only_its_own_detail():
    files = {"a.xml": JUNIT, "copy/a.xml": JUNIT, "b.trx": TRX, "coverage.xml": "<coverage/>", "shot.png": "x"}
    whole, broken = read_bytes(zipped(files)), read_bytes(zipped({"cut.xml": JUNIT[:-30]} | files))
    assert (len(whole.failed), whole.complete) == (4, True)
    assert (broken.failed, broken.complete) == (whole.failed, False)
    assert len(read_bytes(JUNIT.encode()).failed) == 3


@pytest.mark.parametrize(("limit", "value"), [("MAX_ARCHIVE_BYTES", 1000), ("MAX_ARCHIVE_FILES", 1), ("MAX_TESTS", 3)])
def test_an_archive_is_read_up_to_its_limits(monkeypatch, limit, value):
    monkeypatch.setattr(test_runs if limit == "MAX_TESTS" else test_reports, limit, value)
    results = read_bytes(zipped({"a.xml": JUNIT, "b.trx": TRX}))
    assert (len(results.failed), results.complete) == (3, False)


def test_a_method_that_unpacks_without_a_limit_is_refused():
    assert read_bytes(zipped({"a.xml": JUNIT}, zipfile.ZIP_BZIP2)) == TestResults(complete=False)


@pytest.mark.parametrize(
    ("log", "results", "verdict"),
    [
        ("exit 1", failing("assert 1 == 2"), Verdict.CODE),
        ("exit 1", failing(DISK, DISK), Verdict.INFRASTRUCTURE),
        ("exit 1", failing(DISK, "assert 1 == 2"), Verdict.CODE),
        ("exit 1", failing(DISK, complete=False), Verdict.UNKNOWN),
        ("exit 1", failing(flaky=("test_a",)), Verdict.UNKNOWN),
        ("tar: No space left on device", failing("assert 1 == 2"), Verdict.CODE),
        ("a.c:1:1: error: expected ';'", failing(DISK), Verdict.CODE),
    ],
)
def test_failed_tests_are_a_code_failure_unless_a_fault_is_behind_them_all(log, results, verdict):
    diagnosis = with_test_results(classify([log.encode()]), results)
    assert (diagnosis.verdict, diagnosis.flaky_tests) == (verdict, results.flaky)


def test_a_report_completes_the_logs_list_and_keeps_its_names():
    logged = classify([b"FAILED tests/test_a.py::Gear::test_x\nFAILED tests/test_a.py::test_wobbles\n"])
    reported = (FailedTest("tests.test_a.Gear.test_x", "KeyError: 'a'"), FailedTest("tests.test_a.test_y", "Oops"))
    diagnosis = with_test_results(logged, TestResults(reported, flaky=("tests.test_a.test_wobbles",)))
    assert [(each.test, each.message) for each in diagnosis.findings] == [
        ("tests/test_a.py::Gear::test_x", "KeyError: 'a'"),
        ("tests.test_a.test_y", "Oops"),
    ]
    assert diagnosis.findings[0] == logged.findings[0]


def suite(*cases, **counts):
    attributes = "".join(f' {name}="{value}"' for name, value in counts.items())
    return f"<testsuite{attributes}>{''.join(cases)}</testsuite>"


def case(inside="", owner="Gear", name="turns", status="run"):
    return f'<testcase classname="{owner}" name="{name}" status="{status}">{inside}</testcase>'


def not_run(message):
    return case(f'<skipped message="{message}"/>', "turns", "turns", "notrun")


PASS, FAIL = case(), case('<failure message="3 != 4"/>')
OTHER = case(name="fits")


@pytest.mark.parametrize(
    ("suites", "failed", "flaky", "complete"),
    [
        pytest.param(suite(FAIL, OTHER, PASS), [], ["Gear.turns"], True, id="a retry"),
        pytest.param(suite(PASS, PASS, FAIL), ["Gear.turns"], [], True, id="attempts that look like passes"),
        pytest.param(suite(FAIL) + suite(PASS), ["Gear.turns"], [], True, id="another browser"),
        pytest.param(suite(FAIL, case(owner="Cog")), ["Gear.turns"], [], True, id="another class"),
        pytest.param(suite(FAIL, OTHER, PASS, OTHER), ["Gear.turns"], [], False, id="two browsers in one suite"),
        pytest.param(suite(PASS, FAIL, PASS), ["Gear.turns"], [], False, id="three namesakes"),
        pytest.param(suite(FAIL, case("<skipped/>")), ["Gear.turns"], [], True, id="a skipped retry"),
        pytest.param(suite(case('<skipped message="tagged with !mayfail"/><failure/>')), [], [], True, id="may fail"),
        pytest.param(suite(case("<skipped/><error/>")), ["Gear.turns"], [], True, id="a failed clean-up"),
        pytest.param(suite(not_run("Unable to find executable")), ["turns"], [], True, id="could not start"),
        pytest.param(suite(not_run("SKIP_RETURN_CODE=7")), [], [], True, id="skipped itself"),
        pytest.param(suite(FAIL, failures=2), ["Gear.turns"], [], False, id="counts more than it lists"),
    ],
)
def test_what_the_runs_of_one_name_amount_to(suites, failed, flaky, complete):
    results = read_test_report(f"<testsuites>{suites}</testsuites>".encode())
    assert ([test.name for test in results.failed], list(results.flaky), results.complete) == (failed, flaky, complete)


def test_a_reports_secrets_are_masked():
    token = "ghp_" + "a1B2" * 9
    assert token not in repr(with_test_results(SILENT, TestResults((FailedTest(token, token, token),), (token + "x",))))
