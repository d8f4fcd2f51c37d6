import json
import re
import subprocess
import sys

from hypothesis import given, settings
from hypothesis import strategies as st

from fleetwhy_explainer import Report
from fleetwhy_explainer.pages import render_report
from tests.explainer.events import HOUR, PAGE, PATTERN, PROJECT, SILENCE, plan, report, symptom, windows, with_verdict

REVISIONS = [plan(f"cause {n}", as_of=PAGE + n * HOUR) for n in (0, 2, 4, 5, 9)]


def test_the_json_has_the_names_that_programs_rely_on():
    [entry] = json.loads(report(plan(**PATTERN)).model_dump_json())["incidents"]
    assert entry["id"] == "a1"
    assert entry["opened_at"] == "2026-10-20T08:00:00Z"
    assert entry["started_at"] == "2026-10-13T07:00:00Z"
    assert entry["ended_at"] is None
    assert entry["devices"] == ["cam-1", "cam-2"]
    assert entry["joined_at"] == {"cam-1": "2026-10-20T08:00:00Z", "cam-2": "2026-10-20T08:00:00Z"}
    assert entry["shared"] == {"line": "L1"}
    assert entry["metrics"] == ["lux", "recall"]
    assert entry["recurrence"] == {"weekdays": ["tue"], "from": "09:00", "to": "12:00"}
    assert [(f["cause"], f["confidence"]) for f in entry["causal_factors"]] == [("dim lamp", 0.86), ("unknown", 0.14)]
    assert entry["actions"][0]["cost"] == {"low": 400, "expected": 630, "high": 950}
    assert entry["first_diagnosis"] == {"causal_factors": entry["causal_factors"], "actions": entry["actions"]}


def test_the_json_reads_back_as_the_same_report():
    written = report(plan(**PATTERN), notices=["2 rows skipped"])
    assert Report.model_validate_json(written.model_dump_json()) == written


def test_the_latest_plan_stands_and_the_first_diagnosis_settles_after_four_windows():
    [incident] = report(*REVISIONS).incidents
    assert incident.causal_factors[0].cause == "cause 9"
    assert incident.first_diagnosis.causal_factors[0].cause == "cause 4"


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.lists(st.lists(st.integers(0, 4)), min_size=5, max_size=5))
def test_redelivery_changes_nothing(repeats):
    delivered = [REVISIONS[min(again, n)] for n in range(5) for again in [n, *repeats[n]]]
    assert report(*delivered) == report(*REVISIONS)


def test_incidents_are_ranked_by_being_open_then_by_money_then_by_extent():
    ranked = [
        plan(id="open and dear", cost=900),
        plan(id="open and cheap", cost=20, active_hours=50),
        plan(id="long", active_hours=40),
        plan(id="silent", **SILENCE),
        plan(id="faint", symptoms=(symptom(shift=-2),)),
        plan(id="over", cost=1e6, ended_at=PAGE),
    ]
    assert [i.id for i in report(*reversed(ranked)).incidents] == [p.diagnosis.incident.id for p in ranked]


def test_the_timeline_tells_what_happened_and_what_became_known_in_order():
    later = {"devices": ("cam-1", "cam-2", "cam-3"), "joined_at": {"cam-1": PAGE, "cam-3": PAGE + HOUR}}
    [incident] = report(
        plan(None),
        plan(as_of=PAGE + 2 * HOUR),
        plan(as_of=PAGE + 3 * HOUR),
        plan(as_of=PAGE + 6 * HOUR, ended_at=PAGE + 5 * HOUR, closed_as="dim lamp", **later),
    ).incidents
    kinds = ["change", "started", "paged", "diagnosed", "joined", "diagnosed", "ended", "closed"]
    assert [moment.kind for moment in incident.timeline] == kinds


def test_a_named_cause_is_on_the_timeline_when_it_was_named_and_does_not_read_as_the_end():
    named = with_verdict(plan(closed_as="dim lamp"), PAGE + HOUR / 2)
    last = report(plan(), named).incidents[0].timeline[-1]
    assert (last.time, last.text) == (PAGE + HOUR / 2, "ada named the cause: “dim lamp”")
    assert "<b>Cause</b> ada named" in render_report(report(named), PROJECT, windows())


def test_the_page_lists_only_those_changes_of_the_ranking_that_show():
    def listed(*confidences):
        plans = [plan(as_of=PAGE + n * HOUR, confidence=each) for n, each in enumerate(confidences)]
        return re.findall(r"(\d\d):00 CEST: dim lamp \((\d+)%\)", render_report(report(*plans), PROJECT, windows()))

    assert listed(0.861, 0.862) == []
    assert listed(0.861, 0.862, 0.7, 0.701, 0.86) == [("10", "86"), ("12", "70"), ("14", "86")]


def test_the_stage_loads_without_the_libraries_of_the_pages():
    code = "import sys, fleetwhy_explainer; print({'plotly', 'jinja2'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_of_years_of_rankings_the_first_and_the_latest_are_kept():
    [incident] = report(*(plan(f"cause {n}", as_of=PAGE + n * HOUR) for n in range(150))).incidents
    assert [each.confidences[0][0] for each in incident.rankings] == [f"cause {n}" for n in (0, *range(51, 150))]
