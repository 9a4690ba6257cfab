"""`ci-triage report`."""

from contextlib import ExitStack, closing
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from bot.features.report.health import Health
    from bot.store import Database


@click.command("report")
@click.option("--repo", "names", multiple=True, metavar="OWNER/NAME", help="Only this repository. May be repeated.")
@click.option("--days", type=click.IntRange(1, 3660), default=30, show_default=True, help="How far to look back.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@click.option("--html", type=click.Path(dir_okay=False, path_type=Path), help="Write one self-contained page.")
def command(names: tuple[str, ...], days: int, as_json: bool, html: Path | None) -> None:
    """Sum up the health of CI.

    It reads the history in the server's database (DATABASE_URL), and needs no access to GitHub.
    """
    health = _read(names, days)
    if html:
        from bot.features.report.page import render_page

        try:
            html.write_text(render_page(health), encoding="utf-8")
        except OSError as error:
            raise click.FileError(str(html), error.strerror) from None
        click.echo(f"Wrote {html}", err=True)
    if as_json:
        import json
        from dataclasses import asdict

        click.echo(json.dumps(asdict(health), indent=2, default=lambda moment: moment.isoformat()))
    elif not html:
        from rich.console import Console, Group

        from bot.features.report.terminal import render_terminal

        Console().print(Group(*render_terminal(health)))


def _read(names: tuple[str, ...], days: int) -> "Health":
    import sqlalchemy as sa

    from bot.features.report.queries import UnknownRepository, read_health, repositories_named

    try:
        with ExitStack() as stack:
            database = _open(stack)
            return database.transact(read_health, database.transact(repositories_named, names), days, datetime.now(UTC))
    except UnknownRepository as error:
        raise click.ClickException(str(error)) from None
    except sa.exc.DBAPIError as error:
        raise click.ClickException(f"the database can't be read: {str(error.orig).splitlines()[0]}") from None


def _open(stack: ExitStack) -> "Database":
    """It is never migrated here, since a server of an earlier version may be running on it."""
    from tempfile import TemporaryDirectory

    import sqlalchemy as sa

    from bot.settings.app import Settings
    from bot.store import Database
    from bot.store.tables import failures

    database = stack.enter_context(closing(Database(Settings.load().database_url.get_secret_value())))
    if database.is_sqlite and not Path(file := database.engine.url.database or "").exists():
        raise click.ClickException(f"there is no database at {file}: set DATABASE_URL to the server's")
    inspector = sa.inspect(database.engine)
    if not inspector.has_table(failures.name):
        raise click.ClickException("the database holds no history: `ci-triage serve` has not run on it")
    if {column["name"] for column in inspector.get_columns(failures.name)} == set(failures.c.keys()):
        return database
    if not database.is_sqlite:
        raise click.ClickException("the database is an earlier version's: start `ci-triage serve` once to upgrade it")
    file = f"{stack.enter_context(TemporaryDirectory())}/copy.sqlite"
    database.transact(lambda connection: connection.exec_driver_sql("VACUUM INTO ?", (file,)))
    copy = stack.enter_context(closing(Database(f"sqlite:///{file}")))
    copy.migrate()
    return copy
