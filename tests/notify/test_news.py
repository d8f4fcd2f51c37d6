"""What is sent, and what is not."""

from fleetwhy.demo import scenario
from fleetwhy_explainer.live import approvals
from fleetwhy_runtime.store import rollouts
from fleetwhy_schemas.base import utc
from tests.explainer.events import PAGE, PATTERN, symptom
from tests.notify.support import DAY, HOUR, MINUTE, PUBLIC_URL
from tests.rollout.test_machine import LAPSE, Run
from tests.server.support import Shell


def cameras(n):
    return {"devices": tuple(f"cam-{each}" for each in range(n)), "fleet_size": 100}


def test_a_notification_says_what_where_since_when_why_and_what_to_do(new_desk, inbox):
    new_desk(inbox.url, now=PAGE.timestamp()).tell(cost=120)
    (message,) = inbox.taken
    assert message["title"] == "Open at bottling: recall fell on 2 devices (line L1)"
    assert message["message"].splitlines() == [
        "What: recall fell to 0.81 (normal 0.95)",
        "Where: cam-1 and cam-2",
        "Since: Tue 2026-10-20 09:00 CEST",
        "Cause: dim lamp (86%), or unknown (14%)",
        "Action: replace lamp (80% chance of a fix); "
        "630 EUR (400–950) in all, and 18 min (11–28) of downtime per device",
        "Loss: 120 EUR an hour",
        f"{PUBLIC_URL}/incidents/a1",
    ]


def test_an_incident_notifies_once_and_again_at_its_end(desk, inbox):
    desk.tell()
    desk.turn(after=HOUR)
    desk.tell(age=HOUR, cause="dirty lens")
    desk.tell(age=HOUR, ended=0)
    desk.tell(age=HOUR, ended=0, closed_as="dim lamp")
    assert inbox.heads == ["Open", "Resolved"]
    assert [each["type"] for each in inbox.taken] == ["failure", "success"]


def test_only_a_doubling_that_is_large_in_itself_is_much_worse(desk, inbox):
    for n in (1, 2, 3, 4, 7):
        desk.tell(**cameras(n))
    for shift in (-27, -28, -30):
        desk.tell(**cameras(7), symptoms=(symptom(shift=shift),))
    assert inbox.heads == ["Open", "Worse", "Worse"]
    assert "spread from 1 to 4 devices" in inbox.taken[1]["message"]
    assert "2 times as large" in inbox.taken[2]["message"]


def follow(desk, run, before):
    with desk.database.writing() as connection:
        rollouts.save(connection, run.rollout, before)
    desk.turn()
    return run.rollout


def test_a_rollout_calls_a_person_once_when_it_is_unclear_and_once_when_it_is_undone(desk, inbox):
    desk.tell()
    saved = follow(desk, run := Run().with_canary(), None)
    assert inbox.heads == ["Open"]
    for verdict in ("unclear", "unclear", "worse", "worse"):
        if run.rollout.state == "undoing":
            run.reply("a")
        run.turn(48 * LAPSE, verdict, 12)
        saved = follow(desk, run, saved)
        desk.notifier = desk.replica()
    desk.tell(ended=0)
    assert (saved.state, inbox.heads) == ("undone", ["Open", "Needs you", "Needs you", "Resolved"])
    assert "News: replace lamp: It made things worse" in inbox.taken[2]["message"]


def test_a_rollout_that_a_person_cancels_calls_nobody(desk, inbox):
    desk.tell()
    run = Run().with_canary()
    run.rollout = approvals.cancel(run.rollout, "", "ada", run.now)
    follow(desk, run, None)
    assert inbox.heads == ["Open"]


def test_a_false_alarm_resolves_until_it_is_taken_back(desk, inbox):
    desk.tell()
    desk.tell(false_alarm=True)
    desk.tell(false_alarm=True, **cameras(50))
    assert [each["type"] for each in inbox.taken] == ["failure", "success"]
    desk.tell()
    desk.tell(id="never-sent", false_alarm=True)
    assert inbox.heads == ["Open", "False alarm", "Open"]


def test_a_pattern_is_one_warning_however_often_it_occurs(desk, inbox):
    for week in range(3):
        desk.tell(**PATTERN, age=week * 7 * DAY, next_occurrence=utc(desk.now + 7 * DAY))
        desk.turn(after=7 * DAY)
    desk.tell(age=21 * DAY, ended=0, reason="It turned out to be part of an earlier pattern.")
    assert [(each["type"], "Next: " in each["message"]) for each in inbox.taken] == [
        ("warning", True),
        ("success", False),
    ]
    assert "part of an earlier pattern" in inbox.taken[1]["message"]


def test_a_replay_notifies_nobody_whether_its_times_are_past_or_to_come(desk, inbox):
    for name, ago in {"yesterday": DAY, "demo": desk.now - scenario.END.timestamp(), "future": -DAY}.items():
        desk.tell(id=name, age=ago, lag=ago)
        desk.tell(id=name, age=ago, lag=ago, **cameras(50))
        desk.tell(id=name, age=ago, lag=ago, ended=ago)
    assert inbox.taken == []


def test_a_new_receiver_hears_of_an_old_incident_only_if_that_gets_much_worse(new_desk, inbox):
    desk = new_desk()
    desk.explain(id="old", age=3 * DAY)
    desk.explain(id="over", age=30 * MINUTE, ended=MINUTE)
    desk.explain(id="other", age=3 * DAY)
    desk.explain(id="new", age=10 * MINUTE)
    desk = new_desk(inbox.url)
    desk.tell(id="other", age=3 * DAY, ended=0)
    desk.tell(id="old", age=3 * DAY, **cameras(20))
    assert inbox.heads == ["Open", "Worse"]
    assert [each["message"].rpartition("/")[2] for each in inbox.taken] == ["new", "old"]


def test_what_began_during_an_outage_is_told_if_it_lasts_or_has_just_ended(desk, inbox):
    desk.now += 3 * DAY
    desk.notifier = desk.replica()
    desk.tell(age=2 * DAY, lag=2 * DAY)
    desk.tell(id="long over", age=2 * DAY, ended=DAY)
    assert inbox.taken == []
    desk.tell(age=2 * DAY)
    desk.tell(id="just over", age=2 * DAY, ended=MINUTE)
    assert inbox.heads == ["Open", "Resolved"]


def test_a_receiver_that_was_off_for_days_starts_afresh(desk, new_desk, inbox):
    new_desk(now=desk.now + 2 * DAY)
    new_desk(inbox.url, now=desk.now + 4 * DAY).tell(age=DAY)
    assert inbox.taken == []


def test_a_live_fleet_notifies_through_the_services(new_desk, database, inbox):
    desk, shell = new_desk(), Shell(database)
    shell.learn(days=4)
    desk = new_desk(inbox.url, now=shell.now)
    for drop in [30] * 4 + [0] * 12:
        shell.live(30 * MINUTE, drops={"a": drop})
        desk.turn(after=30 * MINUTE)
    (incident,) = shell.incidents
    assert inbox.heads == ["Open", "Resolved"]
    assert all(incident.title in each["title"] and incident.id in each["message"] for each in inbox.taken)
