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
    """False for one that is out of date, or has come before. One that comes back has another serial number."""
    incident, data = plan.diagnosis.incident, plan.model_dump_json()
    latest = select(plans).filter_by(incident=incident.id).order_by(plans.c.seq.desc()).limit(2)
    rows = connection.execute(latest).all()
    before = [Plan.model_validate_json(row.data) for row in rows]
    time = before[0].diagnosis.incident.as_of if before else None
    if time and incident.as_of < time:
        return False
    if incident.as_of == time:
        if connection.scalar(select(plans.c.seq).filter_by(incident=incident.id, data=data).limit(1)):
            return False
    # An open incident gets new figures with every window. Of a run with one verdict, the first and the last will do.
    elif len(before) == 2 and _verdict(plan) == _verdict(before[0]) == _verdict(before[1]):
        connection.execute(delete(plans).filter_by(seq=rows[0].seq))
    connection.execute(insert(plans).values(incident=incident.id, data=data))
    return True


def _verdict(plan: Plan) -> object:
    return plan.diagnosis.causal_factors, plan.diagnosis.closed_as, plan.diagnosis.verdict, plan.actions
