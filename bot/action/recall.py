"""Fills the store with what a server would remember of a pull request: requests, reruns and earlier failures."""

import asyncio
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime

from bot.action import LOGIN
from bot.ci.actions.attempts import ReplacedJob, replaced_jobs
from bot.ci.actions.runs import Run, is_for_pull, latest
from bot.ci.protocol import Commit
from bot.config import Config
from bot.features.commands.parsing import Verb, parse_commands
from bot.features.commands.policy import Request, RequestState, requests_in
from bot.features.comment.report import UNEXPLAINED
from bot.features.retest import queries as retests
from bot.features.retest.policy import LONGEST_WAIT, Situation
from bot.features.retest.reruns import AUTOMATIC, Rerun, RerunState
from bot.github.payloads import Comment, moment
from bot.github.repository import RepositoryAPI
from bot.judge import Result
from bot.model import Diagnosis, Job, Pull, State, Verdict
from bot.reconcile.diagnoses import diagnose
from bot.services import Services
from bot.store import Connection, diagnoses, pulls

WAITING_REACTION = "eyes"
SENT_REACTION = "rocket"  # to a CI system other than Actions
# A granted request costs budget only if a rerun is found to have followed it.
ANSWERS = {"+1": RequestState.UNDER_WAY, "-1": RequestState.DENIED, "confused": RequestState.LAPSED}
MOST_COMMANDS = 50
MOST_LOOKUPS = 10  # of who reacted. On earlier commands, anyone's reaction passes for the bot's.
CANCELLED = Diagnosis(Verdict.CANCELLED, None, "Cancelled")


async def read_requests(api: RepositoryAPI, comments: Sequence[Comment]) -> list[Request]:
    """The commands in the comments, each in the state that the bot's reaction shows."""
    parsed = ((comment, parse_commands(comment.body)) for comment in comments if comment.author != LOGIN)
    commands = [(comment, found) for comment, found in parsed if found][-MOST_COMMANDS:]
    recent = {comment.id for comment, _ in commands if is_recent(comment.created)}
    doubtful = [comment.id for comment, _ in commands if comment.id in recent and comment.reactions][-MOST_LOOKUPS:]
    reactions = dict(zip(doubtful, await asyncio.gather(*map(api.reactions, doubtful)), strict=True))
    requests = []
    for comment, found in commands:
        asked = requests_in(comment.id, comment.author, comment.created, found)
        own = {kind for login, kind in reactions.get(comment.id, ()) if login == LOGIN}
        given = own if comment.id in reactions else comment.reactions
        if answer := next((state for kind, state in ANSWERS.items() if kind in given), None):
            state = RequestState.DONE if answer is RequestState.UNDER_WAY and SENT_REACTION in given else answer
            requests += [replace(each, state=state, answered=True) for each in asked]
        elif comment.id in recent:
            state = RequestState.WAITING if WAITING_REACTION in own else RequestState.NEW
            requests += [replace(each, state=state) for each in asked]
    return requests


def is_recent(time: datetime | None) -> bool:
    """Whether a request of that time can still be waiting."""
    return time is not None and datetime.now(UTC) - time < LONGEST_WAIT


async def recall(services: Services, commit: Commit, pull: Pull, requests: Sequence[Request], last_answer: str) -> None:
    """What the store knows already, from an earlier pass of this run, stands."""
    api, actions = commit.api, services.systems.actions
    key = api.repository.id, pull.number
    jobs = await actions.jobs(commit, [each for each in await api.checks(pull.sha) if actions.recognises(commit, each)])
    replaced = await replaced_jobs(api, jobs)
    if known := [*requests, *await _label_request(commit, pull)]:
        pushed = await _push_time(commit)
        await services.database.run(pulls.update, key, pushed=pushed)
        known = _charge(await _for_head(commit, pull, known, pushed, last_answer), replaced)
        known += _deleted_requests(commit.config, pull, known, replaced, pushed)
    reruns = list(_reruns(jobs, replaced, known))

    def save(connection: Connection) -> None:
        for request in known:
            retests.add_request(connection, key, request)
        retests.claim_reruns(connection, key[0], pull.sha, reruns)

    await services.database.run(save)
    await _recall_failures(services, commit, jobs, [each.job for each in replaced if each.job.state is State.FAILED])


def has_retest_label(pull: Pull, config: Config) -> bool:
    return config.retest_label.lower() in pull.labels and not config.external_retest


async def _label_request(commit: Commit, pull: Pull) -> list[Request]:
    if not has_retest_label(pull, commit.config):
        return []
    for added in reversed(await commit.api.labellings(pull.number)):
        if added.text.lower() == commit.config.retest_label.lower():
            actor = "workflow[bot]" if added.login == LOGIN else added.login  # another one, under the same name
            return [Request(f"label:{added.time.timestamp():.0f}", actor, added.time, label=added.text)]
    return []


async def _push_time(commit: Commit) -> datetime:
    """GitHub does not tell, so it is when CI began. A branch that is forced back to a commit gets new runs."""
    listed = sorted(await commit.workflow_runs(), key=lambda run: run["id"])
    runs = [run.data for run in latest([Run(run) for run in listed])]
    times = [moment(run.get("created_at")) for run in list(filter(is_for_pull, runs)) or runs]
    if not times:
        reports = await commit.api.report_history(commit.sha)
        times = [job.started or job.report.created for job in reports]
    return min(filter(None, times), default=datetime.now(UTC))


async def _for_head(
    commit: Commit, pull: Pull, requests: Sequence[Request], pushed: datetime, last_answer: str
) -> list[Request]:
    """The reconcile admits the unanswered ones afresh, and lets those lapse that came before the push."""
    kept = []
    for request in requests:
        request = replace(request, sha=commit.sha if request.created >= pushed else None)
        if not request.answered:
            kept.append(replace(request, state=RequestState.NEW))
        elif request.sha and request.verb is Verb.RETEST and request.state is not RequestState.DENIED:
            is_budgeted = request.actor == pull.author and not await commit.api.may_triage(request.actor)
            kept.append(replace(request, budgeted=is_budgeted))
    last = max((index for index, each in enumerate(kept) if each.answered), default=None)
    refusals = RequestState.EMPTY, RequestState.UNKNOWN_NAME, RequestState.OVER_BUDGET
    if last is not None and kept[last].state is RequestState.LAPSED and last_answer in refusals:
        kept[last] = replace(kept[last], state=RequestState(last_answer))
    return kept


def _charge(requests: Sequence[Request], replaced: Sequence[ReplacedJob]) -> list[Request]:
    """Each rerun is put down to the last granted request before it."""
    granted = [each for each in requests if each.state is RequestState.UNDER_WAY]
    charged = {last.id for rerun in replaced for last in [r for r in granted if r.created <= rerun.time][-1:]}
    return [replace(each, state=RequestState.DONE) if each.id in charged else each for each in requests]


def _reruns(jobs: Sequence[Job], replaced: Sequence[ReplacedJob], requests: Sequence[Request]) -> Iterator[Rerun]:
    """GitHub does not say why an attempt was made. So each is an automatic one, and answers every earlier request."""
    situation = Situation([Result(job) for job in jobs], (), datetime.now(UTC))
    named = {each: {job.key for job in situation.named_by(each)} for each in requests if each.verb is Verb.RETEST}
    for rerun in replaced:
        job = rerun.job
        served = [request.id for request, keys in named.items() if request.created < rerun.time and job.key in keys]
        yield from (
            Rerun(job.id, job.key, job.run, each, rerun.time, RerunState.STARTED) for each in (AUTOMATIC, *served)
        )


def _deleted_requests(
    config: Config, pull: Pull, requests: Sequence[Request], replaced: Sequence[ReplacedJob], pushed: datetime
) -> list[Request]:
    """An author can delete answered commands, so the reruns that nothing else explains come out of their budget."""
    most = max(Counter(each.job.key for each in replaced).values(), default=0)
    automatic = config.auto_retest_limit if config.auto_retest or config.auto_retest_flaky else 0
    unexplained = most - automatic - sum(each.state is RequestState.DONE for each in requests)
    spent = Request("", pull.author, pushed, sha=pull.sha, state=RequestState.DONE, budgeted=True, answered=True)
    is_asking = any(each.actor == pull.author and not each.answered for each in requests)
    return [replace(spent, id=f"attempt:{number}") for number in range(unexplained)] if is_asking else []


async def _recall_failures(services: Services, commit: Commit, jobs: Sequence[Job], failed: Sequence[Job]) -> None:
    """The comment says why a job failed only while it runs again, so only then is that log read."""
    place = commit.api.repository.id, commit.sha
    running = {job.key for job in jobs if job.state is State.RUNNING}
    shown = {job.key: job for job in failed if job.key in running}.values()
    await diagnose(services, commit, list(shown))

    def save(connection: Connection) -> None:
        read = {each.job_id for each in diagnoses.of_commit(connection, *place)}
        for job in failed:
            if job.id not in read:
                unread = CANCELLED if job.report.conclusion == "cancelled" else UNEXPLAINED
                stored = diagnoses.StoredDiagnosis(job.id, job.key, job.finished, unread, pull=commit.number)
                diagnoses.save(connection, *place, stored)

    await services.database.run(save)
