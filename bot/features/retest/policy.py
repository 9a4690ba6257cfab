"""Which jobs to rerun now, for people's requests and on the bot's own account."""

from collections import defaultdict
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import Enum, auto
from functools import cached_property

from bot.config import Config
from bot.features.commands.parsing import FLAKY, INFRA, KINDS
from bot.features.commands.policy import Request, RequestState
from bot.features.retest.reruns import AUTOMATIC, Rerun, RerunState, under_way
from bot.groups import grouped
from bot.job_names import jobs_named, split_names
from bot.judge import Result
from bot.model import DEPLOYMENT_EVENTS, Job, RerunScope, State, Verdict

LONGEST_WAIT = timedelta(hours=24)
MOST_IN_TURN = 5  # jobs of one run that may be rerun one after another


@dataclass(frozen=True)
class Order:
    """One request to a CI system."""

    jobs: tuple[Job, ...]
    whole_run: bool
    requests: tuple[str, ...]
    unasked: frozenset[str] = frozenset()  # the ids of jobs that the system can't leave out

    def reruns(self, now: datetime, *, repeatable: bool = False) -> list[Rerun]:
        return [
            Rerun(job.id, job.key, job.run, request, now, repeatable=repeatable, asked=job.id not in self.unasked)
            for request in self.requests
            for job in self.jobs
        ]


class Restraint(Enum):
    """Why a fault is not rerun automatically, or not yet."""

    RUN_UNFINISHED = auto()
    HELD = auto()
    MIXED_RUN = auto()
    SPENT = auto()
    UNSURE = auto()
    DRAFT = auto()
    EARLIER = auto()
    DEPLOYMENT = auto()


@dataclass(frozen=True)
class Plan:
    orders: list[Order] = field(default_factory=list)
    states: dict[str, RequestState] = field(default_factory=dict)  # of the requests that were waiting
    postponed: list[Job] = field(default_factory=list)  # asked for, and waiting for their run to finish
    restrained: defaultdict[Restraint, list[Job]] = field(default_factory=lambda: defaultdict(list))

    @property
    def upcoming(self) -> list[Job]:
        """Those that will be rerun once their run has finished, so that nobody needs to ask."""
        return self.postponed + self.restrained.get(Restraint.RUN_UNFINISHED, [])


@dataclass(frozen=True)
class Situation:
    """One commit's results, and the reruns already made for it."""

    results: Sequence[Result]
    reruns: Sequence[Rerun]
    now: datetime
    failed_before: Set[str] = frozenset()  # the keys of the jobs that have failed on this commit
    is_draft: bool = False
    arrived: datetime | None = None  # when the commit became the pull request's head

    @cached_property
    def jobs(self) -> list[Job]:
        return [result.job for result in self.results]

    @cached_property
    def keys(self) -> set[str]:
        return {job.key for job in self.jobs}

    @cached_property
    def rerunning(self) -> set[str]:
        return under_way(self.reruns, self.now)

    @cached_property
    def failed(self) -> list[Result]:
        return [each for each in self.results if each.job.state is State.FAILED and each.job.id not in self.rerunning]

    @cached_property
    def failed_runs(self) -> Mapping[str, list[Result]]:
        """Leaves out a run with a job that awaits approval, since rerunning it could give that approval."""
        barred = {""} | {each.job.run for each in self.results if each.job.state is State.WAITING}
        return grouped((result.job.run, result) for result in self.failed if result.job.run not in barred)

    def made_for(self, request: str) -> list[Rerun]:
        return [each for each in self.reruns if each.request == request and each.state is not RerunState.DEFERRED]

    def is_busy(self, run: str) -> bool:
        """Whether a rerun has to wait for the run's other jobs."""
        return not all(each.job.run_finished for each in self.failed_runs[run]) or any(
            job.run == run and job.id in self.rerunning and job.rerun_scope is RerunScope.ONE_OR_ALL
            for job in self.jobs
        )

    def rerun_since(self, moment: datetime) -> set[str]:
        """The ids of the jobs whose rerun was under way at that moment or later, whoever started it."""
        replaced = {each.job_key: each.job_id for each in self.reruns if each.state is RerunState.STARTED}

        def is_rerun(job: Job) -> bool:
            is_running_again = job.state is State.RUNNING and job.key in self.failed_before
            return is_running_again or (job.attempt > 1 and not job.copied) or replaced.get(job.key, job.id) != job.id

        recent = (job for job in self.jobs if job.state is State.RUNNING or (job.finished and job.finished > moment))
        return {job.id for job in recent if is_rerun(job)} | self.rerunning

    def names_in(self, request: Request) -> list[str]:
        return [name for scope in request.scopes for name in split_names(self.jobs, scope)]

    def named_by(self, request: Request) -> list[Job]:
        """The jobs that a request is about, or may be once they have failed."""
        names = self.names_in(request)
        if not KINDS.isdisjoint(names):
            return self.jobs
        return [job for name in names for job in jobs_named(self.jobs, name)]

    def asked_by(self, request: Request) -> list[Result]:
        names = self.names_in(request)
        ids = {job.id for name in names if name != INFRA for job in jobs_named(self.jobs, name)}
        if INFRA in names:
            ids |= {each.job.id for each in self.failed if each.verdict is Verdict.INFRASTRUCTURE and not each.ignored}
        if FLAKY in names:
            ids |= {each.job.id for each in self.failed if (each.is_flaky or each.known_issue) and not each.ignored}
        return [result for result in self.failed if result.job.id in ids]

    def forbidden_to(self, request: Request) -> set[str]:
        """The ids of the jobs that its author may not rerun: without access, what the pull request did not start."""
        foreign = [job for job in self.jobs if request.budgeted and not job.started_by_pull]
        forbidden, asked = {job.id for job in foreign}, self.asked_by(request)
        for run in {job.run for job in foreign} & self.failed_runs.keys():
            own = [each for each in asked if each.job.run == run and each.job.started_by_pull]
            if own and (order := _order_in_turn(own, self.failed_runs[run], ())).whole_run:
                is_all = own[0].job.rerun_scope is RerunScope.ALL  # which may repeat the jobs that passed, too
                forbidden |= {job.id for job in order.jobs if is_all or not all(j.started_by_pull for j in order.jobs)}
        return forbidden


def plan_retests(situation: Situation, requests: Sequence[Request], config: Config) -> Plan:
    """Planning again once the orders are among the reruns gives no order, and the requests' final states."""
    plan = Plan()
    wanted: defaultdict[str, dict[str, list[Result]]] = defaultdict(dict)
    for request in requests:
        if request.state is RequestState.WAITING:
            plan.states[request.id], targets = _follow(request, situation)
            for run, results in targets.items():
                wanted[run][request.id] = results
    for run, failed in situation.failed_runs.items():
        asked = list({each.job.id: each for results in wanted[run].values() for each in results}.values())
        if not asked:
            _plan_automatic(plan, situation, run, config)
        elif situation.is_busy(run):
            plan.postponed.extend(each.job for each in asked)
        else:
            plan.orders.append(_order_in_turn(asked, failed, tuple(wanted[run])))
    return plan


def also_rerun(results: Sequence[Result], wanted: Sequence[Job]) -> list[Job]:
    """The other failed jobs that asking for `wanted` would rerun, because their CI system can't leave them out."""
    wanted_ids, others = {job.id for job in wanted}, list[Job]()
    for run in dict.fromkeys(job.run for job in wanted if job.run):
        failed = [each for each in results if each.job.run == run and each.job.state is State.FAILED]
        if asked := [each for each in failed if each.job.id in wanted_ids]:
            order = _order_in_turn(asked, failed, ())
            others += [job for job in order.jobs if job.id in order.unasked]
    return others


def is_out_of_reach(job: Job) -> bool:
    """It failed on a CI system that is down for now."""
    return job.state is State.FAILED and job.obstacle is not None and job.obstacle.retries > 0


def _follow(request: Request, situation: Situation) -> tuple[RequestState, dict[str, list[Result]]]:
    """A request's state, and the failed jobs that it still has to rerun."""
    if situation.now - request.created > LONGEST_WAIT:
        return RequestState.LAPSED, {}
    made, answered = situation.made_for(request.id), situation.rerun_since(request.created)
    left_out = answered | situation.forbidden_to(request)
    asked = [each for each in situation.asked_by(request) if each.job.id not in left_out]
    named = situation.named_by(request)
    named_runs = {job.run for job in named}
    targets, is_reading = {}, False
    for run, failed in situation.failed_runs.items():
        if run not in named_runs or not (unserved := _unserved(failed, made)):
            continue
        if not all(result.is_read for result in failed):  # a log may show a fault, or that a rerun would approve
            is_reading = True
        elif remaining := [each for each in asked if each.job.id in unserved]:
            targets[run] = remaining
    if targets or is_reading:
        return RequestState.WAITING, targets
    may_be_resent = any(each.state is RerunState.SENDING for each in made)
    if may_be_resent or any(map(is_out_of_reach, named)):
        return RequestState.WAITING, {}
    if made:
        return RequestState.DONE, {}
    if any(job.id in answered for job in named):
        return RequestState.UNDER_WAY, {}
    if any(job.state is State.RUNNING and job.run for job in named):
        return RequestState.WAITING, {}
    is_general = not KINDS.isdisjoint(request.scopes)
    return RequestState.EMPTY if named or is_general else RequestState.UNKNOWN_NAME, {}


def _unserved(failed: list[Result], made: Sequence[Rerun]) -> set[str]:
    """The ids of those of a run's failed jobs that a request may still rerun, after the reruns `made` for it."""
    keys = {result.job.key for result in failed}  # since a rerun can be another run, as on Jenkins
    served = {rerun.job_key for rerun in made if rerun.run == failed[0].job.run or rerun.job_key in keys}
    takes_turns = failed[0].job.rerun_scope is RerunScope.ONE_OR_ALL and len(served) < MOST_IN_TURN
    return {each.job.id for each in failed if not served or (takes_turns and each.job.key not in served)}


def _plan_automatic(plan: Plan, situation: Situation, run: str, config: Config) -> None:
    failed = situation.failed_runs[run]
    if not all(result.is_read for result in failed):
        return
    made = situation.made_for(AUTOMATIC)
    tried = {rerun.job_id for rerun in made}
    faults = []
    for result in failed:
        if _is_transient(result, config) and result.job.id not in tried:
            if restraint := _restraint(result, made, situation, config):
                plan.restrained[restraint].append(result.job)
            else:
                faults.append(result)
    if not faults:
        return
    order = _order(faults, failed, (AUTOMATIC,))
    probes = [result for result in faults if result.evidence.past.is_probe]
    if (probes or order.unasked) and _may_take_turns(failed, config):
        order = _order((probes or faults)[:1], failed, (AUTOMATIC,))
    if order.unasked:
        restraint = Restraint.MIXED_RUN
    elif any(result.judgement.is_held for result in faults) and not probes:
        restraint = Restraint.HELD
    elif situation.is_busy(run):
        restraint = Restraint.RUN_UNFINISHED
    else:
        plan.orders.append(order)
        return
    plan.restrained[restraint].extend(result.job for result in faults)


def _restraint(result: Result, made: Sequence[Rerun], situation: Situation, config: Config) -> Restraint | None:
    job = result.job
    # A run that is rerun as a whole, as by an outside tester's label, has one budget whichever of its jobs fail.
    whole_run = job.run if job.rerun_scope is RerunScope.ALL else None
    sent = [each for each in made if each.state is not RerunState.REFUSED]
    # A job may get a new name with each attempt, so it answers for the names that its run no longer has.
    names = {job.key} | ({each.job_key for each in sent if each.run == job.run} - situation.keys)
    rounds = {each.created for each in sent if each.job_key in names or each.run == whole_run}
    if situation.is_draft:
        return Restraint.DRAFT
    if job.event in DEPLOYMENT_EVENTS:  # or an author could repeat a deployment, by printing a fault
        return Restraint.DEPLOYMENT
    # Otherwise anyone could restart a branch's deployment, by opening a pull request with its commit.
    if not job.started_by_pull and job.finished and situation.arrived and job.finished < situation.arrived:
        return Restraint.EARLIER
    if len(rounds) >= config.auto_retest_limit:
        return Restraint.SPENT
    return None if result.wants_retest or result.judgement.is_sure else Restraint.UNSURE


def _may_take_turns(failed: list[Result], config: Config) -> bool:
    """So that a probe spends one job's budget, and a job that is not rerun does not strand the rest of its run."""
    own = [each for each in failed if not (each.consequence or each.ignored)]
    transient = [each for each in own if _is_transient(each, config)]
    needs_no_push = all(each.known_issue or each.is_on_base or _is_transient(each, config) for each in own)
    return failed[0].job.rerun_scope is RerunScope.ANY or (
        failed[0].job.rerun_scope is RerunScope.ONE_OR_ALL and needs_no_push and len(transient) <= MOST_IN_TURN
    )


def _is_transient(result: Result, config: Config) -> bool:
    if result.ignored or result.consequence:
        return False
    if result.verdict is Verdict.INFRASTRUCTURE and config.auto_retest and not result.judgement.why_futile:
        return True
    return result.wants_retest or (config.auto_retest_flaky and result.is_flaky)


def _order_in_turn(asked: list[Result], failed: list[Result], requests: tuple[str, ...]) -> Order:
    """The next rerun for `asked`: only the first of a few, where rerunning them together would take others along."""
    order = _order(asked, failed, requests)
    if order.unasked and asked[0].job.rerun_scope is RerunScope.ONE_OR_ALL and len(asked) <= MOST_IN_TURN:
        return _order(asked[:1], failed, requests)
    return order


def _order(asked: list[Result], failed: list[Result], requests: tuple[str, ...]) -> Order:
    """The smallest rerun that covers `asked`, among the failed jobs of one run."""
    asked_ids = {result.job.id for result in asked}
    rest = [each for each in failed if each.job.id not in asked_ids]
    others = frozenset(each.job.id for each in rest if not (each.consequence or each.ignored))
    rerun_scope = asked[0].job.rerun_scope
    can_choose = rerun_scope is RerunScope.ANY or (rerun_scope is RerunScope.ONE_OR_ALL and len(asked) == 1)
    if can_choose and (others or (rest and all(each.ignored for each in rest))):
        return Order(tuple(result.job for result in asked), False, requests)
    return Order(tuple(result.job for result in failed), True, requests, others)
