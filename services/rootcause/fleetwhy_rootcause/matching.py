"""Which ticket is about which incident."""

from bisect import bisect_left
from collections.abc import Iterable
from datetime import datetime, timedelta

from fleetwhy_schemas.fleet import OUTCOME_CASE, Case
from fleetwhy_schemas.incident import Incident
from fleetwhy_schemas.typed_names import fold

_DAY, _REACH = 86_400, 7
"""A ticket and its incident start at most this many days apart."""
_SLACK = timedelta(hours=2)
"""People write times down roughly, and late."""
_USUAL_LENGTH = timedelta(days=1)
_LEAST_FIT = 0.2
_PART_FIT = 0.25
"""Of a ticket for a few of an incident's devices. It must start near the incident, and yields to a closer fit."""


def is_outcome(case: Case, incident: Incident) -> bool:
    """Whether fleetwhy made the case itself, from the rollouts for this incident."""
    return case.id == OUTCOME_CASE + incident.id


def fit(case: Case, incident: Incident) -> float:
    """From 0 to 1: the overlap of their devices, less the further apart they start. 0 if they are unrelated."""
    if case.verdict:
        return float(case.verdict.incident == incident.id)
    if is_outcome(case, incident):
        return 1
    start, end = incident.started_at, incident.ended_at
    if incident.occurrences:
        # A pattern lasts for weeks, but only a ticket from one of its occurrences is about it.
        start = min(incident.occurrences, key=lambda time: abs(time - case.start))
        end = start + _SLACK
    length = max(case.end - case.start, timedelta(0)) if case.end else _USUAL_LENGTH
    if start - case.start > length + _SLACK or (end and case.start - end > _SLACK):
        return 0
    theirs = set(case.devices)
    if not (common := len(theirs.intersection(incident.devices))):
        return 0
    overlap = common / (len(theirs) + len(incident.devices) - common)
    # A ramp is noticed late, by the monitor or by people, so a start anywhere between onset and page is right.
    page = start if incident.occurrences else incident.opened_at
    gap = max(start - case.start, case.start - page, timedelta(0))
    score = max(overlap, _PART_FIT * (common == len(theirs))) / (1 + gap / (length / 2 + _SLACK))
    return score if score >= _LEAST_FIT else 0


def closing(cases: Iterable[Case], incident: Incident) -> list[Case]:
    """Those that say what the incident was, the weightiest first. Only a person's word closes a pattern."""
    own = [case for case in cases if fit(case, incident) and (case.verdict or not incident.occurrences)]
    return sorted(
        own, key=lambda case: (not case.verdict, not fold(case.cause), is_outcome(case, incident), -fit(case, incident))
    )


class Calendar:
    """Ids by device and time, so that finding a match takes no longer as the fleet and its history grow."""

    def __init__(self) -> None:
        self._by_device: dict[str, list[tuple[float, str]]] = {}

    def add(self, key: str, times: Iterable[datetime], devices: Iterable[str]) -> None:
        entries = sorted({(time.timestamp() // _DAY, key) for time in times})
        for device in devices:
            known = self._by_device.setdefault(device, [])
            for entry in entries:
                if (place := bisect_left(known, entry)) == len(known) or known[place] != entry:
                    known.insert(place, entry)

    def near(self, times: tuple[datetime, ...], devices: Iterable[str]) -> list[str]:
        """Those on any of the devices, earliest first."""
        first, last = (min(times).timestamp() // _DAY - _REACH,), (max(times).timestamp() // _DAY + _REACH + 1,)
        found: set[tuple[float, str]] = set()
        for device in devices:
            if known := self._by_device.get(device):
                found.update(known[bisect_left(known, first) : bisect_left(known, last)])
        return list(dict.fromkeys(key for _, key in sorted(found)))


def starts(incident: Incident) -> tuple[datetime, ...]:
    return incident.occurrences or (incident.started_at, incident.opened_at)
