"""Works out why a job stopped, from its log and from what its CI system says about it."""

import re
from collections.abc import Iterable
from hashlib import sha256

from bot.classify.redact import redact
from bot.model import APPROVAL_RULE, GATE_RULE, Clues, Diagnosis, Finding, Line, Location, RuleChoices, Verdict

_RULES = (
    (APPROVAL_RULE, Verdict.UNKNOWN, "other", "Needs approval", r"is not approved to run jobs on this machine"),
    ("superseded", Verdict.CANCELLED, "superseded", "Superseded", r"higher priority waiting request|Superseded by"),
    ("fail-fast", Verdict.CANCELLED, "fail-fast", "Another job failed", r'was canceled because ".*" failed'),
    ("cancelled-by", Verdict.CANCELLED, "manual", "Cancelled by a person", r"was cancell?ed by @|^Aborted by "),
    ("disk-full", Verdict.INFRASTRUCTURE, "disk", "Disk full", r"No space left on device"),
    ("c-compile", Verdict.CODE, "compile", "Compile error", r"(?P<path>\S+):(?P<line>\d+):\d+: (?:fatal )?error: "),
    ("pytest", Verdict.CODE, "test", "Test failure", r"^FAILED (?P<test>\S+::\S+)"),
    ("go-test", Verdict.CODE, "test", "Test failure", r"--- FAIL: (?P<test>\S+)"),
    ("runner-lost", Verdict.INFRASTRUCTURE, "runner", "Runner lost", r"lost communication with|a shutdown signal"),
    ("dns", Verdict.INFRASTRUCTURE, "network", "DNS lookup failed", r"Could not resolve host|failure in name res"),
    ("job-timeout", Verdict.UNKNOWN, "timeout", "Timed out", r"exceeded the maximum execution time"),
    (GATE_RULE, Verdict.UNKNOWN, "other", "Other jobs failed", r"Some of the required to succeed jobs failed"),
)
_NOISE = re.compile(r"\x1b\[[0-9;]*[A-Za-z]|[\ufeff\r]|\d{4}-\d\d-\d\dT[\d:.]+Z |##\[error\]")


def rule_ids() -> frozenset[str]:
    return frozenset(rule[0] for rule in _RULES)


def classify(log: Iterable[bytes] | None, clues: Clues = Clues(), choices: RuleChoices = RuleChoices()) -> Diagnosis:
    text = _NOISE.sub("", b"".join(log or ()).decode(errors="replace"))
    lines = [Line(number, redact(line[:400])) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
    notes = [Line(None, redact(note.text[:400])) for note in clues.annotations]
    notes += [Line(None, f"--- FAIL: {test.name}") for test in clues.failed_tests]
    for rule, verdict, category, summary, pattern in _RULES:
        hits = [(line, match) for line in lines + notes if (match := re.search(pattern, line.text))]
        if hits and rule not in choices.disabled:
            line, facts = hits[0][0], hits[0][1].groupdict()
            findings = tuple(
                Finding(sha256(m.string.encode()).hexdigest()[:16], m.groupdict().get("test"))
                for _, m in hits
                if verdict is Verdict.CODE
            )
            location = Location(facts["path"], int(facts["line"])) if "path" in facts else None
            signature = findings[0].signature if findings else rule
            return Diagnosis(
                verdict, category, summary, rule, clues.host, line.line, (line,), location, signature, findings
            )
    if clues.reason:
        return clues.reason
    if not lines:
        return Diagnosis(Verdict.UNKNOWN, "no-log", "No log", host=clues.host, excerpt=tuple(notes[:20]))
    return Diagnosis(Verdict.UNKNOWN, "other", "Failed", None, clues.host, lines[-1].line, tuple(lines[-5:]))
