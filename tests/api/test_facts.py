"""What an MES posts."""

import pytest
from sqlalchemy import select

from fleetwhy_runtime.store import tables
from fleetwhy_runtime.store.fleet import fleet_time
from fleetwhy_runtime.store.windows import read_windows
from fleetwhy_schemas.base import utc
from fleetwhy_schemas.fleet import Case, Change
from tests.api.support import NOW, detail_of
from tests.server.support import HOUR, PROJECT, WINDOW

STOP = {"devices": ["cam-1"], "start": "2026-10-20T09:30", "end": "2026-10-20T11:00"}
TICKET = {"id": "T-1", "devices": ["gone"], "start": "2026-10-25T02:30", "cause": "dust"}
LABEL = {"device": "cam-1", "time": "2026-10-20T09:30", "prediction": 1, "label": 0}


def stored(plant, table, kind):
    return [kind.model_validate_json(data) for data in plant.read(lambda c: c.scalars(select(table.c.data)).all())]


def test_a_change_is_stored_once_for_each_device_however_its_time_is_spelt(plant):
    for time in ("2026-10-20T10:00", "2026-10-20T08:00:00Z"):
        answer = plant.post("changes", devices=["cam-2", "cam-1", "cam-2"], time=time, component="line", new="L2")
        assert answer.json() == {"stored": 2}
    assert [(each.device, each.time) for each in stored(plant, tables.changes, Change)] == [
        ("cam-1", utc(NOW)),
        ("cam-2", utc(NOW)),
    ]
    assert list(plant.get("lines")) == ["L2"]


def test_a_planned_stop_is_a_function_check_while_it_lasts(plant):
    assert [plant.post("stops", **STOP).json() for _ in range(2)] == [{"stored": 1}] * 2
    assert (len(stored(plant, tables.changes, Change)), plant.get("devices/cam-1")["status"]) == (1, "function check")
    plant.now += HOUR
    assert plant.get("devices/cam-1")["status"] == "normal"


def test_a_ticket_is_stored_once_and_can_be_corrected(plant):
    for cause in ("dust", "dust", " smear "):
        plant.post("tickets", **TICKET | {"cause": cause}, attempts=[{"action": "wipe", "cost": 4}]).raise_for_status()
    cases = stored(plant, tables.cases, Case)
    assert [(each.id, each.cause, each.attempts[0].cost) for each in cases] == [("T-1", "dust", 4), ("T-1", "smear", 4)]
    assert cases[0].start.isoformat() == "2026-10-25T00:30:00+00:00"  # the first of the two half past twos


def test_a_placeholder_in_a_ticket_is_no_cause_and_no_action(plant):
    attempts = [{"action": "N/A"}, {"action": "wipe"}]
    plant.post("tickets", **TICKET | {"cause": " - "}, attempts=attempts).raise_for_status()
    [case] = stored(plant, tables.cases, Case)
    assert (case.cause, [each.action for each in case.attempts]) == ("", ["wipe"])


def test_a_ticket_that_would_not_go_back_to_an_earlier_version_says_so(plant):
    answers = [plant.post("tickets", **TICKET | {"cause": cause}) for cause in ("dust", "smear", "smear", "dust")]
    assert [each.status_code for each in answers[:3]] == [200] * 3
    assert "corrected since" in detail_of(answers[3], 409)


@pytest.mark.parametrize(
    ("path", "body", "expected"),
    [
        ("stops", STOP | {"devices": ["cam-1", "Cam 2"]}, "did you mean 'cam-2'"),
        ("stops", STOP | {"end": "2027-10-20T11:00"}, "92 days"),
        ("stops", STOP | {"end": STOP["start"]}, "after `start`"),
        ("stops", STOP | {"until": "2026-10-21"}, "'until'"),
        ("stops", STOP | {"start": 1792483200}, "'start'"),
        ("tickets", TICKET | {"end": "2026-10-24"}, "before `start`"),
        ("tickets", TICKET | {"devices": [f"{n:0100}" for n in range(700)]}, "65,536"),
        ("labels", {"labels": [LABEL, LABEL | {"prediction": 0.4}]}, "'labels.1'"),
        ("labels", {"labels": [LABEL | {"label": "NOK"}], "kind": "amount"}, "numbers"),
    ],
)
def test_a_slip_is_named_and_nothing_is_stored(plant, path, body, expected):
    assert expected in detail_of(plant.post(path, **body), 422)
    assert stored(plant, tables.changes, Change) == stored(plant, tables.cases, Case) == []


def test_labels_count_once_where_they_first_arrived_and_are_no_sign_of_life(open_plant):
    plant = open_plant(project=PROJECT)
    plant.learn(days=1)
    start, before = plant.now, plant.get("devices")
    time = utc(start - HOUR).isoformat()
    pairs = [("OK", "OK"), (1, "1.0"), (1.0, 1), ("OK", "NOK")]
    labels = [{"device": "a", "time": time, "prediction": said, "label": true} for said, true in pairs]
    assert plant.post("labels", labels=labels).json() == {"stored": 4}
    plant.post("labels", labels=[labels[2] | {"device": "b", "label": 3.5}], kind="amount").raise_for_status()
    assert plant.get("devices") == before
    for _ in range(2):
        plant.live(WINDOW)
        assert plant.post("labels", labels=labels[::-1]).json() == {"stored": 4}
    plant.live(WINDOW)
    columns, span = ["labelled", "accuracy", "mae"], [(start, plant.now)]
    values = plant.read(lambda c: read_windows(c, fleet_time(c), span, columns, {}, devices=["a", "b"])).values
    assert (*values[0, 0, :2], values[0, 1, 2]) == (4, 0.75, 2.5)
    assert not (values[1:] > 0).any()
    assert plant.status.late_windows == 0
