"""Finds the pull requests of a commit that failed. Forks' checks and all statuses name none."""

import sqlalchemy as sa

from bot.github import payloads
from bot.github.payloads import Json
from bot.github.repository import PAGE, RepositoryAPI, unless_missing
from bot.model import Repository
from bot.server.services import Services
from bot.server.tasks import Followup, Task
from bot.store import pulls
from bot.store.queue import Mark


async def locate(services: Services, repository: Repository, sha: str, branch: str | None) -> Followup:
    api = services.app.repository(repository)
    indexed = await services.database.run(pulls.at_heads, repository.id, [sha])
    numbers = [record.number for record in indexed.get(sha, ())] or await _pull_numbers(api, sha, branch)

    def hand_over(connection: sa.Connection) -> None:
        services.queue.mark(connection, [Mark(Task.pull(repository.id, number).key) for number in numbers])

    if numbers:
        await services.database.run(hand_over)
    return Followup()


async def _pull_numbers(api: RepositoryAPI, sha: str, branch: str | None) -> list[int]:
    """From the cheapest way to the dearest."""
    runs = await api.runs(sha)
    if named := _named_by(runs, api.repository, sha):
        return named
    heads = {_head(run) for run in runs if run["event"].startswith("pull_request") and run.get("head_repository")}
    for owner, head_branch in heads:
        if found := await api.pulls_from(owner, head_branch):
            return [pull.number for pull in found if pull.sha == sha]
    if api.repository.default_branch in (branch, *map(payloads.own_branch, runs)):
        return []
    recent = await api.recent_pulls()
    numbers = [pull.number for pull in recent if pull.sha == sha]
    if not numbers and len(recent) == PAGE:
        for number in await api.search_pulls(sha):  # finds any commit of a pull request, not only its head
            with unless_missing():
                numbers += [number] * ((await api.pull(number)).sha == sha)
    return numbers


def _named_by(runs: list[Json], repository: Repository, sha: str) -> list[int]:
    named = (pull for run in runs for pull in run.get("pull_requests") or ())
    return sorted({p["number"] for p in named if p["base"]["repo"]["id"] == repository.id and p["head"]["sha"] == sha})


def _head(run: Json) -> tuple[str, str]:
    return payloads.login(run["head_repository"].get("owner")), run.get("head_branch") or ""
