"""Keeping each incident's plan in step with its diagnosis."""

from fleetwhy_actions.actions import Actions
from fleetwhy_actions.losses import revised
from fleetwhy_runtime.messages import Message, Revision
from fleetwhy_runtime.shelf import Shelf
from fleetwhy_schemas.diagnosis import Diagnosis
from fleetwhy_schemas.fleet import Case
from fleetwhy_schemas.plan import Plan
from fleetwhy_schemas.project import Project
from fleetwhy_schemas.simulation import Simulated


class Plans:
    """Revisions teach the stage nothing: however many there are, no other result changes."""

    def __init__(self, project: Project, packs: bool = True) -> None:
        self._stage, self._revisions = Actions(project, packs), Shelf(Diagnosis, packs)

    def follow(self, project: Project) -> None:
        self._stage.follow(project)

    def feed(self, message: Message) -> list[Plan]:
        match message:
            case Revision(diagnosis=diagnosis) if (key := diagnosis.incident.id) in self._stage.answers:
                self._revisions.put(key, diagnosis, is_done=diagnosis.incident.ended_at is not None)
                return [revised(self._stage.answers[key], diagnosis, self._stage.project)]
            case Diagnosis():
                self._revisions.discard(message.incident.id)
                return self._stage.feed([message])
            case Case() | Simulated():
                return list(map(self._standing, self._stage.feed([message])))
        return []

    def _standing(self, plan: Plan) -> Plan:
        revision = self._revisions.get(plan.diagnosis.incident.id)
        return revised(plan, revision, self._stage.project) if revision else plan
