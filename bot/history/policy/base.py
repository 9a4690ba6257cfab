"""Whether a failure came from the base branch."""

from collections.abc import Sequence, Set
from dataclasses import dataclass
from datetime import datetime, timedelta

from bot.history.records import UNRECORDED_ERROR, Attribution, Failure, NextResult, with_error
from bot.model import Finding, Job, Name, Sentence
from bot.text.words import count, listed

MAX_AGE = timedelta(days=7)
LONG_RED = timedelta(days=2)
FORGOTTEN = timedelta(days=35)  # after which a job that never ran again is no longer taken to be failing
EVENTS = ("push", "schedule", "branch", "")  # Jenkins says "branch", and most CI systems name none


@dataclass(frozen=True, slots=True)
class Comparison:
    attribution: Attribution | None = None
    notes: tuple[Sentence, ...] = ()
    inherited: frozenset[Finding] = frozenset()  # where the base has only some of the failures


def is_base_result(job: Job) -> bool:
    return job.event in EVENTS


def compare(
    failure: Failure, first_began: datetime, on_base: Sequence[Failure], *, is_flaky: bool = False
) -> Comparison:
    """`on_base` holds the same job's recent failures there; `first_began` is when CI first ran this commit."""
    if not (on_base and failure.evidence) or "${{" in failure.name:
        return Comparison()
    latest = on_base[-1]
    same = next((each for each in reversed(on_base) if _covers(each, failure)), None)
    if same and is_flaky and not any(_confirms(each, same) for each in on_base if _covers(each, failure)):
        return Comparison()  # a flaky test that failed there once does not show that the base is broken
    if not latest.next_result:
        if same is latest:
            return Comparison(Attribution.ON_BASE, (_same_note(failure, latest),))
        if shared := failure.errors & latest.errors:
            inherited = frozenset(each for each in failure.findings if with_error(each) in shared)
            return Comparison(notes=(_partly_note(failure, latest, shared),), inherited=inherited)
        if (tests := failure.evidence & latest.evidence) and not lacks_errors(latest):
            which = "this test" if len(failure.evidence) == 1 else f"{len(tests):,} of these tests"
            return Comparison(notes=((latest.place, f" fails {which} too, but with a different error."),))
    if same is None or same.next_result is NextResult.PASSED or same.next_sha == same.sha:
        return Comparison()  # what passed without a new commit needs no update
    had: Sentence = (same.place, " had the same failure at ", _commit(same))
    if same.next_result is not NextResult.GONE or not (same.next_sha and same.next_at):
        return Comparison(notes=((*had, ", but its latest result differs."),))
    had += (" and passes since ", Name(same.next_sha[:7], same.next_url))
    if first_began < same.next_at:
        return Comparison(Attribution.FIXED, ((*had, ". A rerun would not pick that fix up."),))
    # It may as well have brought the bug back.
    return Comparison(notes=((*had, ". If this branch lacks that commit, update it."),))


def lacks_errors(failure: Failure) -> bool:
    return any(each.error == UNRECORDED_ERROR for each in failure.findings)


def long_red_note(latest: Sequence[Failure], since: datetime) -> Sentence:
    """`latest` holds the last failure on the base of each job that has long been failing there."""
    jobs, verb = listed([Name(each.name) for each in latest]), "has" if len(latest) == 1 else "have"
    return (*jobs, f" {verb} also been failing on ", latest[0].place, f" since {since.day} {since:%b}.")


def _covers(base: Failure, failure: Failure) -> bool:
    return base.category == failure.category and failure.errors <= base.errors


def _confirms(other: Failure, failure: Failure) -> bool:
    """Whether it is another failure with no pass between the two."""
    is_rerun = other.next_result is NextResult.FAILED and other.sha == failure.sha
    return other is not failure and (is_rerun or other.next_sha == failure.next_sha)


def _commit(failure: Failure) -> Name:
    return Name(failure.sha[:7])


def _same_note(failure: Failure, latest: Failure) -> Sentence:
    if any(each.test and not each.error for each in failure.findings):
        return (
            latest.place,
            " fails the same tests at ",
            _commit(latest),
            "; not every error could be compared.",
        )
    return (latest.place, " fails in the same way at ", _commit(latest), ".")


def _partly_note(failure: Failure, latest: Failure, shared: Set[tuple[str, str | None]]) -> Sentence:
    new = [finding for finding in failure.findings if with_error(finding) not in shared]
    tests = [Name(finding.test) for finding in new if finding.test and failure.quotable]
    what = listed(tests) if tests else (count(len(new), "other"),)
    verb = "is" if len(tests or new) == 1 else "are"
    return (latest.place, f" has {len(shared):,} of these failures too, but ", *what, f" {verb} new.")
