"""Ending a planned stop early, and withdrawing one."""

import numpy as np
from sqlalchemy import delete

from fleetwhy.export import read_export
from fleetwhy_monitor.stops import Stops
from fleetwhy_runtime.store import tables
from fleetwhy_schemas.base import utc
from tests.api.support import NOW, detail_of, stop
from tests.server.support import DAY, HOUR, PROJECT, WINDOW


def stopped(plant):
    return [name for name, each in plant.get("devices").items() if each["status"] == "function check"]


def test_ending_a_stop_spares_other_devices_and_stops_to_come_and_can_be_repeated(plant):
    plant.post("stops", **stop(["cam-1", "cam-2"], NOW - HOUR, NOW + DAY)).raise_for_status()
    plant.post("stops", **stop(["cam-1"], NOW + HOUR, NOW + 2 * HOUR), reason="belt").raise_for_status()
    for _ in range(2):
        assert plant.post("stops/end", devices=["cam-1"]).json() == {"stored": 1}
        assert stopped(plant) == ["cam-2"]
        plant.now += 60
    assert [each["reason"] for each in plant.get("stops", device="cam-1")] == ["belt"]
    plant.now += HOUR
    assert stopped(plant) == ["cam-1", "cam-2"]


def test_a_mistyped_stop_is_withdrawn_with_its_own_body_and_its_correction_stays(plant):
    typo, meant = (stop(["cam-1"], NOW + HOUR, NOW + hours * HOUR) for hours in (200, 2))
    for path, body in (("stops", typo), ("stops", meant), ("stops/end", typo)):
        plant.post(path, **body).raise_for_status()
    assert [each["end"] for each in plant.get("stops")] == ["2026-10-20T10:00:00Z"]
    plant.now += HOUR
    assert stopped(plant) == ["cam-1"]
    plant.now += HOUR
    assert stopped(plant) == []


def test_a_withdrawn_stop_can_be_planned_and_withdrawn_again_but_an_ended_one_cannot(plant):
    body = stop(["cam-1"], NOW + HOUR, NOW + DAY)
    for path, listed in [("stops", 1), ("stops/end", 0)] * 2 + [("stops", 1)]:
        assert [plant.post(path, **body).json() for _ in range(2)] == [{"stored": 1}] * 2
        assert len(plant.get("stops")) == listed
    plant.now += 2 * HOUR
    assert stopped(plant) == ["cam-1"]
    plant.post("stops/end", devices=["cam-1"]).raise_for_status()
    assert "was ended" in detail_of(plant.post("stops", **body), 409)
    assert stopped(plant) == []


def test_a_stop_counts_although_one_that_began_within_the_same_second_was_withdrawn(plant):
    meant = stop(["cam-1"], NOW + HOUR, NOW + DAY)
    first = stop(["cam-1"], NOW + HOUR + 0.5, NOW + DAY)
    for path, body in (("stops", first), ("stops/end", first), ("stops", meant)):
        plant.post(path, **body).raise_for_status()
    plant.now += 2 * HOUR
    assert stopped(plant) == ["cam-1"]


def test_ending_a_stop_that_a_device_does_not_have_ends_none(plant):
    plant.post("stops", **stop(["cam-1"], NOW, NOW + DAY)).raise_for_status()
    assert "'cam-2': no such stop" in detail_of(plant.post("stops/end", devices=["cam-1", "cam-2"]), 404)
    assert stopped(plant) == ["cam-1"]


def test_a_stop_that_an_export_withdraws_without_a_reason_is_void(tmp_path):
    start, end = "2026-03-01T00:00:00Z", "2026-03-02T00:00:00Z"
    (tmp_path / "metrics.csv").write_text(f"time,device,f1\n{start},a,1\n{end},a,1")
    rows = f"{start},a,maintenance,,,{end}\n{start},a,maintenance,{start}/{end},,{start}"
    (tmp_path / "changes.csv").write_text(f"time,device,component,old,new,until\n{rows}")
    stops = Stops()
    for change in read_export(tmp_path).changes:
        stops.note(change)
    assert not stops.during(np.array([int(change.time.timestamp())]), HOUR, {"a": 0}).any()


def test_devices_page_again_from_the_end_of_their_stop_and_a_rebuilt_monitor_agrees(open_plant):
    plant = open_plant(project=PROJECT)
    plant.learn(days=4)
    begin = plant.now
    plant.post("stops", **stop(["a", "d"], begin, begin + DAY)).raise_for_status()
    for path in ("stops", "stops/end", "stops"):
        plant.post(path, **stop(["c"], begin + 60, begin + DAY)).raise_for_status()
    for path in ("stops", "stops/end"):
        plant.post(path, **stop(["b"], begin + WINDOW + 60, begin + DAY)).raise_for_status()
    plant.live(2 * HOUR, drops={"a": 30, "c": 30, "d": 30})
    assert plant.incidents == ()
    plant.post("stops/end", devices=["a"]).raise_for_status()
    plant.live(2 * HOUR, drops={"a": 30, "b": 30, "d": 30})
    live = plant.incidents
    assert {(name, each.started_at) for each in live for name in each.devices} == {
        (name, utc(begin + 2 * HOUR)) for name in "ab"
    }
    assert [change.devices for each in live for change in each.changes] == [("a",)]  # b never stopped

    with plant.database.writing() as connection:
        connection.execute(delete(tables.checkpoints))
    plant.restart()
    plant.live(WINDOW, drops={"a": 30, "b": 30, "d": 30})
    facts = {"id", "opened_at", "started_at", "ended_at", "joined_at"}
    assert [each.model_dump(include=facts) for each in plant.incidents] == [e.model_dump(include=facts) for e in live]
