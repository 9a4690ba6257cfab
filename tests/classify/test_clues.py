import pytest

from bot.classify import classify
from bot.model import APPROVAL_RULE, GATE_RULE, Annotation, Clues, Diagnosis, FailedTest, Location, TestResults, Verdict

CANCELED = b"##[error]The operation was canceled.\n"
COMPILE_ERROR = b"src/a.c:1:1: error: no\n"
DISK_FULL = b"tar: No space left on device\n"
RUNNER_FAILED = Diagnosis(Verdict.INFRASTRUCTURE, "runner", "The runner failed", suspects=("1a2b",))


def noted(*texts):
    return Clues(annotations=tuple(map(Annotation, texts)))


@pytest.mark.parametrize("log", [None, [CANCELED]])
@pytest.mark.parametrize(
    ("text", "verdict", "category"),
    [
        ("Canceling since a higher priority waiting request for 'ci' exists", "cancelled", "superseded"),
        ('The strategy configuration was canceled because "a" failed', "cancelled", "fail-fast"),
        ("The run was canceled by @octo.", "cancelled", "manual"),
        ("The hosted runner lost communication with the server.", "infrastructure", "runner"),
        ("The job has exceeded the maximum execution time of 30m0s", "unknown", "timeout"),
    ],
)
def test_an_annotation_says_why_the_job_stopped(log, text, verdict, category):
    diagnosis = classify(log, noted(text, "The operation was canceled."))
    assert (diagnosis.verdict, diagnosis.category, diagnosis.line) == (verdict, category, None)
    assert (diagnosis.excerpt[0].line, diagnosis.excerpt[0].text) == (None, text)


def test_clues_that_tell_nothing_leave_no_log():
    diagnosis = classify(None, noted("Process completed with exit code 1."))
    assert (diagnosis.verdict, diagnosis.category, diagnosis.signature) == ("unknown", "no-log", None)


def test_a_disk_warning_explains_a_lost_runner():
    notes = (
        Annotation("The self-hosted runner: elm lost communication with the server."),
        Annotation("You are running out of disk space. Free space left: 0 MB", is_failure=False),
    )
    diagnosis = classify(None, Clues(notes))
    assert (diagnosis.category, diagnosis.host) == ("disk", "elm")


@pytest.mark.parametrize(
    "clues",
    [
        noted("The hosted runner lost communication with the server."),
        noted('The job was canceled because "a" failed.'),
        Clues(reason=RUNNER_FAILED),
    ],
)
def test_no_clue_hides_a_code_failure_in_the_log(clues):
    diagnosis = classify([COMPILE_ERROR], clues)
    assert (diagnosis.rule, diagnosis.complete) == ("c-compile", False)


@pytest.mark.parametrize(
    "clues",
    [
        noted(COMPILE_ERROR.decode()),
        Clues(test_results=TestResults((FailedTest("a.Gear.turns", "expected 3 but got 4"),))),
        Clues(reason=Diagnosis(Verdict.CODE, "test", "1 test failed")),
    ],
)
def test_no_fault_in_the_log_hides_a_code_failure_in_the_clues(clues):
    assert classify([DISK_FULL], clues).verdict == "code"


def test_the_reason_stands_unless_the_log_tells_more():
    assert classify([b"make: *** Error 1\n"], Clues(reason=RUNNER_FAILED)) == RUNNER_FAILED
    diagnosis = classify([DISK_FULL], Clues(reason=RUNNER_FAILED, host="elm"))
    assert (diagnosis.category, diagnosis.host, diagnosis.suspects) == ("disk", "elm", ("1a2b",))


def test_a_test_report_is_a_fault_only_if_every_test_had_it():
    full = FailedTest("a.Gear.saves", "java.io.IOException: No space left on device")
    wrong = FailedTest("a.Gear.turns", "expected 3 but got 4")
    assert classify(None, Clues(test_results=TestResults((full,)))).category == "disk"
    diagnosis = classify(None, Clues(test_results=TestResults((full, wrong))))
    assert (diagnosis.verdict, diagnosis.tests) == ("code", ("a.Gear.saves", "a.Gear.turns"))


def test_another_check_that_points_at_source_is_a_code_failure():
    diagnosis = classify(None, Clues((Annotation("Prefer a shorter name", location=Location("src/a.js", 3)),)))
    assert (diagnosis.verdict, diagnosis.location) == ("code", Location("src/a.js", 3))


def test_the_named_step_is_the_one_that_failed_the_job():
    step = "##[group]Run {}\n##[endgroup]\n{}\n##[error]Process completed with exit code 1.\n"
    log = [(step.format("./warm", DISK_FULL.decode()) + step.format("./check", "no luck")).encode()]
    assert classify(log).verdict == "infrastructure"
    assert classify(log, Clues(failed_step="Run ./check")).verdict == "unknown"


def test_a_job_with_a_failed_step_never_passes():
    steps = b"##[section]Starting: Build\n" * 3
    end = b"##[section]Finishing: Finalize Job\n"
    assert classify([steps, end]).verdict == "passed"
    assert classify([steps, b"##[error]Bash exited with code '1'.\n", end]).verdict == "unknown"
    assert classify([steps, end], noted("It broke")).verdict == "unknown"


@pytest.mark.parametrize(
    ("log", "rule"),
    [
        ("Error: Initiating User octo is not approved to run jobs on this machine", APPROVAL_RULE),
        ("# ❌ Some of the required to succeed jobs failed", GATE_RULE),
        ("##[group]Run exit 1\nexit 1\n##[endgroup]\n##[error]Process completed with exit code 1.", GATE_RULE),
        (
            "Working directory is '/w'\n##[group]Run exit 1\n##[endgroup]\n##[error]Exit code 1.",
            None,
        ),
    ],
)
def test_gates_and_approvals_are_unknown_under_their_own_rules(log, rule):
    diagnosis = classify([log.encode()])
    assert (diagnosis.verdict, diagnosis.rule) == ("unknown", rule)
