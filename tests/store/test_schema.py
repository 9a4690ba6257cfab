import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from bot.settings.environment import SettingsError
from bot.store.database import Database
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
