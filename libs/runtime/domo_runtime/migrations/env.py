"""Alembic's entry point. `migrate` hands it the connection."""

from alembic import context

given = context.config.attributes
context.configure(connection=given["connection"], version_table=given["table"])
context.run_migrations()
