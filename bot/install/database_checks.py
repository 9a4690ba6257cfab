"""Whether the server could use its database. Nothing is created or changed."""

import os
from contextlib import closing
from pathlib import Path

import sqlalchemy as sa
from alembic.script import ScriptDirectory

from bot.install.findings import CheckResult, ok, problem
from bot.settings.environment import SettingsError
from bot.store import MIGRATIONS, Database
from bot.store.tables import metadata

VERSION_TABLE = "ci_triage_version"
NEWER_RELEASE = "A newer release of ci-triage has migrated the database."
UPGRADE = "Run that release, or set DATABASE_URL to another database."


def check_database(url: str) -> CheckResult:
    try:
        with closing(Database(url)) as database:
            return _check_file(database.engine.url) if database.is_sqlite else _check(database.engine, "PostgreSQL")
    except SettingsError as error:
        return problem(str(error), "Correct it, or unset it to use a SQLite file in this folder.")
    except sa.exc.DBAPIError as error:
        remedy = "Check DATABASE_URL, and that the database exists, is running and lets this machine in."
        return problem(f"It can't be opened: {error.orig}", remedy)


def _check_file(url: sa.URL) -> CheckResult:
    path = Path(url.database or "").absolute()
    if not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
        return problem(f"{path.parent} is not a writable folder.", "Make it one, or change DATABASE_URL.")
    if not path.exists():
        return ok(f"SQLite: the server will create {path}")
    # The server's own engine would switch the file's journal mode.
    return _check(sa.create_engine(url, poolclass=sa.NullPool), f"SQLite at {path}")


def _check(engine: sa.Engine, name: str) -> CheckResult:
    scripts = ScriptDirectory(str(MIGRATIONS))
    with engine.connect() as connection:  # never committed
        tables = set(sa.inspect(connection).get_table_names())
        version_query = sa.text(f"SELECT version_num FROM {VERSION_TABLE}")
        version = connection.scalar(version_query) if VERSION_TABLE in tables else None
        if version and version not in {script.revision for script in scripts.walk_revisions()}:
            return problem(NEWER_RELEASE, UPGRADE)
        if not version and (taken := tables & metadata.tables.keys()):
            return problem(f"Another program has tables named {_listed(taken)}.", "Give ci-triage its own database.")
        is_current = version == scripts.get_current_head()
        if is_current and (lost := metadata.tables.keys() - tables):
            return problem(f"Tables are missing: {_listed(lost)}.", "Restore a backup, or use an empty database.")
        try:
            _try_writing(connection, is_current)
        except sa.exc.DBAPIError as error:
            reason = str(error.orig).partition("\n")[0]
            return problem(f"It takes no writes: {reason}", "Use a primary with free space, as the database's owner.")
    return ok(f"{name}: writable; {'the schema is current' if is_current else 'the server will set up its tables'}.")


def _try_writing(connection: sa.Connection, is_current: bool) -> None:
    is_sqlite = connection.dialect.name == "sqlite"
    connection.exec_driver_sql("BEGIN IMMEDIATE" if is_sqlite else "SET LOCAL lock_timeout = '5s'")
    if is_current:
        connection.exec_driver_sql(f"UPDATE {VERSION_TABLE} SET version_num = version_num")
        return
    connection.exec_driver_sql("CREATE TABLE ci_triage_probe (id INTEGER)")
    if not is_sqlite:
        connection.exec_driver_sql("CREATE SCHEMA ci_triage_probe")  # the queue has a schema of its own


def _listed(names: set[str]) -> str:
    return ", ".join(sorted(names))
