"""Finds the pull requests and branches of a commit that failed. Forks' checks and all statuses name none."""

from datetime import UTC, datetime

from bot.github.errors import unless_missing
from bot.github.payloads import Json, login, moment, own_branch, queued_pull
from bot.github.replies import PAGE
from bot.github.repository import RepositoryAPI
from bot.history.records import precise_time
from bot.history.store import branches
from bot.model import Repository
from bot.services import Services
from bot.store import Connection, Followup, Mark, Task, pulls


async def locate(services: Services, api: RepositoryAPI, sha: str, branch: str) -> Followup:
    repository, now = api.repository, datetime.now(UTC)
    indexed = await services.database.run(pulls.at_heads, repository.id, [sha])
    numbers = [record.number for record in indexed.get(sha, ())]
    runs = [] if numbers else await api.runs(sha)
    numbers = numbers or await pull_numbers(api, sha, branch, runs)
    places = [
        branches.BranchCommit(sha, name, precise_time(moment(run.get("created_at")), now), True, queued_pull(name))
        for run in runs
        if (name := own_branch(run))
    ]

    def hand_over(connection: Connection) -> None:
        # A commit with no place is noted too, for a pull request that opens or reopens on it later.
        unplaced = [] if numbers or places else [branches.BranchCommit(sha, "", now, failed=True)]
        branches.note(connection, repository.id, places + unplaced)
        queued = [place.queued for place in places if place.queued]
        bases = [place.branch for place in places if pulls.is_base(connection, repository, place.branch)]
        due = [Task.pull(repository.id, number) for number in numbers + queued]
        due += [Task.base(repository.id, sha, name) for name in bases]
        services.schedule(connection, map(Mark, due))

    await services.database.run(hand_over)
    return Followup()


async def pull_numbers(api: RepositoryAPI, sha: str, branch: str | None, runs: list[Json]) -> list[int]:
    """From the cheapest way to the dearest."""
    if named := _named_by(runs, api.repository, sha):
        return named
    heads = {_head(run) for run in runs if run["event"].startswith("pull_request") and run.get("head_repository")}
    for owner, head_branch in heads:
        if found := await api.pulls_from(owner, head_branch):
            return [pull.number for pull in found if pull.sha == sha]
    own = [branch, *map(own_branch, runs)]
    if api.repository.default_branch in own or any(map(queued_pull, own)):
        return []
    recent = await api.recent_pulls()
    numbers = [pull.number for pull in recent if pull.sha == sha]
    if not numbers and len(recent) == PAGE:
        for number in await api.search_pulls(sha):  # finds any commit of a pull request, not only its head
            with unless_missing():
                if (await api.pull(number)).sha == sha:
                    numbers.append(number)
    return numbers


def _named_by(runs: list[Json], repository: Repository, sha: str) -> list[int]:
    named = (pull for run in runs for pull in run.get("pull_requests") or ())
    return sorted({p["number"] for p in named if p["base"]["repo"]["id"] == repository.id and p["head"]["sha"] == sha})


def _head(run: Json) -> tuple[str, str]:
    return login(run["head_repository"].get("owner")), run.get("head_branch") or ""
