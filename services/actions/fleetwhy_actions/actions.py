"""The actions stage."""

from collections.abc import Iterable
from datetime import timedelta

from fleetwhy_actions.losses import by_expected_loss, doing_nothing
from fleetwhy_actions.record import Record
from fleetwhy_actions.repairs import from_cases, with_undoing
from fleetwhy_schemas import wording as w
from fleetwhy_schemas.diagnosis import Diagnosis
from fleetwhy_schemas.fleet import Case
from fleetwhy_schemas.plan import Plan
from fleetwhy_schemas.project import Project


class Actions:
    """Ranks repairs for diagnoses, and learns from cases.

    Events come in event-time order, each case at the moment it became known. However they are cut into batches, the
    results are the same. A redelivered diagnosis gets the answer that it got before.
    """

    def __init__(self, project: Project) -> None:
        self._project = project
        self._record = Record()
        self._cases: dict[str, Case] = {}
        self._answers: dict[tuple[str, float], list[Plan]] = {}

    def feed(self, events: Iterable[Diagnosis | Case]) -> list[Plan]:
        """One plan for each diagnosis, in order."""
        plans = []
        for event in events:
            if isinstance(event, Case):
                self._close(event)
                continue
            answers = self._answers.setdefault((event.incident.id, event.incident.as_of.timestamp()), [])
            answer = next((answer for answer in answers if answer.diagnosis == event), None)
            if answer is None:
                answers.append(answer := self._answer(event))
            plans.append(answer)
        return plans

    def _close(self, case: Case) -> None:
        """A case with a known id corrects the earlier one."""
        earlier = self._cases.get(case.id)
        if earlier == case:
            return
        if earlier:
            self._record.count(earlier, -1)
        self._cases[case.id] = case
        self._record.count(case, 1)

    def _answer(self, diagnosis: Diagnosis) -> Plan:
        own = [self._cases[key] for key in diagnosis.own_cases if key in self._cases]
        for case in own:
            self._record.count(case, -1)
        plan = self._plan(diagnosis)
        for case in own:
            self._record.count(case, 1)
        return plan

    def _plan(self, diagnosis: Diagnosis) -> Plan:
        record, incident = self._record, diagnosis.incident
        repairs = from_cases(diagnosis, record)
        priced = by_expected_loss(repairs, incident, self._project, record.usual_hours)
        return Plan(
            diagnosis=diagnosis,
            actions=tuple(with_undoing(priced or repairs, diagnosis)),
            no_action=doing_nothing(incident, self._project),
            method=self._method(any(repair.confidence is not None for repair in repairs), bool(repairs), bool(priced)),
        )

    def _method(self, has_outcomes: bool, has_repairs: bool, is_priced: bool) -> str:
        cases, hours = self._record.sizes.total(), self._record.usual_hours
        history = w.count(cases, "closed case")
        if not cases:
            return "No closed case names an action yet, so there is no history to give a chance, cost or downtime."
        if not has_repairs:
            return f"Nothing that was tried in {history} is likely to fix this."
        if not has_outcomes:
            return f"Ranked by how often each was tried on the likely causes, in {history}; no outcome is on record."
        if is_priced and hours:
            return (
                f"Ranked by expected loss, from {history}: what a try costs, plus the chance that it fails times the "
                f"cost of {w.duration(timedelta(hours=hours))} more of the incident (a usual case) and further tries."
            )
        return f"Ranked by the chance of a fix over all causal factors, from {history}; not all costs are known."
