"""What a log tells about its job besides the cause: the artifacts that it uploaded, and what a time-out cut short."""

import re
from dataclasses import replace

from bot.classify.scan import Role, StepLog, shown
from bot.model import Diagnosis

_MOST_ARTIFACTS = 50
_LAST_LINES = 2000  # of a step, in which an unfinished test is looked for
_STARTED = re.compile(
    r"\[ RUN +\] (\S+)|=== (?:RUN|CONT) +(\S+)|Start +\d+: (\S+)$|Running ([a-z]\w*(?:\.\w+)*\.[A-Z][\w$]+)$"
    r"|test (\S+) (?:has been running for|\.\.\.$)|(\S+\.py::\S+)$|(\w+ \([\w.]+\)) \.\.\.$|(\S.* > .*) STARTED$"
    r"|(\S+\.py) [.sxXFE]+$|SLOW \[.*\] (.*)"
)
_ENDED = re.compile(r"(?i)\b(?:ok|pass(?:ed)?|fail(?:ed|ure)?|skip(?:ped)?|xfail|error|Tests run)\b")
_PROMPT = re.compile(r"^(?:##\[\w+\]|\[command\])?(?:Run |[$+]+ )?")


def with_job_facts(diagnosis: Diagnosis, log: StepLog) -> Diagnosis:
    uploaded = dict.fromkeys(int(hit.groups["id"]) for hit in log.scan.having(Role.ARTIFACT))
    running = (_unfinished_test(log) or _last_command(log)) if diagnosis.category == "timeout" else None
    artifacts, step_line = tuple(uploaded)[-_MOST_ARTIFACTS:], _line_in_step(diagnosis.line, log)
    return replace(diagnosis, artifacts=artifacts, running=running and shown(running), step_line=step_line)


def _line_in_step(line: int | None, log: StepLog) -> int | None:
    """As the page of an Actions job counts, where the end of a group is no line."""
    if line is None or not log.step.first <= line <= log.step.last:
        return None
    has_groups = any(hit.text.startswith("##[") for hit in log.scan.hits)
    ends = log.scan.transcript.count(b"##[endgroup]", log.step.first, line) if has_groups else 0
    return line - log.step.first + 1 - ends


def _unfinished_test(log: StepLog) -> str | None:
    """The test that started last, of those for which no later line gives a result."""
    unfinished: dict[str, None] = {}
    for words in log.words(log.step.last - _LAST_LINES, log.step.last).values():
        if started := _STARTED.match(words[:400]):
            unfinished = dict.fromkeys([*list(unfinished)[-50:], started[started.lastindex or 0]])
        elif unfinished and _ENDED.search(words):
            unfinished = {name: None for name in unfinished if not _is_result_of(name, words, unfinished)}
    return next(reversed(unfinished), None)


def _is_result_of(name: str, words: str, unfinished: dict[str, None]) -> bool:
    """A result that names no test, as in "PASSED [ 50%]" or a runner's last line, ends whatever was running."""
    is_bare = re.match(r"(?:PASSED|FAILED|SKIPPED|ok$|Tests run:|=+ .* in [\d.]+s)", words)
    is_named = name in words and re.search(rf"(?<![\w/]){re.escape(name)}(?![\w/])", words)
    return bool(is_named or (is_bare and not any(other in words for other in unfinished)))


def _last_command(log: StepLog) -> str | None:
    commands = log.having(Role.COMMAND)
    return _PROMPT.sub("", commands[-1].words if commands else log.step.name or "") or None
