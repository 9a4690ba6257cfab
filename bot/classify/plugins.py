"""Classifiers that other packages add through the `ci_triage.classifiers` entry point."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from importlib.metadata import entry_points

from bot.classify.decide.decision import Basis, Decision
from bot.classify.decide.excerpt import MAX_LINES
from bot.classify.scan import shown
from bot.model import CATEGORIES, Diagnosis, Line, Verdict

GROUP = "ci_triage.classifiers"
LINES_GIVEN = 2000

Classifier = Callable[[Sequence[Line], Diagnosis], Diagnosis | None]


def reconsidered(diagnosis: Diagnosis, decision: Decision) -> Diagnosis:
    """The answer of the first plug-in that has one, else the diagnosis as it was."""
    if not (classifiers := _installed()):
        return diagnosis
    last = decision.log.step.last
    lines = tuple(Line(number, text) for number, text in decision.log.lines(last - LINES_GIVEN + 1, last))
    has_failures = diagnosis.verdict is Verdict.CODE and (decision.basis is Basis.FAILURE or diagnosis.tests)
    for name, classifier in classifiers.items():
        try:
            answer = classifier(lines, diagnosis)
            if answer is not None and (answer.verdict == Verdict.CODE or not has_failures):
                return _checked(answer, name, diagnosis)
        except (Exception, SystemExit):
            _report(name)
    return diagnosis


def _checked(answer: Diagnosis, name: str, built_in: Diagnosis) -> Diagnosis:
    if answer.category not in CATEGORIES[answer.verdict]:
        raise ValueError(f"{answer.category!r} is not a category of {answer.verdict!r}")
    return replace(
        answer,
        verdict=Verdict(answer.verdict),
        summary=shown(answer.summary),
        rule=answer.rule or name,
        host=shown(answer.host) if answer.host else built_in.host,
        excerpt=tuple(Line(line.line, shown(line.text)) for line in answer.excerpt[:MAX_LINES]),
    )


@cache
def _installed() -> dict[str, Classifier]:
    found = {}
    for entry in sorted(entry_points(group=GROUP), key=lambda entry: entry.name):
        try:
            found[entry.name] = entry.load()
        except Exception:
            _report(entry.name)
    return found


def _report(name: str) -> None:
    import logging

    logging.getLogger(__name__).exception("The classifier plug-in %r failed and was ignored", name)
