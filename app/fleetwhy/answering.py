"""Rootcause, actions and the explainer, for incidents that are all known beforehand."""

from collections import deque
from collections.abc import Iterable, Iterator
from datetime import timedelta

from fleetwhy_actions.live.plans import Plans
from fleetwhy_explainer import Explainer
from fleetwhy_rootcause.live.diagnoses import Diagnoses
from fleetwhy_runtime.messages import Revision
from fleetwhy_runtime.ordering import in_order
from fleetwhy_schemas.diagnosis import Diagnosis
from fleetwhy_schemas.fleet import Case
from fleetwhy_schemas.incident import SETTLE_WINDOWS, Incident
from fleetwhy_schemas.project import Project


def answer(project: Project, incidents: Iterable[Incident], cases: Iterable[Case]) -> Explainer:
    """A report shows each incident's first and last diagnosis. The others are ranked, but get no words or actions."""
    assert project.window
    diagnoses, plans, explainer = Diagnoses(project, packs=False), Plans(project, packs=False), Explainer(project)
    for event, is_shown in _shown(deque(in_order(incidents, cases)), SETTLE_WINDOWS * project.window):
        for message in diagnoses.feed(event, tell=is_shown):
            diagnosis = message.diagnosis if isinstance(message, Revision) else message
            if isinstance(diagnosis, Diagnosis) and diagnosis.is_bare:
                explainer.note(diagnosis)
            else:
                explainer.feed(plans.feed(message))
    return explainer


def _shown(events: deque[Incident | Case], settling: timedelta) -> Iterator[tuple[Incident | Case, bool]]:
    """Each event, and whether it is its incident's first diagnosis or its last. The queue lets go of them."""
    first: dict[str, int] = {}
    last: dict[str, int] = {}
    for place, event in enumerate(events):
        if isinstance(event, Incident):
            last[event.id] = place
            if event.id not in first or event.as_of <= event.opened_at + settling:
                first[event.id] = place
    shown = {*first.values(), *last.values()}
    for place in range(len(events)):
        yield events.popleft(), place in shown
