import io
import logging
import time
from contextlib import ExitStack

import pytest

from fleetwhy_runtime.store.database import open_folder
from tests.notify import support


@pytest.fixture
def database(tmp_path):
    with open_folder(tmp_path / "data") as database:
        yield database


@pytest.fixture
def log(caplog):
    """What a service would write. `caplog` also has what never reaches the root logger."""
    caplog.set_level(logging.INFO)
    logging.root.addHandler(handler := logging.StreamHandler(io.StringIO()))
    yield handler.stream.getvalue
    logging.root.removeHandler(handler)


@pytest.fixture
def new_inbox():
    with ExitStack() as stack:
        yield lambda: stack.enter_context(support.inbox())


@pytest.fixture
def inbox(new_inbox):
    return new_inbox()


@pytest.fixture
def set_receivers(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setenv("FLEETWHY_PUBLIC_URL", support.PUBLIC_URL + "/")

    def set_receivers(*urls, alertmanagers=""):
        monkeypatch.setenv("FLEETWHY_NOTIFY_URLS", ", ".join(urls))
        monkeypatch.setenv("FLEETWHY_ALERTMANAGER_URLS", alertmanagers)

    return set_receivers


@pytest.fixture
def new_desk(database, set_receivers):
    """It has had its first turn, so its receivers are switched on."""

    def new_desk(*urls, now=None, database=database, **more):
        set_receivers(*urls, **more)
        desk = support.Desk(database, now or time.time())
        desk.turn()
        return desk

    yield new_desk
    support.settle()


@pytest.fixture
def desk(new_desk, inbox):
    return new_desk(inbox.url)
