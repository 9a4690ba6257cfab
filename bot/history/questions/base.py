"""Does the base branch have it?"""

from collections.abc import Sequence, Set
from datetime import datetime, timedelta

from bot.history.records import NextResult, Sighting, with_error
from bot.judge import Fact, Past
from bot.model import Name, Sentence
from bot.text import count, listed

MAX_AGE = timedelta(days=7)
LONG_RED = timedelta(days=2)
FORGOTTEN = timedelta(days=35)  # after which a job that never ran again is no longer taken to be failing
EVENTS = ("push", "schedule", "branch", "")  # Jenkins says "branch", and most CI systems name none


def compare(sighting: Sighting, first_began: datetime, on_base: Sequence[Sighting], *, is_flaky: bool = False) -> Past:
    """`on_base` holds the same job's recent failures there; `first_began` is when CI first ran this commit."""
    if not (on_base and sighting.evidence) or "${{" in sighting.name:
        return Past()
    latest, alike = on_base[-1], [other for other in on_base if _covers(other, sighting)]
    same = alike[-1] if alike else None
    in_a_row = sum(other is same or _confirms(other, same) for other in alike) if same else 0
    if is_flaky and in_a_row == 1:
        return Past()  # a flaky test that failed there once does not show that the base is broken
    if not latest.next_result:
        if same is latest:
            # Two flakes in a row do happen, and the merge check would then pass a change that breaks that test.
            is_proven = not is_flaky or in_a_row > 2
            return Past(
                on_base=Fact("on-base" if is_proven else "on-base-twice", _same_note(sighting, latest), is_proven)
            )
        if shared := sighting.errors & latest.errors:
            inherited = frozenset(finding for finding in sighting.findings if with_error(finding) in shared)
            return Past(near_base=_partly_note(sighting, latest, shared), inherited=inherited)
        if tests := sighting.evidence & latest.evidence:
            which = "this test" if len(sighting.evidence) == 1 else f"{len(tests):,} of these tests"
            return Past(near_base=Fact("base-errs", (latest.place, f" fails {which} too, but with a different error.")))
    if same is None or same.next_result is NextResult.PASSED or same.next_sha == same.sha:
        return Past()  # what passed without a new commit needs no update
    had: Sentence = (same.place, " had the same failure at ", Name(same.sha[:7]))
    if same.next_result is not NextResult.GONE or not (same.next_sha and same.next_at):
        return Past(near_base=Fact("base-differs", (*had, ", but its latest result differs.")))
    had += (" and passes since ", Name(same.next_sha[:7], same.next_url))
    if first_began < same.next_at:
        return Past(fixed_on_base=Fact("fixed-on-base", (*had, ". A rerun would not pick that fix up.")))
    # It may as well have brought the bug back.
    return Past(near_base=Fact("base-had", (*had, ". If this branch lacks that commit, update it.")))


def long_red(on_base: Sequence[Sighting], since: datetime | None, now: datetime) -> Fact | None:
    """`since` is when the job began to keep failing on the base."""
    if not (on_base and since and now - since > LONG_RED):
        return None
    job, branch = Name(on_base[-1].name), on_base[-1].place
    return Fact("long-red", (job, " has also been failing on ", branch, f" since {since.day} {since:%b}."))


def _covers(base: Sighting, sighting: Sighting) -> bool:
    return base.category == sighting.category and sighting.errors <= base.errors


def _confirms(other: Sighting, sighting: Sighting) -> bool:
    """Whether no pass came between the two."""
    is_rerun = other.next_result is NextResult.FAILED and other.sha == sighting.sha
    return is_rerun or other.next_sha == sighting.next_sha


def _same_note(sighting: Sighting, latest: Sighting) -> Sentence:
    commit = Name(latest.sha[:7])
    if any(finding.test and not finding.error for finding in sighting.findings):
        return (latest.place, " fails the same tests at ", commit, "; not every error could be compared.")
    return (latest.place, " fails in the same way at ", commit, ".")


def _partly_note(sighting: Sighting, latest: Sighting, shared: Set[tuple[str, str | None]]) -> Fact:
    new = [finding for finding in sighting.findings if with_error(finding) not in shared]
    tests = [Name(finding.test) for finding in new if finding.test and sighting.quotable]
    what = listed(tests) if tests else (count(len(new), "other"),)
    verb = "is" if len(tests or new) == 1 else "are"
    text = (latest.place, f" has {len(shared):,} of these failures too, but ", *what, f" {verb} new.")
    return Fact(f"base-has-{len(shared)}", text)
