"""Whether a known failure keeps happening on a pull request's commit, and whether other changes have it too."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime

import sqlalchemy as sa

from bot.features.known_issues.policy import Repeats
from bot.history.policy.flaky import WINDOW
from bot.history.records import NextResult, identity
from bot.history.store import failures, passes
from bot.model import Job, Result, State

# A job mostly passes if at most so many others failed the test while it collected so many passes.
MOST_OTHERS_FAILING, RECENT_PASSES = 3, 10


class RepeatFinder:
    def __init__(
        self, connection: sa.Connection, repository_id: int, sha: str, number: int, results: Sequence[Result]
    ) -> None:
        self._scope, self._sha, self._number = (connection, repository_id), sha, number
        self._on_rerun = defaultdict[object, set[str]](set)
        for failure in failures.with_next_result(*self._scope, sha, NextResult.FAILED):
            self._on_rerun[failure.identity, failure.event].update(finding.signature for finding in failure.findings)
        matrices = defaultdict[object, list[set[str]]](list)
        for result in results:
            if result.job.state is not State.SKIPPED:
                matrices[_matrix(result.job)].append(_failed_tests(result))
        self._in_whole_matrix = {key: set.intersection(*tests) for key, tests in matrices.items() if len(tests) > 1}

    def of(self, result: Result, now: datetime) -> Repeats:
        job = result.job
        on_rerun = self._on_rerun[identity(job), job.event]
        every_time = _failed_tests(result) & (on_rerun | self._in_whole_matrix.get(_matrix(job), set()))
        if not (on_rerun or every_time):
            return Repeats()
        passed = passes.latest(*self._scope, job, RECENT_PASSES, passes.not_on([self._sha]))
        mostly_passes_since = passed[-1].finished if len(passed) == RECENT_PASSES else None
        elsewhere, others = set[str](), defaultdict[str, set[object]](set)
        for failure in failures.of_job_elsewhere(
            *self._scope, identity(job), self._number, mostly_passes_since or now - WINDOW
        ):
            for finding in failure.findings:
                others[finding.signature].add(failure.pull or failure.sha)
                if failure.trusted:
                    elsewhere.add(finding.signature)
        broken = {test for test in every_time if mostly_passes_since and len(others[test]) <= MOST_OTHERS_FAILING}
        return Repeats(on_rerun, elsewhere, broken)


def _matrix(job: Job) -> tuple[str, ...]:
    return job.system, job.workflow, job.event, job.name.partition(" (")[0]


def _failed_tests(result: Result) -> set[str]:
    return {finding.signature for finding in result.diagnosis.findings if finding.test} if result.diagnosis else set()
