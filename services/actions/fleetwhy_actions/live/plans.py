"""Keeping each incident's plan in step with its diagnosis."""

from fleetwhy_actions.actions import Actions
from fleetwhy_actions.losses import revised
from fleetwhy_runtime.messages import Message, Revision
from fleetwhy_schemas.diagnosis import Diagnosis
from fleetwhy_schemas.fleet import Case
from fleetwhy_schemas.plan import Plan
from fleetwhy_schemas.project import Project
from fleetwhy_schemas.simulation import Simulated


class Plans:
    """Revisions teach the stage nothing: however many there are, no other result changes."""

    def __init__(self, project: Project) -> None:
        self._project, self._stage = project, Actions(project)
        self._ranked: dict[str, Plan] = {}
        self._revisions: dict[str, Diagnosis] = {}

    def feed(self, message: Message) -> list[Plan]:
        match message:
            case Revision(diagnosis=diagnosis) if diagnosis.incident.id in self._ranked:
                self._revisions[diagnosis.incident.id] = diagnosis
                return [self._standing(diagnosis.incident.id)]
            case Case() | Diagnosis() | Simulated():
                if isinstance(message, Diagnosis):
                    self._revisions.pop(message.incident.id, None)
                plans = {plan.diagnosis.incident.id: plan for plan in self._stage.feed([message])}
                self._ranked |= plans
                return list(map(self._standing, plans))
        return []

    def _standing(self, key: str) -> Plan:
        plan, revision = self._ranked[key], self._revisions.get(key)
        return revised(plan, revision, self._project) if revision else plan
