"""What people, and a rollout on their behalf, have done about an incident."""

from typing import Literal

from fleetwhy_schemas.base import Event, Time


class Decision(Event):
    incident: str
    time: Time
    kind: Literal["acknowledged", "false_alarm", "reinstated", "approved", "rejected", "rollout", "done", "closed"]
    by: str
    """The name of a token, or empty for a step that fleetwhy took by itself."""
    text: str
    """What happened and why, as a sentence."""
