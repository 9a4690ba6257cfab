"""Matches rules against text: Hyperscan finds candidate lines, and RE2 confirms them."""

import json
import os
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cache, cached_property, lru_cache, partial
from itertools import chain, repeat
from pathlib import Path
from typing import Any
from zlib import crc32

import hyperscan
import re2
from platformdirs import user_cache_path

from bot.classify.scan.rulebook import CONTEXT_ROLES, RULE_FILES, STEP_ROLES, Rule, read_entries, rule_from

# Each expression that Hyperscan looks for, and the patterns that need it, counted across all rules.
Needs = dict[str, list[int]]
_MOST_CANDIDATES = 30_000  # in a block, which is one for every nine bytes
_COMPILED_BY = ("matcher.py", "prefilter.py", "rulebook.py")
_CACHE_ERRORS = (OSError, ValueError, RuntimeError, hyperscan.error)  # RuntimeError: the user has no home


class Pattern:
    def __init__(self, rule: Rule, source: str) -> None:
        self.rule = rule
        self.source = source
        self.rank = rule.patterns.index(source)  # of two that match one line, the earlier counts
        self.reads_markup = rule.role in STEP_ROLES

    # These are compiled on first use, as a log needs few of the patterns.
    @cached_property
    def occurs_in(self) -> Callable[[bytes], object]:
        """A set only tells whether something matched, in a third of the time that a search takes."""
        patterns = re2.Set.SearchSet()
        patterns.Add(self.source.encode())
        patterns.Compile()
        return patterns.Match  # type: ignore[no-any-return]

    @cached_property
    def compiled(self) -> Any:
        return re2.compile(self.source.encode())

    def groups(self, text: bytes) -> dict[str, str]:
        """The named groups that take part in the match, which the text must hold."""
        found = self.compiled.search(text).groupdict() if "(?P<" in self.source else {}
        return {os.fsdecode(name): value.decode(errors="ignore") for name, value in found.items() if value is not None}


class _Scanner(threading.local):
    """A Hyperscan database. Each thread runs this constructor, and so has the scratch space that it needs."""

    def __init__(self, database: hyperscan.Database) -> None:
        self.scan = partial(database.scan, scratch=hyperscan.Scratch(database))


class Matcher:
    def __init__(self, rules: Sequence[Rule], needs: Iterable[list[int]], database: hyperscan.Database) -> None:
        self.rules = rules
        patterns = _patterns(rules)
        self.patterns_of = [[patterns[index] for index in indexes] for indexes in needs]
        self._scanner = _Scanner(database)

    @classmethod
    def compile(cls, rules: Sequence[Rule]) -> "Matcher":
        needs = _needs(rules)
        return cls(rules, needs.values(), _database(needs))

    def candidates(self, block: bytes) -> tuple[dict[int, list[int]], bool]:
        """For each expression that `block` holds, where its matches end, and whether those are all."""
        found, is_enough = defaultdict[int, list[int]](list), chain(repeat(False, _MOST_CANDIDATES), repeat(True))

        def note(which: int, _start: int, end: int, _flags: int, _context: object) -> bool:
            found[which].append(end)
            return next(is_enough)

        try:
            self._scanner.scan(block, note)
        except hyperscan.ScanTerminated:
            return found, False
        return found, True


@cache
def built_in(near_end: bool = False) -> Matcher:
    """The built-in rules, set to find those for a whole log or those for a step's end."""

    def compiled() -> tuple[object, hyperscan.Database]:
        entries = read_entries()
        needs = _needs([rule_from(entry) for entry in entries], near_end)
        return [None if near_end else entries, list(needs.values())], _database(needs)

    (entries, indexes), database = _cached("last-words" if near_end else "rules", compiled)
    return Matcher(built_in().rules if near_end else [rule_from(entry) for entry in entries], indexes, database)


def load_built_in() -> None:
    """Load all the built-in rules now, which also fills the user's cache."""
    built_in(near_end=True)
    _context()


def is_marked(mark: str, text: str) -> bool:
    """Whether a context rule matches that has this category, or else this role."""
    return mark in [rule.category or rule.role for rule in marks(text)]


@lru_cache(maxsize=256)  # a line is asked about several times
def marks(text: str) -> Sequence[Rule]:
    """The context rules that match. They are few and plain enough for Hyperscan alone."""
    rules, found = built_in().rules, list[int]()
    _context().scan(text.encode(errors="replace"), lambda index, *_: found.append(index))
    return [rules[index] for index in sorted(found)]


@cache
def _context() -> "_Scanner":
    def compiled() -> tuple[object, hyperscan.Database]:
        rules = ((index, rule) for index, rule in enumerate(built_in().rules) if rule.role in CONTEXT_ROLES)
        sources, indexes = zip(
            *((text.encode(), index) for index, rule in rules for text in rule.patterns), strict=True
        )
        database = hyperscan.Database(mode=hyperscan.HS_MODE_BLOCK)
        database.compile(sources, indexes, flags=hyperscan.HS_FLAG_SINGLEMATCH | hyperscan.HS_FLAG_UTF8)
        return None, database

    return _Scanner(_cached("context", compiled)[1])


def _cached(name: str, compiled: Callable[[], tuple[object, hyperscan.Database]]) -> tuple[Any, hyperscan.Database]:
    """A database and the JSON that goes with it, from the user's cache if this version of the rules is there."""
    with suppress(*_CACHE_ERRORS):
        checksum, _, content = _path(name).read_bytes().partition(b" ")
        if int(checksum) != crc32(content):  # damage can leave valid JSON that holds other rules
            raise ValueError("the cached file is damaged")
        header, _, serialised = content.partition(b"\n")
        database = hyperscan.loadb(serialised, hyperscan.HS_MODE_BLOCK)
        hyperscan.Scratch(database)  # refuses a database from another version or processor
        return json.loads(header), database
    facts, database = compiled()
    with suppress(*_CACHE_ERRORS):  # a read-only home only makes each start slower
        _save(name, json.dumps(facts).encode() + b"\n" + hyperscan.dumpb(database))
    return facts, database


def _patterns(rules: Sequence[Rule]) -> list[Pattern]:
    return [Pattern(rule, source) for rule in rules if rule.role not in CONTEXT_ROLES for source in rule.patterns]


def _needs(rules: Sequence[Rule], near_end: bool = False) -> Needs:
    from bot.classify.scan.prefilter import expressions

    needs: Needs = {}
    for index, pattern in enumerate(_patterns(rules)):
        if pattern.rule.near_end == near_end:
            for expression in sorted(expressions(pattern.source, literals_only=near_end or pattern.rule.is_custom)):
                needs.setdefault(expression, []).append(index)
    return needs


def _database(needs: Needs) -> hyperscan.Database:
    database = hyperscan.Database(mode=hyperscan.HS_MODE_BLOCK)
    database.compile([text.encode() for text in needs], list(range(len(needs))), flags=hyperscan.HS_FLAG_MULTILINE)
    return database


def _save(name: str, content: bytes) -> None:
    path = _path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{path.name}.{os.getpid()}.{threading.get_ident()}")
    try:
        draft.write_bytes(b"%d %b" % (crc32(content), content))
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _path(name: str) -> Path:
    sources = [*sorted(RULE_FILES.glob("*.toml")), *(Path(__file__).with_name(file) for file in _COMPILED_BY)]
    return user_cache_path("ci-triage") / f"{name}-{crc32(b''.join(path.read_bytes() for path in sources)):08x}"
