"""Short job logs, one for each verdict."""


def actions_log(*lines, script="make"):
    echo = [f"##[group]Run {script.splitlines()[0]}", *script.splitlines(), "##[endgroup]"]
    body = [*echo, *lines, "##[error]Process completed with exit code 2."]
    return "".join(f"2026-01-02T03:04:05.0000000Z {line}\n" for line in [*body, "Cleaning up orphan processes"])


def compile_error(name="sprocket"):
    return actions_log(f"src/gear.cpp:41:7: error: '{name}' was not declared in this scope")


def failed_tests(*names):
    summary = [f"FAILED tests/{name}.py::{name} - AssertionError: assert 1 == 2" for name in names]
    tally = f"=== {len(names)} failed, 40 passed in 3.21s ==="
    return actions_log("=== short test summary info ===", *summary, tally, script="pytest")


COMPILE_ERROR = compile_error()
DISK_FULL = actions_log("error: unable to create temporary file: No space left on device")
SILENT = actions_log("building")
SUPERSEDED = "Canceling since a higher priority waiting request for CI-7 exists"
FAIL_FAST = 'The job was canceled because "linux" failed.'
