"""Adds known issues to a commit's evidence, after asking whether their failures keep coming here, and elsewhere."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from bot.features.known_issues.policy import Match, Repeats, cover
from bot.groups import grouped
from bot.history.questions.reruns import WINDOW
from bot.history.records import identity
from bot.history.store import passes, sightings
from bot.judge import Result, matrices, matrix_of
from bot.store import Connection, PullKey

# A job mostly passes if at most so many others failed the test while it collected so many passes.
MOST_OTHERS_FAILING, RECENT_PASSES = 3, 10


def with_known_issues(
    connection: Connection,
    pull: PullKey,
    sha: str,
    results: Sequence[Result],
    matches: Mapping[str, Sequence[Match]],
    now: datetime,
    *,
    keeps_check: bool,
) -> list[Result]:
    """`matches` is by job id."""
    in_whole_matrix = {
        matrix: set.intersection(*map(_failed_tests, members))
        for matrix, members in matrices(results).items()
        if len(members) > 1
    }

    def covered(result: Result) -> Result:
        repeats = _repeats(connection, pull, sha, result, in_whole_matrix.get(matrix_of(result.job), set()), now)
        known = cover(result, matches[result.job.id], repeats, keeps_check=keeps_check)
        return replace(result, evidence=replace(result.evidence, known=known))

    return [covered(result) if result.job.id in matches else result for result in results]


def _repeats(
    connection: Connection, pull: PullKey, sha: str, result: Result, in_whole_matrix: set[str], now: datetime
) -> Repeats:
    (repository_id, number), job, on_rerun = pull, result.job, result.evidence.past.on_rerun
    every_time = _failed_tests(result) & (on_rerun | in_whole_matrix)
    if not (on_rerun or every_time):
        return Repeats()
    passed = passes.latest(connection, repository_id, job, RECENT_PASSES, passes.SHA.not_in([sha]))
    mostly_passes_since = passed[-1].finished if len(passed) == RECENT_PASSES else None
    failed = sightings.of_job_elsewhere(
        connection, repository_id, identity(job), number, mostly_passes_since or now - WINDOW
    )
    others = grouped((finding.signature, other.pull or other.sha) for other in failed for finding in other.findings)
    return Repeats(
        on_rerun,
        elsewhere={finding.signature for other in failed if other.trusted for finding in other.findings},
        broken_here={
            test for test in every_time if mostly_passes_since and len(set(others[test])) <= MOST_OTHERS_FAILING
        },
    )


def _failed_tests(result: Result) -> set[str]:
    return {finding.signature for finding in result.diagnosis.findings if finding.test} if result.diagnosis else set()
