import secrets
from contextlib import ExitStack

import pytest

from fleetwhy.stack.postgres import Postgres, scratch_folder
from fleetwhy_runtime.settings import DatabaseSettings
from fleetwhy_runtime.store.postgres import open_postgres, prepare


@pytest.fixture(scope="module")
def postgres():
    with scratch_folder("fleetwhy-test-") as folder:
        server = Postgres(folder)
        try:
            server.start()
            yield server
        finally:
            server.stop()


@pytest.fixture(scope="module")
def new_database(postgres):
    """Gives a fleet's database in a schema of its own, and the variables that lead to it."""
    with ExitStack() as stack:

        def new_database(schema=None):
            variables = {
                "FLEETWHY_DATABASE_URL": postgres.url,
                "FLEETWHY_DATABASE_PASSWORD": postgres.password,
                "FLEETWHY_DATABASE_SCHEMA": schema or f"t{secrets.token_hex(6)}",
            }
            settings = DatabaseSettings.read(variables)
            database = stack.enter_context(open_postgres(settings))
            prepare(database, settings)
            return database, variables

        yield new_database
