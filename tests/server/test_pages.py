"""What people and SCADA clients get to see."""

import json
import re

from markupsafe import escape
from prometheus_client.parser import text_string_to_metric_families

from fleetwhy_explainer.live.evidence import shown_windows
from fleetwhy_runtime.store.fleet import fleet_time
from fleetwhy_schemas import wire
from fleetwhy_schemas.base import utc
from fleetwhy_schemas.fleet import Change
from fleetwhy_schemas.summary import InferenceSummary
from tests.server.support import HOUR, PROJECT, WINDOW, window

MARKUP = '<i class="made">x'


def test_an_empty_page_says_what_to_do_next(serve):
    http = serve()
    assert f"fleetwhy replay FOLDER --to {str(http.base_url).rstrip('/')}" in http.get("/").text
    for path in ("/fleet", "/compare", "/patterns", "/costs", "/devices?name=a"):
        assert "See how to connect one" in http.get(path).text
    assert http.get("/fleet.csv").status_code == 404


def test_a_browser_fetches_a_script_only_once(serve):
    http = serve()
    first = http.get("/static/forms.js")
    assert "data-refresh" in first.text
    assert http.get("/static/forms.js", headers={"If-None-Match": first.headers["etag"]}).status_code == 304
    assert http.get("/static/base.html").status_code == 404


def test_each_device_has_the_same_flat_keys_and_its_ne_107_status(shell, serve):
    shell.learn(devices="abcde")
    shell.live(8 * HOUR, "abde", drops={"e": 3})
    shell.live(2 * HOUR, "abde", drops={"a": 20, "e": 3})
    shell.send(Change(time=utc(shell.now), device="d", component="maintenance", until=utc(shell.now + HOUR)))
    devices = serve(clock=lambda: shell.now).get("/api/v1/devices").json()
    assert {name: (each["status_code"], each["status"], each["stale"]) for name, each in devices.items()} == {
        "a": (3, "out of specification", False),
        "b": (0, "normal", False),
        "c": (1, "failure", True),
        "d": (2, "function check", False),
        "e": (4, "maintenance required", False),
    }
    [shape] = {tuple((key, type(value)) for key, value in each.items()) for each in devices.values()}
    assert {kind for _, kind in shape} == {int, str, bool}


def test_a_healthy_device_is_on_the_page_and_in_the_metrics_from_its_first_window(shell, serve):
    shell.live(2 * HOUR, [MARKUP, "gone"])
    shell.live(2 * HOUR, [MARKUP])
    http = serve(clock=lambda: shell.now)
    listed = http.get("/").text.partition('id="devices"')[2]
    assert re.findall("<tr><th><a .*?>(.*?)</a>", listed) == ["gone", escape(MARKUP)]
    families = {family.name: family.samples for family in text_string_to_metric_families(http.get("/metrics").text)}
    assert {each.labels["device"]: each.value for each in families["fleetwhy_device_stale"]} == {MARKUP: 0, "gone": 1}
    assert [each.value for each in families["fleetwhy_device_status"]] == [0, 0]


def test_a_device_that_dies_on_its_first_day_is_named(shell):
    shell.live(2 * HOUR)
    assert shell.report.notices == ()
    shell.live(2 * HOUR, "acd")
    assert shell.report.notices == ("no window has come lately from 'b'",)


def test_an_agent_whose_window_does_not_divide_the_fleets_is_named(shell):
    shell.live(HOUR)
    shell.send(window("short", shell.now, seconds=60), window("long", shell.now, seconds=HOUR))
    [notice] = [each for each in shell.report.notices if "divide" in each]
    assert "'long'" in notice
    assert "'short'" not in notice


def test_late_windows_are_drawn(shell, serve):
    shell.learn()
    cut = shell.now
    shell.live(6 * HOUR, "acd")
    http = serve(clock=lambda: shell.now)

    def reporting():
        page = http.get(f"/incidents/{shell.incidents[0].id}").text
        return json.loads(re.search('application/json">(.*?)</script>', page)[1])["data"][-1]["y"][-12:]

    assert reporting() == [0] * 12
    shell.store(*(window("b", time) for time in range(cut, shell.now, WINDOW)))
    assert reporting() == [100] * 12


def test_summaries_are_shown_as_metrics_whether_on_time_or_late(shell):
    shell.learn()

    def counted(device):
        starts = (start, start + 60)
        return [
            wire.Window(device=device, start=utc(t), seconds=60, inference=InferenceSummary(count=7)) for t in starts
        ]

    start = shell.now
    shell.store(*counted("a"))
    shell.live(HOUR)
    shell.send(*counted("b"))
    shown = shell.read(
        lambda c: shown_windows(c, PROJECT, fleet_time(c), [(start, start + WINDOW)], ["count"], ["a", "b"])
    )
    assert (shown.values.ravel().tolist(), shell.status.late_windows) == ([14, 14], 2)


def test_the_api_describes_itself_and_its_metrics_carry_our_name(serve):
    http = serve()
    paths = set(http.get("/openapi.json").json()["paths"])
    assert {wire.EVENTS_PATH, "/api/v1/report", "/api/v1/devices", "/api/v1/incidents/{id}/approve"} <= paths
    assert http.get("/docs").status_code == http.get("/incidents/none").status_code == 404
    assert http.get("/api/v1/report").json()["incidents"] == []
    names = [family.name for family in text_string_to_metric_families(http.get("/metrics").text)]
    assert "fleetwhy_open_incidents" in names
    assert all(name.startswith(("fleetwhy_", "process_")) for name in names)
