from tests.server.conftest import database, serve, shell

__all__ = ["database", "serve", "shell"]
