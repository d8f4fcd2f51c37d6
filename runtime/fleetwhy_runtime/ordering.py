"""Incidents and cases as one stream in event time, so that no diagnosis sees a ticket from its future."""

from collections import deque
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta

from fleetwhy_schemas.fleet import Case
from fleetwhy_schemas.incident import Incident


def known_at(case: Case) -> datetime:
    """A ticket without an end is taken to have been written up within a day."""
    return case.end or case.start + timedelta(days=1)


def in_order(incidents: Iterable[Incident], cases: Iterable[Case]) -> Iterator[Incident | Case]:
    """The incidents are in order already. A case comes before an incident of the same moment."""
    waiting = deque(sorted(cases, key=lambda case: (known_at(case), case.start, case.id)))
    for incident in incidents:
        while waiting and known_at(waiting[0]) <= incident.as_of:
            yield waiting.popleft()
        yield incident
    yield from waiting
