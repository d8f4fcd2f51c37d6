"""A rollout's steps in words."""

from collections.abc import Sequence

from fleetwhy_schemas import wording as w
from fleetwhy_schemas.command import instructed
from fleetwhy_schemas.plan import Action
from fleetwhy_schemas.rollout import Effect, Rollout


def effect(found: Effect) -> str:
    gain = f"a {'gain' if found.gain >= 0 else 'loss'} of {w.amount(abs(found.gain))} ± {w.amount(found.margin)}"
    moved = f"{found.metric} went from {w.number(found.before)} to {w.number(found.after)}"
    return f"{moved} in {w.count(found.windows, 'window')}, {gain}"


def work_order(action: Action, devices: Sequence[str]) -> str:
    if action.instruction is None:
        return f"Work order: “{action.action}” on {w.listing(devices)}. Mark it done afterwards."
    why = "The server has no usable signing key (see `fleetwhy key`), so it cannot command devices."
    return f"{why} Work order: make {w.listing(devices)} {instructed(action.instruction)}. Mark it done afterwards."


def canaries(new: Sequence[str], rollout: Rollout) -> str:
    """`rollout` is as it was before they were chosen."""
    silent = "No device has replied; each is offline, or its agent has no `command_key`."
    if not new:
        return f"{silent} They are asked in turn."
    if rollout.having("sent"):
        return f"{silent} Sent to {w.listing(new)} instead."
    refused = rollout.having("refused")
    return (
        f"Refused by {refusals(rollout, refused)}. " if refused else ""
    ) + f"Sent to {w.listing(new)}, as the canary."


def unclear(lead: Effect | None, changed: Sequence[str]) -> str:
    shown = f"{effect(lead)}, which chance could explain" if lead else "no window shows its effect"
    return f"The trial on {w.listing(changed)} is unclear: {shown}. It goes on until you proceed or cancel."


def silent(changed: Sequence[str]) -> str:
    return (
        f"No windows come from {w.listing(changed)}, so the trial is unclear. The change may have stopped the program."
    )


def refusals(rollout: Rollout, devices: Sequence[str]) -> str:
    return f"{w.listing(devices)} ({rollout.devices[devices[0]].reason})"


def left_out(rollout: Rollout) -> str:
    refused, silent = rollout.having("refused"), rollout.having("unreachable")
    text = f" Refused by {refusals(rollout, refused)}." if refused else ""
    return text + (f" No reply came from {w.listing(silent)}; check there by hand." if silent else "")


def undone(rollout: Rollout) -> str:
    if not (back := rollout.having("undone")) and not rollout.having("unreachable"):
        return "No device had been told anything."
    return ((f"Back as before: {w.listing(back)}." if back else "") + left_out(rollout)).strip()
