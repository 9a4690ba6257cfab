"""The lines of one step, and the rules' hits among them."""

import re
from bisect import bisect_left, bisect_right, insort
from collections import defaultdict
from functools import cached_property
from itertools import islice
from operator import attrgetter
from typing import NamedTuple

from bot.classify.scan.hits import Hit, Scan, scan
from bot.classify.scan.matcher import built_in
from bot.classify.scan.rulebook import Role
from bot.classify.scan.steps import Step
from bot.classify.scan.text import bare

FAR = 100  # lines of substance from the end of a step, beyond which they are not counted
_TAIL = 1500  # the lines in which those are looked for, blank ones included
_END = 50  # the lines that the loose rules read
STACK_FRAME = re.compile(
    r"""(?:\[\w+\]\s+)?(?:at \S|from \S+:\d+:in |File ".*", line \d|\.\.\. \d+ (?:more|common)|#\d+ +0x)"""
)
_FILLER = re.compile(
    STACK_FRAME.pattern
    + r"|\[Pipeline\] |\W*$|(?:\[(?:ERROR|INFO)\]|npm ERR!)\W*$|\S+ .{0,80}\.{3} ?(?:SKIPPED|SUCCESS)"
)
_HOSTED = re.compile(
    rb"/(?:home|Users)/runner/(?:work|\.)|/home/vsts/|D:\\a\\|/opt/hostedtoolcache/"
    rb"|Hosted Compute Agent|the hosted runner"
)
_LINE = attrgetter("line")


class Row(NamedTuple):
    line: int
    text: str
    words: str  # as its program wrote it


class StepLog:
    def __init__(self, scan: Scan, step: Step, set_aside: dict[Hit, str]) -> None:
        self.scan = scan
        self.step = step
        self.set_aside = set_aside  # the hits that can't decide, with the reason
        self._by_role = defaultdict[Role, list[Hit]](list)
        for hit in within(scan.hits, step.first, step.last):
            is_about_script = hit.role is Role.GATE or (hit.line == step.first and hit.rule.weight == 1)
            if hit.line <= step.script_last and not is_about_script:
                set_aside[hit] = "part of the echoed script"
            elif hit.rule.hosted_only and not self._is_hosted:
                set_aside[hit] = "not on a hosted runner"
            else:
                self._by_role[hit.role].append(hit)

    def read_end(self) -> None:
        """Adds the hits of the loose rules, on the last lines. A line that a fault's own rule knows needs none."""
        known = {hit.line for hit in self._by_role[Role.FAULT]}
        rows = [row for row in self.tail[-_END:] if row.line not in known]
        end = "\n".join(row.text for row in rows).encode()
        for hit in scan([end], [built_in(near_end=True)], self.scan.disabled).hits:
            hit.line = rows[hit.line - 1].line
            insort(self._by_role[hit.role], hit, key=_LINE)

    def having(self, *roles: Role) -> list[Hit]:
        return sorted([hit for role in roles for hit in self._by_role[role]], key=_LINE)

    def drop(self, hit: Hit, condition: object, reason: str) -> bool:
        """Notes the reason if the condition holds."""
        if condition:
            self.set_aside.setdefault(hit, reason)
        return bool(condition)

    def went_on_after(self, line: int) -> bool:
        recoveries = self._by_role[Role.RECOVERY]
        return bool(recoveries) and recoveries[-1].line > line

    def distance(self, line: int) -> int:
        """How many lines of substance follow this one in its step, counted up to FAR."""
        return FAR if line < self.step.last - _TAIL else len(self.tail) - bisect_right(self.tail, line, key=_LINE)

    def is_recent(self, line: int) -> bool:
        return self.distance(line) < FAR and not self.went_on_after(line)

    def lines(self, first: int, last: int) -> list[tuple[int, str]]:
        first, last = max(first, self.step.first, self.step.script_last + 1), min(last, self.step.last)
        return list(self.scan.transcript.lines(first, last))

    def words(self, first: int, last: int) -> dict[int, str]:
        """Return these lines as their programs wrote them, by number."""
        return {number: bare(text) for number, text in self.lines(first, last)}

    @cached_property
    def _is_hosted(self) -> bool:
        """A runner of one's own has a name, and hosted ones have their usual folders and greetings."""
        named = any(_HOSTED.search(hit.text.encode()) for hit in self.scan.having(Role.WORKSPACE))
        return not self.scan.having(Role.HOST) and (named or any(self.scan.transcript.search(_HOSTED)))

    @cached_property
    def tail(self) -> list[Row]:
        """The step's last lines of substance."""
        first = max(self.step.first, self.step.script_last + 1, self.step.last - _TAIL)
        lines = self.scan.transcript.lines(first, self.step.last, backwards=True)
        rows = (Row(number, text, bare(text)) for number, text in lines)
        return list(islice((row for row in rows if not _FILLER.match(row.words)), FAR))[::-1]


def within(hits: list[Hit], first: int, last: int) -> list[Hit]:
    """Those of the ordered hits that lie on these lines."""
    return hits[bisect_left(hits, first, key=_LINE) : bisect_right(hits, last, key=_LINE)]
