"""What happens to the simulated fleet. Only the simulation and the tickets know it; the analysis never does."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Literal

from fleetwhy_schemas.fleet import Change, Device

START = datetime(2026, 2, 1, 23, tzinfo=UTC)  # a Monday's midnight in the plant
END = START + timedelta(days=20, hours=15)
FIRST_MODEL = "v1"

DEVICES = tuple(
    Device(
        device=f"cam-{n + 1:02}",
        attributes={"line": f"L{n // 4 + 1}", "hardware": f"box-{'AB'[n % 2]}", "os": "12.0", "model": FIRST_MODEL},
    )
    for n in range(12)
)

Cause = Literal["dim lighting", "dirty lens", "bad model rollout"]


@dataclass
class Clock:
    now: datetime = START

    def __call__(self) -> float:
        return self.now.timestamp()


@dataclass(frozen=True)
class Fault:
    cause: Cause
    devices: tuple[str, ...]
    start: datetime
    end: datetime | None
    """None if nobody in the plant mends it."""
    strength: float
    """The share of light lost, the blur's radius in pixels, or how far off the training images were cropped."""
    tries: tuple[str, ...] = ()
    """The actions on its ticket, of which the last one fixed it. Without any, there is no ticket."""
    model: str = ""
    """The version that was rolled out."""


def _at(day: int, hour: float) -> datetime:
    return START + timedelta(days=day, hours=hour)


def _cams(*numbers: int) -> tuple[str, ...]:
    return tuple(DEVICES[n - 1].device for n in numbers)


L1, L2, L3 = _cams(1, 2, 3, 4), _cams(5, 6, 7, 8), _cams(9, 10, 11, 12)
RESTART, LAMP, LENS, ROLL_BACK = "restart the device", "replace the lamp", "clean the lens", "roll back the model"

FAULTS = (
    Fault("dim lighting", L1, _at(4, 9), _at(4, 17), 0.58, (RESTART, LAMP)),
    Fault("dirty lens", _cams(10), _at(5, 14), _at(6, 3), 0.9, (RESTART, LENS)),
    Fault("bad model rollout", _cams(2, 5, 11), _at(7, 19), _at(8, 2), 0.9, (RESTART, ROLL_BACK), "v2"),
    Fault("dirty lens", _cams(7), _at(9, 4), _at(9, 15), 1.05, (LENS,)),
    Fault("dim lighting", L3, _at(10, 21), _at(11, 4), 0.64, (LENS, LAMP)),
    Fault("bad model rollout", _cams(3, 4, 6, 9), _at(12, 11), _at(12, 17), -1.0, (ROLL_BACK,), "v3"),
    Fault("dirty lens", _cams(1), _at(13, 17), _at(14, 6), 0.95, (LAMP, LENS)),
    Fault("dim lighting", L2, _at(15, 2), _at(15, 9), 0.6, (LAMP,)),
    Fault("bad model rollout", _cams(1, 8, 12), _at(16, 14), _at(16, 20), 1.0, (ROLL_BACK,), "v5"),
    # Nobody has written these up.
    Fault("dirty lens", _cams(6), _at(18, 7), _at(18, 22), 1.0),
    Fault("bad model rollout", _cams(2, 7, 8), _at(19, 23), None, -0.9, model="v6"),
    Fault("dim lighting", L3, _at(20, 6), None, 0.62),
)

APPROVED_AT = _at(20, 4)
"""When the demo's approver looks at what is open, which is the last bad model."""
SAMPLED_FROM = _at(19, 21)
"""From here until the approval, the agents send samples with their labels. All the time would make the demo slow."""
PICTURED_AT = _at(20, 8)
"""In this hour the dim line sends samples for its incident's page, without labels."""

_EVERY = _cams(*range(1, 13))
_HARMLESS = (
    (_at(8, 12), L2, "os", "12.4"),
    (_at(14, 13), _EVERY, "model", "v4"),
    # Shortly before the last fault and on some of its devices, to tempt the diagnosis.
    (_at(19, 16), _cams(1, 3, 9, 11), "os", "12.4"),
)


def changes() -> list[Change]:
    """The harmless ones, the bad rollouts and their rollbacks, in order of time."""
    log: list[Change] = []
    for time, devices, component, new in _HARMLESS:
        log += _change(log, time, devices, component, new)
    for fault in (fault for fault in FAULTS if fault.model):
        rollout = _change(log, fault.start, fault.devices, "model", fault.model)
        undone = [c.model_copy(update={"time": fault.end, "old": c.new, "new": c.old}) for c in rollout if fault.end]
        log += rollout + undone
    return sorted(log, key=lambda change: (change.time, change.device))


def _change(log: list[Change], time: datetime, devices: tuple[str, ...], component: str, new: str) -> list[Change]:
    domain: Literal["ai", "system"] = "ai" if component == "model" else "system"
    return [
        Change(
            time=time, device=d.device, domain=domain, component=component, old=value(log, d, component, time), new=new
        )
        for d in DEVICES
        if d.device in devices
    ]


def value(log: list[Change], device: Device, attribute: str, time: datetime) -> str:
    """A device's attribute at a time."""
    past = [(c.time, c.new) for c in log if (c.device, c.component) == (device.device, attribute) and c.time <= time]
    return max(past)[1] if past else device.attributes[attribute]
