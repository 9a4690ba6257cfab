"""Adds known issues to a commit's evidence, after asking whether their failures keep coming here, and elsewhere."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime

import sqlalchemy as sa

from bot.features.known_issues.policy import Match, Repeats, cover
from bot.history.questions.reruns import WINDOW
from bot.history.records import NextResult, identity
from bot.history.store import passes, sightings
from bot.judge.gathering import matrices, matrix_of
from bot.judge.result import Result
from bot.store.pulls import PullKey

# A job mostly passes if at most so many others failed the test while it collected so many passes.
MOST_OTHERS_FAILING, RECENT_PASSES = 3, 10


def with_known_issues(
    connection: sa.Connection,
    pull: PullKey,
    sha: str,
    results: Sequence[Result],
    matches: Mapping[str, Sequence[Match]],
    now: datetime,
    *,
    keeps_check: bool,
) -> list[Result]:
    """`matches` is by job id."""
    finder = _RepeatFinder(connection, pull, sha, results)

    def covered(result: Result) -> Result:
        known = cover(result, matches[result.job.id], finder.of(result, now), keeps_check=keeps_check)
        return replace(result, evidence=replace(result.evidence, known=known))

    return [covered(result) if result.job.id in matches else result for result in results]


class _RepeatFinder:
    def __init__(self, connection: sa.Connection, pull: PullKey, sha: str, results: Sequence[Result]) -> None:
        self._scope, self._sha, self._number = (connection, pull[0]), sha, pull[1]
        self._on_rerun = defaultdict[object, set[str]](set)
        for failure in sightings.with_next_result(*self._scope, sha, NextResult.FAILED):
            self._on_rerun[failure.identity, failure.event].update(finding.signature for finding in failure.findings)
        self._in_whole_matrix = {
            matrix: set.intersection(*map(_failed_tests, members))
            for matrix, members in matrices(results).items()
            if len(members) > 1
        }

    def of(self, result: Result, now: datetime) -> Repeats:
        job = result.job
        on_rerun = self._on_rerun[identity(job), job.event]
        every_time = _failed_tests(result) & (on_rerun | self._in_whole_matrix.get(matrix_of(job), set()))
        if not (on_rerun or every_time):
            return Repeats()
        passed = passes.latest(*self._scope, job, RECENT_PASSES, passes.not_on([self._sha]))
        mostly_passes_since = passed[-1].finished if len(passed) == RECENT_PASSES else None
        elsewhere, others = set[str](), defaultdict[str, set[object]](set)
        for failure in sightings.of_job_elsewhere(
            *self._scope, identity(job), self._number, mostly_passes_since or now - WINDOW
        ):
            for finding in failure.findings:
                others[finding.signature].add(failure.pull or failure.sha)
                if failure.trusted:
                    elsewhere.add(finding.signature)
        broken = {test for test in every_time if mostly_passes_since and len(others[test]) <= MOST_OTHERS_FAILING}
        return Repeats(on_rerun, elsewhere, broken)


def _failed_tests(result: Result) -> set[str]:
    return {finding.signature for finding in result.diagnosis.findings if finding.test} if result.diagnosis else set()
