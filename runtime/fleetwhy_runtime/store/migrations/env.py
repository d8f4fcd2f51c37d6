"""Alembic runs this, on the connection that `Database.migrate` gives it."""

from alembic import context

from fleetwhy_runtime.store.views import out_of_the_way

connection = context.config.attributes["connection"]
context.configure(connection=connection)
with out_of_the_way(connection, context.script.get_current_head()):
    context.run_migrations()
