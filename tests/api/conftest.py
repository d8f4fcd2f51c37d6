from contextlib import ExitStack

import pytest

from fleetwhy_runtime.store.database import open_folder
from tests.api.support import Plant


@pytest.fixture
def open_plant(tmp_path):
    with ExitStack() as stack:
        database = stack.enter_context(open_folder(tmp_path / "data"))
        yield lambda **options: stack.enter_context(Plant(database, **options).serving())


@pytest.fixture
def plant(open_plant):
    """On loopback, with four devices on two lines and no incident."""
    return open_plant().described()


@pytest.fixture
def guarded(open_plant):
    """The same behind a proxy, where every route takes a token."""
    return open_plant(names=("plant.example",)).described()
