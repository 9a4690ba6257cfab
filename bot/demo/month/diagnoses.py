"""Ready-made diagnoses, as the classifier would give them."""

from dataclasses import replace

from bot.model import Diagnosis, Finding, Line, Verdict


def failed_tests(*names: str) -> Diagnosis:
    findings = tuple(Finding(name, name, name.partition("::")[0]) for name in names)
    line = Line(1, f"FAILED {names[0]}")
    found = Diagnosis(Verdict.CODE, "test", "Test failure", "pytest", None, 1, (line,), None, " ".join(names), findings)
    return replace(found, why_unfinished=None)


def compile_error(name: str) -> Diagnosis:
    line = Line(1, f"src/gear.cpp:41:7: error: '{name}' was not declared in this scope")
    return Diagnosis(Verdict.CODE, "compile", "Compile error", "gcc", None, 1, (line,), None, name, (Finding(name),))


def unexplained(line: str) -> Diagnosis:
    return Diagnosis(Verdict.UNKNOWN, "other", "Failed", line=1, excerpt=(Line(1, line),), complete=False)


def _fault(rule: str, category: str, summary: str, line: str) -> Diagnosis:
    return Diagnosis(Verdict.INFRASTRUCTURE, category, summary, rule, None, 1, (Line(1, line),), signature=rule)


DISK_FULL = _fault("disk-full", "disk", "Disk full", "cannot write build/gear.o: No space left on device")
OUT_OF_MEMORY = _fault("out-of-memory", "memory", "Out of memory", "virtual memory exhausted: Cannot allocate memory")
REGISTRY_DOWN = _fault("registry-5xx", "registry", "Registry unavailable", "registry.example.com answered 503")
BLIPS = (
    _fault("dns", "network", "DNS lookup failed", "Could not resolve host: git.example.com"),
    _fault("connection-reset", "network", "Connection reset", "curl: (56) Recv failure: Connection reset by peer"),
    _fault("runner-lost", "runner", "Runner lost", "The runner lost communication with the server."),
    _fault("rate-limit", "rate-limit", "Rate limited", "registry.example.com answered 429 Too Many Requests"),
    DISK_FULL,
    OUT_OF_MEMORY,
)
UNEXPLAINED_LINES = (
    "gearcheck: tolerance exceeded on shaft {}",
    "snapshot {} differs from the recorded one",
    "make: *** [Makefile:{}: bundle] Error 1",
)
FLAKY_TESTS = (
    "tests/test_pool.py::test_shutdown_race",
    "tests/test_watcher.py::test_rename_is_seen",
    "tests/test_client.py::test_retry_after_timeout",
    "tests/test_cache.py::test_expiry",
)
