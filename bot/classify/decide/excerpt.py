"""Chooses the decisive line of a decision, and the few others that a reader needs."""

import re
from collections.abc import Iterable
from itertools import islice

from bot.classify.decide.decision import Basis, Decision
from bot.classify.describe.messages import is_thrown
from bot.classify.scan import ALWAYS_SHOWN, STACK_FRAME, Hit, Role, bare, is_marked, shown
from bot.model import Line, Verdict

MAX_LINES = 20
_TELLING_LINES = 5
_OWN_LINES = 12  # before the other failed steps get theirs
_WORTH_SHOWING, _SURE_OF_LINE = 0.005, 0.6  # shares of the scorer's probability
_CHATTER = re.compile(
    r"\[Pipeline\] |##\[(?:(?:end)?group\]|\w+-action )|\[(?:INFO|ERROR)\]\W*$|[-=_* ]+$|Post job cleanup"
)

Row = tuple[int, str]


def excerpt(decision: Decision) -> tuple[int | None, tuple[Line, ...]]:
    """The decisive line's number, and the excerpt around it."""
    suspect = decision.log.lines(decision.suspect_line, decision.suspect_line)
    own = _rows(decision)
    rows = list(dict.fromkeys([*suspect, *own] if decision.verdict is Verdict.UNKNOWN else [*own, *suspect]))
    rows[_OWN_LINES:_OWN_LINES] = [row for other in decision.others[:3] for row in _rows(other)[:3]]
    chosen: dict[int, str] = {}
    for number, text in rows:
        if len(chosen) < MAX_LINES and not (chosen and (_CHATTER.match(text) or text in chosen.values())):
            chosen.setdefault(number, text)
    hit = decision.hit
    keep = {hit.line: hit.offset} if hit and len(hit.text) >= ALWAYS_SHOWN else {}
    lines = tuple(Line(number, shown(text, keep.get(number, 0))) for number, text in sorted(chosen.items()))
    return next(iter(chosen), None), lines


def _rows(decision: Decision) -> list[Row]:
    """The decisive line, then others from the most useful down. The less sure the scorer is, the more there are."""
    hit, log = decision.hit, decision.log
    if hit and decision.basis is Basis.FAILURE and hit.role is not Role.TALLY:
        return _of_failures(decision, hit)
    if not decision.scores or decision.basis in (Basis.GATE, Basis.RUNNER_LOST):
        around = list(log.scan.transcript.lines(hit.line - 5, hit.line + 2)) if hit else []
        return [*_of(hit), *_plain(around), *_of(*log.having(Role.STEP_FAILED)[-1:])]
    ranked = [(score.candidate.line, score.candidate.text) for score in decision.scores]
    # On projects that the scorer has not seen, the rule's line is the cause more often than the scorer's favourite.
    line, text = (hit.line, hit.text) if hit and hit.rule.says_why and hit.role is not Role.TALLY else ranked[0]
    around = _plain(log.lines(line - 2, line + 3))
    likely = [row for row, score in zip(ranked, decision.scores, strict=True) if score.share >= _WORTH_SHOWING]
    rows = _telling(hit, around)[:1] if hit and hit.line == line else []
    rows += [(line, text), *_of(hit), *likely[:4], *around, *likely]
    if decision.scores[0].share < _SURE_OF_LINE:
        rows += _plain(log.lines(log.step.last - 3, log.step.last)) + ranked
    return rows


def _of_failures(decision: Decision, hit: Hit) -> list[Row]:
    log, failures = decision.log, decision.failures[0]
    if hit.rule.category == "test":
        story = [row for row in log.lines(*failures.story(hit)) if row[0] != hit.line]
        telling = _telling(hit, story)
        if hit.rule.story == "before":
            nearby = story[-5:]
        else:
            reasons = (row for row in story[:100] if _is_reason(bare(row[1])))
            nearby = list(islice(reasons, 3)) + [row for row in story if row[0] > hit.line][:5]
        rows = [*telling[:1], *_of(hit), *(telling[1:] if telling and hit.role is not Role.LISTED else nearby)]
    else:
        above = log.lines(hit.line - (1 if hit.rule.story == "before" else 2), hit.line - 1)
        rows = [*(above if hit.rule.story == "before" else []), *_of(hit), *log.lines(hit.line + 1, hit.line + 3)]
        rows += [] if "path" in hit.groups else above
    firsts = [hits[0] for lists in failures.lists.values() for hits in lists.values()]
    summary = failures.tallies[-1:] or log.having(Role.ERROR, Role.SYMPTOM)[-1:]
    beside = [fault for fault in log.having(Role.FAULT)[:5] if not fault.rule.is_remote and fault not in log.set_aside]
    return rows + _of(*beside[:1], *firsts[:5], *failures.fullest(hit.rule)[:4], *summary)


def _telling(hit: Hit, rows: list[Row]) -> list[Row]:
    telling = (row for row in rows if re.search(hit.rule.telling, bare(row[1]))) if hit.rule.telling else ()
    return list(islice(telling, _TELLING_LINES))


def _plain(rows: Iterable[Row]) -> list[Row]:
    return [row for row in rows if not STACK_FRAME.match(row[1].lstrip())]


def _is_reason(words: str) -> bool:
    return not STACK_FRAME.match(words) and (is_thrown(words) or is_marked(Role.ASSERTION, words))


def _of(*hits: Hit | None) -> list[Row]:
    return [(hit.line, hit.text) for hit in hits if hit]
