"""What the explainer says: the report that people and programs read."""

from typing import Literal

from fleetwhy_schemas.base import Event, Time
from fleetwhy_schemas.diagnosis import CausalFactor
from fleetwhy_schemas.fleet import Verdict
from fleetwhy_schemas.incident import Incident
from fleetwhy_schemas.plan import Action, NoAction
from fleetwhy_schemas.quiet import Quiet

Step = Literal["context", "symptom", "causal_factors", "immediate_action", "responsive_action", "projected_objectives"]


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


class Ranking(Event):
    """The causal factors as they stood from some time on."""

    time: Time
    confidences: tuple[tuple[str, float], ...]
    """Cause and confidence, best first."""


class ExplainedIncident(Incident):
    """One page to the person on call, with all that explains it."""

    title: str
    metrics: tuple[str, ...]
    """Those that deviate, strongest first."""
    causal_factors: tuple[CausalFactor, ...]
    causal_factors_method: str
    check: str = ""
    """What would best tell the first two causal factors apart."""
    rankings: tuple[Ranking, ...] = ()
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
