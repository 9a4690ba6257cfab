"""Reconciles without a server: on a store that lasts as long as the command, and waiting for every read."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from dataclasses import dataclass, replace

from bot.ci.systems import Systems
from bot.features.comment.report import Report
from bot.github.client import Client, FixedToken, new_session
from bot.github.repository import RepositoryAPI
from bot.llm.opinion import SecondOpinion
from bot.model import Repository
from bot.reconcile.pull import read_and_judge
from bot.scanner import Scanner
from bot.services import Services
from bot.settings.app import Settings
from bot.store import Database, repositories


@dataclass
class TokenOwner:
    name: str | None = None
    id: str = ""

    async def login(self) -> str | None:
        return self.name


@asynccontextmanager
async def with_token(settings: Settings, login: str | None = None) -> AsyncIterator[tuple[Services, Client]]:
    token = FixedToken(settings.github_token.get_secret_value().strip() if settings.github_token else None)
    with Scanner(0, settings.max_log_megabytes) as scanner, closing(Database()) as database:
        async with new_session() as session:
            systems, second_opinion = Systems(session, settings), SecondOpinion(session, settings)
            services = Services(settings, database, TokenOwner(login), systems, scanner, second_opinion)
            yield services, Client(session, settings.github_api_url, token)


@asynccontextmanager
async def with_empty_store(services: Services, repository: Repository) -> AsyncIterator[Services]:
    """So that what is said of one pull request does not depend on which others the command has read."""
    services.recent.clear()
    with closing(Database()) as database:
        await database.run(repositories.save, [repository])
        yield replace(services, database=database)


async def preview(services: Services, api: RepositoryAPI, number: int) -> Report:
    """What the comment would say. Nothing is written."""
    api.client.limits.reserve = 0  # there is no comment to keep calls for
    await services.database.run(repositories.save, [api.repository])
    step = await read_and_judge(services, api, number, even_if_closed=True)
    assert step
    return step.decision.report
