"""Keeping each incident's diagnosis up to date between the monitor's events, and after the last."""

from fleetwhy_rootcause.matching import closing
from fleetwhy_rootcause.rootcause import Rootcause
from fleetwhy_rootcause.telling.outlook import daily_cost
from fleetwhy_runtime.messages import Figures, Message, Revision
from fleetwhy_runtime.ordering import known_at
from fleetwhy_runtime.prices import cost_per_hour
from fleetwhy_schemas.diagnosis import Diagnosis
from fleetwhy_schemas.fleet import Case
from fleetwhy_schemas.incident import Incident
from fleetwhy_schemas.project import Project

_NEWS = 0.02
"""The least move in a confidence for which a new case replaces a ranking."""
_SETTLED_CASES = 12
"""One more case in a profile of this many moves a confidence by about that much at most."""
_SETTLED_CONFIDENCE = 0.9


class Diagnoses:
    """Ranking teaches the stage, so figures rank nothing: however many there are, no other result changes."""

    def __init__(self, project: Project, packs: bool = True) -> None:
        self._stage = Rootcause(project, packs)
        self._history, self._latest = self._stage.history, self._stage.answers
        self._passed_on: dict[str, Case] = {}

    def follow(self, project: Project) -> None:
        """Go on with a project that differs only in its prices and objectives."""
        stage, before = self._stage, self._stage.project
        stage.project = project
        for key, seen in stage.open.items():
            # Only silence is priced here, and that does not grow.
            if (rate := cost_per_hour(seen.incident, project)) != cost_per_hour(seen.incident, before):
                cost = {"no_action_cost": daily_cost(rate, 1)}
                factors = tuple(factor.model_copy(update=cost) for factor in self._latest[key].causal_factors)
                stage.keep(self._latest[key].model_copy(update={"causal_factors": factors}))

    def feed(self, message: Message, tell: bool = True) -> list[Message]:
        """What actions needs to hear. Without `tell`, an incident's diagnoses are bare until its next event."""
        match message:
            case Incident():
                diagnosis = self._stage.answer(message, tell)
                return [*self._cases(), diagnosis]
            case Figures(incident=incident) if incident.id in self._latest:
                before = self._latest[incident.id]
                # Causal factors point into the changes.
                incident = incident.model_copy(update={"changes": before.incident.changes})
                return [*self._revise(before, before.model_copy(update={"incident": incident}))]
            case Case():
                return self._close(message)
        return []

    def _cases(self) -> list[Message]:
        """New cases, and tickets whose cause has been corrected, so that their repairs count under the right one."""
        news = {case.id: case for case in self._history.refiled() if self._passed_on.get(case.id) != case}
        self._passed_on |= news
        return list(news.values())

    def _close(self, case: Case) -> list[Message]:
        history = self._history
        overturns = case.verdict or history.past_of(case.id)
        history.close(case)
        closed = [each for key in history.incidents_near(case) for each in self._close_incident(key, case)]
        keys = list(self._stage.open) if overturns else self._borne_on(case)
        ranked = [each for key in keys for each in self._rank_again(key, case)]
        return [*self._cases(), *closed, *ranked]

    def _close_incident(self, key: str, case: Case) -> list[Message]:
        before = self._latest[key]
        if not closing([case], before.incident) and case.id not in before.own_cases:
            return []
        cases = [self._history.cases[key] for key in dict.fromkeys([*before.own_cases, case.id])]
        own = closing(cases, before.incident)
        after = before.model_copy(update={"incident": _at(before.incident, case), **self._history.closure(own)})
        # A person's word changes the repairs, which a revision leaves as they are.
        is_named = after.verdict != before.verdict
        return [each.diagnosis if is_named else each for each in self._revise(before, after, step=1)]

    def _borne_on(self, case: Case) -> list[str]:
        """The open incidents for which a new ticket can matter, so that an import of old tickets stays quick."""
        history, found = self._history, []
        for key, seen in self._stage.open.items() if history.past_of(case.id) else ():
            library = history.library(seen.incident)
            home = library.homes[case.id]
            # A ticket that looks unlike the many others of its cause is mostly misfiled, and unsettles nothing.
            may_matter = history.sizes[home.cause] <= _SETTLED_CASES or not _is_settled(self._latest[key])
            is_weighty = (len(home.cases) <= _SETTLED_CASES and may_matter) or history.has_matched(key, case.id)
            if is_weighty and (library.match(seen.features, home.cause).total() > 0).any():
                found.append(key)
        return found

    def _rank_again(self, key: str, case: Case) -> list[Message]:
        before, seen = self._latest[key], self._stage.open[key]
        if closing([case], seen.incident):
            return []
        after = self._stage.diagnose(seen, tell=not before.is_bare)
        if not _differs(before, after):
            return []
        news = {"incident": _at(before.incident, case), "serial": before.serial + 1}
        return [self._stage.keep(after.model_copy(update=news))]

    def _revise(self, before: Diagnosis, after: Diagnosis, step: int = 0) -> list[Revision]:
        if after.incident.as_of < before.incident.as_of or after == before:
            return []
        return [Revision(diagnosis=self._stage.keep(after.model_copy(update={"serial": before.serial + step})))]


def _at(incident: Incident, case: Case) -> Incident:
    return incident.model_copy(update={"as_of": max(incident.as_of, known_at(case))})


def _is_settled(diagnosis: Diagnosis) -> bool:
    best = diagnosis.causal_factors[0]
    return best.source == "cases" and best.confidence >= _SETTLED_CONFIDENCE


def _differs(before: Diagnosis, after: Diagnosis) -> bool:
    old, new = ({factor.cause: factor.confidence for factor in each.causal_factors} for each in (before, after))
    moves = (abs(old.get(cause, 0) - new.get(cause, 0)) for cause in old | new)
    return next(iter(old)) != next(iter(new)) or max(moves) >= _NEWS
