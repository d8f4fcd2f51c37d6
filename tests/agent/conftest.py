from contextlib import ExitStack

import pytest

from fleetwhy_edge import Agent
from tests.agent.support import Clock, Receiver


@pytest.fixture
def server():
    with Receiver() as receiver:
        yield receiver
        receiver.shutdown()


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def start(server, clock, tmp_path):
    """Starts an agent on simulated time."""
    with ExitStack() as agents:

        def start(device="ipc-1", **settings):
            defaults = {"url": server.url, "spool": tmp_path / f"{device}.db", "clock": clock, "background": False}
            return agents.enter_context(Agent(device, **{"system_metrics": False} | defaults | settings))

        yield start
