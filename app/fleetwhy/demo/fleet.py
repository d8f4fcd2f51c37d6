"""The simulated fleet: which images each device takes, and which model it holds. Faults act here and nowhere else."""

from collections.abc import Callable
from datetime import datetime
from pathlib import Path

import numpy as np
from onnxruntime import SessionOptions

from fleetwhy.demo import scenario
from fleetwhy.demo.camera import capture, describe
from fleetwhy.demo.models import INPUT, Digits, split_digits, train
from fleetwhy_edge import Agent
from fleetwhy_schemas.fleet import Device

PARTS_AN_HOUR = 100
INSPECTED = 0.6
"""The share of parts whose true digit becomes known."""
SAMPLES_AN_HOUR = 40
_ONE_THREAD = SessionOptions()
_ONE_THREAD.intra_op_num_threads = 1


class Plant:
    """What all stations share."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.rng, self.changes = rng, scenario.changes()
        training, self.parts = split_digits(rng)
        versions = {scenario.FIRST_MODEL} | {change.new for change in self.changes if change.component == "model"}
        flaws = {fault.model: fault.strength for fault in scenario.FAULTS}
        self.models = {version: train(training, rng, flaws.get(version, 0)) for version in sorted(versions)}


class Station:
    """The program on one device: a camera, a model, and a real agent on a simulated clock."""

    def __init__(
        self, device: Device, plant: Plant, url: str, spools: Path, clock: Callable[[], float], key: str | None
    ) -> None:
        self.agent = Agent(
            device.device,
            url,
            spools / f"{device.device}.db",
            window="1h",
            attributes=device.attributes,
            samples_per_hour=SAMPLES_AN_HOUR,
            command_key=key,
            # Both would be those of the machine that runs the simulation, whose load would then sway the causes.
            system_metrics=False,
            latency=False,
            clock=clock,
            background=False,
        )
        self._plant = plant
        self._faults = [fault for fault in scenario.FAULTS if device.device in fault.devices]
        self._changes = [change for change in plant.changes if change.device == device.device]
        self._gain = plant.rng.uniform(0.92, 1.05)  # no two cameras are alike
        self._load(scenario.FIRST_MODEL)

    def work_an_hour(self, time: datetime) -> None:
        for change in (change for change in self._changes if change.time == time):
            if change.component == "model":
                self._load(change.new)
            else:
                self.agent.change(change.component, change.new, domain=change.domain)
        parts = self._photograph(time)
        is_sampled = scenario.SAMPLED_FROM <= time < scenario.APPROVED_AT
        is_pictured = time == scenario.PICTURED_AT and self.agent.device in scenario.L3
        self.agent.pause_samples(not (is_sampled or is_pictured))
        # A sample finds its label by the part's id. Without samples, the quicker way will do.
        ids = int(time.timestamp()) + np.arange(PARTS_AN_HOUR) if is_sampled else None
        predictions, _ = self._model.run(None, {INPUT: parts.images[:, None]}, ids=ids)
        inspected = self._plant.rng.random(PARTS_AN_HOUR) < INSPECTED
        if ids is None:
            self.agent.label(parts.labels[inspected], prediction=predictions[inspected])
        else:
            self.agent.label(parts.labels[inspected], ids[inspected])
        for metric, values in describe(parts.images).items():
            self.agent.record(metric, float(values.mean()))

    def _load(self, version: str) -> None:
        self._model = self.agent.load(self._plant.models[version], _ONE_THREAD, version=version)

    def _photograph(self, time: datetime) -> Digits:
        rng, parts = self._plant.rng, self._plant.parts
        now = {f.cause: f.strength for f in self._faults if f.start <= time < (f.end or scenario.END)}
        light, blur = self._gain * (1 - now.get("dim lighting", 0)), now.get("dirty lens", 0)
        chosen = rng.integers(len(parts.labels), size=PARTS_AN_HOUR)
        return Digits(capture(parts.images[chosen], rng, light, blur), parts.labels[chosen])
