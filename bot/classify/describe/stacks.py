"""Finds the nearest line of the repository in a stack trace, or in a compiler's chain of templates and includes."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import islice

from bot.classify.scan import shown
from bot.classify.workspace import Workspace, is_absolute, is_dependency
from bot.model import Location

FILE = r"(?P<path>(?:\b[A-Za-z]:)?[\w./\\@+~-]{1,300}\.[A-Za-z]\w{0,7})"
POSITION = re.compile(rf"""(?:^|[\s("'\[]|file://){FILE}(?::line |:|", line |\((?=\d+[,)]))(?P<line>\d{{1,9}})""")
_MOST_FRAMES = 10
_SOURCE = re.compile(
    r"\.(?:pyx?|[cm]?[jt]sx?|vue|svelte|go|rs|rb|php|java|kts?|scala|groovy|clj[sc]?|cs|fs|vb|swift|mm?|dart|exs?|erl"
    r"|[ch](?:c|h|pp|xx)?|cuh?|inl|ipp|tcc|[fF](?:90)?|hs|ml|jl|lua|p[lm]|t|R|sh|zig|nim|feature|rst|md|cmake|txt)$"
)
_JVM_FRAME = re.compile(r"at (?:\S*/)?(?P<package>(?:\w+\.)*)[\w$]+\.[^.(]+\((?P<file>\w+\.\w+):(?P<line>\d{1,9})\)")
_JVM_LIBRARY = re.compile(
    r"(?:javax?|jdk|sun|com\.sun|jakarta|kotlinx?|scala|groovy|clojure|android|junit|spock|com\.google\.common|com\.fasterxml"
    r"|org\.(?:junit|opentest4j|testng|assertj|hamcrest|mockito|scalatest|spockframework|gradle|codehaus"
    r"|springframework|apache\.(?:maven|commons)))\."
)
# Python prints the innermost call last, and the other languages first.
_PYTHON_FRAME = re.compile(r'File ".*", line \d|\S+\.py:\d+:(?: in \S+| \w+)?$')


def location(workspace: Workspace, path: str, line: str | int | None = None) -> Location:
    return Location(shown(workspace.relative(path)), int(str(line)[:9]) if line else None)


def frames(lines: Sequence[str], workspace: Workspace, test: str = "") -> list[Location]:
    """The repository's first few positions in a failure's output, innermost first."""
    python, jvm, others = list[str](), list[re.Match[str]](), list[str]()
    for words in lines:
        if words.startswith("at ") and (frame := _JVM_FRAME.match(words[:400])):
            jvm.append(frame)
        elif "." in words:
            (python if _PYTHON_FRAME.match(words) else others).append(words)
    for stack in (own_positions(python[::-1], workspace), _jvm_positions(jvm, test), own_positions(others, workspace)):
        if found := list(islice(stack, _MOST_FRAMES)):
            return sorted(found, key=lambda place: is_absolute(place.path))
    return []


def own_positions(lines: Iterable[str], workspace: Workspace) -> Iterator[Location]:
    return filter(None, (_own_position(words[:400], workspace) for words in lines))


@lru_cache(maxsize=256)  # the stacks of one log share most of their frames
def _own_position(words: str, workspace: Workspace) -> Location | None:
    match = POSITION.search(words)
    if not (match and _SOURCE.search(match["path"])) or is_dependency(workspace.relative(match["path"])):
        return None
    # Go, and most runners that give a bare name, mean a file in some folder.
    is_bare = not re.search(r"[/\\]|\.py$", match["path"])
    return replace(location(workspace, match["path"], match["line"]), is_partial=is_bare)


def _jvm_positions(stack: Sequence[re.Match[str]], test: str) -> Iterator[Location]:
    """A frame names a package, not a folder. The project's packages begin as the test's does."""
    outside_libraries = [frame for frame in stack if not _JVM_LIBRARY.match(frame["package"])]

    def is_like_test(frame: re.Match[str]) -> bool:
        return bool(frame["package"]) and ".".join(frame["package"].split(".")[:2]) in test

    own = [*filter(is_like_test, outside_libraries)] or [*filter(is_like_test, stack)] or outside_libraries
    for frame in own[:1]:
        yield Location(shown(frame["package"].replace(".", "/") + frame["file"]), int(frame["line"]), is_partial=True)
