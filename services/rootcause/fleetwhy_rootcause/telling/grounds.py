"""What put each causal factor where it is."""

from dataclasses import dataclass, field
from itertools import islice

from fleetwhy_rootcause.candidates import WORTH_GUESSING, Candidate
from fleetwhy_rootcause.features import Sighting
from fleetwhy_rootcause.history import History
from fleetwhy_rootcause.learning import TEMPER
from fleetwhy_rootcause.ranking import Chances
from fleetwhy_rootcause.telling.comparison import Comparison, Field
from fleetwhy_rootcause.telling.facts import AGAINST, about_change, sentences
from fleetwhy_schemas import wording as w
from fleetwhy_schemas.diagnosis import Source
from fleetwhy_schemas.typed_names import fold

_PLAUSIBLE = 0.2
"""Below this, the signs that an incident shows say nothing of what kind of fault a cause is."""


@dataclass
class Grounds:
    cause: str
    confidence: float
    source: Source
    evidence: tuple[str, ...] = ()
    kind: str | None = None
    cases: tuple[str, ...] = ()
    change: int | None = None
    ratios: dict[str, float] = field(default_factory=dict)
    """Log likelihood ratios against a cause never seen, by topic, as much as they counted in the ranking."""
    comparison: Comparison | None = None

    @property
    def is_unlike(self) -> bool:
        """Whether its cases' metrics speak against it, and the catalogue does not speak for it."""
        return self.kind is None and sum(r for topic, r in self.ratios.items() if topic.startswith("metric ")) < 0


class Inquest:
    """Finds the grounds for the candidates of one ranking."""

    def __init__(self, seen: Sighting, chances: Chances, history: History) -> None:
        self._seen, self._chances, self._history = seen, chances, history
        self._field = Field(seen, chances.likeness, history.vocabulary.metrics)
        self._best_first: list[int] = (-chances.scores).argsort(kind="stable").tolist()

    def grounds(self, ranked: list[Candidate]) -> list[Grounds]:
        found = [self._of(candidate) for candidate in ranked]
        self._explain_unknown(found)
        return found

    def _of(self, candidate: Candidate) -> Grounds:
        found = Grounds(candidate.cause, candidate.confidence, candidate.source, change=candidate.change)
        if candidate.source == "cases":
            self._compare(found)
            self._find_kind(found, candidate.chance)
        elif candidate.change is not None:
            change = self._seen.incident.changes[candidate.change]
            found.evidence, found.kind = (
                about_change(self._seen.incident, change),
                self._history.catalogue.kind_of(change),
            )
        elif guess := candidate.guess:
            found.evidence = (
                *sentences(guess.terms),
                "This is a guess from the catalogue, not from this plant's cases.",
            )
            found.kind, found.ratios = guess.kind, {term.topic: term.ratio for term in guess.terms}
        return found

    def _compare(self, found: Grounds) -> None:
        """With its likest profile, unless the cause owes more to merely being common."""
        cause, chances = fold(found.cause), self._chances
        profiles, unmatched = chances.likeness.among.each, self._history.unmatched.get(cause, {})
        for index in self._best_first:
            if profiles[index].cause == cause and (not unmatched or chances.by_profile[index] >= chances.floors[cause]):
                found.comparison = comparison = Comparison(self._field, index)
                found.evidence, found.cases, found.change = (
                    comparison.sentences(),
                    comparison.cases,
                    comparison.suspect(),
                )
                found.ratios = {topic: TEMPER * ratio for topic, ratio in comparison.ratios.items()}
                return
        found.evidence = (f"It is named by {w.count(len(unmatched), 'case')} with no symptoms on record to compare.",)
        found.cases = tuple(islice(reversed(unmatched), 3))

    def _find_kind(self, found: Grounds, chance: float) -> None:
        catalogue, changes = self._history.catalogue, self._seen.incident.changes
        guess, given = self._chances.adopted.get(fold(found.cause), (None, 0))
        if guess and given >= max(WORTH_GUESSING, chance / 4):
            signs = f"It shows the signs of what the catalogue calls “{guess.kind}”: {guess.terms[0].sentence}"
            found.evidence, found.kind = (signs, *found.evidence), guess.kind
        elif kind := catalogue.named(found.cause) or (
            found.change is not None and catalogue.kind_of(changes[found.change])
        ):
            found.kind = kind
        elif guess and guess.kind == self._seen.features.kind and chance >= _PLAUSIBLE:
            found.kind = guess.kind

    def _explain_unknown(self, found: list[Grounds]) -> None:
        """With the nearest cases, how this differs from them, and the changes that fit best."""
        [unknown], seen = (each for each in found if each.source == "unknown"), self._seen
        nearest = next((each for each in found if each.source == "cases"), None)
        if not nearest:
            doubt = "most changes are harmless" if seen.suspicion else "no change came before it"
            told = [f"No closed case names a cause yet, and {doubt}."]
        elif unknown.confidence < nearest.confidence:
            told = ["A new cause can look like a known one, and a ticket can name the wrong cause."]
        else:
            # The likeliest of unlikely causes may owe that to being common, and look nothing like the incident.
            nearest = self._likest() or nearest
            name = f"“{nearest.cause}”"
            told = [f"No closed case resembles it closely. The nearest cause is {name}."]
            told += [f"Unlike {name}: {t.removeprefix(AGAINST)}" for t in nearest.evidence if t.startswith(AGAINST)]
        if unknown.confidence >= found[0].confidence:
            for index in sorted(range(len(seen.suspicion)), key=lambda index: -seen.suspicion[index])[:2]:
                first, second = about_change(seen.incident, seen.incident.changes[index])
                told.append(f"{first} {second.removeprefix(AGAINST)}")
        unknown.evidence, unknown.cases = tuple(told), nearest.cases if nearest else ()

    def _likest(self) -> Grounds | None:
        if not self._field.likest_first:
            return None
        cause = self._chances.likeness.among.each[self._field.likest_first[0]].cause
        self._compare(found := Grounds(self._history.spellings.usual(cause), 0, "cases"))
        return found
