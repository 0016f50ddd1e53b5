"""Alembic runs this file. The connection comes from upgrade.py, already inside the writer's transaction."""

from alembic import context

context.configure(connection=context.config.attributes["connection"], transactional_ddl=True)
context.run_migrations()
