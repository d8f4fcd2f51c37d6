"""Storing the plans, from which any later release can explain the incidents again."""

from collections import defaultdict
from collections.abc import Sequence
from typing import ClassVar

from sqlalchemy import Connection, delete, insert, select

from fleetwhy_explainer.live.explanations import Explanations
from fleetwhy_runtime.messages import Message, Topic
from fleetwhy_runtime.store.tables import plans
from fleetwhy_schemas.plan import Plan
from fleetwhy_schemas.project import Project

_INSERT = insert(plans).returning(plans.c.seq)


class ExplainerHandler:
    topic: ClassVar[Topic] = "fleetwhy.plans"

    def __init__(self, project: Project) -> None:
        self._explanations = Explanations(project)

    def handle(self, connection: Connection, messages: Sequence[Message]) -> None:
        by_incident = defaultdict(list)
        for each in messages:
            if isinstance(each, Plan):
                by_incident[each.diagnosis.incident.id].append(each)
        stored = {key: news for key, own in by_incident.items() if (news := _store(connection, key, own))}
        if stored:
            self._explanations.update(connection, stored)


def _store(connection: Connection, key: str, arrived: list[Plan]) -> dict[int, Plan]:
    """Returns the incident's latest plans by their numbers, or nothing if none of those that arrived is news."""
    latest = select(plans.c.seq, plans.c.data).filter_by(incident=key).order_by(plans.c.seq.desc()).limit(2)
    kept = [(seq, Plan.model_validate_json(data)) for seq, data in connection.execute(latest).all()[::-1]]
    has_news = False
    for plan in arrived:
        data, time = plan.model_dump_json(), plan.diagnosis.incident.as_of
        before = kept[-1][1].diagnosis.incident.as_of if kept else None
        if before and (time < before or (time == before and _has_come(connection, key, data))):
            continue
        # An open incident gets new figures with every window. Of a run with one verdict, its two ends will do.
        if len(kept) > 1 and time != before and _verdict(plan) == _verdict(kept[-1][1]) == _verdict(kept[-2][1]):
            connection.execute(delete(plans).filter_by(seq=kept.pop()[0]))
        kept.append((connection.execute(_INSERT, {"incident": key, "data": data}).scalar_one(), plan))
        has_news = True
    return dict(kept) if has_news else {}


def _has_come(connection: Connection, key: str, data: str) -> bool:
    """All plans of the latest time are kept. One that truly comes back has another serial number than before."""
    return connection.scalar(select(plans.c.seq).filter_by(incident=key, data=data).limit(1)) is not None


def _verdict(plan: Plan) -> object:
    return plan.diagnosis.causal_factors, plan.diagnosis.closed_as, plan.diagnosis.verdict, plan.actions
