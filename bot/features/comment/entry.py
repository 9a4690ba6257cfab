"""One cause as Markdown: what failed and where, in the tools' own words."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from bot.classify.workspace import Workspace
from bot.features.comment.references import References
from bot.features.comment.report import Cause
from bot.judge import by_message
from bot.model import CONFIDENT, UNREAD_RULE, Diagnosis, Finding, Line, Verdict
from bot.text import count, duration, inert, joined

T = TypeVar("T")

INLINE_JOBS = 3
INLINE_FINDINGS = 2  # beside their message
OPEN_MESSAGES = 5
LINES = {Verdict.CODE: 4, Verdict.UNKNOWN: 5}  # of an excerpt
FAULT_LINES = 2  # the author has nothing to fix in them
GUESSES = ("Likely", "Reads like")  # how a summary begins when no rule knew the failure
NEW_LINE = "  \n  "  # within an item of a list
# An underline points at nothing once lines wrap, and the others only say again that something failed.
_FILLER = re.compile(
    r"[\s|│^~=_*#-]*$|(?:Error: )?Process completed with exit code|g?make(?:\[\d+\])?: \*\*\* \[|\d+ errors? generated"
    r"|\[\w+\] (?:To see the full stack|Re-run Maven|\d+ errors?$)|\* Try:|> Task :"
)


@dataclass(frozen=True, slots=True)
class Detail:
    """How much there is room for."""

    causes: int  # in a section
    jobs: int  # of a cause
    findings: int  # of a cause
    lines: int  # quoted for a cause
    notes: int
    width: int = 500


class Entry:
    """Quotes are code spans in a list, since GitHub never wraps the lines of a code block."""

    def __init__(self, cause: Cause, refer: References, detail: Detail) -> None:
        self._cause, self._diagnosis, self._refer, self._detail = cause, cause.diagnosis, refer, detail
        self._workspace = _workspace(cause.diagnosis)
        is_listed = len(cause.diagnosis.findings) > 1 or bool(cause.diagnosis.tests)
        self._groups = by_message(cause.diagnosis.findings) if is_listed else []
        # Several diagnostics of one line, as a template gives, need that line only once.
        origins = {each.origin for each in cause.diagnosis.findings}
        self._lists_places = self._has_messages and (
            bool(cause.diagnosis.tests) or origins != {cause.diagnosis.location}
        )

    def paragraphs(self) -> Iterator[str]:
        cause, diagnosis = self._cause, self._diagnosis
        yield "\n".join([self._title(), *(f"- {item}" for item in self._items())])
        yield from (f"> {self._refer.sentence(note)}" for note in cause.notes[: self._detail.notes])
        if diagnosis.opinion:
            yield f"> The model says: {inert.code(diagnosis.opinion.reason, self._detail.width)}"
        yield from self._all_findings()
        if len(cause.jobs) > INLINE_JOBS:
            rows = [self._refer.job(job) for job in cause.jobs[: self._detail.jobs]]
            yield folded(f"The {len(cause.jobs):,} jobs", bullets(rows, len(cause.jobs)))

    def _title(self) -> str:
        cause, diagnosis = self._cause, self._diagnosis
        jobs = self._refer.jobs(cause.jobs) if len(cause.jobs) <= INLINE_JOBS else count(len(cause.jobs), "job")
        title = self._what()
        if has_hosts := bool(cause.hosts) and diagnosis.verdict is not Verdict.CODE:
            title += " on " + joined([inert.code(host) for host in cause.hosts])
        is_awkward = has_hosts or ":" in diagnosis.summary or "," in diagnosis.summary
        if diagnosis.location and diagnosis.verdict is not Verdict.INFRASTRUCTURE and not self._lists_places:
            title += f" at {self._refer.source(diagnosis.location)}"
        title += f": {jobs}" if is_awkward else f" in {jobs}"
        if (messages := sum(bool(group[0].test and group[0].message) for group in self._groups)) > 1:
            title += f", with {messages:,} messages"
        if trait := cause.trait:
            words = joined([inert.code(word) for word in trait.words])
            scope = "all those with" if trait.is_exhaustive else "only with"
            title += (", " if is_awkward else ": ") + (
                f"only on {trait.words[0]}" if trait.is_system else f"{scope} {words}"
            )
        issue = f"known issue {self._refer.sentence((cause.known_issue,))}" if cause.known_issue else ""
        log = self._refer.log_line(cause.jobs[0], diagnosis)
        return " · ".join(filter(None, [title, issue, log, "**blocks merging**" if cause.blocks_merge else ""]))

    def _what(self) -> str:
        diagnosis = self._diagnosis
        what = inert.prose(diagnosis.summary)
        if diagnosis.tests and diagnosis.summary == "Test failure":
            what = ("" if diagnosis.complete else "At least ") + count(len(diagnosis.tests), "failed test")
            if others := sum(not finding.test for finding in diagnosis.findings):
                what += f" and {count(others, 'other error')}"
        elif self._groups and not diagnosis.tests and diagnosis.summary.endswith(" error"):
            what = f"{len(diagnosis.findings):,} {_lower_first(what)}s"
        elif is_unexplained_check(self._cause) or (self._cause.jobs[0].is_check and what.startswith(GUESSES)):
            what = "Failed check" if diagnosis.excerpt else "Failed check with no message"
        is_doubtful = diagnosis.confidence < CONFIDENT and diagnosis.verdict in (Verdict.CODE, Verdict.INFRASTRUCTURE)
        return f"Probably: {_lower_first(what)}" if is_doubtful and not what.startswith(GUESSES) else what

    @property
    def _has_messages(self) -> bool:
        return any(group[0].message for group in self._groups)

    def _items(self) -> list[str]:
        items = [self._message(group) for group in self._groups[: min(OPEN_MESSAGES, self._detail.lines)]]
        if not self._has_messages:
            lines = _quoted_lines(self._diagnosis, self._detail.lines)
            names_more = any(not any(test in line for line in lines) for test in self._diagnosis.tests)
            items = [NEW_LINE.join(map(self._quote, lines))] * bool(lines) + items * names_more
        elif more := len(self._groups) - len(items):
            items.append(f"and {count(more, 'more message')}")
        if timing := self._timing():
            items.insert(0, timing)
        if flaky := self._diagnosis.flaky_tests:
            items.append(f"Passed on a retry, and not counted: {_first_of(flaky, inert.code, 3)}")
        return items

    def _message(self, group: Sequence[Finding]) -> str:
        first = group[0]
        if not first.message:
            return ("No message: " if self._has_messages else "Failed: ") + self._names(group)
        item = self._quote(f"{len(group):,} \u00d7 {first.message}" if len(group) > 1 else first.message)
        if not first.test:
            return item + (f" at {self._names(group)}" if first.origin and self._lists_places else "")
        places = list(dict.fromkeys(each.origin for each in group if each.origin))
        # Gradle's message ends with the place, which is worth repeating only as a link.
        if places and not (len(places) == 1 and item.endswith(" at " + self._refer.source(places[0])[1:])):
            item += f" at {self._refer.source(places[0])}"
            item += f" and {count(len(places) - 1, 'other place')}" if places[1:] else ""
        return item + (f"{NEW_LINE}in {self._names(group)}" if len(group) <= INLINE_FINDINGS else "")

    def _names(self, group: Sequence[Finding]) -> str:
        return _first_of(group, self._name, INLINE_FINDINGS)

    def _name(self, finding: Finding) -> str:
        if finding.test:
            return inert.code(finding.test, 200)
        return self._refer.source(finding.origin) if finding.origin else "an unknown place"

    def _all_findings(self) -> Iterator[str]:
        groups, is_test = self._groups, bool(self._diagnosis.tests)
        is_all_shown = len(groups) <= OPEN_MESSAGES and all(len(group) <= INLINE_FINDINGS for group in groups)
        if is_all_shown or not self._detail.findings or not (is_test or self._has_messages):
            return
        total, room, rows = sum(map(len, groups)), self._detail.findings, []
        for group in groups:
            if names := [self._name(finding) for finding in group[:room]]:
                message = self._quote(group[0].message) if group[0].message else "No message"
                rows.append("\n  - ".join([message, *names]))
                room -= len(names)
        left_out = total - (self._detail.findings - room)
        noun = "tests" if len(self._diagnosis.tests) == total else "failures" if is_test else "problems"
        yield folded(f"The {total:,} {noun}", bullets(rows, len(rows) + left_out))

    def _timing(self) -> str:
        job, running, usual = self._cause.jobs[0], self._diagnosis.running, self._cause.usual_seconds
        if self._diagnosis.category != "timeout":
            return ""
        seconds = (job.finished - job.started).total_seconds() if job.started and job.finished else 0
        when = f" after {duration(seconds)}" if seconds > 0 else ""
        when += f" while running {self._quote(running)}" if running else ""
        sentences = [f"Stopped{when}." if when else "", f"The job usually takes {duration(usual)}." if usual else ""]
        return " ".join(sentences).strip()

    def _quote(self, text: str) -> str:
        return inert.code(self._workspace.shortened(text), self._detail.width)


def is_unexplained_check(cause: Cause) -> bool:
    """A check that is no job has no log to read, only its own message."""
    diagnosis = cause.diagnosis
    is_unexplained = diagnosis.category in ("other", "no-log") and diagnosis.rule != UNREAD_RULE
    return is_unexplained and diagnosis.verdict is Verdict.UNKNOWN and all(job.is_check for job in cause.jobs)


def folded(title: str, body: str) -> str:
    return f"<details><summary>{title}</summary>\n\n{body}\n\n</details>"


def bullets(rows: Sequence[str], total: int) -> str:
    more = [f"and {total - len(rows):,} more"] if total > len(rows) else []
    return "\n".join(f"- {row}" for row in [*rows, *more])


def _first_of(items: Sequence[T], name: Callable[[T], str], most: int) -> str:
    more = [f"{len(items) - most:,} more"] if len(items) > most else []
    return joined([*map(name, items[:most]), *more])


def _workspace(diagnosis: Diagnosis) -> Workspace:
    """Where the excerpt gives the failing file's whole path, the rest of that path is the checkout's folder."""
    path = diagnosis.location.path if diagnosis.location and not diagnosis.location.is_partial else ""
    words = (word.replace("\\", "/") for row in diagnosis.excerpt for word in re.split(r"""[\s"'(\[]""", row.text))
    return Workspace(word.partition(f"/{path}")[0] for word in words if path and word.find(f"/{path}") > 0)


def _quoted_lines(diagnosis: Diagnosis, most: int) -> list[str]:
    """The decisive line with what directly follows it. Where the cause is unknown, with what led up to it too."""
    rows = [row for row in diagnosis.excerpt if row.text.strip()]
    start = end = next((index for index, row in enumerate(rows) if row.line == diagnosis.line), 0)
    most = min(most, 1 if diagnosis.running else LINES.get(diagnosis.verdict, FAULT_LINES))
    if not (rows and most):
        return []
    decisive = rows[start]
    while end + 1 < min(len(rows), start + most) and _are_adjacent(rows[end], rows[end + 1]):
        end += 1
    if diagnosis.verdict is Verdict.UNKNOWN:
        start = max(0, end + 1 - most)
    return [row.text for row in rows[start : end + 1] if row is decisive or not _FILLER.match(row.text)]


def _are_adjacent(first: Line, second: Line) -> bool:
    return (second.line or 0) - (first.line or 0) in (0, 1, 2)  # a blank line may have been left out


def _lower_first(text: str) -> str:
    return text[0].lower() + text[1:] if re.match(r".[a-z ]", text) and not text.startswith("Git") else text
