"""One pass over a log, in bounded memory, that collects the lines that rules match."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from operator import attrgetter

from bot.classify.scan.matcher import Matcher, Pattern
from bot.classify.scan.rulebook import STEP_ROLES, Role, Rule
from bot.classify.scan.text import bare, unstamped, without_escapes
from bot.classify.scan.transcript import LINE_LENGTH, Transcript, blocks

# A rule floods a log once it has this many hits. From then on, this many are confirmed at each end of a block.
_FLOOD = (200, 1)
_FLOODS = {Role.FAILURE: (1000, 2), Role.LISTED: (1000, 2)} | dict.fromkeys(STEP_ROLES, (1000, 10))
_CANDIDATES = 5000  # of one expression, after which it floods the log even if no line is confirmed
# A repository's patterns may be slow, so each has an allowance: bytes read, times the size of its program.
_CUSTOM_ALLOWANCE = 20_000_000
# Bytes kept of each rule's first and last hits.
_FIRST_HITS, _LAST_HITS, _HIT_OVERHEAD = 250_000, 100_000, 150


class Hit:
    """A line that a rule matched."""

    def __init__(self, line: int, text: str, words: str, pattern: Pattern) -> None:
        self.line = line
        self.text = text
        self.words = text if pattern.reads_markup else words
        self.pattern = pattern
        self.rule = pattern.rule
        self.role = pattern.rule.role

    @cached_property
    def groups(self) -> dict[str, str]:
        """The pattern's named groups that took part in the match."""
        texts = self.pattern.groups(self.words.encode()).items()
        return {name: text for name, text in texts if name not in ("line", "count") or text.isdecimal()}

    @property
    def is_annotation(self) -> bool:
        """Actions and Azure mark a failed step with any message, where other services have words of their own."""
        return self.role is Role.STEP_FAILED and self.text.startswith("##[error]") and "exit" not in self.text

    @property
    def offset(self) -> int:
        return len(self.text) - len(self.words) + int(self.pattern.compiled.search(self.words.encode()).start())


@dataclass
class Scan:
    transcript: Transcript = field(default_factory=Transcript)
    hits: list[Hit] = field(default_factory=list)
    last_line: int = 0
    is_blank: bool = True
    disabled: frozenset[str] = frozenset()
    capped: set[Rule] = field(default_factory=set)  # rules that may have matched more lines than `hits` has
    by_role: defaultdict[Role, list[Hit]] = field(default_factory=lambda: defaultdict(list))

    def having(self, role: Role) -> list[Hit]:
        return self.by_role[role]


def scan(chunks: Iterable[bytes], matchers: Sequence[Matcher], disabled: frozenset[str] = frozenset()) -> Scan:
    result, shelves = Scan(disabled=disabled), defaultdict[Rule, _Shelf](_Shelf)
    finders = [_Finder(matcher, result.capped) for matcher in matchers]
    for block in map(without_escapes, blocks(chunks)):
        line, pin = finders[0].line, False
        for finder in finders:
            for hit in finder.hits(block):
                is_first_sign = hit.rule.verdict is not None and hit.rule not in shelves
                pin = pin or is_first_sign or hit.role is Role.STEP_FAILED
                if not shelves[hit.rule].add(hit):
                    result.capped.add(hit.rule)
        result.transcript.add(line, block, pin)
        result.is_blank = result.is_blank and not block.removeprefix(b"\xef\xbb\xbf").strip()
    result.last_line = finders[0].line
    kept = (hit for rule, shelf in shelves.items() if rule.id not in disabled for hit in (*shelf.first, *shelf.last))
    result.hits = sorted(kept, key=attrgetter("line"))
    for hit in result.hits:
        result.by_role[hit.role].append(hit)
    return result


class _Shelf:
    """The first and the last hits of one rule."""

    def __init__(self) -> None:
        self.first: list[Hit] = []
        self.last: deque[Hit] = deque()
        self._size = 0

    def add(self, hit: Hit) -> bool:
        """False if an earlier hit had to go."""
        (self.last if self.last or self._size > _FIRST_HITS else self.first).append(hit)
        self._size += len(hit.text) + _HIT_OVERHEAD
        fits = self._size <= _FIRST_HITS + _LAST_HITS
        while self._size > _FIRST_HITS + _LAST_HITS:
            self._size -= len(self.last.popleft().text) + _HIT_OVERHEAD
        return fits


class _Finder:
    """Confirms one matcher's candidates, block by block."""

    def __init__(self, matcher: Matcher, capped: set[Rule]) -> None:
        self._matcher = matcher
        self._capped = capped
        self._seen = Counter[int]()
        self._hits = Counter[Rule]()
        self._spent = Counter[Rule]()
        self.line = 1

    def hits(self, block: bytes) -> Iterator[Hit]:
        counted = 0
        for start, end, patterns in self._lines(block):
            self.line += block.count(b"\n", counted, start)
            counted = start
            text = unstamped(block[start:end])
            encoded = (words := bare(text)).encode()
            matched = set[Rule]()
            for pattern in self._affordable(sorted(patterns, key=attrgetter("rank")), len(encoded)):
                tried = text.encode() if pattern.reads_markup else encoded
                if pattern.rule not in matched and pattern.occurs_in(tried):
                    matched.add(pattern.rule)
                    self._hits[pattern.rule] += 1
                    yield Hit(self.line, text, words, pattern)
        self.line += block.count(b"\n", counted)

    def _lines(self, block: bytes) -> Iterator[tuple[int, int, dict[Pattern, None]]]:
        """The bounds of each candidate line, and the patterns to try on it. A carriage return ends a line too."""
        start, end, reach, patterns = 0, 0, -1, dict[Pattern, None]()
        for position, expression in self._candidates(block):
            if position > reach:
                if patterns:
                    yield start, end, patterns
                start = max(position - LINE_LENGTH, 0)
                start = block.rfind(b"\n", start, position) + 1 or start
                start = block.rfind(b"\r", start, position) + 1 or start
                end, reach, patterns = position + LINE_LENGTH, position + LINE_LENGTH // 2, {}
                for mark in b"\n\r":
                    if (found := block.find(mark, position, end)) >= 0:
                        end = reach = found
            patterns.update(dict.fromkeys(self._matcher.patterns_of[expression]))
        if patterns:
            yield start, end, patterns

    def _candidates(self, block: bytes) -> list[tuple[int, int]]:
        """Of an expression that floods the log, only each block's first and last few. A rare one is kept."""
        found: list[tuple[int, int]] = []
        candidates, is_all = self._matcher.candidates(block)
        if not is_all:  # no program writes so densely, but how the block ends may still matter
            self._capped.update(self._matcher.rules)
            offset = max(len(block) - LINE_LENGTH, 0)
            for expression, ends in self._matcher.candidates(block[offset:])[0].items():
                candidates.setdefault(expression, []).extend(offset + end for end in ends)
        for expression, ends in candidates.items():
            kept = self._share_of(expression, ends) if len(ends) > 2 else ends
            self._seen[expression] += len(ends)
            found += [(end - 1, expression) for end in kept]
        return sorted(found)

    def _share_of(self, expression: int, ends: list[int]) -> list[int]:
        patterns = self._matcher.patterns_of[expression]
        limits = [(_FLOODS.get(pattern.rule.role, _FLOOD), self._hits[pattern.rule]) for pattern in patterns]
        has_room = any(hits < limit for (limit, _), hits in limits)
        share = max((_CANDIDATES - self._seen[expression]) // 2 * has_room, *(few for (_, few), _ in limits))
        if len(ends) <= 2 * share:
            return ends
        self._capped.update(pattern.rule for pattern in patterns)
        return ends[:share] + ends[-share:]

    def _affordable(self, patterns: list[Pattern], length: int) -> list[Pattern]:
        if not self._matcher.rules[0].is_custom:
            return patterns
        self._spent.update({pattern.rule: length * pattern.compiled.programsize for pattern in patterns})
        self._capped.update(pattern.rule for pattern in patterns if self._spent[pattern.rule] > _CUSTOM_ALLOWANCE)
        return [pattern for pattern in patterns if self._spent[pattern.rule] <= _CUSTOM_ALLOWANCE]
