"""A simulated fleet whose real agents watch real ONNX models on real images, and report to a real server."""

import fleetwhy_edge  # noqa: F401  # isort: skip (it turns onnxruntime's telemetry off, and has to come first)

from collections.abc import Callable, Iterable
from contextlib import ExitStack
from datetime import timedelta
from functools import partial
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Protocol

import numpy as np

from fleetwhy.demo import scenario
from fleetwhy.demo.approver import Approver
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


def run_fleet(
    server: Receiver,
    progress: Callable[[float], None],
    seed: int = 0,
    clock: scenario.Clock | None = None,
    approver: Approver | None = None,
) -> None:
    """Returns once a server has explained it all. `progress` is told the share of the work that is done.

    Without an `approver` the agents take no commands, and the last bad model stays.
    """
    rng, clock, size = np.random.default_rng(seed), clock or scenario.Clock(), len(scenario.DEVICES)
    plant, hours = Plant(rng), (scenario.END - scenario.START) // _HOUR
    if approver:
        for version, model in plant.models.items():
            approver.store(version, model)
    # Weeks pass in seconds, so the server is told how far they have got, as in a replay.
    server.send([Progress(until=clock.now, devices=size), *tickets(rng)])
    with TemporaryDirectory(prefix="fleetwhy-spools-") as spools, ExitStack() as agents:
        stations = []
        for device in scenario.DEVICES:
            key = approver.command_key if approver else None
            stations.append(Station(device, plant, server.address, Path(spools), clock, key))
            agents.enter_context(stations[-1].agent)
        for hour in range(hours):
            clock.now = scenario.START + hour * _HOUR
            is_attended = approver is not None and approver.is_busy(clock.now)
            # The samples go in one delivery, so that they are replayed once.
            if is_attended or (hour % _HOURS_BETWEEN_DELIVERIES == 0 and clock.now < scenario.SAMPLED_FROM):
                _flush(stations)
                server.send([Progress(until=clock.now, devices=size)])
            if approver and is_attended:
                approver.attend(clock.now, partial(_flush, stations))
            for station in stations:
                station.work_an_hour(clock.now)
            progress((hour + 1) / hours)
        clock.now = scenario.END
    server.send([Progress(until=scenario.END, devices=size, done=True)])
    server.settle()


def _flush(stations: list[Station]) -> None:
    if not all(station.agent.flush() for station in stations):
        raise ServerError("the demo's agents could not deliver their windows")
