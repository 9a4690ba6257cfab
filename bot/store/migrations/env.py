"""Alembic's entry point. `Database.migrate` passes in a connection that holds the migration lock."""

from alembic import context

context.configure(connection=context.config.attributes["connection"], version_table="ci_triage_version")
context.run_migrations()
