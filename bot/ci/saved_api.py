"""Saved answers of CI systems' APIs: JSON, or the Python literal that Jenkins also offers."""

import ast
import json
import re
import warnings
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from bot.ci.azure import formats as azure
from bot.ci.buildkite import formats as buildkite
from bot.ci.circleci import formats as circleci
from bot.ci.gitlab import formats as gitlab
from bot.ci.jenkins import formats as jenkins
from bot.ci.outcome import JobOutcome, Json, unclear
from bot.ci.saved import SavedJob
from bot.model import Clues, Job, State

OPENING = re.compile(r"""\s*(?:Pretty[- ]print\s*)?(?=(?:\[\s*)?\{\s*["'])""", re.IGNORECASE)  # a browser's JSON viewer
JENKINS_OPENING = re.compile(r"""\{\s*["']_class["']\s*:\s*["'](?:hudson|org\.jenkinsci)\.""")
MAX_LITERAL = 5 << 20  # Python's parser needs a hundred times as much memory


def read(text: str) -> list[SavedJob] | None:
    if not (opening := OPENING.match(text)):
        return None
    answer = text[opening.end() :].strip()
    try:
        return _jobs(_load(answer))
    except (ValueError, SyntaxError, TypeError, KeyError, AttributeError, RecursionError, MemoryError, OverflowError):
        if not JENKINS_OPENING.match(answer):
            return None  # a log of JSON lines, perhaps
        reason = (
            f"larger than {MAX_LITERAL >> 20} MB, or damaged" if len(answer) > MAX_LITERAL else "cut short or damaged"
        )
        found = unclear(f"This answer of Jenkins is {reason}: save its api/json again", "no-log")
        return [SavedJob(Job(jenkins.SYSTEM, "0", "build", State.FAILED), Clues(reason=found))]


def _load(text: str) -> Any:
    try:
        return json.loads(text, strict=False)
    except ValueError:
        if len(text) > MAX_LITERAL or "_class" not in text[:100]:
            raise
    with warnings.catch_warnings(action="ignore"):
        return ast.literal_eval(text)


def _jobs(data: Any) -> list[SavedJob] | None:
    match data:
        case {"result": _, "building": _} | {"result": _, "_class": _}:
            return [_jenkins_build(data)]
        case {"failCount": _, "suites": _} | {"failCount": _, "childReports": _}:
            job = Job(jenkins.SYSTEM, "0", "test report", State.FAILED if data["failCount"] else State.PASSED)
            return [SavedJob(job, Clues(test_results=jenkins.test_results(data, data["failCount"] or 0)))]
        case {"records": [{"parentId": _}, *_]}:
            return _jobs_of(azure.SYSTEM, azure.outcomes(data))
        case {"jobs": [{"type": _}, *_], "pipeline": _}:
            return _jobs_of(buildkite.SYSTEM, buildkite.outcomes(data))
        case {"build_num": _, "outcome": _}:
            return _jobs_of(circleci.SYSTEM, [circleci.outcome(data)])
        case {"allow_failure": _, "stage": _}:
            return _jobs_of(gitlab.SYSTEM, [gitlab.outcome(data)])
        case [{"allow_failure": _, "stage": _}, *_]:
            return _jobs_of(gitlab.SYSTEM, map(gitlab.outcome, data))
    return None


def _jobs_of(system: str, outcomes: Iterable[JobOutcome]) -> list[SavedJob]:
    return [SavedJob(replace(each.job(system), name=str(each.name)), each.clues) for each in outcomes]


def _jenkins_build(build: Json) -> SavedJob:
    clues, name = jenkins.clues_of(build), str(build.get("fullDisplayName") or "build")
    job = Job(jenkins.SYSTEM, name, name, jenkins.state_of(build), build.get("url"), host=clues.host)
    start = jenkins.started_by(build)
    return SavedJob(job, clues, started_by=start and str(start), suspects=jenkins.suspects(build))
