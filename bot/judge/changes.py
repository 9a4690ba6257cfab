"""Whether a change touches what failed."""

import re
from collections.abc import Iterable
from pathlib import PurePosixPath

from bot.classify.workspace import is_absolute, is_dependency
from bot.groups import grouped
from bot.model import Finding, Location

TEST_FILE = re.compile(r"(?<!la)test|spec|\.feature$|\.t$", re.IGNORECASE)
DOCUMENT = re.compile(
    r"""(?!(?:.*/)?(?:tests?|specs?|testdata|fixtures)/)                          # which no test keeps as its data
    (?: docs?/ | .*\.(?:md|rst|adoc)$ | (?:mkdocs|\.readthedocs)\.ya?ml$
      | (?:.*/)?(?:README|LICENSE|AUTHORS|CHANGELOG|NOTICE)(?:\.txt)?$ )""",
    re.VERBOSE,
)


class ChangedFiles:
    def __init__(self, paths: Iterable[str]) -> None:
        self._paths = sorted(paths)
        self._by_name = grouped((PurePosixPath(path).name, path) for path in self._paths)
        self._stems = {name.partition(".")[0] for name in self._by_name}
        self._has_test = any(map(TEST_FILE.search, self._paths))

    def find(self, location: Location) -> str | None:
        """Return the changed file that a log's path means, which may lack folders at its start, or have more."""
        path = plain_path(location.path)
        namesakes = self._by_name.get(PurePosixPath(path).name, [])
        if path in namesakes:
            return path
        alike = [changed for changed in namesakes if path.endswith(f"/{changed}") or changed.endswith(f"/{path}")]
        is_inexact = location.is_partial or is_absolute(path)
        return alike[0] if len(alike) == 1 and is_inexact and not is_foreign(path) else None

    def may_touch(self, finding: Finding) -> bool:
        """Err towards yes: logs show paths from all kinds of roots, and many a test names no file at all."""
        paths = filter(None, (finding.path, finding.origin.path if finding.origin else None))
        if any(PurePosixPath(plain_path(path)).name in self._by_name for path in paths):
            return True
        if not finding.test or (finding.path and TEST_FILE.search(finding.path)):
            return False
        return self._has_test or not self._stems.isdisjoint(re.findall(r"[\w-]+", finding.test))

    @property
    def documents(self) -> list[str]:
        """The top folders and files of a change that holds nothing but documentation. Empty for any other."""
        if not all(map(DOCUMENT.match, self._paths)):
            return []
        return list(dict.fromkeys("docs/" if path.startswith("docs/") else path for path in self._paths))


def plain_path(path: str) -> str:
    return path.replace("\\", "/").removeprefix("./")


def is_foreign(path: str) -> bool:
    """Whether it lies outside the repository's own files."""
    return is_dependency(path) or "../" in path
