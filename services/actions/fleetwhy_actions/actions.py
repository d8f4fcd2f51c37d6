"""The actions stage."""

from collections.abc import Iterable

from fleetwhy_actions.catalogue import Catalogue
from fleetwhy_actions.combining import with_simulation
from fleetwhy_actions.immediate import immediate_actions
from fleetwhy_actions.losses import doing_nothing, ranked_by
from fleetwhy_actions.options import Options
from fleetwhy_actions.projections import projection
from fleetwhy_actions.record import Record
from fleetwhy_actions.repairs import repair
from fleetwhy_actions.tried import after_failures, failed_tries
from fleetwhy_schemas import wording as w
from fleetwhy_schemas.diagnosis import Diagnosis
from fleetwhy_schemas.fleet import OUTCOME_CASE, Case
from fleetwhy_schemas.plan import Action, NoAction, Plan, repriced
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

    def __init__(self, project: Project) -> None:
        self._project, self._record, self._catalogue = project, Record(), Catalogue(project)
        self._options = Options(self._record, self._catalogue)
        self._cases: dict[str, Case] = {}
        self._answers: dict[str, Plan] = {}
        """By incident: that to its latest diagnosis."""
        self._simulated: dict[str, Simulated] = {}

    def feed(self, events: Iterable[Diagnosis | Case | Simulated]) -> list[Plan]:
        """One plan for each diagnosis, and for each new simulation or failed rollout of its incident, in order."""
        plans = []
        for event in events:
            match event:
                case Case():
                    plans += self._close(event)
                case Diagnosis():
                    plans.append(self._answer(event))
                case Simulated(incident=key):
                    if key not in self._simulated or event.serial > self._simulated[key].serial:
                        self._simulated[key] = event
                        plans += [self._plan(self._answers[key].diagnosis)] if key in self._answers else []
        return plans

    def _close(self, case: Case) -> list[Plan]:
        """A case with a known id corrects the earlier one."""
        earlier = self._cases.get(case.id)
        if earlier == case:
            return []
        if earlier:
            self._record.count(earlier, -1)
        self._cases[case.id] = case
        self._record.count(case, 1)
        self._options.learn(case)
        answer = self._answers.get(case.id.removeprefix(OUTCOME_CASE)) if case.id.startswith(OUTCOME_CASE) else None
        return [self._plan(answer.diagnosis)] if answer and failed_tries(answer.diagnosis, self._cases) else []

    def _answer(self, diagnosis: Diagnosis) -> Plan:
        answer = self._answers.get(diagnosis.incident.id)
        if answer is None or answer.diagnosis != diagnosis:
            answer = self._answers[diagnosis.incident.id] = self._plan(diagnosis)
        return answer

    def _plan(self, diagnosis: Diagnosis) -> Plan:
        record, project = self._record, self._project
        own = [self._cases[key] for key in diagnosis.own_cases if key in self._cases]
        for case in own:
            record.count(case, -1)
        stakes = doing_nothing(diagnosis.incident, project, record.usual_wait)
        repairs, futile = self._repairs(diagnosis)
        actions, stakes = repriced(repairs, stakes, project.downtime_cost_per_hour)
        plan = Plan(
            diagnosis=diagnosis,
            actions=actions,
            immediate_actions=immediate_actions(diagnosis, self._catalogue, record),
            no_action=stakes,
            method=self._method(actions, stakes)
            + (f" Simulated, with little gain: {w.listing(futile)}." if futile else ""),
        )
        for case in own:
            record.count(case, 1)
        return plan

    def _repairs(self, diagnosis: Diagnosis) -> tuple[list[Action], list[str]]:
        """Likeliest first; and the names of those that nothing proposes and whose simulation shows no gain."""
        incident, simulated = diagnosis.incident, self._simulated.get(diagnosis.incident.id)
        replayed = {each.remedy for each in simulated.simulations} if simulated else set()
        options = sorted(self._options.of(diagnosis, replayed), key=lambda option: (-option.chance, option.name))
        ranked, futile, failures = [], [], failed_tries(diagnosis, self._cases)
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
