"""Ready-made records for tests of the pure packages."""

from dataclasses import replace
from datetime import UTC, datetime

from bot.judge.changes import ChangedFiles
from bot.judge.evidence import Change, Fact, KnownFailure, Past
from bot.judge.result import Result
from bot.model import Diagnosis, Finding, GitHubReport, Job, Line, Name, Pull, Repository, RerunScope, State, Verdict

NOW = datetime(2026, 3, 4, 12, tzinfo=UTC)
REPOSITORY = Repository(1, "acme/widgets", "https://github.example.com/acme/widgets", False, "main")
PULL = Pull(7, "a1b2c3d" + "0" * 33, "main", "contributor", f"{REPOSITORY.url}/pull/7")

DIAGNOSES = {
    "code": Diagnosis(Verdict.CODE, "compile", "Compile error", line=1, excerpt=(Line(1, "error"),), signature="c"),
    "fault": Diagnosis(Verdict.INFRASTRUCTURE, "disk", "Disk full", signature="d"),
    "unknown": Diagnosis(Verdict.UNKNOWN, "other", "Failed"),
    "fail-fast": Diagnosis(Verdict.CANCELLED, "fail-fast", "Stopped by a sibling's failure"),
    "manual": Diagnosis(Verdict.CANCELLED, "manual", "Cancelled by a person"),
    "unread": None,
}


def result(name, outcome, did_not_run=False, **job):
    """`outcome` is a key of DIAGNOSES, or the state of a job that has not failed."""
    state = State.FAILED if outcome in DIAGNOSES else State(outcome)
    defaults = {"system": "GitHub Actions", "id": name, "run": "run", "rerun_scope": RerunScope.ONE_OR_ALL}
    if did_not_run:
        defaults["report"] = GitHubReport(conclusion="skipped")
    return Result(Job(name=name, state=state, **defaults | job), DIAGNOSES.get(outcome))


def failed_tests(messages):
    """A diagnosis from the message of each failed test."""
    findings = tuple(Finding(name, name, name.partition("::")[0], text, text) for name, text in messages.items())
    excerpt = tuple(Line(number, f"FAILED {each.test} - {each.message}") for number, each in enumerate(findings, 1))
    details = {"line": 1, "excerpt": excerpt, "signature": "t", "findings": findings, "why_unfinished": None}
    return Diagnosis(Verdict.CODE, "test", "Test failure", **details)


def fact(topic, **fields):
    return Fact(topic, (f"A note on {topic}.",), **fields)


def with_past(failed, *topics, **answers):
    """`topics` name the questions to which the history says yes."""
    past = Past(**{topic: fact(topic) for topic in topics}, **answers)
    return replace(failed, evidence=replace(failed.evidence, past=past))


def with_issue(failed, **fields):
    known = KnownFailure(Name("#12", f"{REPOSITORY.url}/issues/12"), **fields)
    return replace(failed, evidence=replace(failed.evidence, known=known))


def changing(failed, *paths, **fields):
    return replace(failed, evidence=replace(failed.evidence, change=Change(ChangedFiles(paths), **fields)))
