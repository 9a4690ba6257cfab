"""A finding for each failed test and diagnostic: its name, its message and its place."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import takewhile

from bot.classify.describe import messages, stacks
from bot.classify.describe.failures import Failures
from bot.classify.describe.places import Places
from bot.classify.describe.signatures import digest, error_of, gist, of_set, of_test
from bot.classify.scan import PLAIN_WEIGHT, Hit, Role, StepLog, bare, pasted, shown, within
from bot.classify.workspace import Workspace
from bot.model import Annotation, Diagnosis, FailedTest, Finding, Line, Location, Verdict

_REPORTED_LINES = 200  # at each end of a test's message or details in a report
# Below a traceback, pytest prints what the test itself printed, and then the next part of its report.
_PYTEST_HEADING = re.compile(r"-+ Captured \w+|=+ (?:FAILURES|PASSES|warnings summary|short test summary info) =+$")


def of_failures(log: StepLog, failures: Failures) -> dict[Finding, Hit]:
    """A diagnostic's line is left out of its signature, as edits above it move it."""
    places, found = Places(log), dict[Finding, Hit]()
    seen, repeats = set[object](), Counter[str]()
    for rule in (rule for rule in failures.lists if rule.role is not Role.TALLY):
        for hit, mentions in failures.mentions(rule):
            if name := _test_name(failures, hit):
                found.setdefault(_of_logged_test(name, mentions, log, failures, places.workspace), hit)
                continue
            is_group = rule.weight <= PLAIN_WEIGHT and "path" not in hit.groups  # such as a hook, which has no place
            named, message = None if is_group else places.named_by(hit), _diagnostics_message(log, hit)
            stable = gist(re.sub(r" \[-W.*\]$", "", message[:1000]))
            key = digest(rule.category, named and named.path.split("/")[-2:], stable)
            if (key, named) not in seen:
                seen.add((key, named))
                repeats[key] += 1
                finding, place = Finding(digest(key, repeats[key])), places.in_repository(named, hit)
                found[_described(finding, _with_symbol(message, log, hit), [place], places.workspace)] = hit
    return found


def of_each_run(steps: Iterable[Failures]) -> Iterator[Finding]:
    """The name and the error of each failed run, for the names that failed more than once."""
    runs = defaultdict[Finding, list[tuple[Failures, Hit]]](list)
    for failures in steps:
        for rule, lists in failures.lists.items():
            for hit in lists[failures.fullest(rule)[0].pattern]:
                if name := _test_name(failures, hit):
                    runs[of_test(name)].append((failures, hit))
    for finding, alike in runs.items():
        if len(alike) > 1:
            thrown = (messages.thrown_in(_story(failures.log, failures, hit)) for failures, hit in alike)
            yield from (replace(finding, error=error_of(message)) for message in thrown)


def hide_errors(runs: Iterable[Finding]) -> bool:
    """Whether one name has several errors, as namesakes in two packages or browsers do. A list has only the first."""
    errors: dict[Finding, str] = {}
    return any(errors.setdefault(run, run.error) != run.error for run in runs if run.error)


def of_mistake(log: StepLog, hit: Hit) -> Finding:
    """A line that ends in a colon says the rest below."""
    lines = [hit.words, *(log.words(hit.line + 1, hit.line + 3).values() if hit.words.endswith(":") else ())]
    finding = Finding(digest(hit.rule.id, gist(" ".join(lines))))
    return _described(finding, " ".join(map(shown, lines)), [], Workspace())


def of_annotation(note: Annotation) -> Finding:
    place = note.location and Location(shown(note.location.path), note.location.line)
    finding = Finding(digest(place and place.path, gist(note.text)))
    return _described(finding, next(iter(_stripped(note.text)), None), [place], Workspace())


def of_reported_tests(tests: Sequence[FailedTest]) -> Diagnosis:
    """Return the code failure that a test report shows."""
    every = [_of_reported_test(test) for test in tests]
    found = tuple(dict.fromkeys(every))
    lines = tuple(Line(None, text) for finding in found[:10] for text in (finding.test, finding.message) if text)
    location = next((finding.origin for finding in found if finding.origin), None)
    diagnosis = Diagnosis(Verdict.CODE, "test", "Test failure", excerpt=lines, location=location, findings=found)
    return replace(diagnosis, signature=of_set(found), complete=not hide_errors(every))


def _of_reported_test(test: FailedTest) -> Finding:
    workspace = Workspace()
    said, details = _stripped(test.message), _until_pytest_heading(_stripped(test.details))
    message = messages.thrown_in(details) or messages.thrown_in(said)
    if not message and said and messages.is_message(said[0]):
        message = messages.with_details(said)
    message = message or messages.complaint_in(details) or next(filter(messages.is_message, details), None)
    places = stacks.frames(details or said, workspace, test.name)
    declared = test.location and stacks.location(workspace, test.location.path, test.location.line)
    finding = of_test(test.name, declared.path if declared else None)
    return _described(finding, message or next(iter(said + details), None), [*places, declared], workspace)


def _of_logged_test(name: str, mentions: list[Hit], log: StepLog, failures: Failures, workspace: Workspace) -> Finding:
    hit = mentions[0]
    path = hit.groups.get("path") or _suite(failures, hit).get("path")
    told = next((mention for mention in mentions if "message" not in mention.groups), None)
    story = _story(log, failures, told) if told else []
    remarks = (mention.groups.get("message", "") for mention in mentions)
    remark = next((words.removeprefix(" - ").strip() for words in remarks if re.search(r"[^\W\d]{2}", words)), None)
    message = messages.thrown_in(story) or remark or messages.complaint_in(story)
    message = message or messages.crash_in(" ".join(mention.words.replace(name, "") for mention in mentions))
    declared = stacks.location(workspace, path, hit.groups["line"]) if path and "line" in hit.groups else None
    finding = of_test(name, path and stacks.location(workspace, path).path)
    return _described(finding, message, [*stacks.frames(story, workspace, name), declared], workspace)


def _described(finding: Finding, message: str | None, stack: list[Location | None], workspace: Workspace) -> Finding:
    """A test keeps its own file as `path`, wherever the error was raised."""
    places = [place for place in stack if place]
    path = finding.path or next((place.path for place in places), None)
    line = next((place.line for place in places if place.path == path), None)
    message = workspace.shortened(shown(message.strip())) if message else None
    origin = places[0] if places else None
    return replace(finding, path=path, line=line, origin=origin, message=message, error=error_of(message))


def _story(log: StepLog, failures: Failures, hit: Hit) -> list[str]:
    first, last = failures.story(hit)
    before = list(log.words(first, hit.line - 1).values())
    after = _until_pytest_heading(bare(text) for _, text in log.scan.transcript.lines(hit.line + 1, last))
    if hit.rule.story != "around":
        return before + after
    # Go prints a test's messages below its name, or with -v above it, after the line that starts it.
    starts = [index for index, words in enumerate(before) if words.startswith("=== ")]
    ends = [index for index, words in enumerate(after) if words.startswith(("=== ", "--- "))]
    return (before[starts[-1] :] if starts else []) + after[: ends[0] if ends else None]


def _until_pytest_heading(lines: Iterable[str]) -> list[str]:
    return list(takewhile(lambda words: not _PYTEST_HEADING.match(words), lines))


def _stripped(text: str) -> list[str]:
    lines = text.split("\n")
    del lines[_REPORTED_LINES:-_REPORTED_LINES]
    return [words for line in lines if (words := pasted(line[:3000]).strip())]


def _diagnostics_message(log: StepLog, hit: Hit) -> str:
    message = hit.groups.get("message", "").strip() or ("" if "path" in hit.groups else hit.words)
    if not message and "line" in hit.groups:
        beside = hit.line + (-1 if hit.rule.story == "before" else 1)
        return log.words(beside, beside).get(beside, "")
    return message


def _with_symbol(message: str, log: StepLog, hit: Hit) -> str:
    """javac says which symbol it cannot find below the line of source."""
    below = log.lines(hit.line + 1, hit.line + 3) if message == "cannot find symbol" else []
    symbols = (re.search(r"\ssymbol *: +(.*)", text) for _, text in below)
    return next((f"{message}: {symbol[1]}" for symbol in symbols if symbol), message)


def _suite(failures: Failures, hit: Hit) -> dict[str, str]:
    """Jest and Surefire name a test's file or class on a line above it."""
    return next((tally.groups for tally in within(failures.tallies, 0, hit.line)[-1:]), {})


def _test_name(failures: Failures, hit: Hit) -> str | None:
    log, name = failures.log, hit.groups.get("test")
    if name and (suite := _suite(failures, hit).get("suite")):
        is_jest = hit.words.startswith("●")
        if is_jest or ("Time elapsed" in hit.text and "." not in name):
            return f"{suite} > {name}" if is_jest else f"{suite}.{name}"
    if hit.role is Role.LISTED and (name or "").rstrip(":") in ("Failure", "Error"):  # Minitest names it below
        return "".join(
            re.sub(r" *(?:\[.*)?:$", "", text.strip()[:300]) for _, text in log.lines(hit.line + 1, hit.line + 1)
        )
    if hit.role is Role.LISTED and "path" not in hit.groups and not (name or "").endswith(":"):
        # Mocha spreads a name over indented lines, and ends it with a colon.
        parts = []
        for number, text in log.lines(hit.line + 1, hit.line + 8):
            parts.append(text.strip())
            if number != hit.line + len(parts) or text.strip() in ("Message:", "Failure/Error:") or ": " in text:
                break
            if text.endswith(":"):
                return " ".join([name or "", *parts]).strip(": ")
    return name and name.rstrip(":")
