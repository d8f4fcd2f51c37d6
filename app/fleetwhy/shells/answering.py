"""Rootcause, actions and the explainer, for incidents that are all known beforehand."""

from collections.abc import Iterable
from datetime import timedelta

from fleetwhy_actions.live.plans import Plans
from fleetwhy_explainer import Explainer
from fleetwhy_rootcause.live.diagnoses import Diagnoses
from fleetwhy_runtime.messages import Message, Revision
from fleetwhy_runtime.ordering import in_order
from fleetwhy_schemas.diagnosis import Diagnosis
from fleetwhy_schemas.fleet import Case
from fleetwhy_schemas.incident import Incident
from fleetwhy_schemas.project import Project


def answer(project: Project, incidents: Iterable[Incident], cases: Iterable[Case]) -> Explainer:
    """A report shows each incident's first and last diagnosis. The others are ranked, but get no words or actions."""
    plans, explainer = Plans(project, packs=False), Explainer(project)
    # One stage after the other is quicker than by turns, since each stays in the processor's caches.
    for message in _diagnosed(project, list(in_order(incidents, cases))):
        diagnosis = message.diagnosis if isinstance(message, Revision) else message
        if isinstance(diagnosis, Diagnosis) and diagnosis.is_bare:
            explainer.note(diagnosis)
        else:
            explainer.feed(plans.feed(message))
    return explainer


def _diagnosed(project: Project, events: list[Incident | Case]) -> list[Message]:
    assert project.window
    diagnoses, shown = Diagnoses(project, packs=False), _shown(events, project.window)
    return [message for place, event in enumerate(events) for message in diagnoses.feed(event, tell=place in shown)]


def _shown(events: list[Incident | Case], window: timedelta) -> set[int]:
    """The places of each incident's first diagnosis and its last. A repeat only gets the answer that stands."""
    first: dict[str, int] = {}
    last: dict[str, int] = {}
    for place, event in enumerate(events):
        if isinstance(event, Incident) and (event.id not in last or event != events[last[event.id]]):
            last[event.id] = place
            if event.id not in first or event.is_early(window):
                first[event.id] = place
    return {*first.values(), *last.values()}
