from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fleetwhy_actions.rollout.facts import Facts
from fleetwhy_actions.rollout.machine import PATIENCE, Turn
from fleetwhy_actions.rollout.outcome import case_of
from fleetwhy_explainer.live import approvals
from fleetwhy_schemas import wire
from fleetwhy_schemas.command import SwitchModel
from fleetwhy_schemas.rollout import Effect, Onward, Rollout, Step, Target, Work
from tests.explainer.events import HOUR, PAGE, PATTERN, REPAIR, SILENCE, plan, report

DEVICES = ("a", "b", "c")
SWITCH = REPAIR.model_copy(update={"instruction": SwitchModel(model="0" * 64), "addresses": ("dim lamp",)})
[INCIDENT] = report(plan(devices=DEVICES)).incidents
LAPSE = timedelta(minutes=15)


class Run:
    """The rollout goes through JSON at each turn, as it does when a service has crashed in between."""

    def __init__(self, action=SWITCH, **facts):
        self.now, self.serial, self.replies, self.latest = PAGE, 0, [], {}
        self.facts = {"incident": INCIDENT, "reporting": DEVICES} | facts
        first, targets = Step(time=PAGE, state="approved", by="ada", text="Go."), dict.fromkeys(DEVICES, Target())
        self.rollout = Rollout(id="r", incident="a1", action=action, state="approved", steps=(first,), devices=targets)

    def turn(self, after=timedelta(0), verdict=None, windows=3, gain=0.1, **incident):
        self.now, self.serial = self.now + after, self.serial + 1
        self.facts["incident"] = self.facts["incident"].model_copy(update=incident)
        if verdict:
            figures = {"before": 0.8, "after": 0.8 + gain, "gain": gain, "margin": 0.05}
            self.facts["effects"] = [Effect(metric="recall", windows=windows, verdict=verdict, **figures)]
        facts = Facts(self.now, self.now, HOUR, serial=self.serial, replies=self.replies, **self.facts)
        turn = Turn(Rollout.model_validate_json(self.rollout.model_dump_json()), facts).take()
        self.rollout = turn.rollout
        self.latest |= dict.fromkeys(turn.told, self.serial)
        return turn.told

    def reply(self, devices, outcome="done"):
        for name in devices:
            self.replies.append(
                wire.Reply(device=name, time=self.now, serial=self.latest[name], outcome=outcome, reason="no room")
            )

    def with_canary(self):
        self.reply(self.turn())
        self.turn()
        return self

    @property
    def states(self):
        return self.rollout.state, [each.state for each in self.rollout.devices.values()]

    @property
    def case(self):
        return case_of(self.facts["incident"], [self.rollout], self.now)


def test_the_others_get_it_only_once_the_canary_is_better_and_the_monitor_has_the_last_word():
    run = Run().with_canary()
    assert run.turn(2 * HOUR, "unclear") == []
    run.reply(run.turn(HOUR, "better"))
    run.turn(HOUR)
    assert run.states == ("verifying", ["changed"] * 3)
    run.turn(4 * HOUR, ended_at=run.now)
    [attempt] = run.case.attempts
    assert (run.rollout.state, run.case.cause, attempt.outcome, attempt.repair_minutes) == (
        "fixed",
        "dim lamp",
        "fixed",
        240,
    )
    assert "predicted 80% likely, and it came" in attempt.note


def test_a_relief_after_which_the_incident_opens_again_is_no_fix():
    run = Run(REPAIR)
    run.turn()
    run.rollout = approvals.mark_done(run.rollout, Work(), "ada", run.now)
    run.turn(2 * HOUR, ended_at=run.now)
    run.turn(48 * HOUR, "unclear", 48, ended_at=None)
    assert (run.rollout.state, run.case.cause, run.case.attempts[0].outcome) == ("not_fixed", "", "not fixed")


def test_an_offline_canary_gives_way_only_once_its_command_has_expired():
    run = Run(reporting={"b", "c"})
    assert [run.turn(), run.turn(LAPSE / 2), run.turn(LAPSE / 2), run.turn(LAPSE)] == [["b"], [], ["c"], ["a"]]
    assert [run.turn(LAPSE) for _ in range(30)] == [["b"], ["c"], ["a"]] * 10
    assert len(run.rollout.steps) < 8


def test_devices_that_never_reply_leave_a_failed_rollout_and_no_case():
    run = Run()
    while run.rollout.is_open:
        run.turn(HOUR)
    assert (run.states, run.rollout.case) == (("failed", ["unreachable"] * 3), None)
    assert run.now - PAGE < 2 * PATIENCE + 4 * HOUR


def test_a_device_that_was_offline_is_asked_again_until_it_is_back():
    run = Run().with_canary()
    run.reply(run.turn(3 * HOUR, "better")[:1])
    assert [run.turn(HOUR), run.turn(HOUR)] == [["c"], ["c"]]
    run.reply("c")
    run.turn()
    assert run.states == ("verifying", ["changed"] * 3)


def test_an_action_that_did_not_reach_every_device_is_not_blamed_for_the_incident_going_on():
    run = Run().with_canary()
    run.reply(run.turn(3 * HOUR, "better")[:1])
    run.turn(PATIENCE)
    run.turn(48 * HOUR, "better", 48)
    assert (run.states, run.case.attempts[0].outcome) == (("not_fixed", ["changed", "changed", "unreachable"]), None)


def test_an_unclear_canary_waits_then_says_so_and_a_person_can_go_on():
    run = Run().with_canary()
    run.turn(11 * HOUR, "unclear", 11)
    assert run.rollout.state == "canary"
    run.turn(HOUR, "unclear", 12)
    assert (run.rollout.state, run.turn(100 * HOUR), run.rollout.state) == ("unclear", [], "unclear")
    run.rollout = approvals.proceed(run.rollout, Onward(), "ada", run.now)
    assert run.turn() == ["b", "c"]


def test_a_forged_done_gets_no_further_than_the_canary_because_the_windows_show_nothing():
    run = Run().with_canary()
    assert (run.turn(12 * HOUR, "same", 12), run.states) == (["a"], ("undoing", ["undoing", "waiting", "waiting"]))


def test_a_forged_refusal_sends_it_to_no_other_device_before_the_canary_could_reply():
    run = Run()
    run.reply(run.turn(), "refused")
    assert run.turn(LAPSE / 2) == []
    run.reply("a")
    assert (run.turn(LAPSE), run.states) == (["a"], ("undoing", ["undoing", "waiting", "waiting"]))


def test_a_reply_cannot_date_a_change_before_its_command():
    run = Run()
    run.turn()
    run.replies.append(wire.Reply(device="a", time=PAGE - 5 * HOUR, serial=run.serial, outcome="done"))
    run.turn(HOUR)
    assert run.rollout.devices["a"].changed_at == PAGE


def test_an_approval_that_was_not_started_in_time_starts_nothing():
    late, over = Run(), Run(REPAIR)
    assert (late.turn(PATIENCE), late.rollout.state) == ([], "failed")
    assert (over.turn(HOUR, ended_at=PAGE), over.rollout.state, over.rollout.work_order) == ([], "cancelled", None)


def test_a_work_order_that_nobody_marks_done_ends_a_week_after_its_incident():
    run = Run(REPAIR)
    run.turn()
    run.turn(6 * 24 * HOUR, ended_at=PAGE)
    assert run.rollout.state == "work_order"
    run.turn(24 * HOUR)
    assert (run.rollout.state, run.rollout.case) == ("cancelled", None)


def test_a_canary_that_falls_silent_is_unclear_without_a_wait_of_days():
    run = Run(reporting=()).with_canary()
    run.turn(12 * HOUR)
    assert (run.rollout.state, "No windows come from a" in run.rollout.steps[-1].text) == ("unclear", True)


def test_a_forged_refusal_does_not_spare_a_device_its_undoing():
    run = Run()
    for _ in DEVICES:
        run.reply(run.turn(LAPSE), "refused")
    assert (run.turn(), run.rollout.state) == (list(DEVICES), "undoing")
    assert "no room" in run.rollout.steps[-1].text


def test_a_reply_to_the_instruction_is_none_to_its_undoing():
    run = Run().with_canary()
    run.turn(HOUR, "worse")
    assert (run.turn(LAPSE), run.rollout.state) == (["a"], "undoing")
    run.reply("a")
    run.turn()
    assert (run.rollout.state, run.case.cause, run.case.attempts[0].outcome) == ("undone", "", "not fixed")


def test_harm_that_shows_only_later_is_undone_on_every_device():
    run = Run().with_canary()
    run.reply(run.turn(3 * HOUR, "better"))
    run.turn()
    assert run.turn(HOUR, "worse") == list(DEVICES)


def test_an_action_gets_no_credit_for_an_incident_that_ended_before_it():
    run = Run()
    run.facts["incident"] = INCIDENT.model_copy(update={"devices": ("a",)})
    run.rollout = run.rollout.model_copy(update={"devices": {"a": Target()}})
    run.now += 5 * HOUR
    run.with_canary().reply(run.turn(HOUR, ended_at=PAGE + 2 * HOUR))
    run.turn()
    assert (run.rollout.state, run.case.attempts[0].outcome) == ("cancelled", None)


@pytest.mark.parametrize(
    ("ended_after", "news", "state"),
    [
        (1, {"verdict": "better", "gain": 0.13}, "fixed"),
        (10, {"verdict": "better", "gain": 0.04}, "done"),  # by itself, long after the work
        (-2, {"verdict": "better", "gain": 0.15}, "done"),  # before the work was ordered
        (1, {"verdict": "unclear", "gain": 0.0}, "done"),  # by a rebuild, while the windows are as bad as before
        (1, {}, "verifying"),
        (1, SILENCE, "fixed"),
        (1, PATTERN, "fixed"),
        (1, PATTERN | {"next_occurrence": PAGE + 160 * HOUR}, "done"),  # by a rebuild, before it was due
    ],
)
def test_an_action_is_credited_with_an_incidents_end_only_if_the_windows_bear_that_out(ended_after, news, state):
    run = Run(REPAIR)
    run.turn()
    run.rollout = approvals.mark_done(run.rollout, Work(), "ada", run.now)
    run.turn(14 * HOUR, ended_at=PAGE + ended_after * HOUR, **news)
    assert run.rollout.state == state
    if not run.rollout.is_open:
        assert run.case.attempts[0].outcome == ("fixed" if state == "fixed" else None)


def test_the_end_of_a_silence_is_no_fix_while_the_devices_stay_silent():
    run = Run(REPAIR, reporting=())
    run.turn(**SILENCE)
    run.rollout = approvals.mark_done(run.rollout, Work(), "ada", run.now)
    run.turn(48 * HOUR, ended_at=PAGE + HOUR)
    assert (run.rollout.state, run.case.attempts[0].outcome) == ("done", None)


def test_without_a_signing_key_an_instruction_is_manual_work():
    run = Run(has_key=False)
    assert (run.turn(), run.rollout.state) == ([], "work_order")
    assert "fleetwhy key" in run.rollout.steps[-1].text


EVENTS = st.one_of(
    st.tuples(st.just("reply"), st.sampled_from(DEVICES), st.sampled_from(["done", "refused", "expired"])),
    st.tuples(st.just("verdict"), st.sampled_from(["better", "worse", "same", "unclear"]), st.sampled_from([3, 50])),
    st.tuples(st.just("wait"), st.sampled_from([0.1, 1, 30]), st.none()),
    st.tuples(st.just("person"), st.sampled_from(["cancel", "proceed", "done", "end"]), st.none()),
)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.lists(EVENTS, min_size=3, max_size=20))
def test_whatever_happens_a_trial_commands_one_device_at_a_time_and_an_undoing_misses_none(events):
    run = Run()
    run.turn()
    for kind, what, more in events:
        if not run.rollout.is_open:
            break
        if kind == "reply" and what in run.latest:
            run.reply(what, more)
        elif kind == "person" and what != "end":
            try:
                act = {"done": approvals.mark_done}.get(what) or getattr(approvals, what)
                run.rollout = act(run.rollout, {"done": Work(), "proceed": Onward()}.get(what, ""), "ada", run.now)
            except approvals.Conflict:
                pass
        news = (
            {"verdict": what, "windows": more} if kind == "verdict" else {"ended_at": run.now} if what == "end" else {}
        )
        run.turn(what * HOUR if kind == "wait" else timedelta(0), **news)
        if run.rollout.state in ("canary", "unclear"):
            assert sum(run.rollout.devices[name].expires > run.now for name in run.latest) <= 1
    for _ in range(20):
        if run.rollout.is_open:
            run.turn(100 * HOUR, ended_at=run.now)
    assert not run.rollout.is_open
    if run.rollout.state in ("undone", "failed", "cancelled"):
        assert all(run.rollout.devices[name].undone_from for name in run.latest)
