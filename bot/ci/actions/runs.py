"""Which of a commit's workflow runs count for a pull request, and how they stand now."""

import asyncio
import re
from collections import Counter
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from datetime import timedelta

from bot.ci.protocol import Commit
from bot.ci.triggers import BuildTrigger, Owner
from bot.github.payloads import Json, login, moment, state_of
from bot.model import DEPLOYMENT_EVENTS, Job, Pull, State

PULL_REF = re.compile(r"refs/pull/(\d{1,9})/")
OPENING = timedelta(minutes=2)  # in which a new pull request's workflows start


@dataclass(frozen=True, slots=True)
class Run:
    data: Json
    started_by_pull: bool = True
    rivals: tuple[int, ...] = ()  # other pull requests that may have started it
    # Known once it is the `source` of its jobs:
    checks: Sequence[Job] = ()
    passed_steps: Set[str] = frozenset()  # of the jobs that passed


def run_of(job: Job) -> Run:
    """Return the job's run, which has no data if GitHub does not show it."""
    return job.source if isinstance(job.source, Run) else Run({})


async def present_runs(commit: Commit, suites: Mapping[int, Sequence[Job]]) -> list[Json]:
    """GitHub's list can lack a run or lag behind it, so a run that disagrees with its checks is read by its id."""
    runs = {run["id"]: run for run in await commit.workflow_runs() if "check_suite_id" in run}
    doubtful = {run["id"] for run in runs.values() if _disagrees(run, suites.get(run["check_suite_id"], ()))}
    for run_id, attempt in commit.ended_runs.items():
        if not (run := runs.get(run_id)) or (run.get("run_attempt", 1), run["status"] == "completed") < (attempt, True):
            doubtful.add(run_id)
    for suite in suites.keys() - {run["check_suite_id"] for run in runs.values()}:
        check = max(suites[suite], key=links_to_job)
        if job := await commit.api.optional(commit.api.job(check.report.id), None):
            doubtful.add(job["run_id"])
    reads = (commit.api.optional(commit.api.run(run_id), None) for run_id in doubtful)
    runs |= {run["id"]: run for run in await asyncio.gather(*reads) if run}
    return sorted(runs.values(), key=lambda run: (run["run_number"], run["id"]))


def links_to_job(check: Job) -> bool:
    return "/job/" in (check.url or "")


def _disagrees(run: Json, checks: Sequence[Job]) -> bool:
    if not checks:
        return False
    is_over = all(check.report.conclusion for check in checks)
    updated = moment(run.get("updated_at"))
    has_newer = any(check.started > updated for check in checks if check.started and updated)
    return not is_over or has_newer if run["status"] == "completed" else is_over


async def own_runs(commit: Commit, runs: Sequence[Json]) -> list[Run]:
    """Those that the pull request caused, and its branch's pushes and deployments. A branch's commit has the rest."""
    if not (pull := commit.pull):
        return [Run(run) for run in runs if not is_for_pull(run)]
    own = []
    for run in runs:
        # GitHub's own workflows, such as code scanning, are `dynamic`, and name the pull request as their branch.
        if run["event"] in ("push", "dynamic"):
            owner = BuildTrigger(branch=run.get("head_branch")).owner(commit)
            own += [Run(run, owner is Owner.PULL)] if owner in (Owner.PULL, Owner.BRANCH) else []
        elif run["event"] in DEPLOYMENT_EVENTS:
            own.append(Run(run, started_by_pull=False))
    possible = [run for run in runs if is_for_pull(run) and _head(run) == (pull.head_repository, pull.branch)]
    pulls = [pull, *await commit.api.optional(_rivals(commit, pull, possible), [])]
    for run in possible:
        if pull in (starters := _starters(run, pulls, possible)):
            rivals = tuple(each.number for each in starters if each != pull)
            own.append(Run(run, all(each.author == pull.author for each in starters), rivals))
    return own


def is_for_pull(run: Json) -> bool:
    return bool(run["event"].startswith("pull_request"))


def _head(run: Json) -> tuple[int | None, str | None]:
    return (run.get("head_repository") or {}).get("id"), run.get("head_branch")


def _listed_pulls(run: Json) -> set[int]:
    """The open ones with this head, whichever started the run; none for a fork."""
    home = (run.get("repository") or {}).get("id")
    return {pull["number"] for pull in run.get("pull_requests") or () if pull["base"]["repo"]["id"] == home}


def has_run_name(run: Json) -> bool:
    return run.get("name") == run.get("display_title")


async def _rivals(commit: Commit, pull: Pull, runs: Sequence[Json]) -> list[Pull]:
    """Other pull requests from the same branch. They are looked for only if the runs hint at one."""
    is_repeated = any(count > 1 for count in Counter(map(_kind, runs)).values())
    is_retitled = any(run.get("display_title") != pull.title and not has_run_name(run) for run in runs)
    is_shared = any(_listed_pulls(run) - {pull.number} or not _was_open(pull, run) for run in runs)
    if not (is_repeated or is_retitled or is_shared):
        return []
    owner = login((runs[0].get("head_repository") or {}).get("owner"))
    found = await commit.api.pulls_from(owner, pull.branch, state="all")
    return [each for each in found if each.number != pull.number]


def _was_open(pull: Pull, run: Json) -> bool:
    created = moment(run.get("created_at"))
    return not created or (pull.created or created) <= created <= (pull.closed or created)


def _starters(run: Json, pulls: Sequence[Pull], runs: Sequence[Json]) -> list[Pull]:
    """The pull requests that may have started a run. GitHub does not say which one did."""
    home = f"{(run.get('repository') or {}).get('full_name')}/"
    refs = (
        called.get("ref") or "" for called in run.get("referenced_workflows") or () if called["path"].startswith(home)
    )
    if named := next(filter(None, map(PULL_REF.match, refs)), None):
        return [pull for pull in pulls if pull.number == int(named[1])]
    if len(pulls) > 1:
        pulls = [pull for pull in pulls if _was_open(pull, run)]
    created, alike = moment(run.get("created_at")), [each for each in runs if _kind(each) == _kind(run)]
    pulls = [pull for pull in pulls if pull.number in _listed_pulls(run) or not pull.is_open] or pulls
    # A run keeps the title that it started under. A pull request whose title no run has may have had this one.
    title, titles = run.get("display_title"), Counter(each.get("display_title") for each in alike)
    pulls = [pull for pull in pulls if pull.title == title or (titles[title] > 1 and not titles[pull.title])] or pulls
    if len(pulls) > 1 and created and (opened := (newest := max(pulls, key=lambda pull: pull.number)).created):
        # The others had their run before the newest was opened, and only this one started then.
        times = [time for each in alike if (time := moment(each.get("created_at")))]
        if min(times) < opened and [time for time in times if opened <= time <= opened + OPENING] == [created]:
            return [newest]
    return list(pulls)


def latest(runs: Sequence[Run]) -> list[Run]:
    """The run that counts for each workflow and event, given the oldest first."""
    current: dict[tuple[int, str], Run] = {}
    for run in runs:
        if (older := current.get(_kind(run.data))) is None or _replaces(run, older.data):
            current[_kind(run.data)] = run
    return list(current.values())


def replaced_by(run: Run, runs: Sequence[Run]) -> list[Run]:
    """The earlier runs of its workflow and event, newest first."""
    return [other for other in runs[: runs.index(run)][::-1] if _kind(other.data) == _kind(run.data)]


def _kind(run: Json) -> tuple[int, str]:
    return run["workflow_id"], run["event"]


def _replaces(run: Run, older: Json) -> bool:
    """Not a run that was skipped or cancelled, which has no result. Nor may another pull request's hide a failure."""
    newer = run.data
    if newer.get("conclusion") == "cancelled" and older.get("conclusion") not in ("skipped", "cancelled"):
        return state_of(older) is State.PASSED and older.get("updated_at", "") < newer.get("created_at", "")
    if run.rivals and state_of(older) is not State.PASSED and older.get("conclusion") != "skipped":
        return state_of(newer) is State.FAILED
    return newer.get("conclusion") != "skipped"
