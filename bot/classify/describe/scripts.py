"""The commands of an Actions step, from the script that the runner echoes."""

import re
from collections.abc import Iterator, Mapping
from itertools import pairwise, takewhile

from bot.classify.scan import StepLog

_SEARCHED_LINES = 5000  # from a step's start, for the package scripts that it ran
_MOST_NESTED = 5
_SETTINGS = re.compile(r"shell: |with:$|env:$|##\[endgroup\]")
_SEPARATOR = re.compile(r"&&|;|\n")
_LAUNCHERS = re.compile(
    r"""(?:(?:
        \w+=(?:"[^"]*"|'[^']*'|\S*) | env | cross-env | sudo | time | exec | timeout[ ]\d+\w?
      | (?:\S*/)?(?:python[\d.]*|coverage[ ]run|xvfb-run|npx|uvx|nyc|c8|(?:uv|poetry|pdm|pipenv)[ ]run)
        (?:[ ]--(?:extra|group|with|python)[ ]\S+|[ ]-\S+)*
      | (?:bundle|pnpm|npm|yarn)[ ]exec(?:[ ]--)?
    )[ ]+)*(?:\S*/)?""",
    re.VERBOSE,
)
_COPIED_OUTPUT = re.compile(r"(?: 2>&1)?(?: \|&? tee(?: -a)? \S+)?$")
_PACKAGE_SCRIPT = re.compile(r"(?:npm|pnpm|yarn)(?: run)? (?P<name>\w[\w:.-]*)(?P<rest> --(?: .*)?)?")
_NPM_HEADING = re.compile(r"> (?:\S+@\S* )?(?P<name>\w[\w:.-]*)(?: (?:/|\w:\\).*)?")


def commands_of(log: StepLog) -> list[str]:
    """In order, without their launchers, and with each package script in place of its name. Empty if none is echoed."""
    step = log.step
    echoed = (text for _, text in log.scan.transcript.lines(step.first + 1, step.script_last))
    script = "\n".join(takewhile(lambda text: not _SETTINGS.match(text), echoed))
    if step.script_last and not script:  # an action, which shows nothing of what it runs
        return [f"uses: {step.name}"]
    has_package_script = _PACKAGE_SCRIPT.search(script)
    return list(_split(script, _package_scripts(log) if has_package_script else {}))


def _split(script: str, package_scripts: Mapping[str, str], depth: int = 0) -> Iterator[str]:
    lines = [line for line in script.replace("\\\n", " ").split("\n") if not line.lstrip().startswith("#")]
    for typed in _SEPARATOR.split("\n".join(lines)):
        command = _COPIED_OUTPUT.sub("", " ".join(typed.split()), count=1)
        command = _LAUNCHERS.sub("", command, count=1)
        named = _PACKAGE_SCRIPT.fullmatch(command)
        if named and named["name"] in package_scripts and depth < _MOST_NESTED:
            yield from _split(package_scripts[named["name"]], package_scripts, depth + 1)
        elif command:
            yield command


def _package_scripts(log: StepLog) -> dict[str, str]:
    """npm and pnpm print each script's name and then its text, as they start it."""
    lines = [text for _, text in log.lines(log.step.first, log.step.first + _SEARCHED_LINES)]
    scripts: dict[str, str] = {}
    for heading, text in pairwise(lines):
        if text.startswith("> ") and (found := _NPM_HEADING.fullmatch(heading)):
            scripts.setdefault(found["name"], text.removeprefix("> "))
    return scripts
