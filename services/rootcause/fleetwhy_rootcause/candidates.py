"""The causal factors of one incident, from cases, changes and the catalogue, with what put each where it is."""

import math
from dataclasses import dataclass, field
from itertools import islice

from fleetwhy_rootcause.catalogue import Guess
from fleetwhy_rootcause.features import Features
from fleetwhy_rootcause.history import History
from fleetwhy_rootcause.learning import TEMPER
from fleetwhy_rootcause.likeness import Likeness
from fleetwhy_rootcause.ranking import Ranking, rank
from fleetwhy_rootcause.telling.comparison import Comparison
from fleetwhy_rootcause.telling.facts import AGAINST, about_change, sentences
from fleetwhy_schemas import wording as w
from fleetwhy_schemas.diagnosis import UNKNOWN, Source

_FEWEST_CAUSES, _MOST_CAUSES = 2, 5
"""The nearest causes are listed even if they are unlikely, so that the reader sees why."""
_WORTH_LISTING, _WORTH_GUESSING = 0.01, 0.03
_PLAUSIBLE = 0.2
"""Below this, the signs that an incident shows say nothing of what kind of fault a cause is."""


@dataclass
class Candidate:
    cause: str
    chance: float
    source: Source
    evidence: tuple[str, ...]
    kind: str | None = None
    cases: tuple[str, ...] = ()
    change: int | None = None
    ratios: dict[str, float] = field(default_factory=dict)
    """Log likelihood ratios against a cause never seen, by topic, as much as they counted in the ranking."""
    record: float = 0
    """The log weight of its cases against a cause never seen."""
    comparison: Comparison | None = None

    @property
    def is_unlike(self) -> bool:
        """Whether its cases' metrics speak against it, and the catalogue does not speak for it."""
        return self.kind is None and sum(r for topic, r in self.ratios.items() if topic.startswith("metric ")) < 0


def candidates(features: Features, history: History) -> list[Candidate]:
    """Best first. Their chances are rounded down, so that the sum stays within 1."""
    library = history.library(features.incident)
    likeness = library.weigh(features)
    ranking = rank(features, likeness, library, history)
    causes = [
        _from_cases(cause, features, history, likeness, ranking)
        for place, (cause, chance) in enumerate(islice(ranking.causes.items(), _MOST_CAUSES))
        if place < _FEWEST_CAUSES or chance >= _WORTH_LISTING
    ]
    others = [
        _from_change(index, chance, features, history)
        for index, chance in enumerate(ranking.changes)
        if chance >= _WORTH_LISTING
    ]
    others += [_from_catalogue(guess, chance) for guess, chance in ranking.guesses if chance >= _WORTH_GUESSING]
    rest = max(1 - sum(ranking.causes.values()) - sum(other.chance for other in others), 0)
    nearest = causes[0] if causes else None
    if nearest and rest >= nearest.chance and likeness.profiles:
        # The likeliest of unlikely causes may owe that to being common, and look nothing like the incident.
        likest = likeness.profiles[likeness.total.argmax()].cause
        nearest = _from_cases(likest, features, history, likeness, ranking)
    found = [*causes, *others, _unknown(rest, nearest, [*causes, *others], features)]
    for candidate in found:
        candidate.chance = math.floor(candidate.chance * 10_000) / 10_000
    return sorted(found, key=lambda candidate: -candidate.chance)


def _from_cases(cause: str, features: Features, history: History, likeness: Likeness, ranking: Ranking) -> Candidate:
    found = Candidate(history.spellings.usual(cause), ranking.causes[cause], "cases", ())
    if cause in ranking.profiles:
        library, metrics = history.library(features.incident), list(history.vocabulary.metrics)
        found.comparison = comparison = Comparison(features, library, likeness, ranking.profiles[cause], metrics)
        found.evidence = comparison.sentences()
        found.ratios = {topic: TEMPER * ratio for topic, ratio in comparison.ratios.items()}
        found.record = math.log(likeness.weights[ranking.profiles[cause]] / likeness.new_weight)
        found.cases, found.change = comparison.cases, comparison.suspect()
    else:
        unmatched = history.unmatched[cause]
        found.evidence = (f"It is named by {w.count(len(unmatched), 'case')} with no symptoms on record to compare.",)
        found.cases = tuple(islice(reversed(unmatched), 3))
    guess, chance = ranking.adopted.get(cause, (None, 0))
    if guess and chance >= max(_WORTH_GUESSING, found.chance / 4):
        signs = f"It shows the signs of what the catalogue calls “{guess.kind}”: {guess.terms[0].sentence}"
        found.evidence, found.kind = (signs, *found.evidence), guess.kind
    elif cause in history.catalogue.entries:
        found.kind = cause
    elif found.change is not None and (kind := history.catalogue.kind_of(features.incident.changes[found.change])):
        found.kind = kind
    elif guess and guess.kind == features.kind and found.chance >= _PLAUSIBLE:
        found.kind = guess.kind
    return found


def _from_change(index: int, chance: float, features: Features, history: History) -> Candidate:
    change = features.incident.changes[index]
    evidence = about_change(features.incident, change)
    return Candidate(w.change(change), chance, "change", evidence, history.catalogue.kind_of(change), change=index)


def _from_catalogue(guess: Guess, chance: float) -> Candidate:
    evidence = (*sentences(guess.terms), "This is a guess from the catalogue, not from this plant's cases.")
    ratios = {term.topic: term.ratio for term in guess.terms}
    return Candidate(guess.kind, chance, "catalogue", evidence, guess.kind, ratios=ratios)


def _unknown(chance: float, nearest: Candidate | None, rivals: list[Candidate], features: Features) -> Candidate:
    """With the nearest cases, how this differs from them, and the change that fits best."""
    unknown = Candidate(UNKNOWN, chance, "unknown", (), cases=nearest.cases if nearest else ())
    if not nearest:
        doubt = "most changes are harmless" if features.suspicion else "no change came before it"
        told = [f"No closed case names a cause yet, and {doubt}."]
    elif chance < nearest.chance:
        told = ["A new cause can look like a known one, and a ticket can name the wrong cause."]
    else:
        name = f"“{nearest.cause}”"
        told = [f"No closed case resembles it closely. The nearest cause is {name}."]
        told += [f"Unlike {name}: {t.removeprefix(AGAINST)}" for t in nearest.evidence if t.startswith(AGAINST)]
    if features.suspicion and all(chance >= each.chance for each in rivals):
        suspects = sorted(range(len(features.suspicion)), key=lambda index: -features.suspicion[index])
        for index in suspects[:2]:
            first, second = about_change(features.incident, features.incident.changes[index])
            told.append(f"{first} {second.removeprefix(AGAINST)}")
    unknown.evidence = tuple(told)
    return unknown
