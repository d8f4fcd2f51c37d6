"""What the ranking needs from the monitor."""

import numpy as np
import pytest

from fleetwhy.export import read_export
from fleetwhy.shells.pipeline import explain
from fleetwhy_monitor.monitor import Monitor
from tests.monitor.plant import WINDOW, Plant, at
from tests.test_inference_pages import from_fault, healthy, symptom

LINE = range(4, 8)


@pytest.mark.parametrize("lag", [-3, -1, 0, 2])
def test_each_symptom_has_its_own_onset(lag):
    plant, start = Plant(), at(8, 10)
    plant.move(LINE, plant.during(start, at(8, 20)), quality=-4)
    plant.move(LINE, plant.during(start + lag * WINDOW, at(8, 20)), heat=5)
    [incident] = plant.incidents()
    assert [symptom.onset.time for symptom in incident.symptoms] == [start, start + lag * WINDOW]
    assert all(symptom.onset.error_minutes < 10 for symptom in incident.symptoms)


def test_a_faint_symptom_of_a_ramp_does_not_pass_for_a_late_one():
    plant = Plant()
    rows = plant.during(at(8), at(9))
    plant.move([3], rows, delay=np.linspace(0, 5, rows.sum()), heat=np.linspace(0, 20, rows.sum()))
    [incident] = plant.incidents()
    faint, strong = (symptom.onset for symptom in incident.symptoms)
    assert faint.error_minutes > 2 * strong.error_minutes
    assert abs(faint.time - strong.time).total_seconds() / 60 < 3 * faint.error_minutes


def test_onsets_outlast_the_monitors_memory():
    plant = Plant()
    plant.move(LINE, plant.during(at(8, 10)), quality=-6)
    [incident] = plant.incidents()
    assert incident.symptoms[0].onset.time == at(8, 10)


@pytest.mark.parametrize(("second", "sizes"), [(range(20, 24), [4, 4]), (range(8, 36), [32])])
def test_the_same_fault_on_an_unrelated_line_is_its_own_incident_unless_most_of_the_fleet_follows(second, sizes):
    plant = Plant(devices=36)
    plant.move(LINE, plant.during(at(8, 10), at(8, 20)), quality=-4, heat=6)
    plant.move(second, plant.during(at(8, 11), at(8, 20)), quality=-4, heat=6)
    assert [len(incident.devices) for incident in plant.incidents()] == sizes


@pytest.mark.parametrize(("size", "way"), [(-2, "down"), (2, "up")])
def test_an_input_that_moved_is_named_with_its_direction(tmp_path, size, way):
    log = healthy().with_columns(from_fault("setpoint", 5 + size)).rename({"setpoint": "Bob's lux"})
    (tmp_path / "project.yaml").write_text("window: 1h\npositive_label: NOK\n")
    log.write_parquet(tmp_path / "inferences.parquet")
    [incident] = explain(read_export(tmp_path)).incidents
    assert [(each.name, each.way) for each in symptom(incident, "input_drift").inputs] == [("Bob's lux", way)]


def test_an_incident_that_goes_on_is_reported_again_once_its_signature_is_complete(monkeypatch):
    plant, events, feed = Plant(), [], Monitor.feed
    monkeypatch.setattr(Monitor, "feed", lambda *given: events.extend(feed(*given)) or [])
    plant.move(LINE, plant.during(at(8, 10)), quality=-5)
    plant.move(LINE, plant.during(at(8, 13)), heat=12)
    plant.incidents()
    *_, settled, grown = events
    assert 8 < (grown.as_of - grown.opened_at) / WINDOW <= 12
    assert abs(settled.signature["heat"]) < 1 < grown.signature["heat"]
