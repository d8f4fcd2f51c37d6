"""When parts were made under an incident."""

from datetime import datetime, time, timedelta
from zoneinfo import ZoneInfo

from fleetwhy_explainer.spans import DAY, spans
from fleetwhy_schemas.base import Event, Time, utc
from fleetwhy_schemas.incident import WEEKDAYS
from fleetwhy_schemas.report import IncidentSummary


class Span(Event):
    start: Time
    end: Time | None
    """Null while it lasts."""


def at_risk(incident: IncidentSummary, zone: ZoneInfo, start: datetime | None, end: datetime) -> list[Span]:
    """The incident's own span; or each slot of a pattern that touches the time from `start` to `end`."""
    if incident.false_alarm:
        return []
    if (recurrence := incident.recurrence) is None:
        return [Span(start=incident.started_at, end=incident.ended_at)]
    start, end = max(start or incident.started_at, incident.started_at), min(end, incident.ended_at or end)
    first = start.astimezone(zone).date() - DAY  # a slot can cross midnight
    days = (first + timedelta(days=n) for n in range((end - start).days + 3))
    begins = time.fromisoformat(recurrence.start)
    due = [datetime.combine(day, begins, zone) for day in days if WEEKDAYS[day.weekday()] in recurrence.weekdays]
    slots = spans(incident.model_copy(update={"occurrences": due}), zone, 0) if due else []
    return [Span(start=utc(a), end=utc(b)) for a, b in slots if utc(b) > start and utc(a) < end]
