"""The rootcause stage."""

from collections.abc import Iterable
from typing import Any

from fleetwhy_rootcause.candidates import candidates
from fleetwhy_rootcause.features import Sighting
from fleetwhy_rootcause.history import History
from fleetwhy_rootcause.matching import closing, is_outcome
from fleetwhy_rootcause.ranking import rank
from fleetwhy_rootcause.telling.factors import told
from fleetwhy_runtime.prices import cost_per_hour
from fleetwhy_runtime.shelf import Shelf
from fleetwhy_schemas.diagnosis import CausalFactor, Diagnosis
from fleetwhy_schemas.fleet import Case
from fleetwhy_schemas.incident import Incident
from fleetwhy_schemas.project import Project


class Rootcause:
    """Ranks the causal factors of incidents, and learns from cases.

    Events come in event-time order, each case at the moment it became known. However they are cut into batches, the
    results are the same. An incident that is reported again without news gets the same answer, and teaches nothing.
    """

    def __init__(self, project: Project, packs: bool = True) -> None:
        self.project, self.history = project, History(project)
        self.open: dict[str, Sighting] = {}
        """As the monitor last reported them."""
        self.answers = Shelf(Diagnosis, packs)
        """By incident: the diagnosis that stands."""

    def feed(self, events: Iterable[Incident | Case]) -> list[Diagnosis]:
        """One diagnosis for each incident event, in order."""
        diagnoses = []
        for event in events:
            if isinstance(event, Case):
                self.history.close(event)
            else:
                diagnoses.append(self.answer(event))
        return diagnoses

    def answer(self, incident: Incident, tell: bool = True) -> Diagnosis:
        """Without `tell`, the diagnosis is bare: the same causes and confidences, and no word on why."""
        key = incident.id
        if (standing := self.answers.get(key)) and self.open.get(key, standing).incident == incident:
            return standing
        self.open[key] = seen = self.history.observe(incident)
        if incident.ended_at:
            del self.open[key]
        return self.keep(self.diagnose(seen, tell))

    def keep(self, diagnosis: Diagnosis) -> Diagnosis:
        self.answers.put(diagnosis.incident.id, diagnosis, is_done=diagnosis.incident.ended_at is not None)
        return diagnosis

    def diagnose(self, seen: Sighting, tell: bool) -> Diagnosis:
        """With the cases that are known now."""
        history, incident = self.history, seen.incident
        about = history.cases_about(incident)
        # One occurrence is not the whole of a pattern, so a ticket for it stays in, as evidence.
        held = [case for case in about if case.verdict or is_outcome(case, incident) or not incident.occurrences]
        tickets = [case for case in about if case not in held]
        for case in tickets:
            history.file(case)
        with history.without(held, incident):
            chances = rank(seen, history)
            ranked = candidates(seen, chances, history)
            fields: dict[str, Any]
            if tell:
                fields = told(seen, chances, ranked, history, tickets, cost_per_hour(incident, self.project))
            else:
                bare = [CausalFactor(cause=c.cause, confidence=c.confidence, source=c.source) for c in ranked]
                fields = {"causal_factors": tuple(bare), "method": ""}
        return Diagnosis(incident=incident, **fields, **history.closure(closing(about, incident)))
