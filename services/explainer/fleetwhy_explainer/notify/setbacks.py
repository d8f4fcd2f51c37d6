"""The turns of a rollout after which its incident needs a person again."""

from collections.abc import Iterable

from fleetwhy_schemas.rollout import Rollout, State

STATES: tuple[State, ...] = ("unclear", "held", "undoing", "undone", "failed", "not_fixed")


def setbacks(rollouts: Iterable[Rollout]) -> dict[str, str]:
    """In words, by a key that stays: a rollout can be unclear once, be held once, and come to nothing once."""
    found = {}
    for each in rollouts:
        if each.state in STATES and each.closes_as != "cancelled":
            why = next(step for step in each.steps if step.state in ("undoing", each.state))
            key = each.state if each.state in ("unclear", "held") else "over"
            found[f"{each.id} {key}"] = f"{each.action.action}: {why.text}"
    return found
