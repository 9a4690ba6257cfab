"""Finds the steps that failed, from the markers that CI systems print."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import islice
from operator import attrgetter

from bot.classify.scan.hits import Hit, Scan
from bot.classify.scan.rulebook import STEP_ROLES, Role
from bot.model import Clues, JobStep

# Only how a name begins counts, as a build's own command may hold any of these words.
_HOUSEKEEPING = re.compile(
    r"(?i)post job|publish.*(?:test|result|cover)|(?:cat|tail|ls|rm|find|kill|zip|tar)\b"
    r"|docker\b.* (?:stop|down|logs|rm)\b"
    r"|\S*(?:clean|upload|artifact|report|summary|codecov|coveralls|cache|notif|slack|finalize)|.*pre-exit"
)
PIPELINE_END = "End of Pipeline"
_SCRIPT = "##[group]Run "
_BRANCH = "Failed in branch "
_LONGEST_SCRIPT = 500
_LONGEST_MESSAGE = 20
_MOST_STEPS = 20
_SECOND = timedelta(seconds=1)


@dataclass(frozen=True, slots=True)
class Step:
    first: int
    last: int
    name: str = ""
    script_last: int = 0  # up to this line the service echoes the step's script and settings
    is_housekeeping: bool = False
    passed_before: int = 0  # how many working steps passed between the previous failed step and this one

    @property
    def is_branch(self) -> bool:
        """Whether it ends where one of a Jenkins pipeline's parallel branches failed."""
        return self.name.startswith(_BRANCH)


def failed_steps(scan: Scan, clues: Clues) -> list[Step]:
    """Every step that may have failed the job, the likeliest first. Without markers, the last step or the log."""
    return [_with_script(scan, _with_message(scan, step)) for step in _failed_steps(scan, clues)[:_MOST_STEPS]]


def _with_message(scan: Scan, step: Step) -> Step:
    """An action's last error can run over several lines, of which only the first is marked."""
    start = bisect_left(scan.hits, step.last, key=attrgetter("line"))
    markers = (hit for hit in islice(scan.hits, start, None) if hit.pattern.reads_markup)
    if not ((own := next(markers, None)) and own.line == step.last and own.is_annotation):
        return step
    end = next((hit.line - 1 for hit in markers if hit.line > own.line), scan.last_line)
    return replace(step, last=min(end, step.last + _LONGEST_MESSAGE))


def _with_script(scan: Scan, step: Step) -> Step:
    lines = scan.transcript.lines(step.first, min(step.first + _LONGEST_SCRIPT, step.last))
    if not next(lines, (0, ""))[1].startswith(_SCRIPT):
        return step
    return replace(step, script_last=next((number for number, text in lines if text == "##[endgroup]"), 0))


def _failed_steps(scan: Scan, clues: Clues) -> list[Step]:
    walk = _Walk()
    for hit in sorted((hit for role in STEP_ROLES for hit in scan.having(role)), key=attrgetter("line")):
        walk.take(hit)
    failed = walk.failed
    if not failed:
        last = replace(Step(1, 0) if walk.current.is_housekeeping else walk.current, last=scan.last_line)
        if not walk.before_clean_up:
            return [last]
        return [walk.before_clean_up, last] if last.name == PIPELINE_END else [walk.before_clean_up]
    if clues.steps and (listed := _as_listed(scan, failed, clues.steps)):
        return listed
    for index, step in enumerate(failed):
        if clues.failed_step and clues.failed_step.removeprefix("Run ") == step.name:
            return failed[index:]
    # A job that went on with its work after a failure was probably told to tolerate it.
    went_on = (index for index, step in enumerate(failed) if step.passed_before >= 2 and not step.is_housekeeping)
    retried = 1 if failed[0].name in walk.passed_later and len(failed) > 1 else 0
    likeliest = max([retried, *went_on])
    return failed[likeliest:] + failed[:likeliest]


def _as_listed(scan: Scan, marked: list[Step], listed: Sequence[JobStep]) -> list[Step]:
    """The marked steps, less those that the CI system says were tolerated. Empty if its list matches none."""
    kept = []
    for step in marked:
        if matches := _matches(scan, step, listed):
            is_failed = [match.failed for match in matches]
            kept += [(all(is_failed), step)] if any(is_failed) else []
        else:
            kept.append((False, step))
    if not any(match.failed for _, step in kept for match in _matches(scan, step, listed)):
        return []
    # Steps that ended within one second can't be told apart. The job went on after the earlier ones.
    spare = max(len(kept) - sum(step.failed for step in listed), 0)
    likeliest = next((index for index, (is_certain, _) in enumerate(kept) if is_certain), min(spare, len(kept) - 1))
    return [step for _, step in kept[likeliest:] + kept[:likeliest]]


def _matches(scan: Scan, step: Step, listed: Sequence[JobStep]) -> list[JobStep]:
    """The listed steps that this one could be. A log names a step by its command, and the list by its title."""
    named = [other for other in listed if other.name.removeprefix("Run ") == step.name]
    times = [time for line in (step.first, step.last) if (time := scan.transcript.time(line))]
    timed = [other for other in listed if times and all(_ran_at(other, time) for time in times)]
    return [other for other in named if other in timed] or named or timed


def _ran_at(step: JobStep, time: datetime) -> bool:
    """The times are whole seconds, and a service may round them either way."""
    return bool(step.started and step.finished and step.started - _SECOND <= time <= step.finished + _SECOND)


class _Walk:
    def __init__(self) -> None:
        self.current = Step(1, 0)
        self.failed: list[Step] = []
        self.before_clean_up: Step | None = None
        self.passed_later: set[str] = set()  # steps that passed after the first failure
        self._commands: list[Hit] = []
        self._passed = 0
        self._inner_starts: dict[str, int] = {}  # the first line of each step of a composite action, by its id

    def take(self, hit: Hit) -> None:
        step = self.current
        if hit.role is Role.COMMAND:
            self._commands.append(hit)
        elif hit.role is Role.STEP_FAILED:
            self._fail(hit)
        elif hit.role is Role.CLEAN_UP:
            self.before_clean_up = self.before_clean_up or replace(step, last=hit.line - 1)
            self._begin(Step(hit.line, 0, is_housekeeping=True))
        elif hit.role is Role.STEP_PASSED:
            if hit.groups.get("conclusion") == "success":  # so whatever failed in it was tolerated
                start = self._inner_starts.get(hit.groups.get("id", ""), step.first)
                self.failed = [failed for failed in self.failed if failed.last < start]
            self._begin(Step(hit.line + 1, 0))
        else:
            if "id" in hit.groups:
                self._inner_starts[hit.groups["id"]] = hit.line
            if step.name and not step.last and not step.is_housekeeping and self.failed:
                self._passed += 1
                self.passed_later.add(step.name)
            name = hit.groups.get("name", "")
            is_housekeeping = bool(_HOUSEKEEPING.match(name[:100])) or (step.is_housekeeping and not name)
            self._begin(Step(hit.line, 0, name, is_housekeeping=is_housekeeping))

    @property
    def _has_failed_stage(self) -> bool:
        """Whether a marker has closed the work. That of a parallel branch leaves the other branches running."""
        return any(not step.is_branch for step in self.failed)

    def _begin(self, step: Step) -> None:
        self.current = step
        self._commands.clear()

    def _fail(self, hit: Hit) -> None:
        if self.before_clean_up and not self._has_failed_stage and self.before_clean_up not in self.failed:
            self.failed.append(self.before_clean_up)
        if self.current.last:
            self._passed = self.failed.pop().passed_before
        step = replace(self.current, last=hit.line, passed_before=self._passed)
        if hit.text.startswith(_BRANCH):
            step = replace(step, name=hit.text)
        elif name := hit.groups.get("name") or self._long_command(hit):
            commands = [command for command in self._commands if command.groups.get("name", "\n") in name]
            # Travis's retries run one command several times, and a command may run others.
            first = max(commands[::-1], key=lambda command: len(command.words)).line if commands else step.first
            step = replace(step, first=first, name=name, is_housekeeping=False)
        elif self.failed and hit.text.startswith("Done."):  # what Travis ran after the failure
            step = replace(step, is_housekeeping=not self._gave_up())
        self.failed.append(step)
        self._passed = 0
        if hit.text.startswith("##[error]"):  # one of any number, where the other markers end their step
            self.current = step
        else:
            self._begin(Step(hit.line + 1, 0, is_housekeeping=True))

    def _long_command(self, end: Hit) -> str:
        """The first line of a command that Travis reports over several."""
        reports = [hit.groups["report"] for hit in self._commands if "report" in hit.groups and hit.line < end.line]
        return reports[-1] if reports and "exited with" in end.text and '"' in end.text else ""

    def _gave_up(self) -> bool:
        return any(command.text.endswith('" failed 3 times.') for command in self._commands)
