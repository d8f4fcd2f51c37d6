"""What the explainer says: the report that people and programs read."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import chain
from typing import Literal

from pydantic import Field

from fleetwhy_schemas.base import Event, Time
from fleetwhy_schemas.diagnosis import CausalFactor
from fleetwhy_schemas.fleet import Verdict
from fleetwhy_schemas.incident import Incident, Recurrence
from fleetwhy_schemas.plan import Action, NoAction
from fleetwhy_schemas.quiet import Quiet

Step = Literal["context", "symptom", "causal_factors", "immediate_action", "responsive_action", "projected_objectives"]
FALSE_ALARM = "false alarm"
# A silent device has no shift, yet nobody knows what it is doing: rank it like a gross deviation.
_SILENCE_SHIFT = 10.0


class Link(Event):
    """One step of the causal chain."""

    step: Step
    text: str
    """Plain sentences with absolute values, in plant time."""
    known: bool = True
    """False where the data supports no claim, and `text` says so."""


class Moment(Event):
    """One entry of an incident's timeline."""

    time: Time
    kind: Literal["change", "started", "paged", "joined", "diagnosed", "ended", "closed"]
    text: str


class FirstDiagnosis(Event):
    """The rankings as they stood `SETTLE_WINDOWS` windows after the page, or now if that is sooner."""

    causal_factors: tuple[CausalFactor, ...]
    actions: tuple[Action, ...]


class CauseRanking(Event):
    """The causal factors as they stood from some time on."""

    time: Time
    confidences: tuple[tuple[str, float], ...]
    """Cause and confidence, best first."""


class IncidentSummary(Event):
    """What a list shows of an incident. A field means what it does in the whole incident."""

    id: str
    title: str
    shape: Literal["step", "ramp", "silence", "pattern"]
    as_of: Time
    opened_at: Time
    started_at: Time
    ended_at: Time | None
    active_hours: float
    devices: tuple[str, ...]
    device_hours: float = Field(default_factory=lambda stored: len(stored["devices"]) * stored["active_hours"])
    """`active_hours` for each device; for one that is back from a silence, only its own."""
    joined_at: dict[str, Time]
    shared: dict[str, str]
    fleet_size: int
    metrics: tuple[str, ...]
    recurrence: Recurrence | None = None
    occurrences: tuple[Time, ...]
    next_occurrence: Time | None = None
    beyond_objective: bool
    """Whether the mean of a metric is beyond its `objective`."""
    cause: str
    """The one that a person or its ticket named, or else the leading causal factor; or "false alarm"."""
    confidence: float | None
    """Of `cause`, where that is a causal factor."""
    action: str | None
    """The best repair."""
    no_action: NoAction
    extent: float
    """Devices × hours × shift."""
    acknowledged_by: str | None
    false_alarm: bool

    @property
    def is_open(self) -> bool:
        return self.ended_at is None and not self.false_alarm


class ExplainedIncident(Incident):
    """One page to the person on call, with all that explains it."""

    title: str
    metrics: tuple[str, ...]
    """Those that deviate, strongest first."""
    causal_factors: tuple[CausalFactor, ...]
    causal_factors_method: str
    check: str = ""
    """What would best tell the first two causal factors apart."""
    rankings: tuple[CauseRanking, ...] = ()
    """The history of the causal factors, oldest first."""
    closed_as: str | None = None
    """The cause that a person named, or else the one on this incident's own ticket, once that is closed."""
    verdict: Verdict | None = None
    """Set where `closed_as` is a person's word."""
    actions: tuple[Action, ...]
    actions_method: str
    immediate_actions: tuple[Action, ...]
    no_action: NoAction
    first_diagnosis: FirstDiagnosis
    chain: tuple[Link, ...]
    timeline: tuple[Moment, ...]
    acknowledged_by: str | None = None
    """Who first said on a server that they are looking into it."""
    false_alarm: bool = False
    """Whether a person has said on a server that nothing was wrong."""

    @property
    def extent(self) -> float:
        """Devices × hours × shift, which ranks incidents that money does not."""
        shifts = [abs(symptom.shift) for symptom in self.symptoms if symptom.worse]
        shift = _SILENCE_SHIFT if self.shape == "silence" else max(shifts, default=1.0)
        return self.device_hours * shift

    def summary(self) -> IncidentSummary:
        best, named = self.causal_factors[0], FALSE_ALARM if self.false_alarm else self.closed_as
        return IncidentSummary(
            **vars(self),
            beyond_objective=any(
                s.worse and s.objective is not None and (s.observed - s.objective) * s.shift > 0 for s in self.symptoms
            ),
            device_hours=self.device_hours,
            extent=self.extent,
            cause=named or best.cause,
            confidence=None if named else best.confidence,
            action=self.actions[0].action if self.actions and not self.false_alarm else None,
        )


def worst_first(incident: ExplainedIncident | IncidentSummary) -> tuple[bool, float, float, datetime, str]:
    """Open before ended; then by money lost; then, as among the unpriced, by extent."""
    is_over = incident.ended_at is not None or incident.false_alarm
    return is_over, -(incident.no_action.cost_so_far or 0), -incident.extent, incident.opened_at, incident.id


class Report(Event):
    project: str
    timezone: str
    """Plant time, in which sentences and recurrences are given. Time fields are always UTC."""
    currency: str | None = None
    notices: tuple[str, ...] = ()
    """What the reader should know about the data, such as rows that were skipped."""
    quiet: tuple[Quiet, ...] = ()
    """Why windows that looked wrong did not page, the commonest reason first."""
    incidents: tuple[ExplainedIncident, ...]
    """Worst first."""

    def json_lines(self, stored: Iterable[str] = ()) -> Iterator[bytes]:
        """One JSON document, an incident a line, since it can have dozens of megabytes. `stored` are more, as JSON."""
        yield self.model_dump_json(exclude={"incidents"}).removesuffix("}").encode() + b',"incidents":['
        for place, text in enumerate(chain(map(ExplainedIncident.model_dump_json, self.incidents), stored)):
            yield (b",\n" if place else b"\n") + text.encode()
        yield b"\n]}\n"
