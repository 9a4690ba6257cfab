"""What the change, the job's last passing log and its sibling jobs add to a failed step's own lines."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from bot.classify.decide.hosts import outside_host
from bot.classify.decide.scorer import Score, normalised
from bot.classify.diffs import read_hunks
from bot.classify.scan import Role, StepLog, bare, is_marked, unstamped, without_escapes
from bot.classify.scan.transcript import LINE_LENGTH, blocks
from bot.model import Context, Verdict

# How much likelier a fault becomes if its host answered in the passing log, or if a sibling job passed the step.
# No corpus has enough faults with such context to fit it.
_WORKED_ELSEWHERE = 3.0
_MOST_SEARCHES = 500  # different lines that are looked for in the passing log
_PLACES_TRIED = 20  # in the passing log, for one line
_SHORTEST_TEXT = 6  # that is looked for in a log or a diff
# A status and a count of zero tell lines apart. Other numbers vary between runs.
_VARYING = re.compile(r"\b(?!0\b|[2-5]\d\d\b)(?=[a-f]*\d)[\da-f]+(?:[.:]\d+)*|(?:/tmp|/var/folders)/\S*")
_URL = re.compile(r"""\w+://[^\s'"<>()\[\],;]*[\w/]""")
# An image, a package or a command, as tools print the one that they fail on.
_NAME = re.compile(
    r"""['"`\u2018]([\w@][\w@./:+-]{2,100})['"`\u2019]|([\w.-]{3,100}): (?:command )?not found"""
    r"""|(?:image|package|requirement|(?:manifest|metadata) for|pull|fetch|install) ([\w@][\w@./:+-]{2,100}\w)"""
    r"""|/(?:simple|v2|v2/library)/([\w./-]{3,100}?)/(?:manifests|blobs|$|\W)"""
)
_PROSE = (".md", ".rst", ".adoc")


class Change(NamedTuple):
    added: str  # the lines that it adds, outside documents
    documented: str  # and inside them
    kept: str  # its other lines, which were there before


class ContextReader:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._routine: dict[str, bool] = {}

    def is_routine(self, words: str) -> bool:
        """Whether the passing log has the same line, apart from what varies between runs."""
        if not self._context.passed_log:
            return False
        steady = _VARYING.sub("\n", words)
        longest = max(steady.split("\n"), key=len)
        if steady not in self._routine and len(self._routine) < _MOST_SEARCHES and len(longest) >= _SHORTEST_TEXT:
            self._routine[steady] = any(_VARYING.sub("\n", line) == steady for line in self._passed_lines(longest))
        return self._routine.get(steady, False)

    def rescored(self, scores: list[Score]) -> list[Score]:
        for score in scores:
            candidate = score.candidate
            sibling_passed = self._context.sibling_passed_step and candidate.hit(Verdict.INFRASTRUCTURE) is not None
            if candidate.may_excuse and not candidate.is_silent and (sibling_passed or self._answered(candidate.words)):
                score.shares[Verdict.INFRASTRUCTURE] *= _WORKED_ELSEWHERE
        return normalised(scores)

    def added_name(self, lines: list[str]) -> str | None:
        """The host, URL, image, package or command in these lines that the change brought in."""
        if not self._context.diff:
            return None
        change, hosts = self._change, [host for line in lines if (host := outside_host(line))]
        if any(self._is_known(host) for host in hosts):
            return None  # a server that worked before has failed, whatever was asked of it
        urls = [url for line in lines for url in _URL.findall(line)]
        names = [name for line in lines for groups in _NAME.findall(line) for name in groups if name]
        names = [re.sub(r"^(?:docker\.\w+/)?(?:library/)?", "", name) for name in names]
        new = (name for name in (*hosts, *urls, *names) if _holds(change.added, name) and not self._is_known(name))
        return next(new, None) or next((url for url in urls if _holds(change.documented, url)), None)

    def edited_step(self, log: StepLog, lines: list[str]) -> bool:
        """Whether the change wrote the step's script, or the command that printed its last lines."""
        if not self._context.diff or any(map(self._answered, lines)):
            return False
        step = log.step
        script = [text for _, text in log.scan.transcript.lines(step.first + 1, step.script_last - 1)]
        traced = [row.words.lstrip("+") for row in log.tail if row.words.startswith("+ ")]
        commands = [hit.groups.get("name", "") for hit in log.having(Role.COMMAND)]
        written = {text.strip() for text in (step.name, *script, *traced[-1:], *commands[-1:])}
        added = _commands_among({_command(text) for text in written if len(text) >= _SHORTEST_TEXT}, self._change.added)
        return added != _commands_among(added, self._change.kept)

    def _answered(self, words: str) -> bool:
        """Whether the passing log names the line's host, and not only in complaints."""
        host = outside_host(words) if self._context.passed_log else None
        lines = (line.replace(host, "") for line in self._passed_lines(host)) if host else ()
        return any(not (is_marked("complaint", line) or is_marked("warning", line)) for line in lines)

    def _is_known(self, name: str) -> bool:
        return _holds(self._change.kept, name) or any(_holds(line, name) for line in self._passed_lines(name))

    def _passed_lines(self, text: str) -> Iterator[str]:
        log, wanted, end = _without_escapes(self._context.passed_log), text.encode(), 0
        for _ in range(_PLACES_TRIED):
            if (start := log.find(wanted, end)) < 0:
                return
            end = start + len(wanted)
            before = log[max(start - LINE_LENGTH, 0) : start].rpartition(b"\n")[2].rpartition(b"\r")[2]
            after = log[start : start + LINE_LENGTH].partition(b"\n")[0].partition(b"\r")[0]
            yield bare(unstamped(before + after))

    @property
    def _change(self) -> Change:
        return _read_change(self._context.diff)


@lru_cache(maxsize=1)  # the jobs of a run share it
def _without_escapes(log: bytes) -> bytes:
    """In blocks, which takes far less memory."""
    return b"".join(map(without_escapes, blocks([log])))


@lru_cache(maxsize=1)
def _read_change(diff: str) -> Change:
    added, documented, kept = list[str](), list[str](), list[str]()
    for path, lines in read_hunks(diff):
        additions = documented if path.lower().endswith(_PROSE) else added
        additions.extend(line[1:] for line in lines if line.startswith("+"))
        kept.extend(line[1:] for line in lines if line.startswith(("-", " ")))
    return Change(*map("\n".join, (added, documented, kept)))


def _commands_among(commands: set[str], text: str) -> set[str]:
    """Those that are a line of the text."""
    unquoted = text.replace('"', "").replace("'", "") if commands else ""
    held = {command for command in commands if command in unquoted}
    return held.intersection(map(_command, text.split("\n"))) if held else held


def _holds(text: str, name: str) -> bool:
    literal = re.escape(name)  # first in the pattern, where it is quick to find
    return name in text and re.search(rf"{literal}(?<![\w.-]{literal})(?![\w-]|\.\w)", text) is not None


def _command(line: str) -> str:
    """A line of a workflow, a Jenkinsfile or a script, as its log would echo it."""
    return re.sub(r"""^\s*(?:- )?(?:(?:run|uses|script): |sh (?=['"]))?|['"]""", "", line).strip()
