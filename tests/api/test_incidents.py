"""How an MES finds the parts at risk, and what people say of an incident."""

from datetime import timedelta

import pytest

from fleetwhy_explainer.web.api import report as report_route
from fleetwhy_schemas import wire
from fleetwhy_schemas.base import utc
from fleetwhy_schemas.fleet import Case, Change, Verdict
from fleetwhy_schemas.incident import Recurrence
from fleetwhy_schemas.report import Report
from tests.api.support import detail_of
from tests.explainer import events
from tests.explainer.events import HOUR, PAGE, PATTERN, START, plan
from tests.server import support


def past(key, hours_ago, **fields):
    start = START - hours_ago * HOUR
    return plan(id=key, started_at=start, opened_at=start + HOUR, ended_at=start + 2 * HOUR, **fields)


def ids(page):
    return [each["id"] for each in page["incidents"]]


def test_incidents_are_found_by_device_and_by_time_in_any_spelling(plant):
    plant.tell(plan(), past("b", 5, devices=("cam-3",)), past("c", 24))
    assert ids(plant.get("incidents")) == ["a1", "b", "c"]
    assert ids(plant.get("incidents", device=["cam-2", "cam-9"])) == ["a1", "c"]
    assert ids(plant.get("incidents", open="false")) == ["b", "c"]
    for start in ("2026-10-20T03:59:00Z", "2026-10-20T05:59", "2026-10-20 05:59:00", "2026-10-20T05:59:00+02:00"):
        page = plant.http.get(f"/api/v1/incidents?start={start}&end=2026-10-20T09:00").json()
        assert ids(page) == ["b"]
    assert page["incidents"][0]["at_risk"] == [{"start": "2026-10-20T02:00:00Z", "end": "2026-10-20T04:00:00Z"}]
    assert ids(plant.get("incidents", start="2026-10-20T06:00")) == ["a1"]


@pytest.mark.parametrize("query", ["start=20261020", "devices=cam-1", "cursor=x", "start=2026-10-20&end=2026-10-19"])
def test_a_query_that_could_be_misread_is_refused(plant, query):
    assert query.partition("=")[0] in detail_of(plant.http.get(f"/api/v1/incidents?{query}"), 422)


def test_a_pattern_puts_only_its_slots_at_risk_by_the_plants_clock(plant):
    nights = Recurrence(weekdays=("sat",), start="23:00", end="01:00")
    plant.tell(plan(**PATTERN | {"recurrence": nights, "started_at": START - timedelta(weeks=31)}))
    [found] = plant.get("incidents", start="2026-03-22T00:30", end="2026-04-05")["incidents"]
    assert [(each["start"], each["end"]) for each in found["at_risk"]] == [
        ("2026-03-21T22:00:00Z", "2026-03-22T00:00:00Z"),
        ("2026-03-28T22:00:00Z", "2026-03-29T00:00:00Z"),
        ("2026-04-04T21:00:00Z", "2026-04-04T23:00:00Z"),
    ]
    assert ids(plant.get("incidents", start="2026-03-23", end="2026-03-27")) == []


def test_paging_gives_each_incident_once_while_new_ones_come(plant):
    plant.tell(*(past(f"p{n}", 10 + n // 3) for n in range(8)), past("other", 11, devices=("cam-4",)))
    seen, path = [], "/api/v1/incidents?limit=2&device=cam-1"
    while path:
        page = plant.http.get(path).json()
        seen, path = seen + ids(page), page["next"]
        plant.tell(plan(id=f"new{len(seen)}"))
    assert seen == ["p2", "p1", "p0", "p5", "p4", "p3", "p7", "p6"]


def test_the_report_is_that_of_the_stage_however_it_is_sent(plant, monkeypatch):
    monkeypatch.setattr(report_route, "_AT_ONCE", 2)
    assert plant.get("report")["incidents"] == []
    plans = [past("b", 5, cost=10), plan(), past("c", 9, cost=20), plan(id="d", **events.SILENCE), past("e", 3)]
    plant.tell(*plans)
    assert Report(**plant.get("report")) == events.report(*plans)


def test_the_first_acknowledgement_stands(plant):
    plant.tell(plan())
    first = plant.post("incidents/a1/acknowledge", plant.bearer("approver", "ada"), note="on my way").json()
    assert (first["by"], first["text"]) == ("ada", "Acknowledged: on my way.")
    assert plant.http.post("/api/v1/incidents/a1/acknowledge", headers=plant.bearer("approver", "bob")).json() == first
    plant.tell(plan(as_of=PAGE + HOUR))
    incident = plant.get("incidents/a1")
    assert (incident["acknowledged_by"], incident["decisions"]) == ("ada", [first])
    assert plant.get("devices/cam-1")["status_code"] == 3


def test_a_false_alarm_leaves_the_status_until_a_cause_is_named(plant):
    plant.tell(plan())
    ada = plant.bearer("approver")
    assert plant.post("incidents/a1/false-alarm", ada).json() == plant.post("incidents/a1/false-alarm", ada).json()
    plant.tell(plan(as_of=PAGE + HOUR))
    assert (plant.get("devices/cam-1")["status_code"], ids(plant.get("incidents"))) == (0, [])
    assert ids(plant.get("incidents", false_alarm="true")) == ["a1"]
    assert "fleetwhy_open_incidents 0.0" in plant.http.get("/metrics").text
    assert "no cause" in detail_of(plant.post("incidents/a1/cause", ada, cause="False Alarm"), 409)
    plant.post("incidents/a1/cause", ada, cause="dust").raise_for_status()
    assert plant.get("devices/cam-1")["status_code"] == 3
    assert [each["kind"] for each in plant.get("incidents/a1")["decisions"]] == ["false_alarm", "reinstated"]


def test_a_false_alarm_that_spreads_counts_again(plant):
    plant.tell(plan())
    plant.post("incidents/a1/false-alarm", plant.bearer("approver")).raise_for_status()
    plant.tell(plan(as_of=PAGE + HOUR, devices=events.DEVICES[:3]))
    assert plant.get("devices/cam-3")["status_code"] == 3
    assert "spread to cam-3" in plant.get("incidents/a1")["decisions"][-1]["text"]


def test_a_false_alarm_teaches_no_cause_and_takes_back_the_one_on_its_ticket(open_plant):
    plant = open_plant(project=support.PROJECT)
    plant.learn()
    plant.live(3 * support.HOUR, drops={"a": 12})
    [first] = plant.incidents
    plant.send(Case(id="T", start=first.started_at, end=utc(plant.now), devices=("a",), cause="belt"))
    assert plant.incidents[0].closed_as == "belt"
    plant.post(f"incidents/{first.id}/false-alarm", plant.bearer("approver")).raise_for_status()
    plant.live(5 * support.HOUR)
    plant.live(2 * support.HOUR, drops={"c": 12})
    second, dismissed = plant.incidents
    assert (dismissed.false_alarm, dismissed.closed_as, dismissed.verdict) == (True, None, None)
    assert not [each for each in second.causal_factors if each.source == "cases" or each.cases]


@pytest.fixture
def judged(open_plant):
    """With one incident, whose cause ada has named."""
    plant = open_plant(project=support.PROJECT)
    plant.learn()
    plant.live(3 * support.HOUR, drops={"a": 12})
    plant.post(f"incidents/{plant.incidents[0].id}/cause", plant.bearer("approver", "ada"), cause="dirty lens")
    plant.work()
    assert plant.incidents[0].verdict.by == "ada"
    return plant


def test_no_event_or_ticket_passes_for_a_verdict_or_an_outcome_or_replaces_one(judged):
    [before] = judged.incidents
    ticket = {"devices": ["a"], "start": before.started_at.isoformat(), "end": before.as_of.isoformat(), "cause": "x"}
    word = Verdict(incident=before.id, by="bob", time=before.as_of)
    own = [prefix + before.id for prefix in ("verdict-", "rollout-")]
    forged = [*(Case(id=id, **ticket) for id in own), *(Case(id=id, verdict=word, **ticket) for id in (own[0], "T"))]
    for source in ("mes", "fleetwhy", wire.RECORDED):
        assert support.send(judged.http, {}, *forged, source=source).json()["stored"] == 0
    for id in own:
        assert "fleetwhy's own case" in detail_of(judged.post("tickets", id=id, **ticket), 422)
    judged.work()
    assert judged.incidents[0] == before


@pytest.mark.parametrize("id", ["rollout-7", "verdict-202610200745"])
def test_a_ticket_may_begin_like_an_own_case(judged, id):
    assert judged.post("tickets", id=id, devices=["a"], start="2026-10-20T09:00", cause="belt").json() == {"stored": 1}


def test_a_change_that_is_named_in_the_words_of_the_page_counts_as_confirmed(open_plant):
    plant = open_plant(project=support.PROJECT)
    plant.learn()
    plant.send(Change(time=utc(plant.now), device="a", component="model", old="v1", new="v2"))
    plant.live(3 * support.HOUR, drops={"a": 12})
    approver, seen = plant.bearer("approver"), []
    for words in (None, "model v1 → v2", "Change of model"):
        plant.now += 1
        plant.post(f"incidents/{plant.incidents[0].id}/cause", approver, cause=words).raise_for_status()
        plant.work()
        seen.append((plant.incidents[0].closed_as, plant.incidents[0].actions))
    assert seen == [seen[0]] * 3
    assert seen[0][1][0].addresses == (seen[0][0],)


def test_a_cause_needs_a_letter_or_a_digit(plant):
    plant.tell(plan())
    approver = plant.bearer("approver")
    for cause in ("\u200b", "-", "___"):
        assert "a letter" in detail_of(plant.post("incidents/a1/cause", approver, cause=cause), 422)
    assert plant.post("incidents/a1/cause", approver, cause="汚れ").json()["cause"] == "汚れ"
