"""Actions as a service: diagnoses and cases in, plans out."""

from fleetwhy_actions.live.plans import Plans
from fleetwhy_runtime.learner import Learner, Stage
from fleetwhy_schemas.project import Project


class ActionsHandler(Learner):
    topic = "fleetwhy.diagnoses"
    answers_on = "fleetwhy.plans"

    def stage(self, project: Project) -> Stage:
        return Plans(project).feed
