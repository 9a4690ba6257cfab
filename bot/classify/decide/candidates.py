"""The lines that may explain a step's failure, each with the features by which the scorer weighs it.

A feature is a name. Those of rules are made from the rules' own data, so a new rule needs no code.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field

from bot.classify.decide import tracing, wording
from bot.classify.decide.hosts import names_outside_host, without_own_end
from bot.classify.decide.vetoes import is_verdict_on_code, real_faults
from bot.classify.describe.failures import Failures, leaves
from bot.classify.describe.retries import RETRY
from bot.classify.scan import (
    CERTAIN_WEIGHT,
    FAR,
    PIPELINE_END,
    PLAIN_WEIGHT,
    SERVICE_FAULTS,
    Hit,
    Role,
    Row,
    Rule,
    StepLog,
    is_marked,
    marks,
    within,
)
from bot.groups import grouped
from bot.model import Verdict

VERDICTS = (Verdict.CODE, Verdict.INFRASTRUCTURE, Verdict.UNKNOWN)
_LAST_LINES, _NEAR = 20, 30  # of substance
_FIRST_HITS, _LAST_HITS = 2, 4  # of each rule
_FIRST_FAILURES = 30
_OTHER_BUILD = 200  # lines between two diagnostics
_NEXT_LINES, _NEAR_LINES = 4, 30
_MISTAKES = ("error", "symptom", "needs", "vague", "vague-test")
# Where no rule knows a fault, words alone excuse nothing that has one of these features or marks.
_DOUBTS = frozenset({"far", "went-on", "before-command", "numbered-list", Role.LOCAL})
_NO_EXCUSE_ROLES = (Role.QUOTE, Role.ASSERTION, Role.STAGED)

IsRoutine = Callable[[str], bool]  # whether a line is also in the job's last passing log


@dataclass(slots=True, eq=False)
class Candidate:
    log: StepLog
    line: int
    text: str
    words: str
    hits: list[Hit] = field(default_factory=list)  # the weightiest first
    features: list[str] = field(default_factory=list)
    marks: set[str] = field(default_factory=set)  # the role or category of each context rule that matches
    terms: tuple[str, ...] = ()
    may_excuse: bool = True  # if not, what the scorer gives to a fault goes to `unknown`
    is_silent: bool = False  # it says that the step stopped and not why, so it can only be `unknown`

    def hit(self, verdict: Verdict) -> Hit | None:
        return next((hit for hit in self.hits if hit.rule.verdict is verdict), None)


@dataclass(slots=True)
class Proposal:
    """What the rules make of one step."""

    log: StepLog
    failures: Failures
    faults: list[Hit]  # those that may excuse it
    trace: tracing.Trace
    endings: list[Hit]
    candidates: list[Candidate] = field(default_factory=list)  # none where failed tests or diagnostics are named

    @property
    def is_code(self) -> bool:
        """Whether a test or a diagnostic failed that was not traced to a fault."""
        return bool(self.failures.hits) and not self.trace.cause


def propose(log: StepLog, is_routine: IsRoutine) -> Proposal:
    failures = Failures(log)
    if not failures.hits:
        log.read_end()
    faults = [hit for hit in real_faults(log) if not log.drop(hit, is_routine(hit.words), "also in the passing log")]
    proposal = Proposal(log, failures, faults, tracing.of_log(failures), endings(log))
    if all(hit.role is Role.TALLY for hit in failures.hits):  # a count explains nothing
        proposal.candidates = _of_lines(proposal, is_routine)
    return proposal


def endings(log: StepLog) -> list[Hit]:
    """The service's own words on why it stopped the job."""
    return [
        hit
        for hit in log.having(Role.ENDING)
        if not log.drop(hit, any(is_marked(role, hit.words) for role in (Role.QUOTE, Role.ASSERTION)), "quoted")
        and not log.drop(hit, log.distance(hit.line) >= FAR, "far from the end")
    ]


def first_failure(proposal: Proposal, is_routine: IsRoutine) -> Hit:
    """Return the failure to show. If possible, it is neither in the passing log nor beside a fault."""
    log, failures = proposal.log, proposal.failures
    named = [hit for hit in failures.hits if hit.role is not Role.TALLY]
    named = [hit for hit in named if not log.went_on_after(hit.line)] or named
    rule = max(named, key=lambda hit: hit.rule.weight).rule
    pattern = min((hit.pattern for hit in named if hit.rule is rule), key=lambda pattern: pattern.rank)
    hits = [hit for hit in named if hit.pattern is pattern]
    if rule.category != "test":  # only the last build counts
        gaps = [index for index in range(1, len(hits)) if hits[index].line - hits[index - 1].line > _OTHER_BUILD]
        hits = hits[max(gaps, default=0) :]
    hits = leaves([hit for hit in hits[:_FIRST_FAILURES] if not is_routine(hit.words)] or hits)[:_FIRST_FAILURES]
    clear = (hit for hit in hits if not (proposal.faults and within(proposal.faults, *failures.story(hit))))
    return next(clear, hits[0])


def _of_lines(proposal: Proposal, is_routine: IsRoutine) -> list[Candidate]:
    """The step's last lines, and the first and last hits of each rule."""
    log, retries = proposal.log, proposal.failures.retries
    wrappers = [hit for hit in log.having(Role.WRAPPER, Role.TALLY) if hit.rule.category != RETRY]
    hits = [*_mistakes(log), *proposal.faults, *wrappers, *proposal.endings, *_gates(log)]
    hits = sorted(_ends(hits), key=lambda hit: -hit.rule.weight if hit.rule.verdict else 0)
    rows = {row.line: row for row in log.tail[-_LAST_LINES:]}
    rows |= {hit.line: Row(hit.line, hit.text, hit.words) for hit in hits}
    rows = {line: row for line, row in rows.items() if not retries.covers(line)}
    found = {line: Candidate(log, *row) for line, row in sorted(rows.items()) if not is_routine(row.words)}
    found = found or {line: Candidate(log, *row) for line, row in list(rows.items())[-1:]}
    hits = [hit for hit in hits if hit.line in found]
    for hit in hits:
        found[hit.line].hits.append(hit)
    surroundings = _Surroundings(log, hits)
    for candidate in found.values():
        surroundings.describe(candidate)
    _apply_vetoes(proposal, found.values())
    return list(found.values())


def _mistakes(log: StepLog) -> list[Hit]:
    """A vague error yields to a rule that knows its line for a mere wrapper."""
    wrapped = {hit.line for hit in log.having(Role.WRAPPER) if hit.rule.weight >= PLAIN_WEIGHT}
    errors = [hit for hit in log.having(Role.ERROR) if hit.rule.weight >= PLAIN_WEIGHT or hit.line not in wrapped]
    hits = _ends(errors + log.having(Role.SYMPTOM))
    return [hit for hit in hits if not log.drop(hit, is_marked(Role.QUOTE, hit.words), "quoted")]


def _ends(hits: list[Hit]) -> list[Hit]:
    by_rule = grouped((hit.rule, hit) for hit in hits)
    return [hit for alike in by_rule.values() for hit in (*alike[:_FIRST_HITS], *alike[_FIRST_HITS:][-_LAST_HITS:])]


def _gates(log: StepLog) -> list[Hit]:
    """A bare `exit 1` or a comparison of results makes a gate only of a job that does nothing else."""
    gates, scan = [hit for hit in log.having(Role.GATE) if not is_marked(Role.QUOTE, hit.words)], log.scan
    if gates and (scan.having(Role.WORKSPACE) or len(within(scan.having(Role.STEP), 1, log.step.first)) > 2):
        return [hit for hit in gates if hit.line > log.step.script_last and hit.words[0] not in '"[i']
    return gates


def _apply_vetoes(proposal: Proposal, candidates: Collection[Candidate]) -> None:
    """A failed check rules out every excuse but a sick machine, and an unreal fault excuses nothing beside it."""
    log, retries = proposal.log, proposal.failures.retries
    real = {fault.line for fault in proposal.faults}
    errors = [hit for hit in log.having(Role.ERROR) if not retries.covers(hit.line)]
    checks = [hit for hit in errors if is_verdict_on_code(hit) and hit not in log.set_aside]
    has_failed_check = any(hit.line not in real and not log.went_on_after(hit.line) for hit in checks[-_LAST_HITS:])
    all_unreal = not real and any(map(log.is_recent, (hit.line for hit in log.having(Role.FAULT)[-1:])))
    failures = log.scan.having(Role.FAILURE) + log.scan.having(Role.TALLY)
    has_failures = not all(retries.covers(hit.line) for hit in failures)
    unreal = {hit.line: log.set_aside.get(hit) for hit in log.having(Role.FAULT) if hit.line not in real}
    refusals = {candidate.line for candidate in candidates if "refusal" in candidate.marks}
    for candidate in candidates:
        rules = [hit.rule for hit in candidate.hits]
        is_sick = any(_kind(rule) == "machine" and rule.weight > PLAIN_WEIGHT and not rule.is_custom for rule in rules)
        is_certain = any(rule.verdict is Verdict.CODE and rule.weight == CERTAIN_WEIGHT for rule in rules)
        is_unreal = not candidate.marks.isdisjoint(_NO_EXCUSE_ROLES) or candidate.line in unreal
        verdicts = [rule.verdict for rule in rules if rule.verdict]
        is_silent = verdicts[0] is Verdict.UNKNOWN if verdicts else "marker" in candidate.features
        candidate.is_silent = is_silent and candidate.line not in real
        if proposal.is_code or is_certain or is_unreal or all_unreal or (has_failed_check and not is_sick):
            candidate.may_excuse = False
            candidate.features += [
                "vetoed",
                f"vetoed/{'certain' if is_certain else unreal.get(candidate.line, 'other')}",
            ]
        elif Verdict.INFRASTRUCTURE not in verdicts:
            candidate.may_excuse = not has_failures and _may_excuse_by_wording(candidate, refusals)


def _may_excuse_by_wording(candidate: Candidate, refusals: set[int]) -> bool:
    """Every step has a best line, even one that ended in silence. A tool often gives its reason on the next line."""
    is_refused = not refusals.isdisjoint((candidate.line, candidate.line + 1))
    is_doubtful = is_refused or not _DOUBTS.isdisjoint((*candidate.features, *candidate.marks))
    return "complaint" in candidate.marks and not is_doubtful


def _kind(rule: Rule) -> str:
    """Rules of one kind share their weights."""
    if rule.role is Role.FAULT:
        return "remote" if rule.category in SERVICE_FAULTS else "machine"
    if rule.role is Role.WRAPPER:
        return rule.category or rule.id
    if rule.verdict is not Verdict.CODE:
        return "lost" if rule.verdict is Verdict.INFRASTRUCTURE else "stopped"
    if rule.weight < PLAIN_WEIGHT or rule.is_summary:
        return "vague-test" if rule.category == "test" else "vague"
    return "needs" if (rule.role, rule.category) == (Role.SYMPTOM, "dependency") else rule.role


class _Surroundings:
    """Gives each candidate of a step, in order, the features of its own text, its place and its neighbours."""

    def __init__(self, log: StepLog, hits: list[Hit]) -> None:
        self._log = log
        self._lines_of = grouped((_kind(hit.rule), hit.line) for hit in sorted(hits, key=lambda hit: hit.line))
        if "remote" in self._lines_of:
            self._lines_of["retry"] = [row.line for row in log.tail if is_marked("retry", wording.abridged(row.words))]
        commands = (hit.line for hit in reversed(log.having(Role.COMMAND)) if "report" not in hit.groups)
        self._last_command = next(commands, 0)
        self._last_trace = max((row.line for row in log.tail if row.words.startswith(("+ ", "++ "))), default=0)
        self._markers = {hit.line: hit for hit in log.scan.having(Role.STEP) + log.having(Role.STEP_FAILED)}
        self._seen = set[tuple[str, ...]]()
        self._marks_by_line: dict[int, list[str]] = {}
        self._shared = {"numbered-list": bool(log.having(Role.LISTED)), "pipeline-end": log.step.name == PIPELINE_END}

    def describe(self, candidate: Candidate) -> None:
        candidate.terms = wording.terms(candidate.words)
        rules = [hit.rule for hit in candidate.hits]
        kinds = [_kind(rule) for rule in rules if rule.verdict]
        group = next((kind for kind in kinds if kind in ("remote", "machine")), kinds[0] if kinds else "plain")
        found = marks(without_own_end(wording.abridged(candidate.words)))
        candidate.marks = {rule.category or rule.role for rule in found}
        own = [f"mark:{rule.id if rule.role is Role.CUE else rule.role}" for rule in found]
        own += [name for name, holds in self._place(candidate).items() if holds]
        if group == "remote" and names_outside_host([candidate.words]):
            own.append("outside-host")
        near = list(self._neighbours(candidate.line))
        features = [f"group:{group}", *own, *near, *[f"{group}/{name}" for name in (*own, *near)]]
        features += [f"mistake/{name}" for name in own if group in _MISTAKES]
        for rule in rules:
            features += [name for name, holds in self._of_rule(rule, group, candidate.line).items() if holds]
        above = self._marks_by_line.get(candidate.line - 1, self._marks_by_line.get(candidate.line - 2, []))
        candidate.features = list(dict.fromkeys([*features, *(f"after-{name}" for name in above)]))
        self._seen.add(candidate.terms[:6])
        self._marks_by_line[candidate.line] = own[: len(found)]

    def _of_rule(self, rule: Rule, group: str, line: int) -> dict[str, bool]:
        kind = _kind(rule)
        is_main = kind == group or not rule.verdict  # what a fault's line says besides is its consequence
        return {
            f"{group}/also-{kind}": kind != group,
            f"kind:{kind}": is_main,
            f"kind:{kind}/{rule.weight // 2}": is_main,
            # Too few real faults are labelled to give each of their rules a weight of its own.
            f"rule:{rule.id}": is_main and rule.role is not Role.FAULT,
            f"first-of-kind:{kind}": self._lines_of[kind][0] == line,
            "summary": rule.is_summary,
            f"loose:{group}": rule.near_end,
        }

    def _place(self, candidate: Candidate) -> dict[str, bool]:
        log, line, marker = self._log, candidate.line, self._markers.get(candidate.line)
        distance = log.distance(line)
        return self._shared | {
            f"distance-{distance.bit_length()}": True,
            "far": distance > _NEAR,
            "very-far": log.step.last - line > 10 * FAR,
            "went-on": log.went_on_after(line),
            "before-command": line < self._last_command,
            "before-trace": line < self._last_trace,
            "after-trace": 0 < line - self._last_trace <= 2 and self._last_trace > 0,
            "marker": marker is not None and not marker.is_annotation,
            "annotation": marker is not None and marker.is_annotation,
            "repeated": candidate.terms[:6] in self._seen,
            "indented": candidate.text[:1].isspace(),
            "wordless": len(candidate.terms) < 2,
        }

    def _neighbours(self, line: int) -> Iterator[str]:
        """How far the nearest line of each kind is, above and below."""
        for kind, lines in self._lines_of.items():
            if start := bisect_left(lines, line):
                yield f"{kind}-above-{_gap(line - lines[start - 1])}"
            if (end := bisect_right(lines, line)) < len(lines):
                yield f"{kind}-below-{_gap(lines[end] - line)}"


def _gap(lines: int) -> str:
    return "next" if lines <= _NEXT_LINES else "near" if lines <= _NEAR_LINES else "far"
