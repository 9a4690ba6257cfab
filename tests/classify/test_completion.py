"""Whether a failed job is shown to have done all its other work."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.classify import classify
from bot.model import Clues, JobStep
from tests.support.logs import actions_log

LAST_STEP = Clues(steps=(JobStep("Test", True),), skipped_steps=())
FAILED = "FAILED tests/test_gear.py::test_turn - assert 1 == 2"
PYTEST = [FAILED, "=== 1 failed, 4 passed in 0.21s ==="]
JEST = [
    "FAIL gear.test.js",
    "  ● turns",
    "Test Suites: 1 failed, 2 passed, 3 total",
    "Tests: 1 failed, 2 passed, 3 total",
]
VITEST = [" FAIL  gear.test.js > turns", "AssertionError: expected 1 to be 2"]
GO = ["--- FAIL: TestTurn (0.00s)", "    gear_test.go:9: got 1, want 2", "FAIL", "FAIL\texample.com/gears\t0.002s"]
CARGO = ["test turns ... FAILED", "test result: FAILED. 3 passed; 1 failed; 0 ignored"]
MAVEN = [
    "[ERROR]   GearTest.turns:9 expected: <1> but was: <2>",
    "[ERROR] Tests run: 4, Failures: 1, Errors: 0, Skipped: 0",
    "[INFO] BUILD FAILURE",
]
SKIPPED_CLASS = "[WARNING] Tests run: 3, Failures: 0, Errors: 0, Skipped: 3, Time elapsed: 0 s - in HubTest"
GRADLE_TEST = "./gradlew test --continue --no-fail-fast"
GRADLE = ["GearTest > turns FAILED", "4 tests completed, 1 failed", "> There were failing tests.", "* Try:"]
CTEST = ["1/1 Test #1: gear_turns ....***Failed    0.00 sec", "0% tests passed, 1 tests failed out of 1"]
GOOGLETEST = [CTEST[0], "[  FAILED  ] Gear.Turns (0 ms)", " 1 FAILED TEST", CTEST[1]]
RUFF = ["gear.py:1:8: F401 `os` imported but unused", "Found 1 error."]


def reason(script, lines, clues=LAST_STEP):
    why = classify([actions_log(*lines, script=script).encode()], clues).why_unfinished
    return why and "".join(getattr(part, "text", part) for part in why)


@pytest.mark.parametrize(
    ("script", "lines"),
    [
        ("pytest", PYTEST),
        ("TZ=UTC uv run --extra dev python -m pytest -n2 2>&1 | tee out.log", PYTEST),
        ("# unit tests\ncd api\npip install -e .\nruff check . && .venv/bin/pytest \\\n  tests", PYTEST),
        ("docker compose up -d db\npython manage.py migrate\npytest", PYTEST),
        ("npx jest", JEST),
        ("npm test", ["> gears@1.0.0 test", "> jest --ci", *JEST]),
        ("pnpm run all", ["> all", "> eslint . && pnpm test", "> gears@ test /srv/gears", "> jest", *JEST]),
        ("npx vitest run", [*VITEST, " Test Files  1 failed | 1 passed (2)", "Tests  1 failed | 3 passed (4)"]),
        ("go test -race ./...", GO),
        ("cargo test --no-fail-fast", [*CARGO, "error: 1 target failed:"]),
        ("./mvnw -B clean test", MAVEN),
        ("mvn test", [SKIPPED_CLASS.replace("run: 3", "run: 5"), *MAVEN]),
        ("mvn test", [*MAVEN, "[ERROR] Failed to execute goal org.apache.maven.plugins:maven-surefire-plugin:3:test"]),
        (GRADLE_TEST, GRADLE),
        ("cmake --build out && ctest --output-on-failure", GOOGLETEST),
        ("ruff check .", RUFF),
    ],
)
def test_a_tool_that_is_the_last_command_and_sums_up_has_finished(script, lines):
    assert reason(script, lines) is None


@pytest.mark.parametrize(
    ("script", "lines", "expected"),
    [
        *((script, PYTEST, "more to run") for script in ("make test", "./ci.sh", "tox", "tox -e pytest")),
        ("pytest\nmypy", PYTEST, "a step of its own"),
        ("pytest unit\npytest e2e", PYTEST, "a step of its own"),
        ("./unit.sh\npytest e2e", PYTEST, "a step of its own"),
        ("make ci\npytest e2e", PYTEST, "a step of its own"),
        ("mvn install\nmvn test -Pit", MAVEN, "a step of its own"),
        ("mvn -q test", MAVEN[:-1], "does not show"),
        ("pytest", ["ERROR tests/test_gear.py::test_turn - KeyError: 1", "=== 1 error in 0.2s ==="], "left out"),
        ("npx vitest run", [*VITEST, " Test Files  1 failed (1)", "     Errors  1 error"], "left out"),
        ("go test ./...", [*GO, "FAIL\texample.com/shafts\t0.002s", "FAIL"], "left out"),
        ("go test ./...", [*GO[:2], GO[3], "FAIL"], "left out"),
        ("pytest || exit 1\n./bench", PYTEST, "more to run"),
        ("for part in a b; do pytest $part; done", PYTEST, "more to run"),
        ("bash -c 'pytest && mypy'", PYTEST, "more to run"),
        ("ruff check . && pytest", RUFF, "a step of its own"),
        ("npm test", ["> gears@1.0.0 test", "> jest && eslint .", *JEST], "a step of its own"),
        ("yarn test", JEST, "more to run"),
        ("pytest", [FAILED], "does not show"),
        ("pytest", [FAILED, "!!!!! stopping after 1 failures !!!!!", PYTEST[1]], "left out"),
        ("pytest -n2", ["ERROR tests/test_gear.py - KeyError: 1", "=== 4 passed, 1 error in 0.2s ==="], "left out"),
        ("npx jest", [*JEST[:2], "Test Suites: 1 failed, 1 of 3 total", JEST[3]], "left out"),
        ("npx vitest run", [*VITEST, " Test Files  1 failed (2)"], "left out"),
        ("go test ./...", [*GO[:1], "panic: assignment to entry in nil map", *GO[3:]], "left out"),
        ("go test -failfast ./...", GO, "told to stop"),
        ("cargo test", [*CARGO, "error: test failed, to rerun pass `-p gears --lib`"], "--no-fail-fast"),
        ("mvn test", [*MAVEN, "[INFO] gear-api ............ SKIPPED"], "left out"),
        ("mvn test", [*MAVEN, "[ERROR] The forked VM terminated without properly saying goodbye."], "left out"),
        ("mvn test", ["[ERROR] HubTest  Time elapsed: 0.001 s  <<< ERROR!", *MAVEN], "left out"),
        ("mvn test", [SKIPPED_CLASS, *MAVEN], "left out"),
        ("mvn test -fae", [*MAVEN, "[ERROR] Failed to execute goal on project hub"], "left out"),
        ("./gradlew test --continue", GRADLE, "`--no-fail-fast`"),
        (GRADLE_TEST, ["HubTest > classMethod FAILED", *GRADLE], "left out"),
        (GRADLE_TEST, [*GRADLE, "> Test process encountered an unexpected problem.", "* Try:"], "left out"),
        ("mvn verify", MAVEN, "more to run"),
        ("mvn test verify", MAVEN, "more to run"),
        ("ctest", CTEST, "names no case"),
        ("ctest", [*GOOGLETEST, "2/2 Test #2: shaft ....***Failed    0.00 sec"], "names no case"),
        ("make", ["gear.c:4:1: error: unknown type name 'gear'"], "does not compile"),
    ],
)
def test_anything_else_may_have_left_work_undone(script, lines, expected):
    assert expected in reason(script, lines)


@pytest.mark.parametrize(
    ("name", "matters"),
    [
        *((name, True) for name in ("Build", "Clean build", "Upload and run tests", "Check coverage")),
        *((name, False) for name in ("Upload coverage to Codecov", "Run actions/upload-artifact@v4")),
    ],
)
def test_a_skipped_step_matters_unless_it_only_saves_files(name, matters):
    found = reason("pytest", PYTEST, Clues(steps=LAST_STEP.steps, skipped_steps=(name,)))
    assert (name in found) if matters else found is None


def test_every_step_that_failed_must_be_accounted_for():
    clues = Clues(steps=(JobStep("Test", True), JobStep("Check sizes", True)), skipped_steps=())
    assert "does not show" in reason("pytest", PYTEST, clues)


def test_without_a_list_of_steps_only_an_unstable_jenkins_build_has_finished():
    def on_jenkins(*ending):
        return classify(["\n".join(["+ pytest", *PYTEST, *ending]).encode()]).why_unfinished

    assert on_jenkins("Finished: UNSTABLE") is None
    assert on_jenkins("Finished: FAILURE")
    assert on_jenkins('Stage "E2E" skipped due to earlier stage(s) marked as unstable', "Finished: UNSTABLE")
    assert "CI system" in reason("pytest", PYTEST, Clues())


@given(st.text("ab =\"'\\|&;#>\n-/", max_size=40))
def test_no_script_that_ends_with_another_command_has_finished(start):
    assert reason(f"pytest {start} x\n./more.sh", PYTEST)
