"""What the server takes in, and what it refuses."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fleetwhy_monitor.live import intake
from fleetwhy_monitor.live.fleet_step import FleetStep
from fleetwhy_runtime.incoming import check
from fleetwhy_schemas import wire
from fleetwhy_schemas.base import utc
from fleetwhy_schemas.fleet import Case, Change, Device
from tests.server.support import DAY, START, WINDOW, send, window
from tests.waiting import until

GOOD = json.loads(wire.encode(window("a", START)))


def edited(**data):
    return GOOD | {"data": GOOD["data"] | data}


def post(http, *events, **options):
    return http.post(wire.EVENTS_PATH, content=json.dumps(events), **options)


def test_a_malformed_event_is_refused_with_its_reason_and_blocks_nothing(serve):
    http = serve()
    malformed = [
        (7, "event"),
        (GOOD | {"type": "fleetwhy.window.v9"}, "fleetwhy.window.v9"),
        (GOOD | {"specversion": "0.3"}, "specversion"),
        (edited(start="yesterday"), "data.start"),
        (edited(start="2027-01-01T00:00:00"), "timezone"),
        (edited(start="9999-12-31T23:59:59-12:00"), "1970"),
        (edited(start="1601-01-01T00:00:00Z"), "1970"),
        (edited(metrics={"speed": float("nan")}), "finite"),
        (edited(metrics={"a\0": 1}), "NUL"),
        (edited(device="\ud800"), "Unicode"),
        (edited(device=""), "data.device"),
        (edited(remarks={"speed": ["x" * 70_000]}), "65,536"),
        (edited(unknown=json.loads("[" * 200 + "]" * 200)), "200 levels"),
    ]
    receipt = post(http, *(event for event, _ in malformed), GOOD).json()
    assert receipt["stored"] == 1
    assert [refusal["index"] for refusal in receipt["refused"]] == list(range(len(malformed)))
    for refusal, (_, expected) in zip(receipt["refused"], malformed, strict=True):
        assert expected in refusal["reason"]
    assert list(http.get("/api/v1/devices").json()) == ["a"]
    assert f'fleetwhy_events_total{{outcome="refused"}} {len(malformed)}.0' in http.get("/metrics").text


@pytest.mark.parametrize("inside", [{}, {"unknown": [0, GOOD]}], ids=["plain", "with an event inside another"])
def test_a_batch_is_read_alike_however_it_is_spaced(serve, inside):
    http, events = serve(), [edited(device=name, **inside) for name in "ab"]
    for spacing in ({"separators": (",", ":")}, {"indent": 1}):
        assert http.post(wire.EVENTS_PATH, content=json.dumps(events, **spacing)).json() == {"stored": 2, "refused": []}
    assert list(http.get("/api/v1/devices").json()) == ["a", "b"]


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=5,
)


@given(field=st.sampled_from(sorted(wire.Window.model_fields)), value=JSON)
def test_any_value_in_any_field_is_taken_or_refused_with_a_reason(field, value):
    try:
        outcome = check(edited(**{field: value})).type
    except ValueError as error:
        outcome = str(error)
    assert outcome == GOOD["type"] or field in outcome or "name" in outcome


@pytest.mark.parametrize("body", [b"", b"{", b"{}", b"\xff", b"[" * 100_000], ids=lambda body: str(body[:2]))
def test_a_body_that_is_no_batch_gets_400(serve, body):
    assert serve().post(wire.EVENTS_PATH, content=body).status_code == 400


def test_a_body_past_the_limit_gets_413_also_in_chunks(serve):
    http, full = serve(), b"[]".ljust(wire.MAX_BATCH_BYTES)
    assert http.post(wire.EVENTS_PATH, content=full).status_code == 200
    assert http.post(wire.EVENTS_PATH, content=full + b" ").status_code == 413
    assert http.post(wire.EVENTS_PATH, content=iter([full, b" "])).status_code == 413
    assert post(http, *[0] * (wire.MAX_BATCH_EVENTS + 1)).status_code == 413


def test_devices_and_metrics_past_their_limits_are_refused_and_the_others_go_on(shell, monkeypatch):
    monkeypatch.setattr(intake, "MOST_DEVICES", 2)
    monkeypatch.setattr(intake, "MOST_METRICS", 2)
    refused = shell.store(
        *(window(name, START) for name in "abc"), window("a", START, x=1), window("a", START + WINDOW)
    )
    assert {place: "limit" in reason for place, reason in refused.items()} == {2: True, 3: True}
    assert {name: each.updated_at for name, each in shell.devices.items()} == {
        "a": utc(START + 2 * WINDOW),
        "b": utc(START + WINDOW),
    }


def test_a_device_at_its_limit_of_components_gets_no_new_one_and_all_else_goes_on(shell, monkeypatch):
    def change(component, device="a", **more):
        return Change(time=utc(START), device=device, component=component, **more)

    monkeypatch.setattr(intake, "MOST_COMPONENTS", 2)
    assert shell.store(Device(device="a", attributes={"line": "1"}), *map(change, "xyz")).keys() == {3}
    shell.restart()
    others = change("x", new="2"), change("line"), change("maintenance", until=utc(START + 60)), change("z", "b")
    [(place, reason)] = shell.store(change("z"), *others).items()
    assert (place, "at most 2 components" in reason) == (0, True)


def test_a_span_that_runs_backwards_or_stops_a_device_for_good_is_refused(serve):
    def stop(days):
        return Change(time=utc(START), device="a", component="maintenance", until=utc(START + days * DAY))

    http, backwards = serve(), {"start": utc(START), "end": utc(START - 1)}
    wrong = Case(id="T", devices=("a",), cause="belt", **backwards), wire.Gap(device="a", events=1, **backwards)
    receipt = send(http, {}, *wrong, stop(-1), stop(732), stop(0), stop(731)).json()
    assert [each["index"] for each in receipt["refused"]] == [0, 1, 2, 3]
    assert send(http, {}, stop(732), source=wire.RECORDED).json()["stored"] == 1


def test_a_gap_is_reported_once(shell):
    gap = wire.Gap(device="a", start=utc(START), end=utc(START + WINDOW), events=30)
    shell.send(gap, gap)
    [notice] = shell.report.notices
    assert "'a' had to drop 30 events" in notice


def test_a_service_that_cannot_work_fails_the_health_check_while_events_are_still_stored(serve, monkeypatch):
    monkeypatch.setattr(FleetStep, "step", lambda *_: 1 / 0)
    http = serve()
    until(lambda: http.get("/healthz").status_code != 200)
    assert http.get("/healthz").status_code == 503
    assert post(http, GOOD).json()["stored"] == 1
