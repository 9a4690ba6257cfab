import asyncio
import os
import shutil
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, closing
from datetime import timedelta

import pytest
import sqlalchemy as sa
import time_machine
from hypothesis import settings

from bot.demo.stage import staged
from bot.fakes.github import LocalGitHub
from bot.fakes.jenkins import LocalJenkins
from bot.scanner import Scanner
from bot.server import engine
from bot.store import database as store
from tests.support.postgres import Postgres, programs

settings.register_profile("quick", max_examples=100, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")
engine.CONFIG["notification_listener_polling_interval_sec"] = 0.02  # which DBOS waits out when it stops
# In this process, PostgreSQL's clock moves with the one that the tests move.
store.POSTGRES_CLOCK = sa.select(sa.bindparam("now", type_=sa.Float, callable_=lambda: time.time()))


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="add the tests on PostgreSQL and those that kill processes")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--all"):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("thorough")])
        items[:] = [item for item in items if not item.get_closest_marker("thorough")]


def require_postgres():
    if not programs():
        (pytest.fail if os.environ.get("REQUIRE_POSTGRES") else pytest.skip)("PostgreSQL is not installed")


@pytest.fixture(scope="session")
def postgres():
    require_postgres()
    with Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def migrated(tmp_path_factory, scanner):
    """A SQLite file with all its tables, which is quicker to copy than to make."""
    file = tmp_path_factory.mktemp("template") / "state.sqlite"

    async def start_once():
        async with LocalGitHub() as github, staged(github, f"sqlite:///{file}", scanner):
            pass

    with ThreadPoolExecutor() as thread:  # a test's own loop may be running
        thread.submit(asyncio.run, start_once()).result()
    with closing(sqlite3.connect(file, isolation_level=None)) as database:
        for table in ("inbox", "workflow_status", "replicas", "checkpoints"):
            database.execute(f"DELETE FROM {table}")
    return file


@pytest.fixture(scope="session")
def scanner():
    with Scanner(workers=1, max_log_megabytes=1) as shared:
        yield shared


@pytest.fixture
def later():
    """`await later(bot, minutes=5)` moves the clock of the bot and the local GitHub, and runs what falls due."""
    with time_machine.travel(time.time()) as clock:

        async def move(bot, **span):
            await bot.settled()
            clock.shift(timedelta(**span))
            await bot.settled()

        yield move


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.thorough)])
def database_url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path / 'state.sqlite'}"
    return request.getfixturevalue("postgres").new_database()


@pytest.fixture
async def github():
    async with LocalGitHub() as local:
        yield local


@pytest.fixture
async def jenkins():
    async with LocalJenkins() as server:
        yield server


@pytest.fixture
def repo(github):
    return github.repository("acme/widgets")


@pytest.fixture
async def start_bot(github, database_url, scanner, migrated):
    """Starts the server in this process, with the given settings."""
    if database_url.startswith("sqlite"):
        shutil.copy(migrated, database_url.removeprefix("sqlite:///"))
    async with AsyncExitStack() as stack:
        yield lambda **settings: stack.enter_async_context(staged(github, database_url, scanner, **settings))


@pytest.fixture
async def bot(start_bot):
    return await start_bot()
