"""The rootcause stage."""

from collections.abc import Iterable
from itertools import zip_longest

from fleetwhy_rootcause.candidates import Candidate, candidates
from fleetwhy_rootcause.features import Features
from fleetwhy_rootcause.history import History
from fleetwhy_rootcause.matching import closing, is_outcome
from fleetwhy_rootcause.telling import contrast, outlook
from fleetwhy_runtime.prices import cost_per_hour
from fleetwhy_schemas import wording as w
from fleetwhy_schemas.diagnosis import CausalFactor, Diagnosis
from fleetwhy_schemas.fleet import Case
from fleetwhy_schemas.incident import Incident
from fleetwhy_schemas.names import fold
from fleetwhy_schemas.project import Project


class Rootcause:
    """Ranks the causal factors of incidents, and learns from cases.

    Events come in event-time order, each case at the moment it became known. However they are cut into batches, the
    results are the same. An incident that is reported again without news gets the same answer, and teaches nothing.
    """

    def __init__(self, project: Project) -> None:
        self._project, self.history = project, History(project)
        self._answers: dict[str, Diagnosis] = {}

    def feed(self, events: Iterable[Incident | Case]) -> list[Diagnosis]:
        """One diagnosis for each incident event, in order."""
        diagnoses = []
        for event in events:
            if isinstance(event, Case):
                self.history.close(event)
                continue
            answer = self._answers.get(event.id)
            if answer is None or answer.incident != event:
                answer = self._answers[event.id] = self._diagnose(self.history.observe(event))
            diagnoses.append(answer)
        return diagnoses

    def rank_again(self, incident: str) -> Diagnosis:
        """As the monitor last reported it, with the cases that are known now."""
        return self._diagnose(self.history.latest(incident))

    def _diagnose(self, features: Features) -> Diagnosis:
        history, incident = self.history, features.incident
        about = history.cases_about(incident)
        own = closing(about, incident)
        # Its own tickets sit the ranking out, and go back with what this event adds to their features.
        # One occurrence is not the whole of a pattern, so a ticket for it stays in, as evidence.
        held = [case for case in about if case.verdict or is_outcome(case, incident) or not incident.occurrences]
        for case in about:
            history.take_out(case)
            if case not in held:
                history.file(case)
        ranked = candidates(features, history)
        _cite_occurrences(ranked, [case for case in about if case not in held])
        diagnosis = Diagnosis(
            incident=incident,
            causal_factors=tuple(self._factor(*pair, incident) for pair in zip_longest(ranked, ranked[1:])),
            method=self._method(incident),
            check=contrast.check(ranked, incident, history),
            **history.closure(own),
        )
        for case in held:
            history.file(case)
        return diagnosis

    def _factor(self, candidate: Candidate, following: Candidate | None, incident: Incident) -> CausalFactor:
        history, rate = self.history, cost_per_hour(incident, self._project)
        course, growth = outlook.course(candidate, incident, history)
        return CausalFactor(
            cause=candidate.cause,
            confidence=candidate.chance,
            source=candidate.source,
            kind=candidate.kind,
            description=history.catalogue.entries[candidate.kind].description if candidate.kind else "",
            evidence=candidate.evidence,
            cases=candidate.cases,
            change=candidate.change,
            above_next=contrast.above(candidate, following, incident, history) if following else "",
            deployments=tuple(outlook.deployment(case, incident, history) for case in candidate.cases),
            components=outlook.components(candidate, incident, history),
            course=course,
            no_action_cost=float(f"{24 * rate * growth:.3g}") if rate and growth else None,
        )

    def _method(self, incident: Incident) -> str:
        library = self.history.library(incident)
        cases, compared, taught = self.history.sizes.total(), len(library), len(library.learning.examples)
        basis = "how well each recent change fits its start and its devices, and on the catalogue of common faults"
        if not cases:
            return f"No closed case names a cause yet, so the ranking rests only on {basis}."
        if not compared:
            return (
                "No closed case has symptoms on record, so the ranking rests on how often each cause is named in "
                f"{w.count(cases, 'case')}, on {basis}."
            )
        return (
            "Ranked by how often each cause occurred, and how well its metrics, order, shape, devices and changes "
            f"match this incident, in {w.count(compared, 'closed case')} with symptoms on record (of {cases:,})."
        ) + (f" A logistic regression on {taught:,} of them sets how much each of these counts." if taught else "")


def _cite_occurrences(ranked: list[Candidate], tickets: list[Case]) -> None:
    for candidate in ranked:
        ids = [case.id for case in tickets if fold(case.cause) == fold(candidate.cause)]
        if ids and candidate.source == "cases":
            told = f"It was named for single occurrences of this pattern, in {w.count(len(ids), 'case')}"
            candidate.evidence = (f"{told}: {w.listing(ids)}.", *candidate.evidence)
