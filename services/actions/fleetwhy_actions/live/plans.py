"""Keeping each incident's plan in step with its diagnosis."""

from fleetwhy_actions.actions import Actions
from fleetwhy_actions.losses import doing_nothing
from fleetwhy_runtime.messages import Message, Revision
from fleetwhy_schemas.diagnosis import Diagnosis
from fleetwhy_schemas.fleet import Case
from fleetwhy_schemas.plan import Plan
from fleetwhy_schemas.project import Project


class Plans:
    """A revised diagnosis keeps its ranking of actions, and gets the cost so far brought up to date."""

    def __init__(self, project: Project) -> None:
        self._project, self._stage = project, Actions(project)
        self._latest: dict[str, Plan] = {}

    def feed(self, message: Message) -> list[Plan]:
        match message:
            case Case() | Diagnosis():
                plans = self._stage.feed([message])
                self._latest |= {plan.diagnosis.incident.id: plan for plan in plans}
                return plans
            case Revision(diagnosis=diagnosis) if diagnosis.incident.id in self._latest:
                news = {"diagnosis": diagnosis, "no_action": doing_nothing(diagnosis.incident, self._project)}
                return [self._latest[diagnosis.incident.id].model_copy(update=news)]
        return []
