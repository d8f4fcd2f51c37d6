import math
from contextlib import ExitStack

import httpx
import pytest

from fleetwhy.cli import main
from fleetwhy.export import read_export
from fleetwhy.shells.pipeline import explain
from fleetwhy.shells.server import Address, running
from fleetwhy_runtime.store import checkpoints
from fleetwhy_runtime.store.database import open_folder
from tests.server.support import PROJECT, Shell
from tests.simulator import simulate


@pytest.fixture
def database(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoints, "LEAST_WORK", math.inf)  # or a slow machine would save where a fast one does not
    with open_folder(tmp_path / "data") as database:
        yield database


@pytest.fixture
def shell(database):
    return Shell(database)


@pytest.fixture
def serve(tmp_path):
    """Starts a server on the folder of `database`, and gives a client for it."""
    with ExitStack() as stack:

        def serve(project=PROJECT, clock=None, verify=True, **address):
            options = {"clock": clock} if clock else {}
            url = stack.enter_context(running(project, tmp_path / "data", Address(**address), **options))
            return stack.enter_context(httpx.Client(base_url=url, trust_env=False, verify=verify, timeout=60))

        yield serve


@pytest.fixture(scope="session")
def plant(tmp_path_factory):
    """A synthetic export, and what `analyze` makes of it."""
    folder = tmp_path_factory.mktemp("plant")
    simulate(folder, seed=7, devices=12, weeks=5, kind="rough", window_minutes=30)
    report = explain(read_export(folder))
    assert len(report.incidents) > 10
    assert any(incident.first_diagnosis.actions for incident in report.incidents)
    return folder, report


@pytest.fixture
def always_saving(monkeypatch):
    """Every step ends with a checkpoint."""
    monkeypatch.setattr(checkpoints.Checkpoints, "is_due", True)


@pytest.fixture
def token(tmp_path, capsys):
    def token(role, name="a"):
        capsys.readouterr()
        assert main(["token", "create", name, "--role", role, "--data", str(tmp_path / "data")]) == 0
        return {"Authorization": f"Bearer {capsys.readouterr().out.strip()}"}

    return token
