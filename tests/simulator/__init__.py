"""A seeded synthetic plant with known answers. The seed picks the plant as well as what happens in it."""

from pathlib import Path

import numpy as np

from tests.simulator import export
from tests.simulator.causes import draw_causes, pair_by_order
from tests.simulator.faults import draw_faults, draw_patterns
from tests.simulator.harmless import add_changeovers, add_harmless_changes, add_planned_stops
from tests.simulator.metrics import draw_metrics
from tests.simulator.plant import Plant
from tests.simulator.tickets import write_tickets

KINDS = ("tidy", "rough", "healthy", "ordered")
HISTORY_SHARE = 11 / 16
"""Tickets cover this part of the time; the incidents after it are scored."""


def simulate(
    folder,
    seed,
    *,
    devices=48,
    weeks=16,
    kind="tidy",
    window_minutes=None,
    tickets=True,
    harmless_ratio=None,
    faults_a_week=None,
) -> dict:
    """Write an export to `folder` and return its truth.

    A "healthy" plant has harmless changes and planned stops, but no fault or pattern. An "ordered" one is tidy,
    and has pairs of causes that differ only in which metrics move first. Besides the scored `incidents`, the truth
    lists the earlier ones under `history`, and each one's `variant`, `size` and `change`.
    `harmless_ratio` sets how many harmless changes there are for each harmful one. Unless `faults_a_week` is given, a
    larger plant has more faults.
    """
    if kind not in KINDS:
        raise ValueError(f"kind must be one of {KINDS}")
    rng = np.random.default_rng(seed)
    plant = Plant(rng, devices, weeks, window_minutes, rough=kind == "rough")
    metrics = draw_metrics(rng)
    causes = draw_causes(plant, metrics)
    if kind == "ordered":
        pair_by_order(plant, metrics, causes)
    split = round(len(plant.times) * HISTORY_SHARE)

    add_planned_stops(plant)
    patterns = [] if kind == "healthy" else draw_patterns(plant, metrics)
    faults = [] if kind == "healthy" else draw_faults(plant, metrics, causes, split, faults_a_week)
    harmful = sum(bool(fault.cause.change) for fault in faults)
    add_harmless_changes(plant, metrics, harmless_ratio and harmless_ratio * harmful)
    if plant.rough:
        add_changeovers(plant, metrics)

    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    export.write(folder, plant, metrics)
    past = [fault for fault in faults if fault.start < split]
    filed = write_tickets(folder, plant, causes, past) if tickets else set()
    incidents = [fault.truth(plant, metrics, filed) for fault in faults]
    return {
        "scored_from": plant.stamp(split),
        "window_minutes": plant.minutes,
        "causes_in_history": sorted(filed),
        "incidents": incidents[len(past) :],
        "history": incidents[: len(past)],
        "patterns": patterns,
    }
