"""What rootcause says: ranked causal factors."""

from collections.abc import Sequence
from typing import Literal

from fleetwhy_schemas.base import Event, Time
from fleetwhy_schemas.fleet import Verdict
from fleetwhy_schemas.incident import Incident, RecentChange
from fleetwhy_schemas.typed_names import fold

UNKNOWN = "unknown"
Source = Literal["cases", "change", "catalogue", "unknown"]


class SimilarCase(Event):
    """Where and when a cause struck before."""

    id: str
    start: Time
    hours: float | None
    """How long it lasted, if that is known."""
    devices: int
    shared: dict[str, str] = {}
    similarity: float | None = None
    """Of its symptoms to this incident's, from 0 to 1. None where either has none on record."""


class CausalFactor(Event):
    cause: str
    """In the tickets' own wording, where it comes from tickets."""
    confidence: float
    source: Source
    kind: str | None = None
    """The catalogue's name for it, if it has one."""
    description: str = ""
    evidence: tuple[str, ...] = ()
    """Sentences with absolute values, strongest first. Those that speak against it come last, and say so."""
    cases: tuple[str, ...] = ()
    """Ids of the most similar cases."""
    change: int | None = None
    """The suspect change, as an index into the incident's `changes`."""
    above_next: str = ""
    """Why it ranks above the factor that follows."""
    deployments: tuple[SimilarCase, ...] = ()
    """Where and when `cases` happened."""
    components: tuple[str, ...] = ()
    """What it hits."""
    course: str = ""
    """What to expect if this is the cause."""
    no_action_cost: float | None = None
    """What 24 more hours of the symptoms cost if this is the cause. None where nothing is priced."""

    def as_cause(self, incident: Incident) -> str:
        """What a case calls it. A change goes by its kind or its component, since the next will have other versions."""
        if self.source == "change" and self.change is not None:
            return self.kind or _change_of(incident.changes[self.change])
        return self.cause


def factor_named(name: str, factors: Sequence[CausalFactor], incident: Incident) -> CausalFactor | None:
    """The one that a person means: by what a case calls it, or else by the words that are shown for its change."""
    called = [(each.as_cause(incident), each) for each in factors]
    for each in factors:
        if each.source == "change" and each.change is not None:
            shown = each.cause, _change_of(incident.changes[each.change])
            called += [(words, each) for text in shown for words in (text, text.replace("→", "->"))]
    return next((each for words, each in called if fold(words) == fold(name)), None)


def _change_of(change: RecentChange) -> str:
    return f"change of {change.component}"


class Diagnosis(Event):
    incident: Incident
    causal_factors: tuple[CausalFactor, ...]
    """Best first. `unknown` is always among them."""
    method: str
    """How they were ranked, as a sentence."""
    check: str = ""
    """What would best tell the first two apart."""
    serial: int = 0
    """How often new cases have changed it. It keeps a diagnosis that comes back from passing as a duplicate."""
    closed_as: str | None = None
    """The cause that a person named, or else the one on this incident's own ticket, once that is closed."""
    verdict: Verdict | None = None
    """Set where `closed_as` is a person's word."""
    undated: bool = False
    """Whether the ticket behind `closed_as` has no closing time."""
    own_cases: tuple[str, ...] = ()
    """Ids of the tickets about this very incident. They are no evidence for it."""

    @property
    def is_bare(self) -> bool:
        """Whether it has only causes and confidences, as will do for one that is known to be replaced unread."""
        return not self.method
