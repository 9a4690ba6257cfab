"""Which of several failed steps failed the job."""

from datetime import UTC, datetime, timedelta

import pytest

from bot.classify import classify
from bot.model import CONFIDENT, Clues, JobStep

START = datetime(2026, 1, 2, 3, 4, tzinfo=UTC)
FAULT = "curl: (6) Could not resolve host: cache.example.com"
FAILED_TEST = "FAILED tests/test_gear.py::test_teeth - assert 3 == 4"
MISTAKE = "npm ERR! Missing script: verify"


def log_of(*steps, seconds=10):
    """Each step is a command and its output, or None for output if it passes."""
    lines = []
    for index, (command, output) in enumerate(steps):
        stamp = (START + timedelta(seconds=index * seconds)).strftime("%Y-%m-%dT%H:%M:%S.5000000Z")
        ending = [output, "##[error]Process completed with exit code 1."] if output else ["ok"]
        lines += [f"{stamp} {line}" for line in (f"##[group]Run {command}", command, "##[endgroup]", *ending)]
    return ["\n".join(lines).encode()]


def listed(*failed, seconds=10):
    starts = [START + timedelta(seconds=index * seconds) for index in range(len(failed) + 1)]
    steps = (JobStep(f"Title {n}", is_failed, starts[n], starts[n + 1]) for n, is_failed in enumerate(failed))
    return Clues(steps=tuple(steps))


@pytest.mark.parametrize("output", [FAILED_TEST, MISTAKE])
@pytest.mark.parametrize("command", ["pytest --cov-report=xml", "mvn clean verify", "make test cache=off"])
def test_words_in_a_command_do_not_make_it_clean_up(command, output):
    assert classify(log_of(("./warm.sh", FAULT), (command, output))).verdict == "code"


def test_even_a_clean_up_step_keeps_its_failed_tests():
    assert classify(log_of(("./warm.sh", FAULT), ("cat results.txt", FAILED_TEST))).tests


@pytest.mark.parametrize("output", [FAILED_TEST, MISTAKE])
def test_steps_that_always_run_do_not_make_a_failure_tolerated(output):
    log = log_of(("./test.sh", output), ("./stats.sh", None), ("./sizes.sh", None), ("./push.sh", FAULT))
    assert classify(log).verdict == "code"


def test_a_later_complaint_leaves_an_excuse_too_unsure_for_a_rerun():
    found = classify(log_of(("./fetch.sh", FAULT), ("./pack.sh", "./pack.sh: line 2: gearpack: command not found")))
    assert (found.verdict, found.confidence < CONFIDENT) == ("infrastructure", True)


def test_the_systems_own_list_says_which_step_was_tolerated():
    log = log_of(("./experiment.sh", FAILED_TEST), ("./fetch.sh", FAULT))
    assert classify(log, listed(False, True)).verdict == "infrastructure"
    assert classify(log, listed(True, False)).verdict == classify(log, listed(True, True)).verdict == "code"
    silent = log_of(("./warm.sh", FAULT), ("./check.sh", "checking"))
    assert classify(silent, listed(False, True)).verdict != "infrastructure"


def test_steps_are_matched_by_name_where_there_are_no_times():
    clues = Clues(steps=(JobStep("Run ./experiment.sh", False), JobStep("Run ./fetch.sh", True)))
    assert classify(log_of(("./experiment.sh", FAILED_TEST), ("./fetch.sh", FAULT)), clues).verdict == "infrastructure"


def test_steps_within_one_second_keep_their_failed_tests_and_give_no_excuse():
    tests = log_of(("./test.sh", FAILED_TEST), ("./fetch.sh", FAULT), seconds=0)
    assert classify(tests, listed(True, False, seconds=0)).verdict == "code"
    silent = log_of(("./warm.sh", FAULT), ("./check.sh", "checking"), seconds=0)
    assert classify(silent, listed(False, True, seconds=0)).verdict != "infrastructure"


def composite(*steps):
    """Each inner step is a name, its output, its outcome and its conclusion."""
    lines = ["##[group]Run ./.github/actions/check", "##[endgroup]"]
    for number, (name, output, outcome, conclusion) in enumerate(steps):
        lines.append(f"##[start-action display={name};id=__self.run_{number}]")
        if output:
            lines += ["##[group]Run pytest", "pytest", "##[endgroup]", *output.split("\n")]
        if outcome == "failure":
            lines.append("##[error]Process completed with exit code 1.")
        lines.append(f"##[end-action id=__self.run_{number};outcome={outcome};conclusion={conclusion};duration_ms=9]")
    return ["\n".join(lines).encode()]


def test_the_name_of_an_inner_step_decides_nothing():
    name = "Mend No space left on device"
    found = classify(composite((name, None, "skipped", "skipped"), (name, "checking", "failure", "failure")))
    assert found.verdict == "unknown"
    assert not any("space left" in row.text for row in found.excerpt)


def test_an_inner_step_whose_failure_was_tolerated_is_not_the_cause():
    tests, fault = ("Try", FAILED_TEST, "failure"), ("Fetch", FAULT, "failure")
    assert classify(composite((*tests, "success"), (*fault, "failure"))).verdict == "infrastructure"
    assert classify(composite((*fault, "success"), ("Check", "checking", "failure", "failure"))).verdict == "unknown"


def test_an_inner_step_that_was_skipped_after_the_failure_is_work_left_undone():
    clues = Clues(steps=(JobStep("Check", True),), skipped_steps=())
    failed = ("Unit", f"{FAILED_TEST}\n=== 1 failed in 0.2s ===", "failure", "failure")
    skipped = ("E2E", None, "skipped", "skipped")
    assert classify(composite(skipped, failed), clues).why_unfinished is None
    assert "composite" in classify(composite(failed, skipped), clues).why_unfinished[0]
