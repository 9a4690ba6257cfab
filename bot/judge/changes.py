"""Whether a change touches what failed."""

import re
from collections.abc import Iterable
from pathlib import PurePosixPath

from bot.model import Finding

TEST_FILE = re.compile(r"(?<!la)test|spec|\.feature$|\.t$", re.IGNORECASE)


class ChangedFiles:
    def __init__(self, paths: Iterable[str]) -> None:
        files = [PurePosixPath(path) for path in paths]
        self._names = {file.name for file in files}
        self._stems = {file.name.partition(".")[0] for file in files}
        self._has_test = any(TEST_FILE.search(str(file)) for file in files)

    def may_touch(self, finding: Finding) -> bool:
        """Err towards yes: logs show paths from all kinds of roots, and many a test names no file at all."""
        paths = [path.replace("\\", "/") for path in (finding.path, finding.origin and finding.origin.path) if path]
        if any(PurePosixPath(path).name in self._names for path in paths):
            return True
        if not finding.test or (finding.path and TEST_FILE.search(finding.path)):
            return False
        return self._has_test or not self._stems.isdisjoint(re.findall(r"[\w-]+", finding.test))
