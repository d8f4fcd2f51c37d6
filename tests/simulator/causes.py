"""What can go wrong in a plant, and what repairs it."""

from dataclasses import dataclass, replace

import numpy as np

from tests.simulator.plant import pick

PARTS = ("bearing", "nozzle", "lamp", "switch", "cable", "filter", "encoder", "clamp", "feeder", "cache", "valve")
AILMENTS = ("worn", "loose", "blocked", "overheated", "misaligned", "faulty")
VERBS = ("replace", "adjust", "clean", "recalibrate", "inspect", "tighten")
SETTINGS = (("application", "material_lot"), ("application", "setpoint"), ("system", "config"), ("ai", "threshold"))
"""Domain and component of changes that are no attribute."""
SCOPES = ("device", "device", "device", "line", "line", "site", "attribute", "rollout", "pair", "setting")


@dataclass
class Repair:
    name: str
    cost: float
    repair_minutes: float
    downtime_minutes: float


@dataclass
class Cause:
    name: str
    signature: np.ndarray
    """Shifts relative to that of the leading objective, which is 1 in its worse direction."""
    scope: str
    shape: str
    change: tuple[str, str] | None
    """Domain and component of the change that sets it off."""
    repairs: list[tuple[Repair, float]]
    """With their chances, best first. The last is what people try on anything."""
    frequency: float
    novel: bool
    """Whether it first happens after the last ticket."""
    lags: np.ndarray | None = None
    """By metric: how many windows after the start it moves. By default all move at once."""


def draw_causes(plant, metrics):
    rng = plant.rng
    known, novel = rng.integers(8, 14), rng.integers(2, 4)
    names = [(part, ailment) for part in PARTS for ailment in AILMENTS]
    anything = _repair(rng, pick(rng, ("power cycle", "reset station", "reboot")), scale=0.3)
    scopes = ["device", "rollout", "line", "pair", *(pick(rng, SCOPES) for _ in range(known + novel))]
    causes = []
    for number, index in enumerate(rng.choice(len(names), known + novel, replace=False)):
        (part, ailment), scope = names[index], scopes[number]
        shape = "ramp" if scope in ("device", "line") and rng.random() < 0.35 else "step"
        signature = _signature(rng, metrics)
        if 1 < number < known and rng.random() < 0.25:
            signature = _lookalike(rng, metrics, pick(rng, causes[1:]).signature)
        if number == 0:
            scope, shape = pick(rng, ("device", "line")), "silence"
        best, second = (_repair(rng, f"{verb} {ailment} {part}") for verb in rng.choice(VERBS, 2, replace=False))
        if causes and rng.random() < 0.3:
            second = pick(rng, causes).repairs[0][0]
        repairs = [(best, rng.uniform(0.8, 0.97)), (second, rng.uniform(0.25, 0.55)), (anything, rng.uniform(0, 0.2))]
        frequency = 0.8 if number >= known else rng.lognormal(0, 0.5)
        change = _trigger(plant, scope)
        causes.append(Cause(f"{ailment} {part}", signature, scope, shape, change, repairs, frequency, number >= known))
    return causes


def pair_by_order(plant, metrics, causes):
    """Every other sudden cause becomes a twin of the one before, from which only the order of its metrics tells it."""
    rng, is_evidence = plant.rng, np.array([not metric.worse for metric in metrics])
    sudden = [number for number, cause in enumerate(causes) if cause.shape == "step" and not cause.novel]
    for one, other in zip(sudden[::2], sudden[1::2], strict=False):
        first, twin = causes[one], causes[other]
        if not first.signature[is_evidence].any():
            first.signature = _lookalike(rng, metrics, first.signature)
        first.lags = is_evidence * rng.integers(1, 4)
        lags = ~is_evidence * rng.integers(1, 4)
        causes[other] = replace(first, name=twin.name, repairs=twin.repairs, frequency=twin.frequency, lags=lags)


def _trigger(plant, scope):
    return {
        "rollout": ("ai", plant.names["model"]),
        "pair": ("system", plant.names["software"]),
        "setting": pick(plant.rng, SETTINGS),
    }.get(scope)


def _repair(rng, name, scale=1.0):
    downtime = scale * rng.lognormal(3.2, 0.6)
    return Repair(name, scale * rng.lognormal(5, 0.8), downtime * rng.uniform(1, 2.5), downtime)


def _signature(rng, metrics):
    worse = np.array([metric.worse for metric in metrics])
    lead, other = rng.choice(np.flatnonzero(worse), 2, replace=False)
    evidence = rng.choice(np.flatnonzero(worse == 0), pick(rng, (0, 1, 1, 2, 2, 3, 4)), replace=False)
    signature = np.zeros(len(metrics))
    signature[evidence] = rng.choice([-1, 1, 1], len(evidence)) * rng.uniform(0.4, 1.6, len(evidence))
    signature[lead] = worse[lead]
    signature[other] = worse[other] * rng.uniform(0.3, 0.9) * (rng.random() < 0.5)
    return signature


def _lookalike(rng, metrics, signature):
    """The same but for one metric."""
    signature = signature.copy()
    index = pick(rng, [index for index, metric in enumerate(metrics) if not metric.worse])
    signature[index] = 0 if signature[index] else pick(rng, (-0.7, 0.7))
    return signature
