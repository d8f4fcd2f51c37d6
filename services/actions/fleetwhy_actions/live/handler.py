"""Actions as a service: diagnoses, cases and simulations in, plans out."""

from collections.abc import Sequence

from sqlalchemy import Connection

from fleetwhy_actions.live.plans import Plans
from fleetwhy_runtime.learner import Learner, Stage
from fleetwhy_runtime.messages import Message, Revision
from fleetwhy_runtime.store import simulations
from fleetwhy_schemas.diagnosis import Diagnosis
from fleetwhy_schemas.project import Project
from fleetwhy_schemas.simulation import Simulated


class ActionsHandler(Learner):
    topic = "fleetwhy.diagnoses"
    answers_on = "fleetwhy.plans"

    def stage(self, project: Project) -> Stage:
        return Plans(project)

    def handle(self, connection: Connection, messages: Sequence[Message]) -> None:
        # Revisions are not journalled, so after a restart a simulation's plan would pass for an old one.
        known = (
            simulations.diagnosis_of(connection, each.incident) for each in messages if isinstance(each, Simulated)
        )
        super().handle(connection, [*(Revision(diagnosis=each) for each in known if each), *messages])
        told = (each.diagnosis if isinstance(each, Revision) else each for each in messages)
        for diagnosis in {each.incident.id: each for each in told if isinstance(each, Diagnosis)}.values():
            simulations.follow(connection, diagnosis)
