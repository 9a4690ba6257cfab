import json

import pytest
import sqlalchemy as sa
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.config import Config
from alembic.migration import MigrationContext

from bot.history.store import sightings
from bot.judge.table import judge
from bot.settings.environment import SettingsError
from bot.store import diagnoses
from bot.store.database import MIGRATIONS, Database
from bot.store.tables import metadata


def test_the_migrations_give_the_schema(database_url):
    database = Database(database_url)
    database.migrate()
    database.migrate()
    with database.engine.connect() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": "ci_triage_version"})
        assert compare_metadata(context, metadata) == []
    database.close()


@pytest.mark.parametrize(
    "url", ["", "state.sqlite", "sqlite://", "mysql://host/name", "postgres://a:secret@host:port/x"]
)
def test_an_unusable_url_is_refused_without_being_quoted(url):
    with pytest.raises(SettingsError, match="DATABASE_URL must be") as raised:
        Database(url)
    assert "secret" not in str(raised.value)


def migrate_to(connection, revision):
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS))
    command.upgrade(config, revision)


def test_a_stored_attribution_and_a_models_verdict_keep_their_meaning(database_url):
    database = Database(database_url)
    database.transact(migrate_to, "0004")
    stored = {
        "verdict": "infrastructure",
        "category": "network",
        "summary": "Likely",
        "confidence": 0.7,
        "opinion": "Down",
    }
    place = {"repository_id": 1, "sha": "a", "job_id": "1", "touched": 0}
    names = dict.fromkeys(("system", "workflow", "name", "event", "summary"), "x")
    numbers = dict.fromkeys(("began", "ended", "position", "seconds"), 1.0)
    flags = dict.fromkeys(("trusted", "quotable", "complete"), True)
    rows = {
        "diagnoses": place | {"job_key": "x", "tries": 1, "diagnosis": json.dumps(stored)},
        "failures": place | names | numbers | flags | {"pull": 7, "verdict": "infrastructure", "attribution": "held"},
    }
    for table, row in rows.items():
        database.transact(sa.Connection.execute, sa.table(table, *map(sa.column, row)).insert().values(row))
    database.migrate()
    (kept,), (sighting,) = (
        database.transact(diagnoses.of_commit, 1, "a"),
        database.transact(sightings.of_commit, 1, "a"),
    )
    database.close()
    assert (judge(kept.diagnosis).verdict, kept.diagnosis.opinion, kept.rules) == (
        "infrastructure",
        None,
        "old opinion",
    )
    assert (sighting.ground, sighting.answers, sighting.is_held) == ("outage", "outage", True)
