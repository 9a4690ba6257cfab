"""Reads JUnit and TRX test reports, which are strangers' files, and adds what they say to a diagnosis."""

import json
import re
import zipfile
import zlib
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import IO
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from bot.classify import NO_CHOICES
from bot.classify.decide.reports import with_report
from bot.classify.engine import read
from bot.classify.test_runs import INCOMPLETE, VSTEST_FAILURES, Outcome, TestRun, combined, full_name, merge
from bot.model import Diagnosis, Location, RuleChoices, TestResults

MAX_REPORT_BYTES = 32_000_000
MAX_ARCHIVE_BYTES = 64_000_000  # of all its reports, unpacked
MAX_ARCHIVE_FILES = 5000
MAX_ELEMENTS = 500_000
MAX_ATTRIBUTES = 1_000_000
MAX_DEPTH = 100

_ROOT = re.compile(
    r"\s*(?:<[?!](?:--.*?--|[^>]*)>\s*)*+(?:<(?:\w+:)?(?:testsuites?|TestRun)[\s/>]|<!ENTITY)", re.DOTALL
)
_ONE_BYTE_ENCODING = re.compile(rb"""<\?xml[^>]*encoding=["']((?:iso-8859|windows)-\d+)""", re.IGNORECASE)
# Producers copy a test's output into the report, with terminal codes that XML forbids.
_FORBIDDEN = re.compile(
    r"(?:\x1b|&#(?:27|x1[bB]);)\[[0-9;]*m|[\x00-\x08\x0b\x0c\x0e-\x1f]|&#(?:x0*[0-8bcefBCEF]|x0*1[0-9a-fA-F]|[0-8]|27);"
)
_PROBLEMS = ("failure", "error")
_RETRIES = ("flakyFailure", "flakyError", "rerunFailure", "rerunError")
_MAY_FAIL = re.compile(r"!mayfail|^todo\b")  # Catch2 and Node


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
    return merge(_trx_runs(root)) if root.tag == "TestRun" else _junit_results(root)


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
        return INCOMPLETE


def with_test_results(diagnosis: Diagnosis, results: TestResults, choices: RuleChoices = NO_CHOICES) -> Diagnosis:
    """Join reports that come after the log was read, as if they had come with it."""
    return with_report(diagnosis, results, partial(read, choices))


def _archived_results(archive: zipfile.ZipFile) -> Iterator[TestResults]:
    members = [member for member in archive.infolist() if member.filename.lower().endswith((".xml", ".trx"))]
    members = [member for member in members if not member.filename.startswith("__MACOSX/")]
    room = MAX_ARCHIVE_BYTES
    for member in members[:MAX_ARCHIVE_FILES]:
        # Python unpacks the other methods without a limit.
        is_bounded = member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
        if not is_bounded or member.file_size > min(room, MAX_REPORT_BYTES):
            yield INCOMPLETE
            continue
        room -= member.file_size
        try:
            with archive.open(member) as file:
                yield _tolerantly(file.read(member.file_size))
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OSError):
            yield INCOMPLETE
    yield TestResults(complete=len(members) <= MAX_ARCHIVE_FILES)


def _tolerantly(data: bytes) -> TestResults:
    try:
        return read_test_report(data) if is_test_report(data) else TestResults()
    except ReportError:
        return INCOMPLETE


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


def _junit_results(root: Element) -> TestResults:
    suites = [element for element in root.iter() if element.tag in ("testsuite", "testsuites")]
    runs = (run for suite in suites for run in _junit_runs(suite))
    return merge(runs, are_all=not any(map(_counts_more_than_it_lists, suites)))


def _counts_more_than_it_lists(suite: Element) -> bool:
    """Some runners count each failed check or attempt, and list each too."""
    if suite.find("testsuite") is not None:
        return False
    counts = (suite.get(kind, "")[:9] for kind in ("failures", "errors"))
    listed = sum(element.tag in _PROBLEMS + _RETRIES for element in suite.iter())
    return sum(int(count) for count in counts if count.isdecimal()) > listed


def _junit_runs(suite: Element) -> Iterator[TestRun]:
    if (problem := _problem(suite)) is not None:  # the suite could not be set up
        yield TestRun(suite.get("name") or "(test suite)", Outcome.FAILED, suite, *_said(suite, problem))
    for case in suite.findall("testcase"):
        if outcome := _outcome(case):
            name = full_name(case.get("classname") or case.get("class") or "", case.get("name") or "")
            problem = _problem(case)
            message, details = _said(case, case.find("skipped") if problem is None else problem)
            path, line = case.get("file", "")[:1000], case.get("line", "")[:9]
            location = Location(path, int(line) if line.isdecimal() else None) if path else None
            yield TestRun(name or suite.get("name") or "(unnamed test)", outcome, suite, message, details, location)


def _outcome(case: Element) -> Outcome | None:
    """None for a test that was skipped."""
    skipped = case.find("skipped")
    why_skipped = "" if skipped is None else f"{skipped.get('type', '')} {skipped.get('message', '')}".strip()
    if _problem(case) is not None:
        # Other tests are both skipped and failed when, say, their clean-up fails.
        return Outcome.ALLOWED if _MAY_FAIL.search(why_skipped) else Outcome.FAILED
    is_of_ctest = case.get("status") == "notrun" and case.get("classname") == case.get("name")
    if is_of_ctest and why_skipped and not why_skipped.startswith(("SKIP_", "Disabled")):
        return Outcome.FAILED  # it could not be started, which fails the run
    if skipped is not None or case.get("status") in ("notrun", "disabled", "skipped"):
        return None
    return Outcome.FLAKY if any(child.tag in _RETRIES for child in case) else Outcome.PASSED


def _problem(element: Element) -> Element | None:
    return next((child for child in element if child.tag in _PROBLEMS), None)


def _said(case: Element, problem: Element | None) -> tuple[str, str]:
    """The message and the details."""
    if problem is None:
        return "", ""
    message, kind = problem.get("message", "").strip(), problem.get("type", "")
    details = "".join(problem.itertext()).strip() or case.findtext("system-out", "").strip()
    if re.search(r"\w(?:Error|Exception|Failure)$", kind) and kind not in message and (message or not details):
        message = f"{kind}: {message}".removesuffix(": ")
    return message, details


def _trx_runs(root: Element) -> Iterator[TestRun]:
    """TRX keeps no order, so it can't show a retry."""
    methods = {test.get("id"): test.find("TestMethod") for test in root.iter("UnitTest")}
    for result in root.iter():
        # A data-driven test has a result for each row, inside its own.
        rows = result.findall("InnerResults/*")
        outcome = result.get("outcome") if result.tag.endswith("TestResult") else None
        has_failed = outcome in VSTEST_FAILURES and not any(row.get("outcome") in VSTEST_FAILURES for row in rows)
        if has_failed or (outcome == "Passed" and not rows):
            method = methods.get(result.get("testId"))
            owner = "" if method is None else method.get("className", "")[:1000].partition(",")[0]
            name = full_name(owner, result.get("testName", "")) or "(unnamed test)"
            message, stack = (result.findtext(f"Output/ErrorInfo/{part}", "") for part in ("Message", "StackTrace"))
            yield TestRun(name, Outcome.FAILED if has_failed else Outcome.PASSED, message=message, details=stack)
