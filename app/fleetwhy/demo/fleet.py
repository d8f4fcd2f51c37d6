"""The simulated fleet: which images each device takes, and which model it holds. Faults act here and nowhere else."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from fleetwhy.demo import scenario
from fleetwhy.demo.camera import Images, capture
from fleetwhy.demo.models import split_digits, train
from fleetwhy_edge.runner import InferenceSession
from fleetwhy_schemas.fleet import Device

SECONDS_PER_PART = 36
INSPECTED = 0.6
"""The share of parts whose true digit becomes known."""


@dataclass(frozen=True)
class Stretch:
    """The parts that pass one device while nothing about it changes."""

    device: str
    model: InferenceSession
    times: NDArray[np.int64]
    """Unix seconds."""
    images: Images
    digits: NDArray[np.int64]
    inspected: NDArray[np.bool_]


class Fleet:
    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng
        self._changes = scenario.changes()
        training, self._parts = split_digits(rng)
        versions = {scenario.FIRST_MODEL} | {change.new for change in self._changes if change.component == "model"}
        flaws = {fault.model: fault.strength for fault in scenario.FAULTS}
        self._models = {version: train(training, rng, flaws.get(version, 0)) for version in sorted(versions)}

    def run(self, device: Device) -> Iterator[Stretch]:
        faults = [fault for fault in scenario.FAULTS if device.device in fault.devices]
        turns = {time for fault in faults for time in (fault.start, fault.end) if time}
        turns |= {change.time for change in self._changes if change.device == device.device}
        gain = self._rng.uniform(0.92, 1.05)  # no two cameras are alike
        for start, end in pairwise(sorted({scenario.START, *turns, scenario.END})):
            now = {f.cause: f.strength for f in faults if f.start <= start < (f.end or scenario.END)}
            yield self._stretch(device, start, end, gain * (1 - now.get("dim lighting", 0)), now.get("dirty lens", 0))

    def _stretch(self, device: Device, start: datetime, end: datetime, light: float, blur: float) -> Stretch:
        times = np.arange(int(start.timestamp()), int(end.timestamp()), SECONDS_PER_PART)
        parts = self._rng.integers(len(self._parts.labels), size=len(times))
        return Stretch(
            device=device.device,
            model=self._models[scenario.value(self._changes, device, "model", start)],
            times=times,
            images=capture(self._parts.images[parts], self._rng, light, blur),
            digits=self._parts.labels[parts],
            inspected=self._rng.random(len(times)) < INSPECTED,
        )
