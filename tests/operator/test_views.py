"""The figures behind the operator's pages, on plants whose answers are known."""

import csv
from dataclasses import replace
from datetime import date

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fleetwhy_explainer.operator.attributes import Attribute, ChangeLog
from fleetwhy_explainer.operator.compare import compare
from fleetwhy_explainer.operator.costs import cost_by_cause
from fleetwhy_explainer.operator.difference import Difference, Sums
from fleetwhy_explainer.operator.heat import heat_map
from fleetwhy_explainer.operator.sheets import sheet
from fleetwhy_explainer.operator.week import week
from fleetwhy_explainer.pages.samples import Gallery, boxes
from fleetwhy_schemas.base import utc
from fleetwhy_schemas.errors import InputError
from fleetwhy_schemas.fleet import Change, Device
from fleetwhy_schemas.wire import Sample, SampledTensor
from tests.explainer.events import plan, report
from tests.operator.support import drain, scope_of
from tests.server.support import DAY, HOUR, START


@pytest.fixture
def updated(shell):
    """The old boxes are 10 slower whatever they run, and they are the first to get v8, after 25 hours."""
    boxes = {"a": "old", "b": "old", "c": "new", "d": "new"}
    described = [Device(device=name, attributes={"box": box, "model": "v7"}) for name, box in boxes.items()]
    changes = [
        Change(time=utc(START + 25 * HOUR), device=name, component=component, old=old, new=new)
        for name in "ab"
        for component, old, new in (("model", "v7", "v8"), ("hash", "h7", "h8"))
    ]
    drain(shell, 10 * DAY, boxes, lambda name, _: {"speed": 110 - 10 * (name in "ab")}, *described, *changes)
    return shell


def test_a_device_counts_in_the_group_that_it_was_in_at_the_time(updated):
    with scope_of(updated) as scope:
        heat = heat_map(scope, scope.metric("speed"), "model")
    assert (heat.names, heat.sizes) == (["v8", "v7"], [2, 4])
    assert heat.means == pytest.approx([100, (110 * 240 + 100 * 25) / 265])
    assert np.isnan(heat.values[0]).sum() == 25 // heat.periods.hours


def test_filters_join_with_or_within_an_attribute_and_with_and_across(updated):
    where = ["device=a", "device=c", "model=v7"]
    with scope_of(updated, where=where) as scope:
        assert scope.chosen.sum(axis=1).tolist() == [25, 0, 240, 0]
    with scope_of(updated, "1d", where, until=date(2027, 1, 20)) as scope:
        assert scope.chosen.sum(axis=1).tolist() == [1, 0, 24, 0]
    with scope_of(updated, where=["model=v9"]) as scope, pytest.raises(InputError, match="model=v9"):
        scope.read(scope.metric("speed"))


def test_attributes_that_are_kept_between_pages_follow_what_arrives(shell):
    log = ChangeLog()

    def now():
        found = shell.read(lambda connection: log.attributes(connection, ["a"]))
        return {name: each.values[each.at(np.array([START + DAY]))[0, 0]] for name, each in found.items()}

    shell.store(Device(device="a", attributes={"os": "1"}))
    assert now() == {"os": "1", "device": "a"}
    shell.store(Change(time=utc(START + HOUR), device="a", component="os", new="3"))
    shell.store(Change(time=utc(START), device="a", component="os", new="2"))
    assert now()["os"] == "3"
    shell.store(Device(device="a", attributes={"line": "L1"}))
    assert now()["line"] == "L1"


def test_only_the_part_of_a_loss_within_the_span_and_the_filter_counts(updated):
    days = {"started_at": utc(START + 7 * DAY), "ended_at": utc(START + 9 * DAY + 12 * HOUR), "active_hours": 60}
    [incident] = report(plan(cost=1000, devices=("a", "c"), **days)).incidents
    for span, where, share in (("7d", [], 1), ("1d", [], 0.2), ("1d", ["box=old"], 0.1)):
        with scope_of(updated, span, where) as scope:
            [cause] = cost_by_cause(replace(scope, incidents=[incident.summary()]))
        assert (cause.cost, cause.device_hours) == pytest.approx((1000 * share, 120 * share))


def test_a_device_that_is_back_from_a_silence_adds_only_its_own_hours(updated):
    days = {"started_at": utc(START + 7 * DAY), "ended_at": utc(START + 9 * DAY), "active_hours": 48}
    [incident] = report(plan(shape="silence", devices=("a", "c"), back_after_hours={"c": 2}, **days)).incidents
    with scope_of(updated, "7d") as scope:
        [cause] = cost_by_cause(replace(scope, incidents=[incident.summary()]))
    assert cause.device_hours == pytest.approx(50)


def test_a_difference_that_is_due_to_the_hardware_vanishes_like_for_like(updated):
    with scope_of(updated) as scope:
        found = compare(scope, scope.metric("speed"), "model=v8", "model=v7")
    assert found.difference.value == pytest.approx(-10 * 240 / 265)
    unlike = {each.name: each for each in found.attributes}
    assert (found.same_time, found.same_devices, unlike["box"].within) == pytest.approx((-10, 0, 0), abs=0.05)
    assert unlike["box"].shares[0] == ("old", pytest.approx(1), pytest.approx(25 / 265))
    assert (unlike["hash"].apart, unlike["hash"].within) == (pytest.approx(1), None)


def test_the_range_of_a_difference_holds_although_devices_differ_among_themselves():
    rng, side = np.random.default_rng(0), np.repeat(np.arange(12)[:, None] < 6, 240, axis=1)
    covered = 0
    for _ in range(200):
        values = (rng.normal(size=(12, 1)) + rng.normal(size=side.shape)).astype(np.float32)
        apart = Difference(*(Sums.of(values, np.ones_like(values), x, np.arange(0, 240, 24)) for x in (side, ~side)))
        covered += abs(apart.value) < apart.margin(np.arange(10))
    assert 185 <= covered < 200


def test_what_happened_only_once_is_no_pattern(shell):
    def metrics(_, at):
        is_weekly, is_once = at % (7 * DAY) // HOUR == 6, at // HOUR == 30
        return {"speed": 100 + np.sin(at) - 10 * is_weekly - 50 * is_once}

    drain(shell, 21 * DAY, "a", metrics)
    with scope_of(shell) as scope:
        found = week(scope, scope.metric("speed"))
    assert found.worst() == (1, 6)
    assert np.argwhere(found.values < 95).tolist() == [[1, 6]]


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 2), st.integers(0, 5)), max_size=12))
def test_an_attribute_is_what_the_latest_change_made_it(changes):
    changes.sort(key=lambda change: change[0])
    rows = np.array([(time, device, 0, new) for time, device, new in changes], np.int64).reshape(-1, 4)
    attribute, times = Attribute(list("abcdef"), np.array([1, 2, 3], np.int32), rows), np.array([2, 3, 7])
    expected = [
        [[device + 1, *(new for at, whose, new in changes if whose == device and at <= time)][-1] for time in times]
        for device in range(3)
    ]
    assert attribute.at(times).tolist() == expected
    assert attribute.of(np.repeat(np.arange(3), 3), np.tile(times, 3)).reshape(3, 3).tolist() == expected
    assert attribute.only(np.array([2, 0])).at(times).tolist() == [expected[2], expected[0]]


@given(st.text("=+-@;,\"' \t\r\nxé", max_size=8), st.sampled_from(",;\t"))
def test_no_text_becomes_a_formula_whatever_the_spreadsheet_splits_at(text, separator):
    lines = sheet([["x", text, 1.5]]).decode("utf-8-sig").splitlines(keepends=True)
    cells = [cell for row in csv.reader(lines, delimiter=separator) for cell in row]
    assert not any(cell.lstrip().startswith(tuple("=+-@")) for cell in cells)


def test_numbers_stay_numbers_in_a_sheet():
    assert sheet([["é", -1.5, 12.0, 123456789.4, float("nan"), None]]) == "\ufeffé,-1.5,12,123456789,,\r\n".encode()


def sample(**fields):
    return Sample(device="a", time=utc(START), **fields)


def test_boxes_in_pixels_are_scaled_by_the_input_and_unlikely_ones_left_out():
    tensors = {"x": SampledTensor(dtype="<f4", shape=(3, 100, 200), data="")}
    [box] = boxes(sample(tensors=tensors, outputs={"out": [[20, 10, 120, 60, 0.9, 1], [0, 0, 50, 50, 0.01, 1]]}))
    assert (box.left, box.top, box.width, box.height, box.score) == (10, 10, 50, 50, 0.9)
    for outputs in ({"p": [0.1, 0.2, 0.3, 0.4]}, {"boxes": [[1, 2], "x"]}, {"boxes": [[20, 10, 120, 60]]}):
        assert list(boxes(sample(outputs=outputs))) == []


def test_a_picture_is_never_an_address_and_the_input_that_moved_comes_first():
    before, during = ([sample(image="http://localhost/x", inputs={"same": 1.0, "moved": x})] for x in (1.0, 2.0))
    gallery = Gallery(before, during)
    assert (gallery.has_pictures, gallery.inputs) == (False, ["moved", "same"])
