"""Says why a verdict won, and what was set aside."""

from dataclasses import dataclass

from bot.classify.decide.candidates import VERDICTS
from bot.classify.decide.decision import Basis
from bot.classify.decide.reports import TESTS_BESIDE_FAULT
from bot.classify.engine import Reasoning
from bot.classify.scan import shown
from bot.model import WORDING_RULE, Verdict

_EXAMPLES = 20
_WHY = {
    Basis.NOTHING: "no verdict is likely enough",
    Basis.INTERRUPTED: "the job was stopped, and nothing says by whom or why",
    Basis.WORDING: "no rule knows the cause well, so the verdict rests on the words of the best lines",
    Basis.GATE: "the job only reports on other jobs",
    Basis.NO_ACCESS: "the job was refused for want of a secret or a right, and shows no mistake",
    Basis.SYMPTOM: "a sign of a mistake in the repository, and no fault that is likely to have brought it about",
    Basis.STOPPED: "the job was stopped before it showed a cause",
    Basis.RUNNER_LOST: "the CI service reports its own failure",
    Basis.FAULT: "a fault that the step probably died of, and no failure that it does not account for",
    Basis.ERROR: "a mistake in the repository",
    Basis.CANCELLED: "the CI service says who cancelled the job",
    Basis.FAILURE: "a failed test or a diagnostic that no fault accounts for",
    Basis.MOOT: "the job's result no longer counts, or it never ran the code",
}


@dataclass(frozen=True, slots=True)
class SetAside:
    """The first of the lines that one rule matched and one reason dismissed."""

    line: int
    text: str
    rule: str
    reason: str
    count: int


@dataclass(frozen=True, slots=True)
class Explanation:
    won: str
    step: str
    step_lines: tuple[int, int]
    set_aside: tuple[SetAside, ...]


def explain(reasoning: Reasoning) -> Explanation:
    decision, diagnosis = reasoning.decision, reasoning.diagnosis
    log, winner = decision.log, decision.hit
    first, last = log.step.first, log.step.last
    rival = "does not account for every failure" if decision.basis is Basis.FAILURE else "less likely than what won"
    groups: dict[tuple[str, str], list[tuple[int, str]]] = {}
    for hit in sorted(dict.fromkeys([*log.scan.hits, *log.set_aside]), key=lambda hit: hit.line):
        if hit.rule.verdict and not (winner and hit.line == winner.line):
            is_rival = hit.rule.verdict is not decision.verdict
            outside = (hit.line < first and "before the failed step") or (hit.line > last and "after the failure")
            if reason := log.set_aside.get(hit) or outside or (is_rival and rival):
                groups.setdefault((hit.rule.id, reason), []).append((hit.line, hit.text))
    set_aside = [
        SetAside(lines[0][0], shown(lines[0][1]).strip(), rule, reason, len(lines))
        for (rule, reason), lines in list(groups.items())[-_EXAMPLES:]
    ]
    own_rule = winner.rule.id if winner else WORDING_RULE
    won = _WHY[decision.basis]
    if decision.suspect_line:
        won = f"failed tests, though line {decision.suspect_line} of their own output may name a fault"
    elif decision.scores:
        won += f" ({', '.join(f'{verdict} {decision.probability(verdict):.0%}' for verdict in VERDICTS)})"
    if diagnosis.verdict is Verdict.PASSED or diagnosis.category == "no-log":
        won = "the log reports success" if diagnosis.verdict is Verdict.PASSED else "the log is blank"
    elif diagnosis.rule not in (own_rule, TESTS_BESIDE_FAULT) and (winner or diagnosis.rule):
        won = "a plug-in's answer, or what the CI system reports"
    return Explanation(won, shown(log.step.name), (first, last), tuple(set_aside))
