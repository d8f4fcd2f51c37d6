"""The repairs that could answer a diagnosis, each with what speaks for it."""

from collections import defaultdict
from dataclasses import dataclass, field

from fleetwhy_actions.catalogue import REMEDIES, Catalogue
from fleetwhy_actions.record import Record
from fleetwhy_schemas.diagnosis import UNKNOWN, CausalFactor, Diagnosis, factor_named
from fleetwhy_schemas.fleet import Case
from fleetwhy_schemas.project import ActionSettings
from fleetwhy_schemas.simulation import Remedy
from fleetwhy_schemas.typed_names import fold

_GENERAL_REMEDIES = 5
_UNDOING_CHANCE = 0.8
"""That undoing a guilty change ends the incident."""


@dataclass
class Option:
    name: str
    entry: ActionSettings | None = None
    remedy: Remedy | None = None
    is_undoing: bool = False
    on_record: dict[str, float] = field(default_factory=dict)
    """By cause: what each factor on which it has been tried adds to its chance."""
    assumed: dict[str, float] = field(default_factory=dict)
    """The same, for those that it is only assumed to fix."""
    elsewhere: float = 0
    """What all the others add."""

    @property
    def chance(self) -> float:
        return sum(self.on_record.values()) + sum(self.assumed.values()) + self.elsewhere


class Options:
    """Joins the tickets' actions with the catalogue's, so that one repair is listed once, in the plant's own words."""

    def __init__(self, record: Record, catalogue: Catalogue) -> None:
        self._record, self._catalogue = record, catalogue
        self._wordings: defaultdict[str, set[str]] = defaultdict(set)

    def learn(self, case: Case) -> None:
        for attempt in case.attempts:
            if name := self._catalogue.name_of(attempt.action):
                self._wordings[name].add(fold(attempt.action))

    def as_named(self, diagnosis: Diagnosis) -> Diagnosis:
        """With only the cause that a person named. One without a known repair may be a new word for a listed one."""
        if not (diagnosis.verdict and diagnosis.closed_as) or (cause := fold(diagnosis.closed_as)) == UNKNOWN:
            return diagnosis
        listed = factor_named(cause, diagnosis.causal_factors, diagnosis.incident)
        factor = listed or CausalFactor(cause=cause, confidence=0, source="cases")
        factor = factor.model_copy(update={"cause": diagnosis.closed_as, "confidence": 1.0})
        if self._record.by_cause.get(cause) or self._catalogue.repairs_of(factor) or factor.source == "change":
            return diagnosis.model_copy(update={"causal_factors": (factor,)})
        return diagnosis

    def of(self, diagnosis: Diagnosis, simulated: set[Remedy]) -> list[Option]:
        record, found = self._record, dict[str, Option]()

        def option(name: str) -> Option:
            return found.get(fold(name)) or found.setdefault(fold(name), self._new(name))

        replayed = [name for name in self._catalogue.entries if REMEDIES.get(name) in simulated]
        for action in (*record.general_remedies(_GENERAL_REMEDIES), *map(self._worded, replayed)):
            option(action)
        for factor in diagnosis.causal_factors:
            cause = fold(factor.cause)
            for action in record.by_cause.get(cause, ()):
                option(action).on_record[factor.cause] = factor.confidence * record.chance(cause, action)
            for name in (repairs := self._catalogue.repairs_of(factor)):
                if factor.cause not in (each := option(self._worded(name))).on_record:
                    # The more cases of a cause were closed without it, the less the catalogue knows of this plant.
                    chance = self._catalogue.entries[name].chance / (1 + record.sizes[cause])
                    each.assumed[factor.cause] = factor.confidence * chance
            if factor.source == "change" and not repairs:
                undoing = option(_undoing(factor, diagnosis))
                undoing.is_undoing, undoing.assumed[factor.cause] = True, factor.confidence * _UNDOING_CHANCE
        for action, each in found.items():
            answered = each.on_record | each.assumed
            rest = 1 - sum(factor.confidence for factor in diagnosis.causal_factors if factor.cause in answered)
            each.elsewhere = max(rest, 0) * record.elsewhere(action)
        return [each for each in found.values() if not (each.entry and each.entry.contains)]

    def _new(self, name: str) -> Option:
        entry, is_known = self._catalogue.name_of(name) or "", self._record.by_action.get(fold(name))
        spelling = self._record.spellings.usual(fold(name)) if is_known else name
        return Option(spelling, self._catalogue.entries.get(entry), REMEDIES.get(entry))

    def _worded(self, entry: str) -> str:
        """As most tickets call it."""
        tallies = self._record.by_action
        uses = {name: sum(len(each.cases) for each in tallies[name].values()) for name in sorted(self._wordings[entry])}
        return max(uses, key=uses.__getitem__) if any(uses.values()) else entry


def _undoing(factor: CausalFactor, diagnosis: Diagnosis) -> str:
    """Without the values, so that its case counts when the same component is changed again."""
    if factor.change is None:
        return f"undo {factor.cause}"
    return f"undo the change of {diagnosis.incident.changes[factor.change].component}"
