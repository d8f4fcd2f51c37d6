"""Keeping each incident's diagnosis up to date between the monitor's events, and after the last."""

from fleetwhy_rootcause.matching import Calendar, fit, starts
from fleetwhy_rootcause.rootcause import Rootcause
from fleetwhy_runtime.messages import Figures, Message, Revision
from fleetwhy_runtime.ordering import known_at
from fleetwhy_schemas.diagnosis import Diagnosis
from fleetwhy_schemas.fleet import Case
from fleetwhy_schemas.incident import Incident
from fleetwhy_schemas.names import Spellings, fold
from fleetwhy_schemas.project import Project


class Diagnoses:
    """Ranking teaches the stage, so a revision ranks nothing: however many there are, no other result changes."""

    def __init__(self, project: Project) -> None:
        self._stage = Rootcause(project)
        self._latest: dict[str, Diagnosis] = {}
        self._starts = Calendar()
        self._cases: dict[str, Case] = {}
        self._spellings = Spellings()

    def feed(self, message: Message) -> list[Message]:
        """What actions needs to hear."""
        match message:
            case Incident():
                [diagnosis] = self._stage.feed([message])
                self._latest[message.id] = diagnosis
                for start in starts(message):
                    self._starts.add(start, message.id)
                return [diagnosis]
            case Figures(incident=incident) if incident.id in self._latest:
                before = self._latest[incident.id]
                # Causal factors point into the changes.
                return self._revise(before, incident=incident.model_copy(update={"changes": before.incident.changes}))
            case Case():
                self._stage.feed([message])
                self._cases[message.id] = message
                self._spellings.count(message.cause)
                near = self._starts.near((message.start,))
                return [message, *(each for key in near for each in self._close(self._latest[key], message))]
        return []

    def _close(self, before: Diagnosis, case: Case) -> list[Message]:
        incident = before.incident
        if not fit(case, incident) and case.id not in before.own_cases:
            return []
        candidates = [self._cases[key] for key in dict.fromkeys([*before.own_cases, case.id])]
        own = sorted((each for each in candidates if fit(each, incident)), key=lambda each: -fit(each, incident))
        return self._revise(
            before,
            incident=incident.model_copy(update={"as_of": max(incident.as_of, known_at(case))}),
            closed_as=(self._spellings.usual(fold(own[0].cause)) or None) if own else None,
            own_cases=tuple(each.id for each in own),
        )

    def _revise(self, before: Diagnosis, incident: Incident, **news: object) -> list[Message]:
        after = before.model_copy(update={"incident": incident, **news})
        if incident.as_of < before.incident.as_of or after == before:
            return []
        self._latest[incident.id] = after
        return [Revision(diagnosis=after)]
