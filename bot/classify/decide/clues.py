"""Sets what a CI system says about a job against what its log says."""

from collections.abc import Iterator
from dataclasses import replace

from bot.classify.decide.context import ContextReader
from bot.classify.decide.decision import Basis, Decision, decide
from bot.classify.decide.diagnosis import describe
from bot.classify.decide.reports import Read, with_flaky_tests, with_report
from bot.classify.describe.failures import Failures
from bot.classify.describe.findings import of_annotation, of_failures
from bot.classify.describe.retries import flaky_tests
from bot.classify.scan import Role, pasted, shown
from bot.model import Annotation, Clues, Context, Diagnosis, Line, Location, Verdict

_BASIS_OF_REASON = {
    Verdict.CODE: Basis.SYMPTOM,
    Verdict.INFRASTRUCTURE: Basis.RUNNER_LOST,
    Verdict.CANCELLED: Basis.CANCELLED,
    Verdict.UNKNOWN: Basis.STOPPED,
    Verdict.PASSED: Basis.NOTHING,
}

Account = tuple[Basis, Diagnosis]


def weigh(from_log: Diagnosis, decision: Decision, clues: Clues, read: Read) -> Diagnosis:
    """The strongest account. Of equals, the log's comes first. The test results are then joined to it."""
    # A count of failed tests adds nothing to their report.
    reason = clues.reason
    stated = _of_reason(reason, decision) if reason and not (clues.failed_tests and reason.category == "test") else ()
    accounts = [(decision.basis, from_log), *stated, *_of_notes(clues, decision, read)]
    basis, best = max(accounts, key=lambda account: account[0])
    best = replace(best, host=best.host or next((other.host for _, other in accounts if other.host), None))
    if basis is Basis.NOTHING and not best.excerpt:
        best = replace(best, excerpt=next((other.excerpt for _, other in accounts if other.excerpt), ()))
    best = with_flaky_tests(best, flaky_tests(decision.log.scan))
    excused = of_failures(decision.log, Failures(decision.log)) if decision.explained and clues.failed_tests else ()
    best = with_report(best, clues.test_results, read, excused)
    stops = (Basis.STOPPED, Basis.RUNNER_LOST, Basis.CANCELLED)
    was_cut_short = best.verdict is Verdict.CODE and (
        decision.was_cut_short or any(other in stops for other, _ in accounts)
    )
    return replace(best, complete=best.complete and not was_cut_short)


def _of_reason(reason: Diagnosis, decision: Decision) -> Iterator[Account]:
    has_excuse = decision.basis in (Basis.FAULT, Basis.RUNNER_LOST) and not decision.explained
    if reason.verdict is Verdict.UNKNOWN and reason.category in ("other", "no-log") and not reason.rule:
        if decision.log.scan.is_blank:
            yield Basis.INTERRUPTED, reason
    elif reason.category == "superseded":
        yield Basis.MOOT, reason
    elif reason.findings or (reason.category in ("test", "compile") and has_excuse):
        yield Basis.FAILURE, reason
    else:
        yield _BASIS_OF_REASON[reason.verdict], reason


def _of_notes(clues: Clues, decision: Decision, read: Read) -> Iterator[Account]:
    """Annotations repeat a log's errors without their context, so beside a log they add only what it does not say."""
    log_tells = decision.basis >= Basis.SYMPTOM
    for is_failure in (True, False):
        notes = [note for note in clues.annotations if note.is_failure == is_failure]
        if not notes:
            continue
        noted = decide(read("\n".join(note.text for note in notes)), Clues(), ContextReader(Context()))
        if noted.hit is None:  # a status such as "This commit cannot be built" only sounds like a complaint
            noted = replace(noted, verdict=Verdict.UNKNOWN, basis=Basis.NOTHING)
        rule = noted.hit.rule if noted.hit else None
        hides_failure = is_failure and noted.basis is Basis.FAILURE and not decision.explained
        warns_of_disk = rule is not None and rule.category == "disk"
        if (rule and rule.role is Role.ENDING) or hides_failure or (not log_tells and (is_failure or warns_of_disk)):
            yield noted.basis, _outside_log(describe(noted), notes)
        located = [note for note in notes if note.location and not note.location.path.startswith(".github")]
        if is_failure and located and not log_tells:
            yield Basis.SYMPTOM, _of_source_notes(located)


def _of_source_notes(notes: list[Annotation]) -> Diagnosis:
    """A check that points at lines of the repository has found something there, whatever its words."""
    findings = tuple(map(of_annotation, notes))
    texts = [text for note in notes[:5] for text in note.text.split("\n")[:3] if text.strip()]
    lines = tuple(Line(None, shown(pasted(text[:4000]))) for text in texts)
    found = Diagnosis(Verdict.CODE, "lint", "A check reported problems", excerpt=lines, findings=findings)
    return _outside_log(replace(found, signature=findings[0].signature), notes)


def _outside_log(diagnosis: Diagnosis, notes: list[Annotation]) -> Diagnosis:
    """Services keep only the first few annotations, so their findings are never complete."""
    places = [note.location for note in notes if note.location and diagnosis.verdict is Verdict.CODE]
    located = next((Location(shown(place.path), place.line) for place in places if place.path != ".github"), None)
    lines = tuple(Line(None, line.text) for line in diagnosis.excerpt)
    complete = diagnosis.complete and diagnosis.verdict is not Verdict.CODE
    location = diagnosis.location or located
    return replace(diagnosis, line=None, excerpt=lines, location=location, complete=complete)
