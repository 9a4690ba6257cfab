"""Reads JUnit and TRX test reports, which are strangers' files, and adds what they say to a diagnosis."""

import json
import re
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import IO
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from bot.classify import NO_CHOICES, classify
from bot.classify.describe import signatures
from bot.classify.scan.text import shown
from bot.model import APPROVAL_RULE, Clues, Diagnosis, FailedTest, Finding, Location, RuleChoices, TestResults, Verdict

MAX_REPORT_BYTES = 32_000_000
MAX_ARCHIVE_BYTES = 64_000_000  # of all its reports, unpacked
MAX_ARCHIVE_FILES = 5000
MAX_ELEMENTS = 500_000
MAX_ATTRIBUTES = 1_000_000
MAX_DEPTH = 100
MAX_TESTS = 1000  # failed ones that are kept
MAX_TEXT = 20_000  # of a test's message, and of its details

_ROOT = re.compile(
    r"\s*(?:<[?!](?:--.*?--|[^>]*)>\s*)*+(?:<(?:\w+:)?(?:testsuites?|TestRun)[\s/>]|<!ENTITY)", re.DOTALL
)
_ONE_BYTE_ENCODING = re.compile(rb"""<\?xml[^>]*encoding=["']((?:iso-8859|windows)-\d+)""", re.IGNORECASE)
# Producers copy a test's output into the report, with terminal codes that XML forbids.
_FORBIDDEN = re.compile(
    r"(?:\x1b|&#(?:27|x1[bB]);)\[[0-9;]*m|[\x00-\x08\x0b\x0c\x0e-\x1f]|&#(?:x0*[0-8bcefBCEF]|x0*1[0-9a-fA-F]|[0-8]|27);"
)
_TRX_FAILURES = ("Failed", "Error", "Timeout", "Aborted")
_UNREADABLE = TestResults(complete=False)


class ReportError(ValueError):
    """A test report can't be read. The message says why, in the bot's own words."""


def is_test_report(head: bytes) -> bool:
    """Whether a file that starts with these bytes is a JUnit or TRX report."""
    text = head[:8192].decode(json.detect_encoding(head), "replace")
    return bool(_ROOT.match(text) or re.match(r"\s*(?:<\?xml[^>]*>\s*)?<!DOCTYPE (?:testsuites?|TestRun)\b", text))


def read_test_report(data: bytes) -> TestResults:
    root = _parse(data)
    if root.tag not in ("testsuites", "testsuite", "TestRun"):
        raise ReportError("the file is neither a JUnit nor a TRX test report")
    return combined(_trx_results(root) if root.tag == "TestRun" else _junit_results(root))


def read_archive(file: IO[bytes]) -> TestResults:
    """The reports in a zip, or in a bare file. Whatever can't be read only makes the results incomplete."""
    head = file.read(8192)
    file.seek(0)
    if not head.startswith(b"PK"):
        return _tolerantly(file.read(MAX_REPORT_BYTES + 1))
    try:
        with zipfile.ZipFile(file) as archive:
            return combined(_archived_results(archive))
    except (zipfile.BadZipFile, NotImplementedError, ValueError, OSError):
        return _UNREADABLE


def combined(parts: Iterable[TestResults]) -> TestResults:
    """A test that failed anywhere has failed, even if a namesake passed: two tests may share a name."""
    failed: dict[tuple[str, str], FailedTest] = {}
    flaky: dict[str, None] = {}
    passed, complete = 0, True
    for part in parts:
        for test in part.failed:
            if len(failed) <= MAX_TESTS:
                failed.setdefault((test.name, test.message or test.details), test)
        flaky |= dict.fromkeys(part.flaky)
        passed, complete = passed + part.passed, complete and part.complete
    names = {name for name, _ in failed}
    flakes = tuple(name for name in flaky if name not in names)[:MAX_TESTS]
    return TestResults(tuple(failed.values())[:MAX_TESTS], flakes, passed, complete and len(failed) <= MAX_TESTS)


def with_test_results(diagnosis: Diagnosis, results: TestResults, choices: RuleChoices = NO_CHOICES) -> Diagnosis:
    """Failed tests make it a code failure, unless a fault is behind them all. This runs the rules on their messages."""
    flaky = tuple(dict.fromkeys([*diagnosis.flaky_tests, *map(shown, results.flaky)]))
    diagnosis = replace(diagnosis, flaky_tests=flaky)
    if not results.failed or diagnosis.category == "superseded" or diagnosis.rule == APPROVAL_RULE:
        return diagnosis
    reported = classify(None, Clues(test_results=results), choices)
    is_unexplained = diagnosis.verdict is Verdict.UNKNOWN and diagnosis.category in ("other", "no-log")
    if reported.verdict is not Verdict.CODE and not (is_unexplained and results.complete):
        return diagnosis
    if diagnosis.verdict is Verdict.CODE and diagnosis.findings and (diagnosis.tests or diagnosis.category != "test"):
        findings = _merged(diagnosis.findings, reported.findings, flaky)
        tests = [finding for finding in findings if finding.test]
        is_of_tests = diagnosis.category == "test"
        return replace(
            diagnosis,
            findings=findings,
            signature=signatures.of_set(tests) if is_of_tests else diagnosis.signature,
            location=diagnosis.location or (reported.location if is_of_tests else None),
            complete=diagnosis.complete and results.complete,
        )
    ran_to_its_end = is_unexplained or diagnosis.category == "test"
    return replace(
        reported,
        host=diagnosis.host,
        suspects=diagnosis.suspects,
        artifacts=diagnosis.artifacts,
        flaky_tests=flaky,
        complete=reported.complete and results.complete and ran_to_its_end,
    )


def _merged(logged: Sequence[Finding], reported: Sequence[Finding], flaky: Sequence[str]) -> tuple[Finding, ...]:
    """A test that both name keeps the log's name for it, by which the history knows it."""
    unmatched: defaultdict[str, list[tuple[tuple[str, ...], Finding | None]]] = defaultdict(list)
    for name, twin in [*((each.test or "", each) for each in reported), *((name, None) for name in flaky)]:
        words = signatures.name_words(name)
        unmatched[words[0]].append((words, twin))
    findings = []
    for finding in logged:
        words = signatures.name_words(finding.test or "")
        candidates = unmatched[words[0]] if finding.test else []
        match = next((each for each in candidates if each[0][: len(words)] == words[: len(each[0])]), None)
        if match is None:
            findings.append(finding)
            continue
        candidates.remove(match)
        if twin := match[1]:
            told = finding if finding.message and not finding.message.endswith("...") else twin
            findings.append(
                replace(finding, message=told.message, error=told.error, origin=finding.origin or twin.origin)
            )
    rest = {twin for candidates in unmatched.values() for _, twin in candidates}
    return (*findings, *(finding for finding in reported if finding in rest))


def _archived_results(archive: zipfile.ZipFile) -> Iterator[TestResults]:
    members = [member for member in archive.infolist() if member.filename.lower().endswith((".xml", ".trx"))]
    members = [member for member in members if not member.filename.startswith("__MACOSX/")]
    room = MAX_ARCHIVE_BYTES
    for member in members[:MAX_ARCHIVE_FILES]:
        # Python unpacks the other methods without a limit.
        is_bounded = member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
        if not is_bounded or member.file_size > min(room, MAX_REPORT_BYTES):
            yield _UNREADABLE
            continue
        room -= member.file_size
        try:
            with archive.open(member) as file:
                yield _tolerantly(file.read(member.file_size))
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OSError):
            yield _UNREADABLE
    yield TestResults(complete=len(members) <= MAX_ARCHIVE_FILES)


def _tolerantly(data: bytes) -> TestResults:
    try:
        return read_test_report(data) if is_test_report(data) else TestResults()
    except ReportError:
        return _UNREADABLE


def _parse(data: bytes) -> Element:
    if len(data) > MAX_REPORT_BYTES:
        raise ReportError(f"the test report is larger than {MAX_REPORT_BYTES // 1_000_000} MB")
    builder, parser = TreeBuilder(), expat.ParserCreate()
    depth = elements = 0

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal depth, elements
        depth, elements = depth + 1, elements + 1
        if depth > MAX_DEPTH or elements > MAX_ELEMENTS:
            raise ReportError(f"the test report has over {MAX_ELEMENTS:,} elements, or nests over {MAX_DEPTH} deep")
        builder.start(tag.rpartition(":")[2], attributes)

    def end(tag: str) -> None:
        nonlocal depth
        depth -= 1
        builder.end(tag.rpartition(":")[2])

    def doctype(_name: str, _system: str | None, _public: str | None, has_declarations: bool) -> None:
        if has_declarations:
            raise ReportError("the test report declares XML entities, which are never expanded")

    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler, parser.StartDoctypeDeclHandler = builder.data, doctype
    declared = _ONE_BYTE_ENCODING.match(data)
    try:
        text = data.decode(declared[1].decode() if declared else json.detect_encoding(data), "replace")
        # Counted beforehand, since the parser builds all of an element's attributes before it reports one.
        if next(islice(re.finditer(r"""=\s*["']""", text), MAX_ATTRIBUTES, None), None):
            raise ReportError(f"the test report has over {MAX_ATTRIBUTES:,} attributes")
        parser.Parse(_FORBIDDEN.sub("", text).lstrip(), True)
    except (expat.ExpatError, LookupError) as error:
        raise ReportError(f"the test report is not well-formed XML ({error})") from None
    return builder.close()


def _junit_results(root: Element) -> Iterator[TestResults]:
    for suite in root.iter():
        if suite.tag in ("testsuite", "testsuites"):
            if (problem := _problem(suite)) is not None:  # the suite could not be set up
                yield TestResults((_failed(suite.get("name") or "(test suite)", suite, problem),))
            yield from (_junit_case(case, suite) for case in suite.findall("testcase"))


def _junit_case(case: Element, suite: Element) -> TestResults:
    name = _full_name(case.get("classname") or case.get("class") or "", case.get("name") or "")
    name = name or suite.get("name") or "(unnamed test)"
    tags = {child.tag for child in case}
    if (problem := _problem(case)) is not None:
        return TestResults((_failed(name, case, problem),))
    if "skipped" in tags or case.get("status") in ("notrun", "disabled", "skipped"):
        return TestResults()
    is_flaky = tags & {"flakyFailure", "flakyError", "rerunFailure", "rerunError"}
    return TestResults(flaky=(name,) if is_flaky else (), passed=1)


def _problem(element: Element) -> Element | None:
    return next((child for child in element if child.tag in ("failure", "error")), None)


def _failed(name: str, case: Element, problem: Element) -> FailedTest:
    message, kind = problem.get("message", "").strip(), problem.get("type", "")
    details = "".join(problem.itertext()).strip() or case.findtext("system-out", "").strip()
    if re.search(r"\w(?:Error|Exception|Failure)$", kind) and kind not in message and (message or not details):
        message = f"{kind}: {message}".removesuffix(": ")
    path, line = case.get("file", "")[:1000], case.get("line", "")[:9]
    location = Location(path, int(line) if line.isdecimal() else None) if path else None
    return FailedTest(name[:1000], _cut(message), _cut(details), location)


def _trx_results(root: Element) -> Iterator[TestResults]:
    methods = {test.get("id"): test.find("TestMethod") for test in root.iter("UnitTest")}
    for result in root.iter():
        # A data-driven test has a result for each row, inside its own.
        rows = result.findall("InnerResults/*")
        outcome = result.get("outcome") if result.tag.endswith("TestResult") else None
        if outcome in _TRX_FAILURES and not any(row.get("outcome") in _TRX_FAILURES for row in rows):
            method = methods.get(result.get("testId"))
            owner = "" if method is None else method.get("className", "")[:1000].partition(",")[0]
            name = _full_name(owner, result.get("testName", "")) or "(unnamed test)"
            message, stack = (result.findtext(f"Output/ErrorInfo/{part}", "") for part in ("Message", "StackTrace"))
            yield TestResults((FailedTest(name, _cut(message), _cut(stack)),))
        elif outcome == "Passed" and not rows:
            yield TestResults(passed=1)


def _full_name(owner: str, name: str) -> str:
    owner, name = owner.strip()[:500], name.strip()[:500]
    return (
        name
        if owner in name and (" " in owner or "." in owner or owner == name)
        else ".".join(filter(None, (owner, name)))
    )


def _cut(text: str) -> str:
    """Runners put the error first or last, so the middle goes, in whole lines lest half a secret stay unmasked."""
    if len(text) <= MAX_TEXT:
        return text
    start, end = text[: MAX_TEXT // 2], text[-MAX_TEXT // 2 :]
    return (start.rpartition("\n")[0] or start) + "\n" + end.partition("\n")[2]
