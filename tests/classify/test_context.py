"""What the change, the last passing log and a sibling job add."""

import pytest

from bot.classify import classify
from bot.judge.table import judge
from bot.model import CONFIDENT, Context

NO_HOST = "curl: (6) Could not resolve host: files.example.com"


def step(*lines, script="./fetch.sh"):
    framed = [f"##[group]Run {script}", script, "##[endgroup]", *lines, "##[error]Process completed with exit code 1."]
    return ["\n".join(framed).encode()]


def diff(*lines, path="ci/fetch.sh"):
    return Context(diff="\n".join([f"--- a/{path}", f"+++ b/{path}", "@@ -1,2 +1,3 @@", *lines]))


@pytest.mark.parametrize(
    ("line", "added"),
    [
        (NO_HOST, "+curl -O https://files.example.com/teeth.tgz"),
        (
            "fatal: unable to access 'https://git.example.com/a/': Connection timed out",
            "+ url = https://git.example.com/a",
        ),
        ("Error response from daemon: Get https://images.example.com/v2/: EOF", "+FROM images.example.com/teeth:9"),
        ("WARNING: Retrying after connection broken by 'Connection reset by peer': /simple/gaers/", "+gaers==1.0"),
        ("error: failed to pull image 'acme/teeth:9': context deadline exceeded", "+    image: acme/teeth:9"),
    ],
)
def test_what_the_change_added_and_then_fails_is_the_changes(line, added):
    assert classify(step(line)).verdict != "code"
    found = judge(classify(step(line), context=diff(added)))
    assert (found.verdict, found.category, found.ground) == ("code", "config", "added")
    assert found.confidence >= CONFIDENT


@pytest.mark.parametrize(
    "context",
    [
        diff("+curl -O https://other-files.example.com/teeth.tgz"),
        diff("+curl -O https://files.example.com.example.org/teeth.tgz"),
        diff("-curl -O https://files.example.com/1.tgz", "+curl -O https://files.example.com/2.tgz"),
        diff(" curl -O https://files.example.com/1.tgz", "+curl -O https://files.example.com/2.tgz"),
        diff("+We get our teeth from files.example.com.", path="README.md"),
        Context(diff("+get https://files.example.com/2.tgz").diff, b"Saved https://files.example.com/1.tgz\n"),
    ],
)
def test_a_host_that_was_there_before_is_still_a_fault(context):
    assert classify(step(NO_HOST), context=context).verdict == "infrastructure"


def test_a_sick_machine_is_not_the_changes():
    log = step("tar: 'teeth.tgz': Cannot write: No space left on device", script="tar cf teeth.tgz teeth")
    assert classify(log, context=diff("+  - run: tar cf teeth.tgz teeth")).category == "disk"


def test_an_edited_step_is_the_changes_until_others_meet_its_fault():
    log = step(NO_HOST, script="./fetch.sh --mirror $MIRROR")
    alone = classify(log)
    found = classify(log, context=diff("-  - run: ./fetch.sh", "+  - run: ./fetch.sh --mirror $MIRROR"))
    assert (judge(found).verdict, found.verdict, found.signature) == ("code", alone.verdict, alone.signature)
    assert classify(log, context=diff("+  - run: ./lint.sh")) == alone


def test_a_line_that_the_passing_log_has_too_decides_nothing():
    noise = "metrics: POST https://stats.example.com/run/{} failed after {} ms: Connection reset by peer"
    log = step(noise.format(7104, 12.5))
    passed = f"2026-01-02T03:04:05.1234567Z \x1b[33m{noise.format(6998, 9.1)}\x1b[0m\r\n".encode()
    assert classify(log).verdict == "infrastructure"
    assert classify(log, context=Context(passed_log=passed)).verdict == "unknown"


def test_another_status_is_another_line():
    passed = Context(passed_log=b"GET https://files.example.com/a failed: status code 404\n")
    log = step("GET https://files.example.com/a failed: status code 503")
    assert classify(log, context=passed).verdict == "infrastructure"


def test_a_failed_test_counts_even_if_the_passing_log_names_it():
    failed = "FAILED tests/test_gear.py::test_teeth - assert 3 == 4"
    assert classify(step(failed, NO_HOST), context=Context(passed_log=failed.encode())).category == "test"


@pytest.mark.parametrize(
    "context", [Context(passed_log=b"Saved https://files.example.com/1.tgz\n"), Context(sibling_passed_step=True)]
)
def test_what_worked_elsewhere_makes_a_fault_likelier_but_excuses_no_failed_test(context):
    assert classify(step(NO_HOST), context=context).confidence > classify(step(NO_HOST)).confidence
    assert classify(step(NO_HOST, "--- FAIL: TestTeeth (0.00s)"), context=context).verdict == "code"


@pytest.mark.parametrize(
    ("line", "in_doubt"),
    [
        (NO_HOST, True),
        ("something odd happened", True),
        ("gearcheck: teeth is not a valid value for this schema", True),
        ("src/gear.c:4:1: error: expected ';'", False),
        ("AssertionError: 3 != 4", False),
        ("##[error]The runner has received a shutdown signal.", False),
        ("##[error]The run was canceled by @octo.", False),
        ("##[error]The job has exceeded the maximum execution time of 30m0s", False),
    ],
)
def test_only_a_verdict_that_context_could_change_is_in_doubt(line, in_doubt):
    assert classify(step(line)).in_doubt == in_doubt
