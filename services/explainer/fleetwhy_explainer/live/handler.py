"""Storing the plans, from which any later release can write the report again."""

from collections.abc import Sequence
from typing import ClassVar

from sqlalchemy import Connection, delete, insert, select

from fleetwhy_runtime.messages import Message, Topic
from fleetwhy_runtime.store.tables import plans
from fleetwhy_schemas.plan import Plan


class ExplainerHandler:
    topic: ClassVar[Topic] = "fleetwhy.plans"

    def handle(self, connection: Connection, messages: Sequence[Message]) -> None:
        for message in messages:
            if isinstance(message, Plan):
                _store(connection, message)


def _store(connection: Connection, plan: Plan) -> None:
    incident, data = plan.diagnosis.incident, plan.model_dump_json()
    own = select(plans).filter_by(incident=incident.id)
    rows = connection.execute(own.order_by(plans.c.seq.desc()).limit(2)).all()
    before = [Plan.model_validate_json(row.data) for row in rows]
    if before and (incident.as_of < before[0].diagnosis.incident.as_of or data in [row.data for row in rows]):
        return
    # An open incident gets new figures with every window. Of a run with one verdict, the first and the last will do.
    if len(before) == 2 and _verdict(plan) == _verdict(before[0]) == _verdict(before[1]):
        connection.execute(delete(plans).filter_by(seq=rows[0].seq))
    connection.execute(insert(plans).values(incident=incident.id, data=data))


def _verdict(plan: Plan) -> object:
    return plan.diagnosis.causal_factors, plan.diagnosis.closed_as, plan.diagnosis.verdict, plan.actions
