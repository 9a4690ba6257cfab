"""Where it happened: the machine, and the file and line."""

import re
from itertools import islice, takewhile

from bot.classify.describe import stacks
from bot.classify.scan import Hit, Role, Scan, StepLog, bare, shown
from bot.classify.workspace import Workspace, is_dependency
from bot.model import Location

_POINTER = re.compile(rf"(?:-->|┌─) {stacks.FILE}:(?P<line>\d{{1,9}})")
_HEADING = re.compile(rf"(?!.*\.{{4}})(?:In |FILE: )?{stacks.FILE}(?:(?::| line )(?P<line>\d{{1,9}})[:.\d-]*)?$")
_CHAIN_LINES = 80
_NEW_ERROR = re.compile(r"[:)] ?(?:fatal )?error\b")
_REQUIRED = re.compile(r": +(?:recursively )?required (?:from|by)|: +in .constexpr. expansion|inlined from ")
_INSTANTIATED = re.compile(
    r"note: (?:in instantiation|while substituting|see reference to|expanded from)|instantiation of "
)
_INCLUDED = re.compile(r"(?:In file included )?from \S+:\d+")
_FRAME = re.compile(r"at \S|from \S+:\d|\d+: |\S+\.go:\d|goroutine \d|\S+\(.*\)$|stack backtrace:|#\d+ |\[signal ")


def host(scan: Scan, line: int | None) -> str | None:
    """The machine named last before the decisive line. A pipeline may use several."""
    named = scan.having(Role.HOST)
    before = [hit for hit in named if line is None or hit.line <= line] or named[:1]
    return shown(before[-1].groups["name"])[:100] if before else None


class Places:
    def __init__(self, log: StepLog) -> None:
        self._log = log
        self.workspace = Workspace(hit.groups["name"] for hit in log.scan.having(Role.WORKSPACE)[:20])

    def in_repository(self, named: Location | None, hit: Hit) -> Location | None:
        """An error in a library's header is placed at the repository's line that led there."""
        return (self._through_chain(hit) or named) if named and is_dependency(named.path) else named

    def named_by(self, hit: Hit) -> Location | None:
        """Some tools name the file under their message, and some in a heading above it."""
        facts = hit.groups
        if "path" not in facts and hit.rule.category != "link":
            transcript = self._log.scan.transcript
            below = (_POINTER.match(bare(text)) for _, text in transcript.lines(hit.line + 1, hit.line + 2))
            above = (_HEADING.match(bare(text)) for _, text in transcript.lines(hit.line - 200, hit.line - 1, True))
            found = next(filter(None, below), None) or next(
                filter(None, islice(above, 200 if "line" in facts else 4)), None
            )
            facts = (found.groupdict() if found else {}) | facts
        elif "path" not in facts and (found := stacks.POSITION.search(hit.words)):
            facts = found.groupdict()
        return stacks.location(self.workspace, facts["path"], facts.get("line")) if facts.get("path") else None

    def around(self, hit: Hit) -> Location | None:
        """For an uncaught error, whose stack is above it in Python and below it elsewhere."""
        above = self._words(hit.line - _CHAIN_LINES, hit.line - 1)
        if any(words.startswith('File "') for words in above[-4:]):
            stack = list(takewhile(lambda words: not words.startswith("Traceback"), above[::-1]))[::-1]
        else:
            below = self._words(hit.line + 1, hit.line + _CHAIN_LINES)
            stack = [hit.words, *below[:2], *takewhile(_FRAME.match, below[2:]), *above[-2:]]
        return next(iter(stacks.frames(stack, self.workspace)), None)

    def in_lines(self, first: int, last: int) -> Location | None:
        return next(iter(stacks.frames(self._words(first, last), self.workspace)), None)

    def _through_chain(self, hit: Hit) -> Location | None:
        """GCC lists instantiations above the error, and Clang and MSVC below. Includes are the last resort."""
        above = list(takewhile(_is_same_error, self._words(hit.line - _CHAIN_LINES, hit.line - 1)[::-1]))[::-1]
        below = takewhile(_is_same_error, self._words(hit.line + 1, hit.line + _CHAIN_LINES))
        includes = [words for words in above if _INCLUDED.match(words)]
        is_innermost_first = any(words.startswith("from ") for words in includes)  # as GCC prints them
        chain = [*filter(_REQUIRED.search, above), *filter(_INSTANTIATED.search, below)]
        chain += filter(_INSTANTIATED.search, above)  # Clang does not repeat those of the error before
        chain += includes if is_innermost_first else includes[::-1]
        return next(stacks.own_positions(chain, self.workspace), None)

    def _words(self, first: int, last: int) -> list[str]:
        return list(self._log.words(first, last).values())


def _is_same_error(words: str) -> bool:
    return not _NEW_ERROR.search(words)
