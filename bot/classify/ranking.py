"""Ranks the lines of a failed step by how well they explain it, for failures that no rule knows well.

The score is linear in a line's features. benchmarks/classifier_training.py fits the weights in ranking.json.
"""

import json
import re
from collections.abc import Iterator, Mapping
from functools import cache
from itertools import islice
from pathlib import Path

from bot.classify.evidence import STACK_FRAME, Evidence
from bot.classify.rulebook import Role
from bot.classify.scan import Hit
from bot.classify.text import bare

WEIGHTS_FILE = Path(__file__).with_name("ranking.json")
_TAIL = 120
_CUES = {
    "error": "error err fatal panic exception critical severe",
    "errors": "errors failures problems issues violations offenses",
    "failed": "fail failed failure failing fails aborted abort crashed broken",
    "inability": "cannot unable couldn denied refused rejected forbidden",
    "negation": "not no t doesn isn didn never without",
    "wrongness": "invalid unknown undefined unexpected missing illegal unsupported unrecognized unresolved bad wrong"
    " incorrect mismatch duplicate conflict incompatible malformed unavailable exceeded exceeds syntax unused",
    "expectation": "expected expect actual got assert assertion should must required requires want",
    "time": "timeout timed killed terminated",
    "warning": "warning warn warnings deprecated deprecation notice note hint info debug",
    "success": "ok passed pass passing success successful successfully succeeded done finished completed skipped",
    "progress": "downloading downloaded installing installed compiling building running cloning fetching using"
    " checking unpacking setting starting entering leaving generating creating copying loading",
    "advice": "help see rerun try information documentation log logs report visit usage stacktrace details above",
    "exit": "exit exited status code returned errno",
    "please": "please",
}
_CUE_OF = {word: cue for cue, words in _CUES.items() for word in words.split()}
_ALARMS = frozenset({"error", "failed", "inability", "wrongness"})
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_COULD_NOT = re.compile(r"(?i)(?:could|can|did|does) ?n[o']?t|can't|not (?:be )?found|no such")
_SHAPES = {
    "stack-frame": STACK_FRAME.match,
    "error-first": re.compile(r"(?i)\W*(?:\w+\W+)?\w*(?:error|fatal|fail|exception)\w*\W*[:\]!]").match,
    "source-position": re.compile(r"\.[a-zA-Z]{1,5}(?::|\(|\"?,? line )\d").search,
    "command": re.compile(r"\$ |\++ |> \S+@|\[command\]|##\[").match,
    "tool-says": re.compile(r"[\w./-]{1,80}: \S").match,
    "zero-count": re.compile(r"(?i)\b(?:0|no) (?:error|fail|problem|issue)|(?:errors|failures|failed)[:=] ?0").search,
    "npm-trailer": re.compile(r"npm (?:ERR!|error)").match,
    "diff": re.compile(r"[-+](?:[^-+]|$)|@@ ").match,
    "cross": re.compile("[\xd7\u2715-\u2718\u274c\u2a2f]").search,
}


def ranked(evidence: Evidence, favourite: Hit | None) -> list[tuple[int, str]]:
    """The step's last lines and its hits, the best first."""
    weights = _weights()
    return [found[:2] for found in sorted(candidates(evidence, favourite), key=lambda found: -score(found[2], weights))]


def score(features: list[str], weights: Mapping[str, float]) -> float:
    return sum(weights.get(feature, 0.0) for feature in features)


def candidates(evidence: Evidence, favourite: Hit | None) -> Iterator[tuple[int, str, list[str]]]:
    step = evidence.step
    tail = evidence.scan.transcript.lines(max(step.first, step.script_last + 1), step.last, backwards=True)
    texts = dict(islice(tail, _TAIL))
    roles: dict[int, set[str]] = {}
    hits = evidence.having(Role.ERROR, Role.SYMPTOM, Role.FAULT, Role.WRAPPER, Role.FETCH, Role.TALLY, Role.KILL)
    hints = evidence.having(Role.HINT)
    for hit in [
        *hits[:10],
        *hits[-30:],
        *hints[:5],
        *hints[-15:],
        *evidence.having(Role.STEP_FAILED),
        *filter(None, [favourite]),
    ]:
        texts[hit.line] = hit.text
        role = "marker" if hit.role is Role.STEP_FAILED and not hit.text.startswith("##[error]") else hit.role.value
        roles.setdefault(hit.line, set()).add("marker" if "completed with exit code" in hit.text else role)
    wrappers = (line for line in sorted(roles) if roles[line] & {"wrapper", "marker"})
    first_wrapper = next(wrappers, step.last)
    went_on = max((hit.line for hit in evidence.having(Role.RECOVERY)), default=0)
    numbers, seen, alarms, previous = sorted(texts), set[str](), 0, list[str]()
    before_wrapper = sum(number < first_wrapper for number in numbers)
    for index, number in enumerate(numbers):
        words = bare(texts[number])[:240]
        found = _WORD.findall(words)
        cues = {_CUE_OF[word] for word in map(str.lower, found) if word in _CUE_OF}
        if "negation" in cues and _COULD_NOT.search(words):
            cues.add("inability")
        features = [*cues, *(name for name, test in _SHAPES.items() if test(words))]
        is_alarm = bool(cues & _ALARMS) and not {"stack-frame", "zero-count"}.intersection(features)
        gist = " ".join(found[:6])
        flags = {
            "favourite": favourite and number == favourite.line,
            "first-alarm": is_alarm and not alarms,
            "late-alarm": is_alarm and alarms >= 3,
            "after-alarm": "alarm" in previous,
            "alarm": is_alarm,
            "repeated": gist in seen,
            "wordless": len(found) < 2,
            "long": len(words) == 240,
            "indented": texts[number][0].isspace(),
            "before-recovery": number <= went_on,
            "after-wrapper": number > first_wrapper,
            "just-before-wrapper": 0 < before_wrapper - index <= 3,
        }
        features += [name for name, holds in flags.items() if holds]
        features += [f"role-{role}" for role in roles.get(number, ())]
        features.append(f"from-end-{min((len(numbers) - index).bit_length(), 7)}")
        features.append(f"lines-to-end-{min(len(str(step.last - number)), 4)}")
        seen.add(gist)
        alarms, previous = alarms + is_alarm, features
        yield number, texts[number], features


@cache
def _weights() -> dict[str, float]:
    return dict(json.loads(WEIGHTS_FILE.read_bytes()))
