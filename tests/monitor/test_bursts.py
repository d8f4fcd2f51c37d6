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


def events(values, batch=10 * DAY):
    times = np.arange(len(values)) * STEP
    windows = Windows(STEP, times, ("a", "b"), NAMES, values.astype(np.float32), np.ones(values.shape[:2], bool))
    monitor = Monitor(Project(window=timedelta(seconds=STEP)), [Metric(name, pages_when="either") for name in NAMES], 0)
    found = [e for start in times[::batch] for e in monitor.feed(windows.between(start, start + batch * STEP))]
    return [event for event in found if event.opened_at.day > 4]


def pages(values, batch=10 * DAY):
    return list({event.id: event for event in events(values, batch)}.values())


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


def test_two_counters_that_spike_together_seldom_page():
    values = counters()
    moments = np.arange(5 * DAY, 10 * DAY, 100)
    for turn, moment in enumerate(moments):
        values[moment, :, [turn % 10, (turn + 3) % 10]] += 500
    assert len(pages(values)) < len(moments) * values.shape[1] / 5


@pytest.mark.parametrize("batch", [1, 10 * DAY])
def test_one_counter_that_stays_far_beyond_its_record_pages_until_it_is_back(batch):
    values = counters()
    values += 3 * lfilter([1], [1, -0.98], np.random.default_rng(6).standard_t(2, values.shape), axis=0)
    values[BURST : BURST + 60, 0, 3] += 10_000
    [incident] = [page for page in pages(values, batch) if page.opened_at.timestamp() > BURST * STEP]
    assert (incident.devices, incident.opened_at.timestamp()) == (("a",), (BURST + 3) * STEP)
    assert incident.symptoms[0].metric == NAMES[3]
    assert "last two weeks" in incident.reason
    assert abs(incident.ended_at.timestamp() / STEP - (BURST + 60)) <= 2


def test_a_step_in_one_counter_of_a_quiet_device_pages():
    values = 100 + np.random.default_rng(5).standard_normal((10 * DAY, 2, len(NAMES)))
    values[BURST:, 0, 3] += 4
    [incident] = pages(values)
    assert (incident.devices, incident.symptoms[0].metric) == (("a",), NAMES[3])
    assert 0 < incident.opened_at.timestamp() / STEP - BURST <= 8


def test_a_burst_does_not_end_the_lasting_fault_that_it_falls_in():
    values = 100 + np.random.default_rng(5).standard_normal((10 * DAY, 2, len(NAMES)))
    values[BURST:, 0, 3] += 6
    values[BURST + 8, 0, 4:8] += 30
    found = events(values)
    assert len({event.id for event in found}) == 1
    assert all(event.ended_at is None for event in found)
