from dataclasses import replace
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from plotly.graph_objects import Figure

from fleetwhy_explainer.pages import render_report
from fleetwhy_explainer.pages.figures import figure
from fleetwhy_explainer.pages.series import MAX_POINTS, Fleet
from fleetwhy_explainer.spans import spans
from fleetwhy_schemas.incident import Recurrence
from tests.explainer.events import FIRST, HOUR, PAGE, PATTERN, PROJECT, SILENCE, START, plan, report, windows

BERLIN = ZoneInfo("Europe/Berlin")


def plot(data, *plans):
    incidents = [each.diagnosis.incident for each in plans]
    return figure(incidents[0], Fleet(data, incidents, BERLIN))


def line(drawn, name, axis="y"):
    [trace] = [trace for trace in drawn.data if (trace["name"], trace["yaxis"]) == (name, axis)]
    return dict(zip(drawn.time, trace["y"], strict=True))


def test_the_objective_comes_first_with_its_devices_mean_in_plant_time():
    data = windows()
    drawn = plot(data, plan())
    row = (START - FIRST) // HOUR
    assert line(drawn, "affected")["2026-10-20 09:00"] == pytest.approx(data.values[row, :2, 0].mean(), abs=1e-3)
    assert line(drawn, "affected", "y2")["2026-10-20 09:00"] == pytest.approx(data.values[row, :2, 1].mean(), abs=1)
    marks = {note["text"]: note["x"] for note in drawn.layout["annotations"]}
    assert [marks[name] for name in ("◆", "start", "page")] == [f"2026-10-20 {hour:02}:00" for hour in (8, 9, 10)]


def test_a_device_in_another_incident_is_no_healthy_peer():
    drawn = plot(windows(), plan(devices=("cam-1",)), plan(id="b", devices=("cam-2", "cam-3", "cam-4")))
    peers = line(drawn, "healthy peers")
    assert peers["2026-10-20 08:00"] == pytest.approx(0.95, abs=0.03)
    assert peers["2026-10-20 09:00"] is None


def test_silence_shows_presence_also_where_nobody_reported():
    data = windows()
    kept = (data.times < START.timestamp()) | (data.times >= (START + 5 * HOUR).timestamp())
    data = replace(data, times=data.times[kept], values=data.values[kept], present=data.present[kept])
    present = line(plot(data, plan(ended_at=START + 5 * HOUR, **SILENCE)), "affected")
    assert [present[f"2026-10-20 {hour:02}:00"] for hour in (8, 9, 13, 14)] == [100, 0, 0, 100]


def test_a_patterns_occurrences_lie_over_each_other():
    data = windows()
    data.values[(START - FIRST) // HOUR - 7 * 24, :2, 0] = 0.5
    assert line(plot(data, plan(**PATTERN)), "earlier")["2026-10-20 09:00"] == 0.5


def test_a_pattern_across_midnight_keeps_its_slot_when_the_clock_changes():
    noticed = (datetime(2026, 10, 19, 22, 15, tzinfo=UTC), datetime(2026, 10, 26, 22, tzinfo=UTC))
    nightly = {"recurrence": Recurrence(weekdays=("mon",), start="23:00", end="01:00"), "occurrences": noticed}
    slots = spans(plan(**PATTERN | nightly).diagnosis.incident, BERLIN, 0)
    local = [f"{datetime.fromtimestamp(time, BERLIN):%d %H:%M}" for slot in slots for time in slot]
    assert local == ["19 23:00", "20 01:00", "26 23:00", "27 01:00"]


def test_a_long_incident_is_thinned():
    drawn = plot(windows(hours=20_000), plan())
    assert MAX_POINTS / 2 < len(drawn.time) <= MAX_POINTS
    assert line(drawn, "affected")[drawn.time[-1]] == pytest.approx(0.81, abs=0.01)


def test_plotly_accepts_the_figure_once_its_colours_are_resolved():
    def painted(value):
        if isinstance(value, dict):
            return {key: "red" if key.endswith("color") else painted(part) for key, part in value.items()}
        return [painted(part) for part in value] if isinstance(value, list) else value

    drawn = plot(windows(), plan())
    assert len(Figure(painted(drawn.data), painted(drawn.layout)).data) == 4


@settings(derandomize=True, deadline=None, max_examples=25)
@given(
    hours=st.integers(0, 240),
    missing=st.sampled_from([0, 0.6, 1]),
    scale=st.sampled_from([0, 1e-30, 1, 1e30]),
    fields=st.sampled_from([{}, SILENCE, PATTERN, {"ended_at": PAGE}, {"devices": ("gone",)}]),
)
def test_any_windows_give_a_page(hours, missing, scale, fields):
    data = windows(hours=hours)
    data.values[:] *= scale
    data.values[np.random.default_rng(0).random(data.values.shape) < missing] = np.nan
    assert render_report(report(plan(**fields)), PROJECT, data).count('class="plot"') == 1
