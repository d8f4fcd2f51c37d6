"""What rootcause says: ranked causal factors."""

from typing import Literal

from fleetwhy_schemas.base import Event
from fleetwhy_schemas.incident import Incident

UNKNOWN = "unknown"


class CausalFactor(Event):
    cause: str
    """In the tickets' own wording, where it comes from tickets."""
    confidence: float
    source: Literal["cases", "change", "unknown"]
    evidence: tuple[str, ...] = ()
    """Sentences with absolute values, strongest first. Those that speak against it come last, and say so."""
    cases: tuple[str, ...] = ()
    """Ids of the most similar cases."""
    change: int | None = None
    """The suspect change, as an index into the incident's `changes`."""


class Diagnosis(Event):
    incident: Incident
    causal_factors: tuple[CausalFactor, ...]
    """Best first. `unknown` is always among them."""
    method: str
    """How they were ranked, as a sentence."""
    closed_as: str | None = None
    """The cause on this incident's own ticket, once that is closed."""
    own_cases: tuple[str, ...] = ()
    """Ids of the tickets about this very incident. They are no evidence for it."""
