"""What a SCADA polls."""

from fleetwhy_schemas.base import utc
from fleetwhy_schemas.fleet import Change, Device
from tests.api.support import NOW, detail_of
from tests.explainer.events import SILENCE, plan, symptom
from tests.server.support import HOUR


def stop(device):
    return Change(time=utc(NOW), until=utc(NOW + HOUR), device=device, component="maintenance")


def shape(status):
    return [(key, type(value)) for key, value in status.items()]


def test_every_status_has_the_same_keys_and_types_in_the_same_order(plant):
    plant.tell(plan(devices=("cam-1",)), plan(id="b", devices=("cam-3",), actions=(), **SILENCE))
    plant.store(stop("cam-2"), Device(device="new/1", attributes={"line": "L/3"}))
    devices, lines = plant.get("devices"), plant.get("lines")
    assert [each["status_code"] for each in devices.values()] == [3, 2, 1, 0, 0]
    assert devices["cam-1"] == {
        "status_code": 3,
        "status": "out of specification",
        "incident": "a1",
        "cause": "dim lamp",
        "action": "replace lamp",
        "updated_at": "2026-10-20T08:00:00Z",
        "stale": False,
    }
    assert all(shape(each) == shape(devices["cam-1"]) for each in devices.values())
    assert all(shape(each) == shape(lines["L1"]) for each in lines.values())
    assert (plant.get("devices/new/1"), plant.get("lines/L/3")) == (devices["new/1"], lines["L/3"])
    assert "'cam-9'" in detail_of(plant.http.get("/api/v1/devices/cam-9"), 404)


def test_a_line_has_the_status_of_its_worst_device_which_no_stop_hides(plant):
    plant.tell(plan(devices=("cam-2",)), plan(id="b", devices=("cam-3",), symptoms=(symptom(objective=None),)))
    plant.store(stop("cam-1"), Device(device="cam-5", attributes={"line": "L2"}))
    lines = plant.get("lines")
    counts = {"device": "cam-2", "devices": 2, "affected_devices": 1, "stale_devices": 0}
    assert lines["L1"] == plant.get("devices/cam-2") | counts
    assert [lines["L2"][key] for key in ("status_code", "devices", "stale", "stale_devices")] == [4, 3, True, 1]
    assert lines["L2"]["updated_at"] == "1970-01-01T00:00:00Z"


def test_devices_are_grouped_by_any_attribute_as_it_is_now(plant):
    moves = [("cam-1", NOW - HOUR, "L2"), ("cam-1", NOW - 2 * HOUR, "L7"), ("cam-2", NOW + HOUR, "L2")]
    plant.store(*(Change(time=utc(time), device=name, component="line", new=new) for name, time, new in moves))
    plant.store(Change(time=utc(NOW), device="cam-4", component="100%_recipe", new="B"))

    def sizes(**query):
        return {name: each["devices"] for name, each in plant.get("lines", **query).items()}

    assert (sizes(), sizes(by="site"), sizes(by="100%_recipe")) == ({"L1": 1, "L2": 3}, {"north": 4}, {"B": 1})
    plant.now += HOUR
    assert sizes() == {"L2": 4}
    assert "did you mean 'line'" in detail_of(plant.http.get("/api/v1/lines?by=lines"), 404)


def test_a_client_that_has_the_answer_gets_304_until_it_changes(plant):
    plant.tell(plan())
    paths = [f"/api/v1/{each}" for each in ("devices", "lines", "incidents", "incidents/a1", "report")]
    tags = {path: plant.http.get(path).headers["etag"] for path in paths}

    def answers(spelt):
        found = [plant.http.get(path, headers={"If-None-Match": spelt.format(tag)}) for path, tag in tags.items()]
        return {(each.status_code, bool(each.content)) for each in found}

    assert answers("{}") == answers('"other", W/{}') == {(304, False)}
    plant.tell(plan("loose cable"))
    assert answers("{}") == {(200, True)}


def test_a_status_that_goes_stale_gets_another_etag(plant):
    tag = plant.http.get("/api/v1/devices").headers["etag"]
    plant.now += 2 * HOUR
    assert plant.http.get("/api/v1/devices", headers={"If-None-Match": tag}).json()["cam-1"]["stale"]
