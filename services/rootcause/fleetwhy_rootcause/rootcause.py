"""The rootcause stage."""

import math
from collections.abc import Iterable
from itertools import islice

from fleetwhy_rootcause.evidence import AGAINST, Comparison, about_change
from fleetwhy_rootcause.features import Features
from fleetwhy_rootcause.history import History
from fleetwhy_rootcause.ranking import rank
from fleetwhy_schemas import wording as w
from fleetwhy_schemas.diagnosis import UNKNOWN, CausalFactor, Diagnosis
from fleetwhy_schemas.fleet import Case
from fleetwhy_schemas.incident import Incident
from fleetwhy_schemas.names import fold
from fleetwhy_schemas.project import Project

_FEWEST_CAUSES, _MOST_CAUSES = 2, 5
"""The nearest causes are listed even if they are unlikely, so that the reader sees why."""
_WORTH_LISTING = 0.01


class Rootcause:
    """Ranks the causal factors of incidents, and learns from cases.

    Events come in event-time order, each case at the moment it became known. However they are cut into batches, the
    results are the same. A redelivered incident gets the answer that it got before, and teaches nothing.
    """

    def __init__(self, project: Project) -> None:
        if project.window is None:
            raise ValueError("Rootcause needs a project whose window is filled in")
        self._history = History(project.window)
        self._answers: dict[tuple[str, float], list[Diagnosis]] = {}

    def feed(self, events: Iterable[Incident | Case]) -> list[Diagnosis]:
        """One diagnosis for each incident event, in order."""
        diagnoses = []
        for event in events:
            if isinstance(event, Case):
                self._history.close(event)
                continue
            answers = self._answers.setdefault((event.id, event.as_of.timestamp()), [])
            answer = next((answer for answer in answers if answer.incident == event), None)
            if answer is None:
                answers.append(answer := self._diagnose(event))
            diagnoses.append(answer)
        return diagnoses

    def _diagnose(self, incident: Incident) -> Diagnosis:
        history = self._history
        features = history.observe(incident)
        # Its own tickets sit the ranking out, and go back with what this event adds to their features.
        about = history.cases_about(incident)
        for _, case in about:
            history.take_out(case)
        factors, method = self._factors(features), self._method(incident)
        for _, case in about:
            history.file(case)
        own = [case for fit, case in about if fit]
        return Diagnosis(
            incident=incident,
            causal_factors=factors,
            method=method,
            closed_as=(history.spellings.usual(fold(own[0].cause)) or None) if own else None,
            own_cases=tuple(case.id for case in own),
        )

    def _factors(self, features: Features) -> tuple[CausalFactor, ...]:
        incident = features.incident
        causes, rest = self._causes(features)
        changes = [
            CausalFactor(
                cause=w.change(change),
                confidence=_rounded(rest * chance),
                source="change",
                evidence=about_change(incident, change),
                change=index,
            )
            for index, (change, chance) in enumerate(zip(incident.changes, features.suspicion, strict=True))
            if rest * chance >= _WORTH_LISTING
        ]
        confidence = _rounded(rest - sum(factor.confidence for factor in changes))
        unknown = CausalFactor(
            cause=UNKNOWN,
            confidence=confidence,
            source="unknown",
            evidence=_about_unknown(confidence, causes),
            cases=causes[0].cases if causes else (),
        )
        return tuple(sorted([*causes, *changes, unknown], key=lambda factor: -factor.confidence))

    def _causes(self, features: Features) -> tuple[list[CausalFactor], float]:
        """The likeliest causes from cases, and the chance that it is no cause that a case names."""
        history = self._history
        library = history.library(features.incident)
        likeness = library.match(features)
        ranking = rank(likeness, library, history)
        factors = []
        for place, (cause, chance) in enumerate(islice(ranking.causes.items(), _MOST_CAUSES)):
            if place >= _FEWEST_CAUSES and chance < _WORTH_LISTING:
                break
            if cause in ranking.profiles:
                comparison = Comparison(features, library, likeness, ranking.profiles[cause])
                evidence = comparison.sentences(list(history.vocabulary.metrics))
                cases, change = comparison.cases, comparison.suspect()
            else:
                unmatched = history.unmatched[cause]
                evidence = (f"It is named by {w.count(len(unmatched), 'case')} with no symptoms on record to compare.",)
                cases, change = tuple(islice(reversed(unmatched), 3)), None
            factors.append(
                CausalFactor(
                    cause=history.spellings.usual(cause),
                    confidence=_rounded(chance),
                    source="cases",
                    evidence=evidence,
                    cases=cases,
                    change=change,
                )
            )
        return factors, 1 - sum(ranking.causes.values())

    def _method(self, incident: Incident) -> str:
        cases, compared = self._history.sizes.total(), len(self._history.library(incident))
        changes = "how well each recent change fits its start and its devices"
        if not cases:
            return f"No closed case names a cause yet, so the ranking rests only on {changes}."
        if not compared:
            return (
                f"No closed case has symptoms on record, so the ranking rests only on {changes}, "
                f"and on how often each cause is named in {w.count(cases, 'case')}."
            )
        return (
            "Ranked by how often each cause occurred, and how well its metrics, shape, devices and changes match "
            f"this incident, in {w.count(compared, 'closed case')} with symptoms on record (of {cases:,})."
        )


def _about_unknown(confidence: float, causes: list[CausalFactor]) -> tuple[str, ...]:
    if not causes:
        return ("No closed case names a cause yet, and most changes are harmless.",)
    nearest = causes[0]
    if confidence < nearest.confidence:
        return ("A new cause can look like a known one, and a ticket can name the wrong cause.",)
    differences = [text.removeprefix(AGAINST) for text in nearest.evidence if text.startswith(AGAINST)]
    return (
        f"No closed case resembles it closely. The nearest cause is “{nearest.cause}”.",
        *(f"Unlike “{nearest.cause}”: {text}" for text in differences),
    )


def _rounded(chance: float) -> float:
    """Down, so that the sum stays within 1."""
    return math.floor(chance * 10_000) / 10_000
