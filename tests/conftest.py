import os
from contextlib import AsyncExitStack

import pytest
from hypothesis import settings

from bot.demo.github import LocalGitHub
from bot.demo.stage import staged
from tests.support.postgres import Postgres, programs

settings.register_profile("quick", max_examples=100, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


def require_postgres():
    if not programs():
        (pytest.fail if os.environ.get("REQUIRE_POSTGRES") else pytest.skip)("PostgreSQL is not installed")


@pytest.fixture(scope="session")
def postgres():
    require_postgres()
    with Postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgres"])
def database_url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path / 'state.sqlite'}"
    return request.getfixturevalue("postgres").new_database()


@pytest.fixture
async def github():
    async with LocalGitHub() as local:
        yield local


@pytest.fixture
def repo(github):
    return github.repository("acme/widgets")


@pytest.fixture
async def start_bot(github, database_url):
    """Starts the server in this process, with the given settings."""
    async with AsyncExitStack() as stack:
        yield lambda **settings: stack.enter_async_context(staged(github, database_url, **settings))


@pytest.fixture
async def bot(start_bot):
    return await start_bot()
