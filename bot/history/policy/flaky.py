"""Failures that have gone away on reruns before."""

from collections.abc import Mapping, Sequence
from datetime import timedelta

from bot.history.records import (
    UNRECORDED_ERROR,
    Attribution,
    Failure,
    Flake,
    NextResult,
    is_credible,
    with_error,
)
from bot.judge.changes import ChangedFiles
from bot.model import Name, Sentence
from bot.text.words import count

WINDOW = timedelta(days=30)
MOST_FINDINGS = 10  # when more fail and pass together, the machine is a likelier cause than each test


def flakes_of(failure: Failure) -> list[Flake]:
    """A rerun elsewhere than on Actions can pick up a fixed base, which makes nothing flaky."""
    is_explained = failure.attribution in (Attribution.ON_BASE, Attribution.FIXED, Attribution.AS_FAULT)
    if failure.next_result is not NextResult.PASSED or is_explained or len(failure.evidence) > MOST_FINDINGS:
        return []
    where = failure.sha, failure.job_id, failure.ended, failure.pull, failure.trusted, failure.url
    return [
        Flake(each.signature, *where, each.test or failure.summary, with_error(each)[1], failure.author)
        for each in failure.evidence
    ]


def earlier_flakes(failure: Failure, known: Mapping[str, Sequence[Flake]]) -> list[Flake]:
    """Those of its least flaky finding, since every one of them has to have flaked with the same error."""
    found = []
    for signature, error in failure.errors:
        same = (each for each in known.get(signature, ()) if each.error in (error, UNRECORDED_ERROR))
        flakes = [each for each in same if each.sha != failure.sha and (not each.pull or each.pull != failure.pull)]
        if not is_credible(flakes):
            return []
        found.append(flakes)
    return min(found, key=len, default=[])


def judge_flaky(
    failure: Failure, flakes: Sequence[Flake], own: Sequence[Failure], changed_files: Sequence[str] | None
) -> tuple[bool, tuple[Sentence, ...]]:
    """`flakes` are its earlier ones, and `own` the pull request's failures."""
    if not flakes or changed_files is None:
        return False, ()
    record: Sentence = (
        f"failed and then passed on a rerun {count(len(flakes), 'time')} elsewhere in the last {WINDOW.days} days (",
        Name("latest", flakes[-1].url),
        ")",
    )
    if any(map(ChangedFiles(changed_files).may_touch, failure.evidence)):
        return False, (("This has ", *record, ", but this change may touch its file."),)
    attempts = [each for each in own if each.sha == failure.sha and each.identity == failure.identity]
    repeated = {
        finding.signature for each in attempts if each.next_result is NextResult.FAILED for finding in each.evidence
    }
    if any(finding.signature in repeated for finding in failure.evidence):
        return False, (("This has ", *record, ", but here it failed again on a rerun."),)
    return True, (("**Likely flaky**, so a retest may help after all: this has ", *record, "."),)
