"""Counters without a direction that wander and spike, as those of a server do."""

from datetime import timedelta

import numpy as np
import pytest
from scipy.signal import lfilter

from fleetwhy_monitor.monitor import Monitor
from fleetwhy_schemas.batch import Metric, Windows
from fleetwhy_schemas.project import Project

STEP, DAY, BURST = 300, 288, 9 * 288 + 100
NAMES = tuple(f"counter{i}" for i in range(10))


def counters():
    rng = np.random.default_rng(5)
    shape = (10 * DAY, 2, len(NAMES))
    load = lfilter([1], [1, -0.99], rng.standard_normal((*shape[:2], 1)), axis=0)
    return 100 + load + 0.5 * rng.standard_t(3, shape) + 60 * (rng.random(shape) < 0.001)


def pages(values, batch=10 * DAY):
    times = np.arange(len(values)) * STEP
    windows = Windows(STEP, times, ("a", "b"), NAMES, values.astype(np.float32), np.ones(values.shape[:2], bool))
    monitor = Monitor(Project(window=timedelta(seconds=STEP)), [Metric(name, pages_when="either") for name in NAMES], 0)
    events = [e for start in times[::batch] for e in monitor.feed(windows.between(start, start + batch * STEP))]
    return [event for event in {event.id: event for event in events}.values() if event.opened_at.day > 4]


def test_one_wild_counter_does_not_page():
    values = counters()
    values[BURST, 0, 3] += 500
    assert pages(values) == []


@pytest.mark.parametrize("batch", [1, 10 * DAY])
def test_a_short_burst_in_three_counters_pages_at_once(batch):
    values = counters()
    values[BURST : BURST + 2, 1, 4:7] += 40
    [incident] = pages(values, batch)
    assert (incident.devices, incident.opened_at.timestamp()) == (("b",), (BURST + 1) * STEP)
    assert incident.ended_at.timestamp() == (BURST + 2) * STEP
    assert {symptom.metric for symptom in incident.symptoms[:3]} == set(NAMES[4:7])
