"""Alembic's entry point: runs the migrations inside the transaction that the caller has begun."""

from alembic import context

context.configure(
    connection=context.config.attributes["connection"], transactional_ddl=True, render_as_batch=True
)
context.run_migrations()
