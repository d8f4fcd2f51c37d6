"""What happens in a plant and should page nobody."""

import numpy as np

from tests.simulator.causes import SETTINGS
from tests.simulator.plant import Effect, pick

CHANGES_PER_DEVICE_WEEK = 0.4


def add_planned_stops(plant):
    rng = plant.rng
    for _ in range(max(plant.size * plant.weeks // 40, 1)):
        devices, _ = plant.group(pick(rng, ("line", "line", "line", "site")))
        start = int(rng.integers(len(plant.times)))
        end = start + plant.rows(rng.uniform(1, 10))
        plant.present[start:end, devices] = False
        plant.busy[start:end, devices] = True
        plant.change(start, devices, "application", "maintenance", "planned", until=end)


def add_harmless_changes(plant, metrics, count=None):
    """Most do nothing. Some move an evidence metric for good, and a few improve an objective."""
    rng = plant.rng
    rollouts = (("ai", plant.names["model"]), ("system", plant.names["software"]))
    moved = np.zeros((plant.size, len(metrics)))
    for _ in range(round(count or plant.size * plant.weeks * CHANGES_PER_DEVICE_WEEK)):
        row = int(rng.integers(len(plant.times)))
        change = pick(rng, rollouts + SETTINGS)
        devices = plant.some(3, 24) if change in rollouts else plant.group("line")[0]
        # A rollout leaves a faulty device alone, so that what the fault's devices share stays true.
        near = slice(max(row - plant.rows(2), 0), row + plant.rows(2) + 1)
        if change in rollouts:
            devices = devices[~plant.busy[near, devices].any(axis=0)]
        devices = devices[plant.installed[devices] <= row]
        plant.change(row, devices, *change, plant.version())
        if len(devices) and rng.random() < 0.08:
            index = rng.integers(len(metrics))
            if metrics[index].worse:
                devices, shift = devices[moved[devices, index] == 0], -metrics[index].worse * rng.uniform(0.5, 1.2)
            else:
                shift = (-np.sign(moved[devices, index].sum()) or pick(rng, (-1, 1))) * rng.uniform(1, 3)
            moved[devices, index] += shift
            plant.effects.append(Effect(slice(row, None), devices, 1.0, np.eye(len(metrics))[index] * shift))


def add_changeovers(plant, metrics):
    """Half of the lines change over between products, each of which has its own normal."""
    rng = plant.rng
    count = rng.integers(2, 5)
    normals = rng.normal(0, 1.8, (count, len(metrics))) * (rng.random((count, len(metrics))) < 0.45)
    normals[0] = 0
    for line in np.unique(plant.groups["line"])[::2]:
        devices = np.flatnonzero(plant.groups["line"] == line)
        row, product = plant.rows(rng.uniform(8, 40)), 0
        while row < len(plant.times):
            product = (product + rng.integers(1, count)) % count
            end = row + plant.rows(rng.uniform(8, 60))
            plant.change(row, devices, "application", plant.names["product"], plant.value("product", product))
            plant.effects.append(Effect(slice(row, end), devices, 1.0, normals[product]))
            row = end
