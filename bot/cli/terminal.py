"""Diagnoses as coloured text for a terminal."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from click import style

from bot.classify.decide.explanation import Explanation
from bot.inputs.batch import Classified
from bot.judge import Judgement, Result, by_cause, by_message, merged_findings
from bot.model import Diagnosis, Finding, Job, Location, State, Verdict
from bot.text import printable, written

_NAMES_SHOWN = 10
# In the order of what the reader must act on: colour, name, plural.
_VERDICTS = {
    Verdict.CODE: ("red", "code failure", "code failures"),
    Verdict.UNKNOWN: ("magenta", "unknown failure", "unknown failures"),
    Verdict.INFRASTRUCTURE: ("yellow", "infrastructure fault", "infrastructure faults"),
    Verdict.CANCELLED: ("blue", "cancelled", "cancelled"),
    Verdict.PASSED: ("green", "passed", "passed"),
}


def render(results: Sequence[Classified]) -> str:
    """An entry for each cause, and a count if there are several jobs."""
    ordered = sorted(_by_cause(results), key=lambda cause: list(_VERDICTS).index(cause[0].diagnosis.verdict))
    entries = ["\n".join(_cause(cause)) for cause in ordered]
    if len(results) > 1:
        parts = filter(None, (_count(verdict, ordered) for verdict in _VERDICTS))
        entries.append(style(f"{len(results)} jobs: {', '.join(parts)}", bold=True))
    return "\n\n".join(entries)


def _count(verdict: Verdict, causes: list[list[Classified]]) -> str:
    sizes, (_, one, several) = (
        [len(cause) for cause in causes if cause[0].diagnosis.verdict is verdict],
        _VERDICTS[verdict],
    )
    number = sum(sizes) if verdict in (Verdict.CANCELLED, Verdict.PASSED) else len(sizes)
    jobs = f" in {sum(sizes)} jobs" if sum(sizes) > number else ""
    return f"{number} {one if number == 1 else several}{jobs}" if sizes else ""


def _by_cause(results: Sequence[Classified]) -> Iterator[list[Classified]]:
    """As in the comment, but a job with an explanation, or with no known cause, keeps an entry of its own."""
    alike: defaultdict[Verdict, list[Result]] = defaultdict(list)
    for index, result in enumerate(results):
        diagnosis = result.diagnosis
        if result.explanation or not (diagnosis.signature or diagnosis.verdict is Verdict.PASSED):
            yield [result]
        else:
            alike[diagnosis.verdict].append(Result(Job("", str(index), result.name, State.FAILED), diagnosis))
    for verdict, jobs in alike.items():
        for group in [jobs] if verdict is Verdict.PASSED else by_cause(jobs):
            yield [results[int(each.job.id)] for each in group]


def _cause(results: list[Classified]) -> Iterator[str]:
    diagnosis = results[0].diagnosis
    colour = _VERDICTS[diagnosis.verdict][0]
    heading = style(diagnosis.verdict.upper(), fg=colour, bold=True)
    if diagnosis.verdict is not Verdict.PASSED:
        heading += "  " + style(printable(diagnosis.summary), bold=True)
    if place := diagnosis.location:
        heading += " at " + style(_position(place), fg="cyan")
    if hosts := list(dict.fromkeys(result.diagnosis.host for result in results if result.diagnosis.host)):
        heading += " on " + ", ".join(map(printable, hosts[:_NAMES_SHOWN]))
    yield heading + (f": {len(results)} jobs" if len(results) > 1 else "")
    is_one_source = len(results) > 1 and len({result.source for result in results}) == 1
    yield from _listed("", [result.short_name if is_one_source else result.name for result in results])
    yield from _findings(merged_findings(result.diagnosis for result in results))
    yield from _listed("was running: ", [diagnosis.running] if diagnosis.running else [])
    flaky = dict.fromkeys(test for result in results for test in result.diagnosis.flaky_tests)
    yield from _listed("passed on a retry: ", list(flaky))
    yield from _listed("a language model's verdict: ", [diagnosis.opinion.reason] if diagnosis.opinion else [])
    yield from _listed("new commit: ", diagnosis.suspects)
    if diagnosis.verdict is not Verdict.PASSED:
        yield from _excerpt(diagnosis, colour)
    if explanation := results[0].explanation:
        yield from _explanation(diagnosis, explanation)
    if explanation and (judgement := results[0].judgement) and diagnosis.verdict is not Verdict.PASSED:
        yield f"  {style('Judged:', bold=True)} {judgement.blame} (row {judgement.ground}). {reason_of(judgement)}"


def reason_of(judgement: Judgement) -> str:
    reason = written(judgement.reason.text, lambda name: name.text).replace("**", "") or "The log is all the evidence."
    return printable(f"{reason} A retest will not help: {judgement.why_futile}." if judgement.why_futile else reason)


def _findings(findings: Sequence[Finding]) -> Iterator[str]:
    """A lone diagnostic is in the excerpt already."""
    groups = by_message([each for each in findings if each.test or (len(findings) > 1 and each.origin)])
    for group in groups[:_NAMES_SHOWN]:
        names = [each.test or _position(each.origin) for each in group]
        if len(group) > 1 and group[0].message:
            yield f"  {len(group)} \u00d7 {printable(group[0].message)}"
            yield from (f"  {line}" for line in _listed("failed: ", names))
        else:
            yield from _listed("failed: ", [" - ".join(filter(None, [name, group[0].message])) for name in names])
    if rest := groups[_NAMES_SHOWN:]:
        yield style(f"  and {sum(map(len, rest))} more", dim=True)


def _position(place: Location | None) -> str:
    return printable(place.path) + (f":{place.line}" if place.line else "") if place else ""


def _listed(label: str, names: Sequence[str]) -> Iterator[str]:
    yield from (f"  {style(label, dim=True) if label else ''}{printable(name)}" for name in names[:_NAMES_SHOWN])
    if len(names) > _NAMES_SHOWN:
        yield style(f"  and {len(names) - _NAMES_SHOWN} more", dim=True)


def _excerpt(diagnosis: Diagnosis, colour: str) -> Iterator[str]:
    width = max((len(str(line.line or "")) for line in diagnosis.excerpt), default=0)
    listed = {text for each in diagnosis.findings if each.test for text in (each.test, each.message)}
    for line in (line for line in diagnosis.excerpt if line.line or line.text not in listed):
        number, text = f"{line.line or '':>{width}} |", printable(line.text)
        if line.line is not None and line.line == diagnosis.line:
            yield style(f"  > {number} {text}", fg=colour)
        else:
            yield f"    {style(number, dim=True)} {text}"


def _explanation(diagnosis: Diagnosis, explanation: Explanation) -> Iterator[str]:
    first, last = explanation.step_lines
    name = f" ({printable(explanation.step[:100])})" if explanation.step else ""
    yield f"  {style('Read:', bold=True)} lines {first} to {last}{name}"
    rule = f"rule {printable(diagnosis.rule)}: " if diagnosis.rule else ""
    yield f"  {style('Won:', bold=True)} {rule}{explanation.won}"
    if explanation.set_aside:
        yield style("  Set aside:", bold=True)
    for entry in explanation.set_aside:
        more = f" and {entry.count - 1} more" if entry.count > 1 else ""
        yield f"    line {entry.line}{more}, rule {printable(entry.rule)}: {entry.reason}"
        yield style(f"      {printable(entry.text[:160])}", dim=True)
