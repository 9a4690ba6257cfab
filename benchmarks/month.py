"""A simulated busy month with `auto_retest` on, against the policy "retry every failure once"."""

import sys
from collections import Counter
from datetime import UTC, datetime, timedelta

import sqlalchemy as sa

from bot.demo.month import REPOSITORY, Month, Truth
from bot.demo.month.diagnoses import FLAKY_TESTS
from bot.demo.month.play import DAYS
from bot.features.comment.report import build_report
from bot.features.comment.wording import render_comment
from bot.features.incidents import queries as incidents
from bot.features.incidents.policy import IncidentKind
from bot.features.known_issues.blocks import Block
from bot.features.known_issues.policy import KnownIssue
from bot.features.retest.reruns import AUTOMATIC
from bot.judge.table import Blame
from bot.model import Pull, State, Verdict
from bot.store.tables import metadata

END = datetime(2026, 4, 30, 18, tzinfo=UTC)


def is_excused(result):
    return result.is_on_base or result.verdict is Verdict.INFRASTRUCTURE


def is_blamed(result):
    return bool(result.diagnosis) and (
        result.judgement.blame is Blame.CHANGE or result.judgement.why_futile is not None
    )


def play(seed, pull_requests, issues=()):
    with sa.create_engine("sqlite://").begin() as connection:
        metadata.create_all(connection)
        month = Month(connection, END, seed=seed, pull_requests=pull_requests, issues=issues)
        month.play()
        return month, incidents.since(connection, REPOSITORY.id, END - timedelta(days=DAYS))


def comments(run):
    """Return each state of a pull request's comment."""
    pull = Pull(run.pull, run.sha, "main", "author", f"{REPOSITORY.url}/pull/{run.pull}")
    return [render_comment(build_report(REPOSITORY, pull, results)) for results in run.judged]


def score_quarantine(seed, pull_requests=1500, *, retest):
    """The merge check, in a month in which every flaky test is a known issue."""
    issue = KnownIssue(1, "", tuple(Block(test=name, retest=retest) for name in FLAKY_TESTS))
    tally = Counter()
    month, _ = play(seed, pull_requests, [issue])
    for run in month.runs:
        if run.code.bugs:
            tally["bugs"] += 1
            tally["bugs like flakes"] += any(set(bug.tests) & set(FLAKY_TESTS) for bug in run.code.bugs.values())
            tally["bugs passed"] += State.PASSED in run.checks
        elif run.checks and Truth.FLAKE in run.truths.get("integration", ()):
            tally["flakes"] += 1
            last = next(each for each in run.judged[-1] if each.job.name == "integration")
            tally["flakes not excused"] += last.verdict is Verdict.CODE and not last.known_issue
    return tally


def score(seed, pull_requests=1500):
    month, found = play(seed, pull_requests)
    tally = Counter(each.kind for each in found)
    tally["relapses"] = sum(each.has_relapsed for each in found)
    for run in month.runs:
        if run.scene:
            tally["story failures"] += any(map(any, run.truths.values()))
            tally["story blamed"] += any(is_blamed(result) for state in run.judged for result in state)
            continue
        tally["reruns"] += sum(rerun.request == AUTOMATIC for rerun in run.reruns)
        if run.code.bugs:
            tally["bugs passed"] += State.PASSED in run.checks
        elif run.judged:
            tally["sound passed"] += State.PASSED in run.checks
        for name, truths in run.truths.items():
            if not (truths and truths[0] and run.judged):
                continue
            shown = [each for state in run.judged for each in state if each.job.name == name]
            bugs = [r for r in shown if r.job.state is State.FAILED and truths[r.job.attempt - 1] is Truth.BUG]
            tally.update(["failures", truths[0]])
            tally["cleared"] += truths[0] is Truth.FAULT and truths[-1] is not Truth.FAULT
            is_mixed = any(each.verdict in (Verdict.CODE, Verdict.UNKNOWN) for each in run.judged[-1])
            tally["stranded"] += truths == [Truth.FAULT] and is_mixed  # GitHub can't rerun just the faults
            tally["recognised"] += truths[0] is Truth.BASE and shown[-1].is_on_base
            is_rerunning = any(rerun.job_id == shown[-1].job.id for rerun in run.reruns)  # and is shown so
            tally["excused"] += bool(bugs) and bugs[-1] is shown[-1] and is_excused(bugs[-1]) and not is_rerunning
            tally["excused for a while"] += any(map(is_excused, bugs))
            tally["mimics"] += (
                bool(bugs) and run.code.bugs[name].verdict is Verdict.INFRASTRUCTURE
            )  # their logs show a fault
            tally["called flaky"] += bool(bugs) and bugs[-1].is_flaky
            tally["probably not"] += bool(bugs) and bugs[-1].judgement.blame is Blame.ELSEWHERE and not is_rerunning
            tally["innocent blamed"] += (
                not run.code.bugs and bool(shown[-1].diagnosis) and shown[-1].judgement.blame is Blame.CHANGE
            )
    return tally


def describe(tally):
    mix = ", ".join(f"{tally[truth] / tally['failures']:.0%} {truth}" for truth in Truth if tally[truth])
    return (
        f"{tally['failures']:,} failures ({mix})\n"
        f"  real bugs excused in the end: {tally['excused']} of {tally[Truth.BUG]:,}; for a while: "
        f"{tally['excused for a while']} ({tally['mimics']} look like faults); marked flaky: {tally['called flaky']}\n"
        f"  real bugs called probably not the change's in the end: {tally['probably not']}; "
        f"sound commits called the change's: {tally['innocent blamed']}\n"
        f"  authors in the five stories who were ever blamed: {tally['story blamed']} of {tally['story failures']}\n"
        f"  reruns: {tally['reruns']:,}, or {tally['reruns'] / tally['failures']:.0%} of retrying every failure once\n"
        f"  faults cleared without a person: {tally['cleared'] / tally[Truth.FAULT]:.1%}; leaving out those stranded "
        f"in a run with a real failure: {tally['cleared'] / (tally[Truth.FAULT] - tally['stranded']):.1%}\n"
        f"  real bugs that passed the merge check: {tally['bugs passed']}\n"
        f"  incidents: {', '.join(f'{tally[kind]} {kind}' for kind in IncidentKind)}; {tally['relapses']} reopened\n"
        f"  broken base recognised: {tally['recognised'] / max(1, tally[Truth.BASE]):.1%}"
    )


if __name__ == "__main__":
    total, seeds = Counter(), range(int(sys.argv[1]) if sys.argv[1:] else 5)
    for seed in seeds:
        tally = score(seed)
        total += tally
        print(f"seed {seed}: {describe(tally)}", flush=True)
    print(f"all: {describe(total)}")
    for retest in (None, False):
        tally = sum((score_quarantine(seed, retest=retest) for seed in seeds), Counter())
        print(
            f"with every flaky test a known issue, and {'no retest' if retest is False else 'the default retest'}\n"
            f"  real bugs that passed the merge check: {tally['bugs passed']} of {tally['bugs']:,} "
            f"({tally['bugs like flakes']} break such a test just as it flakes)\n"
            f"  sound commits whose flaky test was not excused: {tally['flakes not excused']} of {tally['flakes']:,}"
        )
