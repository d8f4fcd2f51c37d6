"""Keeping the stored explanations in step with the plans, with people's decisions, and with this release."""

import hashlib
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from sqlalchemy import Connection, delete, insert, select

from fleetwhy_explainer import brief, chain, explainer, timeline, words
from fleetwhy_explainer.explainer import Explainer
from fleetwhy_runtime.store.decisions import decisions_of, record
from fleetwhy_runtime.store.explained import explained_by, explained_incident, hold_explained, put_explained
from fleetwhy_runtime.store.fleet import fleet_time
from fleetwhy_runtime.store.tables import plans
from fleetwhy_schemas import diagnosis, incident, plan, report, wording
from fleetwhy_schemas.decision import Decision
from fleetwhy_schemas.plan import Plan
from fleetwhy_schemas.project import Project
from fleetwhy_schemas.report import ExplainedIncident

_SETTINGS = {"timezone", "currency", "window"}
"""All that an explanation takes from the project. The objectives reach it through the plans."""


class Explanations:
    """Drop it if a transaction fails."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._fingerprint = ""
        self._open: dict[str, tuple[Explainer, int]] = {}
        """By incident: what has been fed its plans, and the number of the last. An open one gets one each window."""

    def update(self, connection: Connection, incidents: Mapping[str, Mapping[int, Plan]] = {}) -> None:
        """Explain these again; or all, if other code or other settings wrote what is stored.

        With each come those of its stored plans that are at hand, by their numbers.
        """
        if (time := fleet_time(connection)) is None:
            return
        project = time.fill_in(self._project)
        fingerprint = _code() + project.model_dump_json(include=_SETTINGS)
        if fingerprint != self._fingerprint:
            self._fingerprint, self._open = fingerprint, {}
        hold_explained(connection)
        if connection.scalar(select(explained_by)) != fingerprint:
            connection.execute(delete(explained_by))
            connection.execute(insert(explained_by).values(fingerprint=fingerprint))
            incidents = {key: {} for key in connection.scalars(select(plans.c.incident).distinct())}
        for key, at_hand in incidents.items():
            explained = _decided(connection, self._explain(connection, project, key, at_hand))
            put_explained(connection, _unless_spread(connection, explained) if explained.false_alarm else explained)

    def _explain(
        self, connection: Connection, project: Project, key: str, at_hand: Mapping[int, Plan]
    ) -> ExplainedIncident:
        stage, seen = self._open.pop(key) if key in self._open else (Explainer(project), 0)
        unseen = select(plans).filter_by(incident=key).where(plans.c.seq > seen).order_by(plans.c.seq)
        for row in connection.execute(unseen):
            stage.feed([at_hand.get(row.seq) or Plan.model_validate_json(row.data)])
            seen = row.seq
        [explained] = stage.report().incidents
        if explained.ended_at is None:
            self._open[key] = stage, seen
        return explained


def decide(connection: Connection, explained: ExplainedIncident, decision: Decision) -> ExplainedIncident:
    """Record a decision on an incident that was read after `hold_explained`, and return it as it then stands."""
    record(connection, decision)
    put_explained(connection, explained := _decided(connection, explained))
    return explained


def _unless_spread(connection: Connection, dismissed: ExplainedIncident) -> ExplainedIncident:
    """Whoever called it a false alarm had not seen the devices that have joined since."""
    before = explained_incident(connection, dismissed.id) or dismissed
    if not (new := sorted(set(dismissed.devices) - set(before.devices))):
        return dismissed
    text = f"No longer counts as a false alarm, because it has spread to {words.listing(new)}."
    record(connection, Decision(incident=dismissed.id, time=dismissed.as_of, kind="reinstated", by="", text=text))
    return _decided(connection, dismissed)


def _decided(connection: Connection, explained: ExplainedIncident) -> ExplainedIncident:
    decisions = decisions_of(connection, explained.id)
    marks = [each.kind for each in decisions if each.kind in ("false_alarm", "reinstated")]
    acknowledged_by = next((each.by for each in decisions if each.kind == "acknowledged"), None)
    return explained.model_copy(
        update={"acknowledged_by": acknowledged_by, "false_alarm": marks[-1:] == ["false_alarm"]}
    )


@cache
def _code() -> str:
    """Of the modules that shape or word an explanation."""
    modules = (brief, chain, explainer, timeline, words, diagnosis, incident, plan, report, wording)
    return hashlib.sha256(b"".join(Path(str(module.__file__)).read_bytes() for module in modules)).hexdigest()
