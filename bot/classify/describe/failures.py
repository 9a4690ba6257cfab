"""The failed tests and diagnostics of a step."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator

from bot.classify.describe.retries import Retries, read_retries
from bot.classify.scan import PLAIN_WEIGHT, Hit, Pattern, Role, Rule, StepLog, bare, is_marked

_STORY_AFTER, _STORY_BEFORE = 400, 120
_ONE_WORD_HEADING = re.compile(r"---- ([^\W_]+) stdout ----")  # Cargo's, or any script's
_PYTEST_FILE = re.compile(r"^\S+?\.py::")
NEXT_TEST = re.compile(r"Running \S+$|\[ RUN +\]|Start +\d+: |=+ .* =+$|ok \d+ ")


class Failures:
    """A runner may name one test in several ways, so each of a rule's patterns gives a list of its own."""

    def __init__(self, log: StepLog) -> None:
        self.log = log
        self.retries = read_retries(log)
        self.tallies = [hit for hit in log.having(Role.TALLY) if not self.retries.covers(hit.line)]
        hits = [hit for hit in log.having(Role.FAILURE) if hit not in self.retries.let_off]
        lines = {hit.words for hit in hits}
        self.hits = _without_suites(log, [hit for hit in hits if not _is_excused(log, hit, lines)])
        if self.tallies and not any(hit.rule.category == "test" for hit in self.hits):
            self.hits = sorted(self.hits + (_last_list(log, self.retries) or self.tallies), key=lambda hit: hit.line)
        self.lists: dict[Rule, dict[Pattern, list[Hit]]] = {}
        for hit in self.hits:
            self.lists.setdefault(hit.rule, {}).setdefault(hit.pattern, []).append(hit)
        self._ends = sorted({hit.line for hit in (*self.hits, *self.tallies, *self.retries.let_off)})

    def fullest(self, rule: Rule) -> list[Hit]:
        """The list that names the most failures, in the most words."""
        return max(map(leaves, self.lists[rule].values()), key=lambda hits: (len(hits), len(name_of(hits[0]))))

    def mentions(self, rule: Rule) -> Iterator[tuple[Hit, list[Hit]]]:
        """Yield each failure with all the lines that name it. A summary and the output may spell a test differently."""
        if rule.category != "test":
            yield from ((hit, [hit]) for hits in self.lists[rule].values() for hit in hits)
            return
        namesakes = defaultdict[tuple[Pattern, str], deque[Hit]](deque)
        for hits in self.lists[rule].values():
            for hit in hits:
                namesakes[hit.pattern, _short_name(hit)].append(hit)
        for hit in self.fullest(rule):
            others = [namesakes[other, _short_name(hit)] for other in self.lists[rule] if other is not hit.pattern]
            yield hit, [hit, *(waiting.popleft() for waiting in others if waiting)]

    def story(self, hit: Hit) -> tuple[int, int]:
        """The first and last line of a failed test's own output."""
        if (
            "message" in hit.groups
            or hit.rule.category != "test"
            or (hit.role is Role.TALLY and hit.rule.story == "after")
        ):
            return hit.line, hit.line
        later = self._ends[bisect_right(self._ends, hit.line) :][:1]
        last = min([hit.line + _STORY_AFTER, self.log.step.last, *(line - 1 for line in later)])
        if hit.rule.story in ("after", "output"):
            return hit.line, last
        earlier = [line for line in self._ends[: bisect_left(self._ends, hit.line)][-4:] if line < hit.line - 3]
        first = max([hit.line - _STORY_BEFORE, *(line + 1 for line in earlier)])
        opening = (number for number, text in self.log.lines(first, hit.line)[::-1] if NEXT_TEST.match(bare(text)))
        return next(opening, first), hit.line if hit.rule.story == "before" else min(last, hit.line + 20)

    @property
    def have_other_mistake(self) -> bool:
        """Whether there is also a crash after the last failed test, or low coverage, which comes before the summary."""
        end = max(self.story(self.hits[-1])[1], self.retries.last_line, *(tally.line for tally in self.tallies))
        mistakes = (hit for hit in self.log.having(Role.ERROR, Role.SYMPTOM) if hit.rule.weight >= PLAIN_WEIGHT)
        return any(hit.line > end or hit.rule.category == "coverage" for hit in mistakes)

    @property
    def are_all_named(self) -> bool:
        """False if the runner counted more than the rules could list, or if they list only groups, such as hooks."""
        named = [rule for rule in self.lists if rule.role is not Role.TALLY]
        tests = sum(len(self.fullest(rule)) for rule in named if rule.category == "test")
        return counted_in(self.tallies) <= tests and any(rule.weight > PLAIN_WEIGHT for rule in named)


def counted_in(tallies: Iterable[Hit]) -> int:
    """Return how many tests failed, by the runner's own count."""
    return max((int(tally.groups.get("count", "1")[:9]) for tally in tallies), default=0)


def _is_excused(log: StepLog, hit: Hit, failure_lines: set[str]) -> bool:
    if heading := _ONE_WORD_HEADING.match(hit.words):
        return log.drop(hit, f"test {heading[1]} ... FAILED" not in failure_lines, "no test of that name failed")
    if hit.rule.telling and hit.rule.category != "test":
        return not any(re.search(hit.rule.telling, bare(text)) for _, text in log.lines(hit.line - 1, hit.line - 1))
    if hit.rule.category == "compile" and not hit.rule.is_custom:
        return log.drop(hit, is_marked(Role.OUTPUT, hit.words), "the compiler could not write its output")
    return (
        hit.rule.category == "test"
        and hit.words.startswith("not ok")
        and log.drop(hit, is_marked(Role.QUOTE, hit.words), "an expected failure")
    )


def _without_suites(log: StepLog, hits: list[Hit]) -> list[Hit]:
    """Node's runner marks a suite as it marks a test. Its last list, and its TAP, tell them apart."""

    def has_line(first: int, last: int, start: str) -> bool:
        return any(bare(text).startswith(start) for _, text in log.lines(first, last))

    listed = {hit for hit in hits if hit.words[:1] == "✖" and has_line(hit.line - 1, hit.line - 1, "test at ")}

    def is_suite(hit: Hit) -> bool:
        if hit.words.startswith("not ok"):
            return has_line(hit.line + 4, hit.line + 5, "failureType: 'subtestsFailed'")
        return bool(listed) and hit.words[:1] == "✖" and hit.rule.category == "test" and hit not in listed

    return [hit for hit in hits if not is_suite(hit)] or hits


def _last_list(log: StepLog, retries: Retries) -> list[Hit]:
    """Runners number each failure as it happens, and again in their report."""
    listed = [hit for hit in log.having(Role.LISTED) if not retries.covers(hit.line)]
    starts = [index for index, hit in enumerate(listed) if hit.words.startswith("1)")]
    last = listed[starts[-1] :] if starts else [hit for hit in listed if not hit.words[0].isdigit()]
    return [hit for hit in last if not hit.words.endswith(") Skipped:")]


def _short_name(hit: Hit) -> str:
    return _PYTEST_FILE.sub("", hit.groups.get("test", "")).replace("::", ".")


def name_of(hit: Hit) -> str:
    return hit.groups.get("test") or ("" if hit.role is Role.LISTED else hit.words)


def leaves(hits: Iterable[Hit]) -> list[Hit]:
    """The first mention of each failure, without the tests that failed only because a subtest did."""
    named: dict[object, Hit] = {}
    for hit in hits:
        named.setdefault(hit.line if hit.role is Role.LISTED or "test" not in hit.groups else hit.groups["test"], hit)
    parents = {name.rpartition("/")[0] for name in named if isinstance(name, str)}
    return [hit for name, hit in named.items() if name not in parents]
