"""Whether an incident is news to a receiver, given what that was last told."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from fleetwhy_explainer import words as w
from fleetwhy_schemas.base import Event
from fleetwhy_schemas.incident import SETTLE_WINDOWS
from fleetwhy_schemas.report import ExplainedIncident

Kind = Literal["old", "opened", "worse", "setback", "resolved", "false_alarm"]
LASTING: tuple[Kind, ...] = ("opened", "worse", "setback")

_PRESENT = 6 * 3600
"""Wide, because a page that a slow uplink or a wrong clock swallows is worse than a late one."""
# Twice as much is not much worse where there was little.
_MORE_DEVICES, _MORE_SHIFT = 3, 8.0


class News(Event):
    kind: Kind
    """An `old` incident was there before the receiver. It is not sent, but is a yardstick for `worse`."""
    project: str
    severity: Literal["critical", "warning"]
    """This and `project` stay as they first were: Alertmanager takes a changed label for another alert."""
    devices: int
    shift: float
    remark: str = ""
    setbacks: tuple[str, ...] = ()
    """The keys of those that have been told."""
    follow_ups: int = 0
    """How often the incident has called for a person again since the receiver first heard of it."""


@dataclass(frozen=True)
class Judge:
    project: str
    now: float
    window: float

    @property
    def present(self) -> float:
        """How many seconds from the clock an event may be and still count as now."""
        return _PRESENT + SETTLE_WINDOWS * self.window

    def news(
        self, incident: ExplainedIncident, told: News | None, switched_on: float, setbacks: Mapping[str, str]
    ) -> News | None:
        if told and told.kind in LASTING:
            return self._follow_up(incident, told, setbacks)
        if incident.false_alarm:
            return None
        if told and told.kind != "old":
            return None if incident.ended_at else self._new("opened", incident, told, "It is open again.")
        if abs(self.now - (incident.ended_at or incident.as_of).timestamp()) > self.present:
            return None
        opened_at = incident.opened_at.timestamp()
        if incident.ended_at:  # it came and went between two looks
            return self._new("resolved", incident) if told is None and opened_at >= switched_on else None
        if told is None:
            return self._new("opened" if opened_at >= switched_on - self.present else "old", incident)
        return self._follow_up(incident, told, setbacks)

    def _follow_up(self, incident: ExplainedIncident, told: News, setbacks: Mapping[str, str]) -> News | None:
        if incident.false_alarm:
            return self._new("false_alarm", incident, told)
        if incident.ended_at:
            is_folded = told.severity == "warning" and not incident.recurrence
            return self._new("resolved", incident, told, incident.reason if is_folded else "")
        if new := [key for key in setbacks if key not in told.setbacks]:
            told = told.model_copy(update={"setbacks": (*told.setbacks, *new)})
            return self._new("setback", incident, told, setbacks[new[-1]])
        devices, shift = len(incident.devices), _shift(incident)
        if devices >= max(2 * told.devices, told.devices + _MORE_DEVICES):
            return self._new("worse", incident, told, f"It has spread from {told.devices:,} to {devices:,} devices.")
        if told.shift and shift >= max(2 * told.shift, told.shift + _MORE_SHIFT):
            return self._new(
                "worse", incident, told, f"The deviation is {w.amount(shift / told.shift)} times as large."
            )
        return None

    def _new(self, kind: Kind, incident: ExplainedIncident, told: News | None = None, remark: str = "") -> News:
        is_follow_up = kind in ("worse", "setback") and told is not None and told.kind in LASTING
        return News(
            kind=kind,
            project=told.project if told else self.project,
            # A pattern is due at a known time, so it can wait for the morning.
            severity=told.severity if told else "warning" if incident.recurrence else "critical",
            devices=len(incident.devices),
            shift=_shift(incident),
            remark=remark,
            setbacks=told.setbacks if told else (),
            follow_ups=told.follow_ups + is_follow_up if told else 0,
        )


def _shift(incident: ExplainedIncident) -> float:
    return max((abs(symptom.shift) for symptom in incident.symptoms if symptom.worse), default=0.0)
