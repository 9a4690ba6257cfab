"""The connection to SQLite or PostgreSQL, and its migration."""

import asyncio
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from bot.settings.environment import SettingsError
from bot.store.tables import checkpoints, metadata

POOL_SIZE = 6  # hosted plans allow 20 connections in all, so three replicas fit
POSTGRES_THREADS = 3  # the other connections are the queue's
DEADLOCK, DEADLOCK_RETRIES = "40P01", 3
MIGRATION_LOCK, TURN_LOCK = 0x6369_7472, 0x6369_7473
MIGRATIONS = Path(__file__).with_name("migrations")
POSTGRES_CLOCK = sa.text("SELECT extract(epoch FROM clock_timestamp())")

P = ParamSpec("P")
T = TypeVar("T")


class Database:
    def __init__(self, url: str | None = None) -> None:
        """Without a URL it is in memory, and ready for use."""
        self.engine = _create_engine(url) if url is not None else _in_memory()
        self.is_sqlite = self.engine.dialect.name == "sqlite"
        # SQLite has one writer, and a second thread would only sleep on its lock.
        self._threads = ThreadPoolExecutor(1 if self.is_sqlite else POSTGRES_THREADS, "database")

    def transact(self, work: Callable[Concatenate[sa.Connection, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        """PostgreSQL ends one of two transactions that wait for each other's rows, so `work` may be called again."""
        retries = DEADLOCK_RETRIES
        while True:
            try:
                with self.engine.begin() as connection:
                    callbacks = connection.info["after_commit"] = set()
                    result = work(connection, *args, **kwargs)
                break
            except sa.exc.OperationalError as error:
                if getattr(error.orig, "sqlstate", None) != DEADLOCK or (retries := retries - 1) < 0:
                    raise
        for callback in callbacks:
            callback()
        return result

    async def run(self, work: Callable[Concatenate[sa.Connection, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Call `work` in one transaction, off the event loop."""
        return await asyncio.wrap_future(self._threads.submit(lambda: self.transact(work, *args, **kwargs)))

    def migrate(self) -> None:
        """Safe while other replicas do the same."""
        from alembic import command
        from alembic.config import Config

        with self.engine.begin() as connection:
            lock = "BEGIN IMMEDIATE" if self.is_sqlite else f"SELECT pg_advisory_xact_lock({MIGRATION_LOCK})"
            connection.exec_driver_sql(lock)
            config = Config(attributes={"connection": connection})
            config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
            command.upgrade(config, "head")

    @contextmanager
    def one_at_a_time(self) -> Iterator[None]:
        """Keep other replicas out of the block, which works on connections of its own."""
        if self.is_sqlite:
            yield
            return
        with self.engine.connect() as connection:
            # A transaction's lock, as a pooler keeps no session. And it is polled for, because a waiting statement
            # would hold up any index that the block builds concurrently.
            while not connection.exec_driver_sql(f"SELECT pg_try_advisory_xact_lock({TURN_LOCK})").scalar():
                connection.rollback()
                time.sleep(0.1)
            yield

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        self.engine.dispose()


def after_commit(connection: sa.Connection, callback: Callable[[], None]) -> None:
    connection.info["after_commit"].add(callback)


def shared_time(connection: sa.Connection) -> float:
    """Read the database's clock. Replicas schedule by it and judge each other by it, since their own may differ."""
    return time.time() if connection.dialect.name == "sqlite" else float(connection.scalar(POSTGRES_CLOCK))


def checkpoint(connection: sa.Connection, name: str) -> datetime | None:
    """How far a recurring job has got."""
    moment: datetime | None = connection.scalar(sa.select(checkpoints.c.moment).where(checkpoints.c.name == name))
    return moment


def save_checkpoint(connection: sa.Connection, name: str, moment: datetime) -> None:
    upsert(connection, checkpoints, [{"name": name, "moment": moment}])


def insert(dialect: str, table: sa.Table) -> sqlite.Insert | postgresql.Insert:
    """An insert that takes ON CONFLICT."""
    return sqlite.insert(table) if dialect == "sqlite" else postgresql.insert(table)


def upsert(connection: sa.Connection, table: sa.Table, rows: list[dict[str, Any]]) -> None:
    """Insert rows, or update the columns that they name."""
    if rows:
        connection.execute(_upsert(connection.dialect.name, table, tuple(rows[0])), rows)


@cache  # building a statement takes longer than running it
def _upsert(dialect: str, table: sa.Table, columns: tuple[str, ...]) -> sa.Insert:
    statement = insert(dialect, table)
    changed = [name for name in (*columns, "touched") if name in table.c and name not in table.primary_key.c]
    changes = {name: statement.excluded[name] for name in changed}
    return statement.on_conflict_do_update(index_elements=table.primary_key, set_=changes)


def _in_memory() -> sa.Engine:
    engine = sa.create_engine("sqlite://", poolclass=sa.StaticPool, connect_args={"check_same_thread": False})
    metadata.create_all(engine, checkfirst=False)
    return engine


def _create_engine(text: str) -> sa.Engine:
    try:
        url = sa.make_url(text)
    except (sa.exc.ArgumentError, ValueError):
        url = sa.URL.create("")
    options: dict[str, Any] = {"pool_size": POOL_SIZE, "max_overflow": 0, "pool_timeout": 5, "hide_parameters": True}
    if url.get_backend_name() in ("postgres", "postgresql"):
        # A dead server or replica must not hold a connection or a lock for long.
        arguments = {"connect_timeout": 4, "tcp_user_timeout": 10_000, "keepalives_idle": 5, "keepalives_interval": 2}
        url = url.set(drivername="postgresql+psycopg")
        # Behind a pooler, the next transaction may get a connection that lacks a prepared statement.
        return sa.create_engine(url, connect_args={**arguments, "prepare_threshold": None}, **options)
    if url.get_backend_name() != "sqlite" or url.database in (None, "", ":memory:"):
        raise SettingsError("DATABASE_URL must be sqlite:///FILE or postgresql://USER:PASSWORD@HOST/NAME")
    options["pool_size"] = 1  # threads then queue for their turn, where SQLite's own lock would make them sleep
    engine = sa.create_engine(url, connect_args={"isolation_level": "IMMEDIATE", "timeout": 5}, **options)

    @sa.event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        for pragma in ("journal_mode=WAL", "synchronous=FULL", "secure_delete=ON", "journal_size_limit=67108864"):
            connection.execute(f"PRAGMA {pragma}")

    return engine
