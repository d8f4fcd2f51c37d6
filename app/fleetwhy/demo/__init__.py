"""A simulated fleet whose real agents watch real ONNX models on real images, and report to a real server."""

import fleetwhy_edge  # noqa: F401  # isort: skip (it turns onnxruntime's telemetry off, and has to come first)

from collections.abc import Callable, Iterable
from contextlib import ExitStack
from datetime import timedelta
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Protocol

import numpy as np

from fleetwhy.demo import scenario
from fleetwhy.demo.fleet import Plant, Station
from fleetwhy.demo.tickets import tickets
from fleetwhy.errors import ServerError
from fleetwhy_schemas.wire import Data, Progress

PROJECT_FILE = Path(str(files(__name__) / "project.yaml"))
_HOUR = timedelta(hours=1)
_HOURS_BETWEEN_DELIVERIES = 48


class Receiver(Protocol):
    """A server, or a broker."""

    address: str

    def send(self, events: Iterable[Data]) -> None: ...

    def settle(self) -> object: ...


def run_fleet(server: Receiver, progress: Callable[[float], None], seed: int = 0) -> None:
    """Returns once a server has explained it all. `progress` is told the share of the work that is done."""
    rng, now, size = np.random.default_rng(seed), scenario.START, len(scenario.DEVICES)
    plant, hours = Plant(rng), (scenario.END - scenario.START) // _HOUR
    # Weeks pass in seconds, so the server is told how far they have got, as in a replay.
    server.send([Progress(until=now, devices=size), *tickets(rng)])
    with TemporaryDirectory(prefix="fleetwhy-spools-") as spools, ExitStack() as agents:
        stations = []
        for device in scenario.DEVICES:
            stations.append(Station(device, plant, server.address, Path(spools), lambda: now.timestamp()))
            agents.enter_context(stations[-1].agent)
        for hour in range(hours):
            now = scenario.START + hour * _HOUR
            if hour % _HOURS_BETWEEN_DELIVERIES == 0:
                if not all(station.agent.flush() for station in stations):
                    raise ServerError("the demo's agents could not deliver their windows")
                server.send([Progress(until=now, devices=size)])
            for station in stations:
                station.work_an_hour(now)
            progress((hour + 1) / hours)
    server.send([Progress(until=scenario.END, devices=size, done=True)])
    server.settle()
