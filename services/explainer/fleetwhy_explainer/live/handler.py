"""Storing the plans, from which any later release can explain the incidents again."""

from collections.abc import Sequence
from typing import ClassVar

from sqlalchemy import Connection, delete, insert, select

from fleetwhy_explainer.live.explanations import Explanations
from fleetwhy_runtime.messages import Message, Topic
from fleetwhy_runtime.store.tables import plans
from fleetwhy_schemas.plan import Plan
from fleetwhy_schemas.project import Project


class ExplainerHandler:
    topic: ClassVar[Topic] = "fleetwhy.plans"

    def __init__(self, project: Project) -> None:
        self._explanations = Explanations(project)

    def handle(self, connection: Connection, messages: Sequence[Message]) -> None:
        new = [each for each in messages if isinstance(each, Plan) and _store(connection, each)]
        if new:
            self._explanations.update(connection, {plan.diagnosis.incident.id: None for plan in new})


def _store(connection: Connection, plan: Plan) -> bool:
    """False for one that is out of date, or has come before."""
    incident, data = plan.diagnosis.incident, plan.model_dump_json()
    own = select(plans).filter_by(incident=incident.id)
    rows = connection.execute(own.order_by(plans.c.seq.desc()).limit(2)).all()
    before = [Plan.model_validate_json(row.data) for row in rows]
    if before and (incident.as_of < before[0].diagnosis.incident.as_of or data in [row.data for row in rows]):
        return False
    # An open incident gets new figures with every window. Of a run with one verdict, the first and the last will do.
    if len(before) == 2 and _verdict(plan) == _verdict(before[0]) == _verdict(before[1]):
        connection.execute(delete(plans).filter_by(seq=rows[0].seq))
    connection.execute(insert(plans).values(incident=incident.id, data=data))
    return True


def _verdict(plan: Plan) -> object:
    return plan.diagnosis.causal_factors, plan.diagnosis.closed_as, plan.diagnosis.verdict, plan.actions
