"""Keeping each incident's diagnosis up to date between the monitor's events, and after the last."""

from fleetwhy_rootcause.matching import closing
from fleetwhy_rootcause.rootcause import Rootcause
from fleetwhy_runtime.messages import Figures, Message, Revision
from fleetwhy_runtime.ordering import known_at
from fleetwhy_schemas.diagnosis import Diagnosis
from fleetwhy_schemas.fleet import Case
from fleetwhy_schemas.incident import Incident
from fleetwhy_schemas.project import Project

_NEWS = 0.02
"""The least move in a confidence for which a new case replaces a ranking."""


class Diagnoses:
    """Ranking teaches the stage, so figures rank nothing: however many there are, no other result changes."""

    def __init__(self, project: Project) -> None:
        self._stage = Rootcause(project)
        self._history = self._stage.history
        self._latest: dict[str, Diagnosis] = {}
        self._open: dict[str, None] = {}
        self._passed_on: dict[str, Case] = {}

    def feed(self, message: Message) -> list[Message]:
        """What actions needs to hear."""
        match message:
            case Incident():
                [diagnosis] = self._stage.feed([message])
                self._latest[message.id] = diagnosis
                self._open[message.id] = None
                if message.ended_at:
                    del self._open[message.id]
                return [*self._cases(), diagnosis]
            case Figures(incident=incident) if incident.id in self._latest:
                before = self._latest[incident.id]
                # Causal factors point into the changes.
                return self._revise(before, incident=incident.model_copy(update={"changes": before.incident.changes}))
            case Case():
                self._stage.feed([message])
                closed = [each for key in self._history.incidents_near(message) for each in self._close(key, message)]
                ranked = [each for key in self._open for each in self._rank_again(key, message)]
                return [*self._cases(), *closed, *ranked]
        return []

    def _cases(self) -> list[Message]:
        """New cases, and tickets whose cause has been corrected, so that their repairs count under the right one."""
        news = {case.id: case for case in self._history.refiled() if self._passed_on.get(case.id) != case}
        self._passed_on |= news
        return list(news.values())

    def _close(self, key: str, case: Case) -> list[Message]:
        before = self._latest[key]
        if not closing([case], before.incident) and case.id not in before.own_cases:
            return []
        cases = [self._history.cases[key] for key in dict.fromkeys([*before.own_cases, case.id])]
        return self._revise(
            before, _at(before.incident, case), **self._history.closure(closing(cases, before.incident))
        )

    def _rank_again(self, key: str, case: Case) -> list[Message]:
        """Only where the case can matter, so that an import of old tickets stays quick."""
        before, reported = self._latest[key], self._history.latest(key).incident
        if closing([case], reported):
            return []
        cited = any(case.id in factor.cases for factor in before.causal_factors)
        compared = self._history.snapshots_of(case.id)
        if not (cited or case.verdict or (compared and self._history.resembles(key, case.cause))):
            return []
        after = self._stage.rank_again(key)
        if not _differs(before, after):
            return []
        news = {"incident": _at(before.incident, case), "serial": before.serial + 1}
        self._latest[key] = after.model_copy(update=news)
        return [self._latest[key]]

    def _revise(self, before: Diagnosis, incident: Incident, **news: object) -> list[Message]:
        after = before.model_copy(update={"incident": incident, **news})
        if incident.as_of < before.incident.as_of or after == before:
            return []
        self._latest[incident.id] = after
        return [Revision(diagnosis=after)]


def _at(incident: Incident, case: Case) -> Incident:
    return incident.model_copy(update={"as_of": max(incident.as_of, known_at(case))})


def _differs(before: Diagnosis, after: Diagnosis) -> bool:
    old, new = ({factor.cause: factor.confidence for factor in each.causal_factors} for each in (before, after))
    moves = (abs(old.get(cause, 0) - new.get(cause, 0)) for cause in old | new)
    return next(iter(old)) != next(iter(new)) or max(moves) >= _NEWS
