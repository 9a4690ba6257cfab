import pytest

from benchmarks.month import comments, play, score, score_quarantine
from bot.demo.month import Truth
from bot.demo.month.stories import Story


def test_a_quiet_month_excuses_no_bug_and_saves_reruns():
    tally = score(seed=0, pull_requests=200)
    assert min(tally[truth] for truth in Truth if truth is not Truth.STORY) > 10
    assert tally["excused"] == tally["bugs passed"] == 0 < tally["sound passed"]
    assert tally["reruns"] <= tally["failures"] / 2
    assert tally["recognised"] >= 0.9 * tally[Truth.BASE]
    assert tally["cleared"] >= tally[Truth.FAULT] / 2  # too few pull requests for the outage to be noticed


def test_a_retest_keeps_a_bug_from_passing_as_a_known_flaky_test():
    tally = score_quarantine(seed=0, pull_requests=200, retest=True)
    assert tally["bugs passed"] == 0 < tally["bugs like flakes"]


@pytest.fixture(scope="module")
def month():
    return play(seed=0, pull_requests=20)


def told(month, story):
    """Return each state of the comment, for each commit of a story on which a job failed."""
    return [comments(run) for run in month[0].runs if run.scene and run.scene.story is story and run.judged]


def test_a_full_disk_is_the_machines_however_far_apart_its_jobs_are(month):
    authors = told(month, Story.FULL_DISK)
    assert ["**Sick machine:** `gpu-1`" in states[-1] for states in authors] == [True] * 8
    assert not any("This change may be the cause" in comment for states in authors for comment in states)
    assert ("sick_machine", "gpu-1") in [(incident.kind, incident.subject) for incident in month[1]]


def test_nobody_is_told_to_fix_an_upstream_break(month):
    authors = told(month, Story.UPSTREAM_BREAK)
    assert ["failed in the same way at about the same time" in states[-1] for states in authors] == [True] * 5
    assert not any("fix" in comment for states in authors for comment in states)


def test_a_forks_flake_is_worth_a_retest_to_it_and_to_the_next_authors(month):
    first, *later = told(month, Story.FORKS_FLAKE)
    assert "edits only `docs/`. 2 other jobs of its matrix passed." in first[0]
    assert ["**Likely flaky**" in states[0] for states in later] == [True, True]
    assert all("Next: comment `/retest" in states[0] and "will not help" not in states[0] for states in (first, *later))


def test_a_pass_after_queueing_again_is_a_cure(month):
    (comment,) = told(month, Story.QUEUE_FLAKE)[3]
    assert "passed when queued again 3 times" in comment
    assert comment.endswith("Next: add this pull request to the merge queue again.")


def test_an_unfamiliar_fault_is_in_doubt_until_a_rerun_has_cured_it(month):
    first, second = told(month, Story.UNFAMILIAR_FAULT)
    assert "1 unknown failure" in first[0] or "if this change is the cause" in first[0]
    assert "1 infrastructure fault" in second[0]
