"""Whether a failed job did all its other work. Only positive evidence counts, since a failure may hide a second."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import takewhile
from pathlib import Path

from bot.classify.describe.scripts import commands_of
from bot.classify.scan import Role, StepLog
from bot.model import END_NOT_SHOWN, Clues, Name, Sentence

STEPS_UNKNOWN: Sentence = ("its CI system does not show that the rest of the job ran",)
INNER_STEP_SKIPPED: Sentence = ("later steps of a composite action were skipped",)
STOPPED: Sentence = ("its log says that some tests or files were left out",)
OTHER_COMMANDS: Sentence = (
    "the failed step may have had more to run, since it does not end by calling a test runner or linter directly",
)
NOT_BUILT: Sentence = ("what does not compile was not tested",)
NO_CASES: Sentence = ("a test program that names no case may have stopped at its first failed check",)

_CLOSING_LINES = 2000  # a runner prints the failures' details, or coverage, around its summary
_NAMED_STEPS = 3
_WENT_ON = "Finished: UNSTABLE"  # Jenkins's result for failed tests in a build that no step ended
_SKIPPED_STAGE = b"skipped due to earlier"
# Commands that run no test and no linter, and so can't have printed the failure.
_SET_UP = re.compile(
    r"""(?: cd | pushd | export | source | \. | set | echo | mkdir | cp | mv | rm | ls | chmod | sleep | cmake
      | (?:pip[\d.]*|uv(?:[ ]pip)?|poetry|pdm|pipenv|conda|npm|pnpm|yarn|bundle|apt-get)[ ](?:install|ci|sync|activate)
      | (?:cargo|go|dotnet|vite|next)[ ](?:build|restore) | docker[ -]compose[ ]up[ ](?:.*[ ])?-d
      | manage\.py[ ]migrate | \S+[ ]--version
    )(?:[ ]|$)""",
    re.VERBOSE,
)
# These steps keep or send what others made, and test nothing.
_ONLY_SAVES = re.compile(
    r"Run (?:actions/(?:upload-artifact|cache)|codecov/|coverallsapp/)"
    r"|(?:upload|save|store|archive)(?: (?!and\b)[\w.-]+){0,2} (?:coverage|artifact|report|result|log|cache)\w*"
    r"(?: (?:report|data|file)s?)?(?: to \w+)?$",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class Runner:
    """An entry of runners.toml, which explains the fields."""

    name: str
    command: str
    finished: Sequence[str]
    needs: Sequence[str] = ()
    stops: str = ""
    left_out: Sequence[str] = ()
    sums: str = ""
    pairs: Sequence[str] = ()
    balance: Sequence[str] = ()

    def has_finished_in(self, lines: Sequence[str]) -> bool:
        return all(any(map(re.compile(line).match, lines)) for line in self.finished)

    def has_stopped_in(self, lines: Sequence[str]) -> bool:
        for line in filter(re.compile(self.sums).match, lines) if self.sums else ():
            *parts, total = map(int, re.findall(r"\d{1,9}", line))
            if sum(parts) != total:
                return True
        return any(any(map(re.compile(line).match, lines)) for line in self.left_out)

    def has_unpaired_in(self, lines: Iterable[str]) -> bool:
        first, second = map(re.compile, self.pairs)
        is_open = False
        for line in lines:
            if second.match(line) and not is_open:
                return True
            is_open = bool(first.match(line)) or (is_open and not second.match(line))
        return False


def why_unfinished(failed_steps: Sequence[StepLog], clues: Clues) -> Sentence | None:
    """Return why the job may have left work undone, or None if all of it is shown to have run."""
    if reason := _of_job(failed_steps, clues):
        return reason
    return next(filter(None, map(_of_step, failed_steps)), None)


def _of_job(failed_steps: Sequence[StepLog], clues: Clues) -> Sentence | None:
    scan = failed_steps[0].scan
    if clues.skipped_steps is None:
        is_unstable = any(hit.text == _WENT_ON for hit in scan.having(Role.STEP_FAILED))
        return None if is_unstable and not scan.transcript.count(_SKIPPED_STAGE, 1, scan.last_line) else STEPS_UNKNOWN
    if skipped := [name for name in clues.skipped_steps if not _ONLY_SAVES.match(name)]:
        names = [part for name in skipped[:_NAMED_STEPS] for part in (", ", Name(name))][1:]
        return "later steps were skipped (", *names, "). Give them `if: ${{ !cancelled() }}`, or a job of their own"
    if sum(step.failed for step in clues.steps) > len(failed_steps):
        return END_NOT_SHOWN
    markers = (hit for hit in scan.hits if hit.pattern.reads_markup and hit.line > failed_steps[0].step.last)
    before_clean_up = takewhile(lambda hit: not hit.text.startswith("Post job"), markers)
    return INNER_STEP_SKIPPED if any(hit.groups.get("outcome") == "skipped" for hit in before_clean_up) else None


def _of_step(log: StepLog) -> Sentence | None:
    if log.having(Role.EARLY_STOP):
        return STOPPED
    if any(hit.rule.category in ("compile", "link") for hit in log.having(Role.FAILURE)):
        return NOT_BUILT
    ending = list(log.words(log.step.last - _CLOSING_LINES, log.step.last).values())
    if not (commands := commands_of(log)):
        runner = next((runner for runner in _runners() if runner.has_finished_in(ending)), None)
        return _of_runner(runner, [], ending, log) if runner else END_NOT_SHOWN
    *earlier, last = commands
    runner = _runner_of(last)
    if not (runner and re.fullmatch(r"[^|&]*", last)):
        return OTHER_COMMANDS
    if not all(_has_passed(command, ending) for command in earlier):
        return (f"the failed step may have stopped before {runner.name}. Give each command a step of its own",)
    return _of_runner(runner, last.split(), ending, log)


def _of_runner(runner: Runner, words: Sequence[str], ending: Sequence[str], log: StepLog) -> Sentence | None:
    if missing := [option for option in runner.needs if option not in words]:
        return (f"{runner.name} can stop at a failure unless it is given `{' '.join(missing)}`",)
    if runner.stops and any(re.fullmatch(runner.stops, word) for word in words):
        return (f"{runner.name} was told to stop at a failure",)
    if runner.has_stopped_in(ending):
        return STOPPED
    if runner.pairs and runner.has_unpaired_in(log.words(log.step.first, log.step.last).values()):
        return STOPPED
    if not runner.has_finished_in(ending):
        return END_NOT_SHOWN
    counts = {log.scan.transcript.count(text.encode(), log.step.first, log.step.last) for text in runner.balance}
    return NO_CASES if len(counts) > 1 else None


def _has_passed(command: str, ending: Sequence[str]) -> bool:
    """Whether a command before the last can't be the one that printed the failure."""
    if runner := _runner_of(command):
        return not runner.has_finished_in(ending)
    return bool(_SET_UP.match(command))


def _runner_of(command: str) -> Runner | None:
    return next((runner for runner in _runners() if re.match(rf"(?:{runner.command})(?: |$)", command)), None)


@cache
def _runners() -> list[Runner]:
    import tomllib  # most logs never need it

    entries = tomllib.loads(Path(__file__).with_name("runners.toml").read_text(encoding="utf-8"))
    return [Runner(name, **entry) for name, entry in entries.items()]
