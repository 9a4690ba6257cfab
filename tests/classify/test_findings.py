"""The message and the line of each failure, in the shapes that the real tools print."""

import pytest

from bot.classify import classify
from bot.classify.describe.signatures import error_of
from bot.model import Clues, FailedTest, Location, TestResults

ROOT = "/home/runner/work/gears/gears"
STL = "/usr/include/c++/12/bits"
PYTEST = """\
______ Gear.test_size[a] ______
tests/test_gear.py:4: in test_size
    size("int16")
gears/dtypes.py:3: in size
    return table.get(n)
.venv/lib/python3.12/site-packages/table.py:9: in get
    raise KeyError(n)
E   KeyError: 'int16'
------ Captured stdout call ------
ValueError: only logged
====== short test summary info ======
FAILED tests/test_gear.py::Gear::test_size[a] - KeyErr...
"""
TRACEBACK = f"""\
Traceback (most recent call last):
  File "{ROOT}/main.py", line 1, in <module>
  File "{ROOT}/gears/load.py", line 4, in load
    return json.loads(text)
  File "/usr/lib/python3.11/json/decoder.py", line 353, in raw_decode
    obj, end = self.scan_once(s, idx)
TypeError: not a string
"""
FAILURES = {
    "pytest": (PYTEST, "KeyError: 'int16'", "gears/dtypes.py", 3),
    "unittest": (f"ERROR: test_load (tests.Gear)\n-----\n{TRACEBACK}", "TypeError: not a string", "gears/load.py", 4),
    "surefire": (
        "[ERROR] com.acme.GearTest.teeth -- Time elapsed: 0.1 s <<< ERROR!\n"
        "java.lang.NumberFormatException: For input string: x\n"
        "\tat java.base/java.lang.Integer.parseInt(Integer.java:668)\n"
        "\tat com.acme.Gear.parse(Gear.java:12)\n\tat com.acme.GearTest.teeth(GearTest.java:8)\n",
        "java.lang.NumberFormatException: For input string: x",
        "com/acme/Gear.java",
        12,
    ),
    "jest": (
        "  ● counts\n\n    expect(received).toBe(expected)\n\n    Expected: 4\n    Received: 3\n\n"
        f"      at check (node_modules/lib/index.js:5:1)\n      at Object.<anonymous> ({ROOT}/src/gear.js:3:24)\n",
        "expect(received).toBe(expected), Expected: 4, Received: 3",
        "src/gear.js",
        3,
    ),
    "go": (
        "--- FAIL: TestPad (0.00s)\npanic: strings: negative Repeat count\n\ngoroutine 7 [running]:\n"
        "strings.Repeat({0x523e56?})\n\t/usr/local/go/src/strings/strings.go:538 +0x4d8\n"
        f"example.com/gears.Pad(...)\n\t{ROOT}/gears/pad.go:3\n",
        "panic: strings: negative Repeat count",
        "gears/pad.go",
        3,
    ),
    "go -v": (
        "=== RUN   TestA\n    a_test.go:3: fine\n--- PASS: TestA (0.00s)\n"
        "=== RUN   TestB\n    b_test.go:9: got 3, want 4\n--- FAIL: TestB (0.00s)\n"
        "=== RUN   TestC\n    c_test.go:1: ok\n",
        "got 3, want 4",
        "b_test.go",
        9,
    ),
    "cargo": (
        "test big_one ... FAILED\n---- big_one stdout ----\n"
        "thread 'big_one' panicked at /rustc/598076/library/alloc/src/raw_vec/mod.rs:28:5:\ncapacity overflow\n"
        "stack backtrace:\n   8: gears::cap\n             at ./src/lib.rs:1:36\n",
        "capacity overflow",
        "src/lib.rs",
        1,
    ),
    "cargo, a name of one word": (
        "test turns ... FAILED\n---- turns stdout ----\nthread 'turns' panicked at src/lib.rs:4:1:\nstuck\n"
        "---- end stdout ----\n",
        "stuck",
        "src/lib.rs",
        4,
    ),
    "pytest --tb=line": (
        "___ ERROR at setup of test_db ___\nE   OSError: no database\nconftest.py:3: OSError\n"
        "=== FAILURES ===\nE   KeyError: 1\n",
        "OSError: no database",
        "conftest.py",
        3,
    ),
    "node, in a suite": (
        "▶ gear\n  ✖ turns (1.2ms)\n✖ gear (2.1ms)\n✖ failing tests:\n\ntest at gear.test.js:3:1\n✖ turns (1.2ms)\n"
        f"  TypeError: no teeth\n      at turn ({ROOT}/src/gear.js:1:29)\n",
        "TypeError: no teeth",
        "src/gear.js",
        1,
    ),
    "node's TAP, in a suite": (
        f"    not ok 1 - turns\n      error: stuck\n      turn ({ROOT}/src/gear.js:1:29)\n"
        "not ok 1 - gear\n  ---\n  duration_ms: 1\n  type: 'suite'\n  location: 'a'\n  failureType: 'subtestsFailed'\n",
        "error: stuck",
        "src/gear.js",
        1,
    ),
    "javac": (
        "src/Gear.java:2: error: cannot find symbol\n  return cog;\n         ^\n  symbol:   variable cog\n",
        "cannot find symbol: variable cog",
        "src/Gear.java",
        2,
    ),
    "gcc template": (
        f"In file included from {STL}/stl_algobase.h:71,\n                 from {ROOT}/src/gear.cpp:1:\n"
        f"{STL}/stl_algo.h:4820:18:   required from 'void std::sort(_RAIter, _RAIter)'\n"
        f"{ROOT}/src/gear.cpp:5:8:   required from here\n"
        f"{STL}/predefined_ops.h:45:23: error: no match for 'operator<'\n",
        "no match for 'operator<'",
        "src/gear.cpp",
        5,
    ),
    "clang template": (
        f"In file included from {ROOT}/src/gear.cpp:1:\n{STL}/predefined_ops.h:45:23: error: invalid operands\n"
        f"{STL}/stl_algo.h:1631:6: note: in instantiation of function template specialization 'f' requested here\n"
        f"{ROOT}/src/gear.cpp:5:8: note: in instantiation of function template specialization 'g' requested here\n",
        "invalid operands",
        "src/gear.cpp",
        5,
    ),
    "a file named in a heading": (
        f"FILE: {ROOT}/src/Gear.php\nFOUND 1 ERROR AFFECTING 1 LINE\n 12 | ERROR | Missing function comment\n",
        "Missing function comment",
        "src/Gear.php",
        12,
    ),
    "include chain": (
        f"In file included from {STL}/vector.h:63,\n                 from {ROOT}/src/gear.h:2,\n"
        f"                 from {ROOT}/src/gear.cpp:1:\n{STL}/list.h:79:51: error: expected unqualified-id\n",
        "expected unqualified-id",
        "src/gear.h",
        2,
    ),
}


def diagnose(log):
    return classify([log.encode()])


@pytest.mark.parametrize("tool", FAILURES)
def test_a_failure_has_its_message_and_the_nearest_line_of_the_repository(tool):
    log, message, path, line = FAILURES[tool]
    diagnosis = diagnose(log)
    assert [(each.message, each.origin) for each in diagnosis.findings] == [(message, Location(path, line))]
    assert diagnosis.location == Location(path, line)


def test_an_uncaught_exception_is_placed_by_its_stack():
    assert diagnose(TRACEBACK).location == Location("gears/load.py", 4)


def test_a_test_keeps_its_own_file_and_has_one_error_in_a_log_and_in_a_report():
    (logged,) = diagnose(PYTEST).findings
    (reported,) = classify(
        None, Clues(test_results=TestResults((FailedTest("test_size", "KeyError: 'int16'"),)))
    ).findings
    assert (logged.path, logged.line, logged.error) == ("tests/test_gear.py", 4, reported.error)


@pytest.mark.parametrize(
    ("message", "first", "second", "is_same"),
    [
        ("assert 1 == {}", "2", "3", False),
        ("KeyError: '{}'", "a", "b", False),
        ("{}: x", "NameError", "TypeError", False),
        ("expected 200, got {}", "404", "500", False),
        ("no route {}", "/api/v1/users", "/api/v2/users", False),
        ("<Gear at {}> is stuck", "0x7f3a2c001d90", "0x7f11aa00be10", True),
        ("no file {}", "/tmp/pytest-3/a.txt", "/tmp/pytest-41/a.txt", True),
        ("refused by localhost:{}", "40123", "51877", True),
        ("gave up after {}", "1.52s", "980 ms", True),
        ("expired at {}", "2026-03-04T12:00:01Z", "2026-03-05T08:10:44Z", True),
        ("no order {}", "0b9e4a52-7c1d-4f0e-9a3b-5d6e7f801234", "f1e2d3c4-0000-4a4a-8b8b-123456789abc", True),
        ("raised in {}", "/srv/a/gears/gear.py:12", "/builds/b/gears/gear.py:14", True),
    ],
)
def test_an_error_keeps_its_values_and_drops_what_varies_between_runs(message, first, second, is_same):
    assert (error_of(message.format(first)) == error_of(message.format(second))) is is_same


@pytest.mark.parametrize(
    ("output", "running"),
    [
        ("[ RUN      ] Gear.Turns\n[       OK ] Gear.Turns (1 ms)\n[ RUN      ] Gear.Meshes", "Gear.Meshes"),
        ("Start 1: slow\nStart 2: quick\n1/2 Test #2: quick ....   Passed  0.1 sec", "slow"),
        ("tests/test_a.py::test_a PASSED [ 50%]\ntests/test_a.py::test_b", "tests/test_a.py::test_b"),
        ("=== RUN   TestA\n--- PASS: TestA (0.00s)", "make check"),
    ],
)
def test_a_time_out_names_what_was_running(output, running):
    ending = "##[error]The job has exceeded the maximum execution time of 1h0m0s"
    assert diagnose(f"##[group]Run make check\nmake check\n##[endgroup]\n{output}\n{ending}\n").running == running


def test_a_log_gives_its_artifacts_and_the_line_within_the_step():
    diagnosis = diagnose(
        "##[group]Run true\n##[endgroup]\n##[group]Run make\nmake\n##[endgroup]\na.c:1:1: error: expected ';'\n"
        "##[error]Process completed with exit code 2.\n##[group]Run actions/upload-artifact@v4\n##[endgroup]\n"
        "Artifact junit has been successfully uploaded! Final size is 512 bytes. Artifact ID is 77\n"
    )
    assert (diagnosis.artifacts, diagnosis.line, diagnosis.step_line) == ((77,), 6, 3)


def test_the_line_within_the_step_leaves_out_the_end_of_every_group():
    groups = "##[group]part\nbuilt\n##[endgroup]\n" * 60
    log = f"##[group]Run make\n##[endgroup]\n{groups}a.c:1:1: error: expected ';'\n{groups}"
    assert diagnose(log).step_line == 1 + 60 * 2 + 1
