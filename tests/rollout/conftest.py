import pytest

from tests.server.conftest import database, serve, shell  # noqa: F401


@pytest.fixture(autouse=True)
def key_file(tmp_path, monkeypatch):
    monkeypatch.setenv("FLEETWHY_SIGNING_KEY_FILE", str(tmp_path / "keys" / "key.pem"))
    return tmp_path / "keys" / "key.pem"
