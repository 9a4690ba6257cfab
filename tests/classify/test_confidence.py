"""A verdict is no surer than its evidence."""

import pytest

from bot.classify import classify
from bot.classify.test_reports import with_test_results
from bot.model import ACCESS_RULE, CONFIDENT, Annotation, Clues, FailedTest, Location, TestResults

THROTTLED = "HTTPError: 429 Client Error: Too Many Requests for url: https://hub.example.com/gears"
DENIED = "RequestError [HttpError]: Resource not accessible by integration"


def step(*lines):
    framed = ["##[group]Run ./ci", "##[endgroup]", *lines, "##[error]Process completed with exit code 1.\n"]
    return "\n".join(framed).encode()


def failed(**messages):
    return [f"FAILED test_gears.py::{name} - {message}" for name, message in messages.items()]


@pytest.mark.parametrize(
    "line",
    [
        pytest.param("depot: the upstream service is overloaded, please retry later", id="a fault by wording"),
        pytest.param("error: failed to fetch the gears from the mirror: deadline exceeded", id="a loose fault"),
        pytest.param("ValueError: the device has no such driver", id="an exception about the machine"),
        pytest.param("curl: (22) The requested URL returned error: 403", id="a refusal or a throttle"),
    ],
)
def test_wording_or_a_generic_rule_is_never_sure_where_a_fault_may_be_meant(line):
    found = classify([step(line)])
    assert found.verdict == "unknown" or (found.confidence < CONFIDENT and found.in_doubt)


@pytest.mark.parametrize(
    "line",
    ["KeyError: 'teeth'", "CONFLICT (content): Merge conflict in gear.c", "You have 2 Checkstyle violations in server"],
)
def test_a_specific_rule_is_sure_and_so_is_a_generic_one_that_the_wording_bears_out(line):
    found = classify([step(line)])
    assert (found.verdict, found.confidence >= CONFIDENT) == ("code", True)


@pytest.mark.parametrize(
    "lines",
    [
        pytest.param(["GET /gears 500 Internal Server Error"], id="the project's own 500"),
        pytest.param(["Failed to make request after 5 attempts: (403) Forbidden"], id="a retried refusal"),
        pytest.param(["Request failed after 3 retries", "Caused by: HTTP status 404"], id="a refusal below"),
        pytest.param(["TypeError: fetch failed", "[cause]: connect ECONNREFUSED 127.0.0.1:80"], id="a local port"),
        pytest.param(['File "/home/runner/work/a/a.py", line 3', "No CUDA GPUs are available"], id="a hosted runner"),
    ],
)
def test_what_only_looks_like_a_fault_is_not_excused(lines):
    assert classify([step(*lines)]).verdict != "infrastructure"


@pytest.mark.parametrize(
    "lines",
    [
        ["Downloading https://files.example.com/gears.tgz", "curl: (22) The requested URL returned error: 500"],
        ["Request failed after 3 retries", "403: API rate limit exceeded"],
        ["Runner name: 'elm'", 'File "/home/runner/work/a/a/turn.py"', "No CUDA GPUs are available"],
    ],
)
def test_the_faults_that_those_look_like_still_are(lines):
    assert classify([step(*lines)]).verdict == "infrastructure"


def test_tests_in_doubt_keep_their_names_and_show_the_fault():
    found = classify([step(*failed(test_turn="OSError: no gears", test_load=THROTTLED))])
    assert (found.verdict, found.rule, len(found.tests), found.line) == ("unknown", "tests-beside-fault", 2, 4)
    assert not found.complete


def test_a_fault_in_one_of_several_tests_only_lowers_the_confidence():
    found = classify([step(*failed(test_load=THROTTLED, test_a="OSError: no gears", test_b="OSError: no teeth"))])
    assert (found.verdict, found.confidence < CONFIDENT) == ("code", True)


def test_a_failed_check_in_another_test_or_step_ends_the_doubt():
    doubtful = failed(test_turn="OSError: no gears", test_load=THROTTLED)
    for log in (step(*doubtful, *failed(test_count="assert 3 == 4")), step(*doubtful) + step("a.c:1:1: error: no")):
        found = classify([log])
        assert (found.verdict, found.confidence >= CONFIDENT) == ("code", True)


def test_a_report_leaves_the_same_doubt_as_a_log():
    results = TestResults((FailedTest("test_gears.test_load", THROTTLED), FailedTest("test_gears.test_turn", "Oops")))
    for log in (step(), step(*failed(test_load=THROTTLED, test_turn="Oops"))):
        for found in (classify([log], Clues(test_results=results)), with_test_results(classify([log]), results)):
            assert (found.verdict, found.rule, len(found.tests)) == ("unknown", "tests-beside-fault", 2)


@pytest.mark.parametrize(
    "lines",
    [
        ["##[error]Input required and not supplied: repo-token"],
        [DENIED, "    at request (/srv/actions/label/index.js:12:3)", "  status: 403,"],
        [
            "remote: Permission to acme/gears.git denied to github-actions[bot].",
            "fatal: unable to access 'https://git.example.com/acme/gears/': The requested URL returned error: 403",
        ],
        ["##[error]Username and password required"],
        ["Error: Unable to get ACTIONS_ID_TOKEN_REQUEST_URL env variable"],
        ["Traceback (most recent call last):", "ValueError: GEARS_API_KEY is not set"],
    ],
)
def test_a_missing_secret_or_right_has_a_rule_of_its_own(lines):
    found = classify([step(*lines)])
    assert (found.verdict, found.category, found.rule) == ("code", "config", ACCESS_RULE)


@pytest.mark.parametrize(
    "mistake", [*failed(test_a="assert 3 == 4"), "a.c:1:1: error: no", "1 file would be reformatted"]
)
def test_missing_access_hides_no_mistake_in_the_log(mistake):
    for log in (step(mistake, DENIED), step(DENIED) + step(mistake), step(mistake) + step(DENIED)):
        assert classify([log]).category in ("test", "compile", "lint")


@pytest.mark.parametrize(
    "clues",
    [
        Clues(test_results=TestResults((FailedTest("gears.turns", "expected 3 but got 4"),))),
        Clues((Annotation("Prefer a shorter name", location=Location("src/a.js", 3)),)),
    ],
)
def test_missing_access_hides_no_mistake_in_the_clues(clues):
    assert classify([step(DENIED)], clues).category in ("test", "lint")


def test_wording_that_points_to_no_fault_is_only_just_sure():
    found = classify([step("gearcheck: field 'teeth' of gear.spec is not a valid value for this schema")])
    assert (found.verdict, found.rule, found.confidence) == ("code", "hunch", CONFIDENT)
