"""Known issues: the failures that an open issue names, and the jobs that it therefore covers."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import lru_cache

import re2

from bot.features.known_issues.blocks import Block, failures_of, messages_of
from bot.groups import grouped
from bot.job_names import matches_any
from bot.judge import Change, Fact, KnownFailure, Result, has_own_failure, may_hide_failures
from bot.model import QUEUE_EVENT, Finding, Name, Sentence
from bot.text import listed

QUIET = timedelta(days=30)  # without a hit, after which an issue may be fixed
FILTER_SIZE = 200  # expressions, so that the longest allowed still fit RE2's memory

NOT_RERUN: Sentence = (
    "it has not been rerun, so a real bug could be passing for the flake. Retest it, "
    "or put `retest: false` in the issue",
)
FAILS_ONLY_HERE: Sentence = ("it failed again on a rerun, and no other change is known to fail in that way",)


@dataclass(frozen=True, slots=True)
class KnownIssue:
    number: int
    url: str
    blocks: tuple[Block, ...]

    @property
    def name(self) -> Name:
        return Name(f"#{self.number}", self.url)


@dataclass(frozen=True, slots=True)
class Match:
    """A known issue that accounts for one failure of a job."""

    issue: KnownIssue
    finding: Finding | None  # None for a job that stopped without a failed test or diagnostic
    retest: bool | None = None


@dataclass(frozen=True, slots=True)
class IssueHit:
    """A failed job that a known issue covered."""

    pull: int
    job: str
    url: str | None
    seen: datetime


@dataclass(frozen=True, slots=True)
class Repeats:
    """What the history says of one job's failures. Each set holds their signatures."""

    on_rerun: Set[str] = frozenset()  # an earlier attempt on this commit had them too
    elsewhere: Set[str] = frozenset()  # a trusted pull request or a base branch has had them lately
    broken_here: Set[str] = frozenset()  # they fail every time here, while the job mostly passes elsewhere


def find_matches(results: Sequence[Result], issues: Sequence[KnownIssue]) -> dict[str, list[Match]]:
    """Return the matches of the jobs that have any, by id. The time hardly grows with the number of issues."""
    index = _index_of(tuple(issues))
    return {result.job.id: found for result in results if issues and (found := list(index.matches(result)))}


def signatures_by_issue(matches: Sequence[Match]) -> dict[int, list[str]]:
    return grouped((match.issue.number, _signature(match.finding)) for match in matches)


def recalled_matches(result: Result, issues: Sequence[KnownIssue], matched: Mapping[int, Sequence[str]]) -> list[Match]:
    """Return the matches that a job had before its text was removed, from what `signatures_by_issue` gave then."""
    issue_of = {signature: issue for issue in issues for signature in matched.get(issue.number, ())}
    return [
        Match(issue, finding, issue.blocks[0].retest)
        for finding in failures_of(result.reading)
        if (issue := issue_of.get(_signature(finding)))
    ]


def cover(result: Result, matches: Sequence[Match], repeats: Repeats, *, keeps_check: bool) -> KnownFailure:
    """The issues cover a job in which every failure is known, or else the base's."""
    issues, past = list(dict.fromkeys(match.issue.name for match in matches)), result.evidence.past
    involvement = _involvement(matches, result.evidence.change)
    if doubt := involvement or next(_doubts(result, matches, repeats), None):
        note = Fact("known", ("This matches the known issue ", *listed(issues), f", but is not excused: {doubt}."))
        # The base branch may have failed by a flake, so it does not excuse a change that is about this very test.
        return KnownFailure(None, note, doubt=(involvement,) if involvement else None)
    retested = [match for match in matches if (keeps_check if match.retest is None else match.retest)]
    return KnownFailure(
        issue=issues[0],
        note=Fact("known", ("Some of these failures are ", *listed(issues[1:]), ".")) if issues[1:] else None,
        wants_retest=bool(retested) and (keeps_check or not (past.on_base or past.fixed_on_base)),
        doubt=None if result.job.event == QUEUE_EVENT else _retest_doubt(retested, repeats),  # it has no reruns
    )


def _involvement(matches: Sequence[Match], change: Change) -> str | None:
    if any(match.issue.number in change.closes for match in matches):
        return "this pull request says that it fixes that issue"
    findings = [match.finding for match in matches if match.finding and (match.finding.test or match.finding.path)]
    if change.files is None:
        return "the files that this change touches could not be listed" if findings else None
    return "this change may touch the file that failed" if any(map(change.files.may_touch, findings)) else None


def _doubts(result: Result, matches: Sequence[Match], repeats: Repeats) -> Iterator[str]:
    diagnosis, inherited = result.reading, result.evidence.past.inherited
    failures = set(failures_of(diagnosis))
    if failures - inherited - {match.finding for match in matches}:
        yield f"the issue covers only {len(matches):,} of the {len(failures):,} failures"
    if may_hide_failures(diagnosis):
        yield "the log may not list all that failed"
    if repeats.broken_here - {finding.signature for finding in inherited}:
        yield "the test fails every time here, while it mostly passes elsewhere"


def _signature(finding: Finding | None) -> str:
    return finding.signature if finding else ""


def _retest_doubt(retested: Sequence[Match], repeats: Repeats) -> Sentence | None:
    signatures = {match.finding.signature for match in retested if match.finding}
    if not signatures <= repeats.on_rerun:
        return NOT_RERUN
    return None if signatures <= repeats.elsewhere else FAILS_ONLY_HERE


class _Expressions:
    """Many RE2 expressions, of which a text is tried only against those whose words it holds."""

    def __init__(self, expressions: Iterable[str]) -> None:
        distinct = list(dict.fromkeys(expressions))
        self._filters = []
        for start in range(0, len(distinct), FILTER_SIZE):
            group, word_filter = distinct[start : start + FILTER_SIZE], re2.Filter()
            for expression in group:
                word_filter.Add(expression)
            word_filter.Compile()
            self._filters.append((group, word_filter))

    def matching(self, text: str) -> list[str]:
        encoded = text.encode(errors="replace")
        return [group[index] for group, word_filter in self._filters for index in word_filter.Match(encoded) or ()]


class _BlockIndex:
    def __init__(self, issues: Sequence[KnownIssue]) -> None:
        self._blocks = [(issue, block) for issue in issues for block in issue.blocks]
        placed = [(position, block) for position, (_, block) in enumerate(self._blocks)]
        self._by_test = grouped((_glob_expression(block.test), position) for position, block in placed if block.test)
        self._by_pattern = grouped(
            (block.pattern, position) for position, block in placed if block.pattern and not block.test
        )
        self._tests, self._patterns = _Expressions(self._by_test), _Expressions(self._by_pattern)

    def matches(self, result: Result) -> Iterator[Match]:
        if not has_own_failure(result):
            return
        applies = lru_cache(None)(lambda globs: not globs or matches_any(result.job, globs))
        for finding in failures_of(result.reading):
            messages = messages_of(result.reading, finding)
            for position in self._candidates(finding.test if finding else None, messages):
                issue, block = self._blocks[position]
                if applies(block.jobs) and _says(block.pattern, messages):
                    yield Match(issue, finding, block.retest)
                    break

    def _candidates(self, test: str | None, messages: Sequence[str]) -> list[int]:
        """The positions of the blocks that name the test, or that name no test and match a message."""
        positions = {position for glob in self._tests.matching(test or "") for position in self._by_test[glob]}
        for message in messages:
            for pattern in self._patterns.matching(message):
                positions.update(self._by_pattern[pattern])
        return sorted(positions)


@lru_cache(maxsize=64)
def _index_of(issues: tuple[KnownIssue, ...]) -> _BlockIndex:
    return _BlockIndex(issues)


def _says(pattern: str | None, messages: Sequence[str]) -> bool:
    return not pattern or any(_compiled(pattern).search(text.encode(errors="replace")) for text in messages)


@lru_cache(maxsize=5000)
def _compiled(pattern: str) -> "re2._Regexp":
    return re2.compile(pattern.encode())


def _glob_expression(glob: str) -> str:
    wildcards = {"*": ".*", "?": "."}
    parts = re.split(r"([*?])", glob.encode(errors="replace").decode())
    return "(?s)^" + "".join(wildcards.get(part) or re2.escape(part) for part in parts) + "$"
