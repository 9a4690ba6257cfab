"""One pass over a log, in bounded memory, that collects the lines that rules match."""

from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from operator import attrgetter, itemgetter

from bot.classify.matcher import Matcher, Pattern
from bot.classify.rulebook import Role, Rule
from bot.classify.text import bare, unstamped, without_escapes
from bot.classify.transcript import LINE_LENGTH, Transcript, blocks

# Lines to confirm: an allowance that ordinary logs never use up, and what each further block adds to it.
_ALLOWANCE, _ALLOWANCE_PER_BLOCK = 60_000, 250
# A repository's patterns may be slow, so each has an allowance of its own, in bytes.
_CUSTOM_ALLOWANCE = 100_000
# Bytes kept of each rule's first and last hits.
_FIRST_HITS, _LAST_HITS, _HIT_OVERHEAD = 250_000, 100_000, 150


class Hit:
    """A line that a rule matched."""

    __slots__ = ("_groups", "line", "pattern", "role", "rule", "text")

    def __init__(self, line: int, text: str, pattern: Pattern) -> None:
        self.line = line
        self.text = text
        self.pattern = pattern
        self.rule = pattern.rule
        self.role = pattern.rule.role
        self._groups: dict[str, str] | None = None

    @property
    def words(self) -> str:
        return self.text if self.pattern.reads_markup else bare(self.text)

    @property
    def groups(self) -> dict[str, str]:
        """The pattern's named groups that took part in the match."""
        if self._groups is None:
            found = self.pattern.search(self.words.encode()).groupdict() if "(?P<" in self.pattern.source else {}
            self._groups = {
                _name(key): value.decode(errors="ignore") for key, value in found.items() if value is not None
            }
        return self._groups

    @property
    def offset(self) -> int:
        return len(self.text) - len(self.words) + int(self.pattern.search(self.words.encode()).start())


@dataclass(slots=True)
class Scan:
    transcript: Transcript = field(default_factory=Transcript)
    hits: list[Hit] = field(default_factory=list)
    last_line: int = 0
    is_blank: bool = True
    capped: set[Rule] = field(default_factory=set)  # rules that may have matched more lines than `hits` has

    def having(self, role: Role) -> list[Hit]:
        return [hit for hit in self.hits if hit.role is role]


def scan(chunks: Iterable[bytes], matchers: Sequence[Matcher], disabled: frozenset[str] = frozenset()) -> Scan:
    result, shelves, line = Scan(), dict[Rule, _Shelf](), 1
    finders = [_Finder(matcher, result.capped) for matcher in matchers]
    for block in map(without_escapes, blocks(chunks)):
        pin = False
        for finder in finders:
            for hit in finder.hits(block, line):
                if (shelf := shelves.get(hit.rule)) is None:
                    shelf = shelves[hit.rule] = _Shelf()
                    pin = pin or hit.rule.verdict is not None
                pin = pin or hit.role is Role.STEP_FAILED
                if not shelf.add(hit):
                    result.capped.add(hit.rule)
        result.transcript.add(line, block, pin)
        result.is_blank = result.is_blank and not block.removeprefix(b"\xef\xbb\xbf").strip()
        line += block.count(b"\n")
    result.last_line = line
    kept = (hit for rule, shelf in shelves.items() if rule.id not in disabled for hit in (*shelf.first, *shelf.last))
    result.hits = sorted(kept, key=attrgetter("line"))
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
    """Confirms one matcher's candidates, for as long as its allowances last."""

    def __init__(self, matcher: Matcher, capped: set[Rule]) -> None:
        self._matcher = matcher
        self._capped = capped
        self._allowance = _ALLOWANCE
        self._spent = {rule: 0 for rule in matcher.rules if rule.is_custom}

    def hits(self, block: bytes, line: int) -> Iterator[Hit]:
        counted = 0
        for start, end, patterns in self._lines(block):
            line += block.count(b"\n", counted, start)
            counted = start
            text = unstamped(block[start:end])
            words = bare(text).encode()
            matched: dict[Rule, Pattern] = {}
            for pattern in self._affordable(patterns, len(words)) if self._spent else patterns:
                if pattern.search(text.encode() if pattern.reads_markup else words):
                    rule = pattern.rule
                    if rule not in matched or _precedes(pattern, matched[rule]):
                        matched[rule] = pattern
            for pattern in matched.values():
                yield Hit(line, text, pattern)

    def _lines(self, block: bytes) -> Iterator[tuple[int, int, dict[Pattern, None]]]:
        """The bounds of each line that holds a literal, and the patterns to try on it. A carriage return ends one too."""
        start, end, patterns, patterns_of = 0, -1, dict[Pattern, None](), self._matcher.patterns_of
        for position, literal in self._candidates(block):
            if position > end or (position > end - 300 and end - start >= LINE_LENGTH and block[end : end + 1] > b"\r"):
                if patterns:
                    yield start, end, patterns
                start = max(position - LINE_LENGTH, 0)
                start = block.rfind(b"\n", start, position) + 1 or start
                start = block.rfind(b"\r", start, position) + 1 or start
                end = min(position + LINE_LENGTH, len(block))
                for mark in b"\n\r":
                    if (found := block.find(mark, position, end)) >= 0:
                        end = found
                patterns = {}
            for pattern in patterns_of[literal]:
                patterns[pattern] = None
        if patterns:
            yield start, end, patterns

    def _candidates(self, block: bytes) -> list[tuple[int, int]]:
        """In a flood, only the first and last few of each common literal, so that a rare one is never lost."""
        found = self._matcher.candidates(block)
        self._allowance += _ALLOWANCE_PER_BLOCK
        if len(found) > self._allowance:
            literals = list(map(itemgetter(1), found))
            counts = Counter(literals)
            share = max(self._allowance // (2 * len(counts)), 2)
            by_literal, found, offset = sorted(found, key=itemgetter(1)), [], 0
            for literal, count in sorted(counts.items()):
                group = by_literal[offset : (offset := offset + count)]
                if count > 2 * share:
                    group = group[:share] + group[-share:]
                    self._capped.update(pattern.rule for pattern in self._matcher.patterns_of[literal])
                found += group
        self._allowance = max(self._allowance - len(found), 0)
        found.sort()
        return found

    def _affordable(self, patterns: Iterable[Pattern], cost: int) -> Iterator[Pattern]:
        for pattern in patterns:
            self._spent[pattern.rule] += cost
            if self._spent[pattern.rule] <= _CUSTOM_ALLOWANCE:
                yield pattern
            else:
                self._capped.add(pattern.rule)


def _precedes(pattern: Pattern, other: Pattern) -> bool:
    return pattern.rule.patterns.index(pattern.source) < pattern.rule.patterns.index(other.source)


def _name(key: str | bytes) -> str:
    return key if isinstance(key, str) else key.decode()
