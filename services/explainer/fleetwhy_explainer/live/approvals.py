"""What people decide about actions. A decision only changes the stored rollout; the actions service carries it out."""

from datetime import datetime

from sqlalchemy import Connection

from fleetwhy_runtime.store import rollouts as store
from fleetwhy_schemas import wording as w
from fleetwhy_schemas.base import content_id
from fleetwhy_schemas.command import instructed
from fleetwhy_schemas.plan import Action
from fleetwhy_schemas.report import ExplainedIncident
from fleetwhy_schemas.rollout import STATES, Approval, Choice, Onward, Rollout, Step, Target, Work
from fleetwhy_schemas.typed_names import quote, quotes


class Conflict(Exception):
    """The decision does not fit how things stand, and has changed nothing. The message says why."""


def approve(connection: Connection, incident: ExplainedIncident, choice: Choice, by: str, now: datetime) -> Approval:
    """Returns the approval that stands, which for a repeated one is the first. Call `hold_rollouts` before."""
    step = Step(time=now, state="approved", by=by, text="")
    rollout = (_decide if choice.add_to is None else _extend)(connection, incident, choice, step)
    first = rollout.steps[0]
    if first.state == "rejected":
        raise Conflict(f"{first.by} has rejected it; to approve it all the same, give `again`: {rollout.id}")
    return Approval(
        incident=incident.id, action=rollout.action.action, approver=first.by, time=first.time, reason=rollout.reason
    )


def reject(connection: Connection, incident: ExplainedIncident, choice: Choice, by: str, now: datetime) -> Rollout:
    if choice.add_to is not None:
        raise Conflict("`add_to` is for an approval")
    rollout = _decide(connection, incident, choice, Step(time=now, state="rejected", by=by, text=""))
    if rollout.state != "rejected":
        raise Conflict(f"{rollout.steps[0].by} has approved it; its rollout is {rollout.id}")
    return rollout


def _decide(connection: Connection, incident: ExplainedIncident, choice: Choice, step: Step) -> Rollout:
    """The rollout that this decision has made, now or before."""
    earlier = store.rollouts_of(connection, incident.id)
    # The best action may be another by the time that a request which names none is repeated.
    if choice.action is None and not choice.again and (repairs := [each for each in earlier if not each.is_immediate]):
        return repairs[0]
    devices = _covered(incident, choice)
    action = _chosen([*incident.actions, *incident.immediate_actions], choice)
    alike = [
        each for each in earlier if (each.action.action, each.action.instruction) == (action.action, action.instruction)
    ]
    place = _place(alike, choice.again)
    if place < len(alike):
        return alike[place]
    what = f"“{action.action}”" + (f" ({instructed(action.instruction)})" if action.instruction else "")
    step = step.model_copy(update={"text": _said(f"{step.state.capitalize()} {what}", choice.reason)})
    rollout = Rollout(
        id=content_id(incident.id, len(earlier), step.time.isoformat()),
        incident=incident.id,
        action=action,
        is_immediate=action not in incident.actions,
        state=step.state,
        is_open=step.state == "approved",
        reason=choice.reason,
        steps=(step,),
        devices=dict.fromkeys(devices, Target()),
    )
    return _saved(connection, rollout, None)


def _extend(connection: Connection, incident: ExplainedIncident, choice: Choice, step: Step) -> Rollout:
    """To devices that have joined the incident. They go the way that the others went."""
    before = next((each for each in store.rollouts_of(connection, incident.id) if each.id == choice.add_to), None)
    if before is None or choice.devices is None:
        raise Conflict("`add_to` takes the id of one of the incident's rollouts, and needs `devices`")
    _chosen([before.action], choice)
    if not (new := [name for name in _covered(incident, choice) if name not in before.devices]):
        return before
    _require(before, "approved", "work_order", "canary", "unclear", "spreading", "verifying")
    state = before.state if before.state != "verifying" else "work_order" if before.work else "spreading"
    rollout = before.stepped(
        state,
        _said(f"Approved for {w.listing(new)} too", choice.reason),
        step.time,
        step.by,
        devices=before.devices | dict.fromkeys(new, Target(is_added=True)),
        joined=tuple(name for name in before.joined if name not in new),
        work_order=before.work_order and "due",
    )
    return _saved(connection, rollout, before)


def _saved(connection: Connection, rollout: Rollout, before: Rollout | None) -> Rollout:
    if rollout.is_open and (other := next((o for o in store.due_rollouts(connection) if _clash(rollout, o)), None)):
        raise Conflict(f"{quote(other.action.action)} is under way there; wait for rollout {other.id}, or cancel it")
    store.save(connection, rollout, before)
    return rollout


def _covered(incident: ExplainedIncident, choice: Choice) -> list[str]:
    if incident.ended_at or incident.false_alarm:
        raise Conflict("the incident is over")
    seen = set(incident.devices if choice.devices is None else choice.devices)
    if not (covered := [name for name in incident.devices if name in seen]):
        raise Conflict(f"the incident's devices are {quotes(incident.devices)}")
    return covered


def _chosen(actions: list[Action], choice: Choice) -> Action:
    if not actions:
        raise Conflict("the incident has no action to decide on")
    named = [each for each in actions if each.action == choice.action] if choice.action is not None else actions[:1]
    if not named:
        raise Conflict(f"the incident's actions are {quotes(each.action for each in actions)}")
    seen = [
        each for each in named if "instruction" not in choice.model_fields_set or each.instruction == choice.instruction
    ]
    if not seen:
        now = f"to {instructed(named[0].instruction)}" if named[0].instruction else "manual work"
        raise Conflict(f"the action has changed since you saw it: it is now {now}")
    return seen[0]


def _place(alike: list[Rollout], again: str | None) -> int:
    """Among the rollouts of one action."""
    if again is None:
        return 0
    closed = {each.id: at for at, each in enumerate(alike) if not each.is_open}
    if again not in closed:
        raise Conflict("`again` takes the id of a closed rollout of this action")
    return closed[again] + 1


def _clash(new: Rollout, other: Rollout) -> bool:
    """Of two repairs at once, nobody could say which one worked; and a device can undo only its last command."""
    if not other.is_open or other.id == new.id:
        return False
    is_undoing = other.state == "undoing"
    held = {name for name, target in other.devices.items() if target.changed_at or not is_undoing}
    if new.action.instruction and other.action.instruction and held & new.devices.keys():
        return True
    return other.incident == new.incident and not (is_undoing or new.is_immediate or other.is_immediate)


def mark_done(rollout: Rollout, work: Work, by: str, now: datetime, covers: int | None = None) -> Rollout:
    """Also for an instruction that a person has carried out on the devices which take no commands.

    It `covers` so many of the rollout's devices, in the order of their approval; by default all.
    """
    if rollout.work and rollout.state != "work_order":
        return rollout
    _require(rollout, "approved", "work_order", "canary", "unclear", "spreading")
    left, covered = rollout.unchanged, set(list(rollout.devices)[:covers])
    meant = [name for name in left if name in covered]
    done = rollout.with_targets(meant, state="changed", changed_at=now)
    figures = (rollout.work or work).model_copy(update=work.model_dump(exclude_none=True))
    if meant == left:
        return done.stepped("verifying", _said("Marked done", work.reason), now, by, work=figures)
    if not meant:
        return rollout
    text = _said(f"Marked done on {w.listing(meant)}", work.reason)
    # While devices are commanded, `work` would silence the replies of those that are left.
    return done.stepped(rollout.state, text, now, by, work=figures if rollout.state == "work_order" else None)


def proceed(rollout: Rollout, onward: Onward, by: str, now: datetime) -> Rollout:
    _require(rollout, *([onward.state] if onward.state else ["unclear", "held"]))
    if rollout.state == "held":
        state = next(step.state for step in reversed(rollout.steps) if step.state != "held")
        return rollout.stepped(state, _said("Resumed", onward.reason), now, by)
    # The request that resumed it may come again, and was no word on the trial.
    if onward.state is None and any(step.state == "held" for step in rollout.steps):
        raise Conflict("it has been resumed, and its trial is unclear; to release it, give `state`: unclear")
    return rollout.stepped("spreading", _said("Released for the other devices", onward.reason), now, by)


def cancel(rollout: Rollout, reason: str, by: str, now: datetime) -> Rollout:
    if rollout.state in ("undoing", "cancelled"):
        return rollout
    _require(rollout, "approved", "work_order", "canary", "unclear", "spreading", "verifying", "held")
    return rollout.stepped("undoing", _said("Cancelled", reason), now, by, closes_as="cancelled")


def _require(rollout: Rollout, *states: str) -> None:
    if rollout.state not in states:
        raise Conflict(f"the rollout's state does not allow that: {STATES[rollout.state]}")


def _said(what: str, reason: str) -> str:
    return f"{what}: {reason}" if reason else f"{what}."
