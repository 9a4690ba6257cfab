"""Chooses the decisive line of a case, and the few others that a reader needs."""

import re
from collections.abc import Iterable

from bot.classify.evidence import STACK_FRAME, Evidence
from bot.classify.failures import Failures
from bot.classify.judge import Case, Strength
from bot.classify.matcher import is_marked
from bot.classify.ranking import ranked
from bot.classify.rulebook import Role
from bot.classify.scan import Hit
from bot.classify.text import bare, shown
from bot.model import Line, Verdict

MAX_LINES = 20
_THROWN = re.compile(r"(?:E\s|Caused by: |[\w.$]*(?:Error|Exception|Failure)\b)")
_CHATTER = re.compile(r"\[Pipeline\] |##\[(?:end)?group\]|\[(?:INFO|ERROR)\]\W*$|[-=_* ]+$|Post job cleanup")

Row = tuple[int, str]


def excerpt(case: Case) -> tuple[int | None, tuple[Line, ...]]:
    """The decisive line's number, and the excerpt around it."""
    hit, rows = case.hit, _rows(case)
    others = [row for other in case.others[:3] if other.hit for row in _rows(other)[:2]]
    rows[12:12] = others
    chosen: dict[int, str] = {}
    for number, text in rows:
        if len(chosen) < MAX_LINES and not (chosen and (_CHATTER.match(text) or text in chosen.values())):
            chosen.setdefault(number, text)
    keep = {hit.line: hit.offset} if hit else {}
    lines = tuple(Line(number, shown(text, keep.get(number, 0))) for number, text in sorted(chosen.items()))
    return next(iter(chosen), None), lines


def _rows(case: Case) -> list[Row]:
    """The decisive line, then others from the most useful down."""
    hit, evidence = case.hit, case.evidence
    if hit and hit.role is Role.PURPOSE:
        return _of_ranking(evidence, None)
    if hit and case.strength is Strength.FAILURE and hit.role is not Role.TALLY:
        return _of_failures(evidence, case.failures[0], hit)
    if hit and hit.rule.verdict is not Verdict.CODE and case.strength is not Strength.INTERRUPTED:
        around = evidence.scan.transcript.lines(hit.line - (3 if case.strength is Strength.FAULT else 5), hit.line + 2)
        return [_row(hit), *_plain(around), *map(_row, case.related)]
    return _of_ranking(evidence, hit)


def _of_failures(evidence: Evidence, failures: Failures, hit: Hit) -> list[Row]:
    if hit.rule.category == "test":
        story = [row for row in evidence.lines(*failures.story(hit)) if row[0] != hit.line]
        telling = [row for row in story if hit.rule.telling and re.search(hit.rule.telling, bare(row[1]))]
        reasons = [row for row in story if _is_reason(bare(row[1]))]
        nearby = story[-5:] if hit.rule.story == "before" else [row for row in story if row[0] > hit.line][:5]
        rows = [*telling[:1], _row(hit), *(telling[1:5] or [*reasons[:3], *([] if telling else nearby)])]
    else:
        rows = [_row(hit), *evidence.lines(hit.line + 1, hit.line + 3)]
        if hit.rule.story == "before":
            rows[:0] = evidence.lines(hit.line - 1, hit.line - 1)
        elif "path" not in hit.groups:
            rows += evidence.lines(hit.line - 2, hit.line - 1)
    lists = [hits for lists in failures.lists.values() for hits in lists.values()]
    rows += [_row(hits[0]) for hits in lists[:5]]
    rows += map(_row, failures.fullest(hit.rule)[:4])
    rows += map(_row, failures.tallies[-1:])
    return rows + [_row(fault) for fault in failures.faults_beside[:1]]


def _of_ranking(evidence: Evidence, hit: Hit | None) -> list[Row]:
    """The less a rule knows, the more lines are shown."""
    best = [(number, text) for _, number, text in ranked(evidence, hit)]
    known = [_row(hit)] if hit else []
    is_sure = hit is not None and (hit.role is Role.ENDING or (hit.rule.weight >= 5 and hit.role is not Role.TALLY))
    rows = known if is_sure else best[:1]
    rows = [*rows, *(row for number, _ in rows for row in _plain(evidence.lines(number - 1, number + 3)))]
    if is_sure:
        return rows + _plain(best)[:5]
    ending = evidence.lines(evidence.step.last - 4, evidence.step.last)
    return [*rows, *known, *_plain(best)[:9], *_plain(ending), *_plain(best)]


def _plain(rows: Iterable[Row]) -> list[Row]:
    return [row for row in rows if not STACK_FRAME.match(bare(row[1]))]


def _is_reason(words: str) -> bool:
    return not STACK_FRAME.match(words) and bool(_THROWN.match(words) or is_marked(Role.ASSERTION, words))


def _row(hit: Hit) -> Row:
    return hit.line, hit.text
