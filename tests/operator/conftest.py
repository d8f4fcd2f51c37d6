from tests.server.conftest import database, shell

__all__ = ["database", "shell"]
