"""When and where things go wrong."""

from dataclasses import dataclass

import numpy as np

from fleetwhy_schemas.incident import WEEKDAYS
from tests.simulator.causes import Cause
from tests.simulator.plant import Effect, pick

FAULTS_PER_DEVICE_WEEK = 0.25
QUIET_START_HOURS = 96
VISIBLE_ROWS = 6
"""A fault starts with at least this many working windows ahead, and this many after the one before."""
ROUGH_VARIANTS = ("plain", "plain", "plain", "spreading", "flickering", "creeping", "overlapping", "sparing")


@dataclass
class Fault:
    cause: Cause
    start: int
    end: int
    devices: np.ndarray
    shared: dict
    shape: str
    variant: str
    size: float
    signature: np.ndarray
    downtime_minutes: float

    def truth(self, plant, metrics, filed):
        moved = [] if self.shape == "silence" else np.flatnonzero(self.signature)
        irregular = self.shape == "step" and self.variant in ("spreading", "flickering")
        return {
            "start": plant.stamp(self.start),
            "end": plant.stamp(self.end),
            "devices": plant.devices[self.devices].tolist(),
            "shared": self.shared,
            "shape": self.variant if irregular else self.shape,
            "variant": self.variant,
            "size": round(self.size, 2),
            "metrics": [metrics[index].name for index in moved],
            "cause": self.cause.name,
            "change": self.cause.change and self.cause.change[1],
            "in_history": self.cause.name in filed,
            "best_action": self.cause.repairs[0][0].name,
            "downtime_minutes": round(self.downtime_minutes, 1),
        }


def draw_faults(plant, metrics, causes, split, a_week=None):
    """In order of time. A fault for which there is no room is left out."""
    rng, faults = plant.rng, []
    for _ in range(round((a_week or max(plant.size * FAULTS_PER_DEVICE_WEEK, 4)) * plant.weeks)):
        late = rng.integers(len(plant.times)) >= split
        span = (split, len(plant.times)) if late else (min(plant.rows(QUIET_START_HOURS), split - 1), split)
        weights = np.array([cause.frequency * (late or not cause.novel) for cause in causes])
        cause = causes[rng.choice(len(causes), p=weights / weights.sum())]
        variant = pick(rng, ROUGH_VARIANTS) if plant.rough and cause.shape != "silence" else "plain"
        attempts = (_place(plant, cause, variant, span, faults) for _ in range(30))
        if fault := next(filter(None, attempts), None):
            faults.append(fault)
    return sorted(faults, key=lambda fault: fault.start)


def _place(plant, cause, variant, span, faults):
    rng = plant.rng
    reached, devices, shared = _scope(plant, cause)
    if variant in ("spreading", "sparing") and len(devices) < 4:
        variant = "plain"
    if variant == "sparing":
        devices = np.sort(rng.choice(devices, round(0.7 * len(devices)), replace=False))
    shape = "ramp" if variant == "creeping" else cause.shape
    hours = rng.uniform(48, 120) if variant == "creeping" else rng.uniform(*{"ramp": (12, 40)}.get(shape, (3, 18)))
    start = int(rng.integers(*span))
    if variant == "overlapping":
        start = _during_another(plant, cause, devices, span, faults)
    end = start + max(plant.rows(hours), 8)
    devices = devices[plant.installed[devices] <= max(start - plant.rows(24), 0)]
    if not len(devices) or not _has_room(plant, start, end, devices, may_overlap=variant == "overlapping"):
        return None

    size = rng.uniform(1.5 if len(devices) > 3 else 2.5, 6) if shape != "ramp" else rng.uniform(3.5, 6)
    # No two faults of one cause are quite alike, but the leading objective has the stated size.
    signature = (
        size * cause.signature * np.where(abs(cause.signature) == 1, 1, rng.lognormal(0, 0.3, len(cause.signature)))
    )
    downtime = cause.repairs[0][0].downtime_minutes * rng.lognormal(0, 0.35)
    fault = Fault(cause, start, end, devices, shared, shape, variant, size, signature, downtime)
    _inflict(plant, fault, reached)
    return fault


def _scope(plant, cause):
    """The devices that get the cause's change, those of them that suffer, and what singles these out."""
    scope = cause.scope
    if scope == "device":
        devices, shared = plant.some(1, pick(plant.rng, (1, 1, 1, 3))), {}
    elif scope == "rollout":
        devices, shared = plant.some(3, 14), {}
    elif scope == "pair":
        reached, (group, shared) = plant.some(14, 24), plant.group("hardware")
        return reached, np.intersect1d(reached, group), shared
    else:
        devices, shared = plant.group({"attribute": "sensor", "setting": "line"}.get(scope, scope))
    return devices, devices, shared if len(devices) > 1 else {}


def _during_another(plant, cause, devices, span, faults):
    hosts = [
        fault
        for fault in faults
        if span[0] <= fault.start < fault.end <= span[1]
        and fault.cause is not cause
        and fault.shape == "step"
        and np.isin(devices, fault.devices).any()
    ]
    host = pick(plant.rng, hosts) if hosts else None
    return int(plant.rng.integers(host.start + VISIBLE_ROWS, host.end) if host else plant.rng.integers(*span))


def _has_room(plant, start, end, devices, may_overlap):
    return (
        end < len(plant.times)
        and plant.present[start - 1 : start + VISIBLE_ROWS, devices].all()
        and plant.present[start:end, devices].mean() > 0.6
        and (may_overlap or not plant.busy[max(start - VISIBLE_ROWS, 0) : end + VISIBLE_ROWS, devices].any())
    )


def _inflict(plant, fault, reached):
    rng, rows = plant.rng, slice(fault.start, fault.end)
    plant.busy[rows, fault.devices] = True
    if fault.shape == "silence":
        plant.present[rows, fault.devices] = False
        return
    envelope, lags = _envelope(plant, fault), fault.cause.lags
    for lag in (0,) if lags is None else np.unique(lags):
        signature = fault.signature if lags is None else fault.signature * (lags == lag)
        plant.effects.append(Effect(slice(fault.start + lag, fault.end), fault.devices, envelope[lag:], signature))
    if fault.cause.change:
        domain, component = fault.cause.change
        version = plant.version()
        plant.change(fault.start - pick(rng, (0, 0, 1, plant.rows(2))), reached, domain, component, version)
        plant.change(fault.end, reached, domain, component, None)
        if fault.cause.scope != "setting":
            fault.shared = fault.shared | {component: version} if len(fault.devices) > 1 else {}


def _envelope(plant, fault):
    rng, length, count = plant.rng, fault.end - fault.start, len(fault.devices)
    age = np.arange(length)[:, None]
    envelope = np.ones((length, count)) * rng.uniform(0.85, 1.15, count)
    if fault.shape == "ramp":
        envelope *= np.minimum((age + 1) / (0.8 * length), 1)
    if fault.variant == "spreading":
        envelope *= age >= rng.permutation(np.linspace(0, 0.6 * length, count))
    if fault.variant == "flickering":
        on, off = rng.integers(2, 5), rng.integers(1, 4)
        envelope *= age % (on + off) < on
    return envelope


def draw_patterns(plant, metrics):
    """Weekly and daily patterns on separate devices. On a rough plant one crosses midnight, if anyone works then."""
    rng, patterns = plant.rng, []
    free = np.flatnonzero(plant.installed == 0)
    for number in range(min(rng.integers(2, 4), plant.size // 8)):
        first = pick(rng, free)
        alike = free[(plant.present[:, free] == plant.present[:, [first]]).mean(axis=0) > 0.97]
        devices = np.sort(rng.choice(alike, min(rng.integers(2, 5), len(alike)), replace=False))
        free = np.setdiff1d(free, devices)
        working = plant.present[:, first]
        at_night = plant.rough and number == 0 and working[plant.hour < 1].any()
        hour, hours = (23, rng.integers(2, 4)) if at_night else (rng.integers(8, 18), rng.integers(2, 5))
        days = np.unique(plant.weekday[working])
        if at_night and len(days) < 7:
            days = days[:-1]
        if number != 1:
            days = np.sort(rng.choice(days, pick(rng, (1, 1, 2)), replace=False))
        since = plant.hour - hour
        during = (since % 24 < hours) & np.isin((plant.weekday - (since < 0)) % 7, days)
        index = pick(rng, [index for index, metric in enumerate(metrics) if metric.worse])
        signature = np.eye(len(metrics))[index] * metrics[index].worse * rng.uniform(2.5, 4.5)
        plant.effects.append(Effect(slice(None), devices, during[:, None], signature))
        plant.busy[:, devices] |= during[:, None] & (number != 1)  # A daily one would leave no room for faults.
        patterns.append(
            {
                "devices": plant.devices[devices].tolist(),
                "metric": metrics[index].name,
                # Nobody can tell whether a daily pattern would also come on a day without work.
                "weekdays": [WEEKDAYS[day] for day in (range(7) if number == 1 else days)],
                "from": f"{hour:02}:00",
                "to": f"{(hour + hours) % 24:02}:00",
            }
        )
    return patterns
