"""What the comment says about retests: what started, what waits, and what was not done and why."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from bot.config import Config
from bot.features.commands.parsing import KINDS
from bot.features.commands.policy import Request, RequestState
from bot.features.retest.policy import Plan, Restraint, Situation, is_out_of_reach
from bot.features.retest.reruns import RerunState
from bot.groups import grouped
from bot.job_names import jobs_named
from bot.model import Job, Name, Sentence, State
from bot.text import count, listed, names

AWAITS_APPROVAL: Sentence = ("Its run awaits approval, which a retest never gives.",)
RESTRAINTS = {
    Restraint.RUN_UNFINISHED: "will be rerun automatically when the run has finished.",
    Restraint.HELD: "will be rerun automatically when the outage is over.",
    Restraint.MIXED_RUN: (
        "will not be rerun automatically: the CI system would also rerun the other failed jobs of the same run."
    ),
    Restraint.SPENT: "will not be rerun automatically again: the automatic retests for this commit are used up.",
    Restraint.UNSURE: "will not be rerun automatically: the verdict is not certain enough.",
    Restraint.DRAFT: "will not be rerun automatically while this pull request is a draft.",
    Restraint.EARLIER: "will not be rerun automatically: it failed before this pull request had the commit.",
    Restraint.DEPLOYMENT: "will not be rerun automatically: it is part of a deployment.",
}


def retest_notes(situation: Situation, plan: Plan, requests: Sequence[Request], config: Config) -> list[Sentence]:
    notes: list[Sentence] = []
    if heard := [request for request in requests if request.state not in (RequestState.DENIED, RequestState.NEW)]:
        notes += _answer(heard[-1], situation, plan, config)
    notes += _mishaps(situation, plan)
    notes += [(*names(jobs), " ", RESTRAINTS[restraint]) for restraint, jobs in plan.restrained.items()]
    return notes


def _answer(request: Request, situation: Situation, plan: Plan, config: Config) -> Iterator[Sentence]:
    if request.state is RequestState.OVER_BUDGET:
        limit = count(config.author_retest_limit, "retest")
        yield (f"Not rerun: this commit's budget of {limit} is spent. Someone with triage access can `/retest`.",)
        return
    if request.state is RequestState.LAPSED:
        return
    jobs = situation.jobs
    for name in situation.names_in(request):
        if jobs and name not in KINDS and not jobs_named(jobs, name):
            yield ("Not rerun: no job's name contains ", Name(name), ".")
    yield from _started(request, situation)
    if request.state is RequestState.WAITING and (unreachable := list(filter(is_out_of_reach, jobs))):
        yield ("Retest waiting for the CI system of ", *names(unreachable), " to answer.")
    if plan.postponed:
        yield (f"Retest waiting for the run to finish: {_per_system(plan.postponed)}.",)
    elif request.state is RequestState.WAITING and any(job.state is State.RUNNING for job in jobs):
        yield ("Retest waiting for the running jobs to finish.",)
    asked, barred = [each.job for each in situation.asked_by(request)], situation.forbidden_to(request)
    stuck = [job for job in asked if job.run not in situation.failed_runs and not is_out_of_reach(job)]
    yield from _not_rerunnable(stuck)
    if forbidden := [job for job in asked if job.id in barred and job.run in situation.failed_runs]:
        why = "that would rerun a job which this pull request did not start."
        yield ("Only someone with triage access can rerun ", *names(forbidden), f": {why}")
    if request.state is RequestState.EMPTY and not (stuck or forbidden):
        yield ("The last retest request had nothing to rerun.",)


def _started(request: Request, situation: Situation) -> Iterator[Sentence]:
    failed = {result.job.id for result in situation.failed}
    active = {each.job.key: each.job for each in situation.results if not each.job.finished} | {
        each.job.key: each.job for each in situation.results if each.job.id in situation.rerunning
    }
    reruns = [each for each in situation.made_for(request.id) if each.job_key in active and each.job_id not in failed]
    if reruns:
        yield (f"Retest started: {_per_system([active[rerun.job_key] for rerun in reruns])}.",)
    elif request.state is RequestState.UNDER_WAY:
        answered = situation.rerun_since(request.created)
        if running := [job for job in situation.named_by(request) if job.id in answered and job.key in active]:
            yield (f"Retest already under way: {_per_system(running)}.",)
    if extra := [active[rerun.job_key] for rerun in reruns if not rerun.asked]:
        yield (*names(extra), f" had to be rerun too: {extra[0].system} can't rerun only the jobs that were asked for.")


def _not_rerunnable(jobs: list[Job]) -> Iterator[Sentence]:
    by_advice = grouped((AWAITS_APPROVAL if job.run else job.rerun_hint, job) for job in jobs)
    for advice, group in by_advice.items():
        yield (*names(group), " can't be rerun from here. ", *advice)


def _mishaps(situation: Situation, plan: Plan) -> Iterator[Sentence]:
    latest = {rerun.job_id: rerun for rerun in situation.reruns}
    groups: defaultdict[tuple[RerunState, str | None], list[Job]] = defaultdict(list)
    restrained = {job.id for jobs in plan.restrained.values() for job in jobs}
    for result in situation.failed:
        rerun = latest.get(result.job.id)
        if rerun and not (rerun.state is RerunState.DEFERRED and result.job.id in restrained):
            groups[rerun.state, rerun.reason].append(result.job)
    for (state, reason), jobs in groups.items():
        because: Sentence = (": ", Name(reason)) if reason else ()
        if state is RerunState.REFUSED:
            yield ("The rerun of ", *names(jobs), " was refused", *because, ".")
        elif state is RerunState.DEFERRED:
            yield ("The rerun of ", *names(jobs), " has not started and will be tried again", *because, ".")
        elif state is RerunState.UNCONFIRMED:
            yield ("The rerun of ", *names(jobs), " could not be confirmed. If it does not start, `/retest` again.")


def _per_system(jobs: Sequence[Job]) -> str:
    counts = Counter(job.system for job in jobs)
    return "".join(listed([f"{count(number, 'job')} on {system}" for system, number in sorted(counts.items())]))
