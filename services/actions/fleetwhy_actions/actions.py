"""The actions stage."""

from collections.abc import Iterable

from fleetwhy_actions.catalogue import Catalogue
from fleetwhy_actions.combining import with_simulation
from fleetwhy_actions.immediate import immediate_actions
from fleetwhy_actions.losses import at_price, doing_nothing, ranked_by
from fleetwhy_actions.options import Options
from fleetwhy_actions.projections import projection
from fleetwhy_actions.record import Record
from fleetwhy_actions.repairs import repair
from fleetwhy_actions.tried import after_failures, failed_tries
from fleetwhy_runtime.shelf import Shelf
from fleetwhy_schemas import wording as w
from fleetwhy_schemas.diagnosis import Diagnosis
from fleetwhy_schemas.expected_loss import repriced
from fleetwhy_schemas.fleet import OUTCOME_CASE, Case
from fleetwhy_schemas.plan import Action, NoAction, Plan
from fleetwhy_schemas.project import Project
from fleetwhy_schemas.simulation import Simulated

_MOST_REPAIRS = 5
_WORTH_LISTING = 0.04
_WORTH_SWITCHING = 0.2
"""The least relief for which a simulation alone puts an action on the list."""


class Actions:
    """Ranks repairs for diagnoses, and learns from cases and simulations.

    Events come in event-time order, each case at the moment it became known. However they are cut into batches, the
    results are the same. A diagnosis that is given again without news gets the same answer.
    """

    def __init__(self, project: Project, packs: bool = True) -> None:
        self.project, self._record, self._catalogue = project, Record(packs), Catalogue(project)
        self._options = Options(self._record, self._catalogue)
        self.answers = Shelf(Plan, packs)
        """By incident: the plan for its latest diagnosis."""
        self._simulated = Shelf(Simulated)

    def follow(self, project: Project) -> None:
        """Go on with a project that differs only in its prices and objectives."""
        self.project = project
        for plan in self.answers.unpacked():
            self._keep(at_price(plan, plan.no_action, project))

    def feed(self, events: Iterable[Diagnosis | Case | Simulated]) -> list[Plan]:
        """One plan for each diagnosis, and for each new simulation or failed rollout of its incident, in order."""
        plans = []
        for event in events:
            match event:
                case Case():
                    plans += self._close(event)
                case Diagnosis():
                    answer = self.answers.get(event.incident.id)
                    plans.append(answer if answer and answer.diagnosis == event else self._keep(self._plan(event)))
                case Simulated(incident=key):
                    if key not in self._simulated or event.serial > self._simulated[key].serial:
                        self._simulated.put(key, event)
                        plans += [self._plan_again(self.answers[key])] if key in self.answers else []
        return plans

    def _close(self, case: Case) -> list[Plan]:
        if not self._record.file(case):
            return []
        self._options.learn(case)
        answer = self.answers.get(case.id.removeprefix(OUTCOME_CASE)) if case.id.startswith(OUTCOME_CASE) else None
        return [self._plan_again(answer)] if answer and failed_tries(answer.diagnosis, self._record.cases) else []

    def _keep(self, plan: Plan) -> Plan:
        incident = plan.diagnosis.incident
        self.answers.put(incident.id, plan, is_done=incident.ended_at is not None)
        return plan

    def _plan_again(self, before: Plan) -> Plan:
        return self._keep(self._plan(before.diagnosis, before.serial + 1))

    def _plan(self, diagnosis: Diagnosis, serial: int = 0) -> Plan:
        record, project = self._record, self.project
        with record.without(diagnosis.own_cases):
            stakes = doing_nothing(diagnosis.incident, project, record.usual_wait)
            repairs, futile = self._repairs(self._options.as_named(diagnosis))
            actions, stakes = repriced(repairs, stakes, project.downtime_cost_per_hour)
            aside = f" Simulated, with little gain: {w.listing(futile)}." if futile else ""
            return Plan(
                diagnosis=diagnosis,
                actions=actions,
                immediate_actions=immediate_actions(diagnosis, self._catalogue, record),
                no_action=stakes,
                method=self._method(actions, stakes) + aside,
                serial=serial,
            )

    def _repairs(self, diagnosis: Diagnosis) -> tuple[list[Action], list[str]]:
        """Likeliest first; and the names of those that nothing proposes and whose simulation shows no gain."""
        incident, simulated = diagnosis.incident, self._simulated.get(diagnosis.incident.id)
        replayed = {each.remedy for each in simulated.simulations} if simulated else set()
        options = sorted(self._options.of(diagnosis, replayed), key=lambda option: (-option.chance, option.name))
        ranked, futile, failures = [], [], failed_tries(diagnosis, self._record.cases)
        for place, option in enumerate(options):
            is_proposed = place < _MOST_REPAIRS and option.chance >= _WORTH_LISTING
            if is_proposed or option.remedy in replayed:
                action = with_simulation(repair(option, diagnosis, self._record), option.remedy, simulated, incident)
                if is_proposed or (action.relief or 0) >= _WORTH_SWITCHING:
                    action = after_failures(action, failures).model_copy(
                        update={"projection": projection(action, incident)}
                    )
                    ranked.append((option.chance if action.confidence is None else action.confidence, action))
                else:
                    futile.append(f"“{action.action}”")
        return [action for _, action in sorted(ranked, key=lambda pair: (pair[1].failed_here, -pair[0]))], futile

    def _method(self, actions: tuple[Action, ...], stakes: NoAction) -> str:
        cases = self._record.sizes.total()
        sources = [w.count(cases, "closed case")] if cases else []
        if not actions:
            return f"Nothing in {' or '.join([*sources, 'the catalogue'])} is likely to fix this."
        sources += ["simulations"] if any(action.simulation for action in actions) else []
        sources += ["the catalogue's assumptions"] if any(action.assumed for action in actions) else []
        return f"{ranked_by(actions, stakes)} The figures come from {w.listing(sources or ['the catalogue'])}."
