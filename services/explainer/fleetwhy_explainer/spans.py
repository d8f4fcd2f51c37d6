"""When an incident was present, in Unix seconds."""

from datetime import datetime, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo

from fleetwhy_schemas.incident import Incident
from fleetwhy_schemas.report import IncidentSummary

DAY = timedelta(days=1)
Span = tuple[int, int]


def seconds(time: datetime) -> int:
    return int(time.timestamp())


def spans(incident: Incident | IncidentSummary, zone: ZoneInfo, now: int) -> list[Span]:
    """One span, or one for each known occurrence of a pattern, earliest first."""
    if incident.recurrence is None:
        return [(seconds(incident.started_at), seconds(incident.ended_at) if incident.ended_at else now)]
    occurrences = incident.occurrences or (incident.started_at,)
    return sorted({_slot(time, zone, incident.recurrence.start, incident.recurrence.end) for time in occurrences})


@lru_cache(16384)  # a fleet's pages ask for those of all its patterns
def _slot(time: datetime, zone: ZoneInfo, first: str, last: str) -> Span:
    """The pattern's slot that is nearest to the occurrence, by the plant's wall clock."""
    occurrence, begins, ends = time.astimezone(zone), _time_of_day(first), _time_of_day(last)
    start = occurrence.replace(hour=0, minute=0, second=0, microsecond=0) + begins
    start += DAY * round((occurrence - start) / DAY)
    return seconds(start), seconds(start + ((ends - begins) % DAY or DAY))


def _time_of_day(clock: str) -> timedelta:
    hours, minutes = clock.split(":")
    return timedelta(hours=int(hours), minutes=int(minutes))
