"""One server for all journeys. Each gets a fresh window, and fails on any complaint in it."""

from dataclasses import dataclass

import pytest

from fleetwhy.shells.server import Address, running
from fleetwhy_runtime import tokens
from fleetwhy_runtime.store.database import open_folder
from tests.browser import MARKUP
from tests.journeys import plant
from tests.server.support import Shell


@dataclass
class Served:
    url: str
    shell: Shell
    tokens: dict[str, str]


@pytest.fixture(scope="package")
def served(tmp_path_factory):
    folder = tmp_path_factory.mktemp("journeys")
    with open_folder(folder) as database:
        shell = Shell(database, plant.PROJECT)
        shell.work()
        shell.now = plant.END
        shell.send(*plant.events())
        shell.wait(600)
        while shell.services.workers["rollups"]():
            pass
        with database.writing() as connection:
            made = {
                role: tokens.create(connection, tokens.Holder(f"{MARKUP} {role}", role, None), shell.now)
                for role in ("viewer", "approver")
            }
        with running(plant.PROJECT, folder, Address(), lambda: shell.now) as url:
            yield Served(url, shell, made)


@pytest.fixture
def page(served, new_page):
    """In another zone than the plant's, as someone on call may be."""
    page = new_page(served.url, timezone_id="America/Lima")
    page.on("dialog", lambda dialog: dialog.accept())
    yield page
    assert page.locator(".made").count() == 0
