"""Events built by hand, for the tests of rootcause and actions."""

from datetime import UTC, datetime, timedelta

from fleetwhy_schemas.fleet import Case
from fleetwhy_schemas.incident import Incident, Onset, RecentChange, Symptom
from fleetwhy_schemas.project import Project

METRICS = ("recall", "lag", "light", "blur", "heat", "heap", "ping", "speed")
PROJECT = Project(window=timedelta(minutes=30), metrics={metric: {"role": "none"} for metric in METRICS})
"""Without roles, so that only cases and changes speak."""
DARK, BLURRED, HOT = {"recall": -4, "light": -5}, {"recall": -4, "blur": 5}, {"lag": 4, "heat": 5}
LINE = ("a", "b", "c", "d")


def at(day, hours=0):
    return datetime(2025, 1, 1, tzinfo=UTC) + timedelta(days=day, hours=hours)


def incident(day, shifts, *, age=2, devices=LINE, onsets=None, **fields):
    """Starts on `day`, pages an hour later, and is seen `age` hours after that. Normal is 100 ± 2.

    `onsets` are by metric: the hours after the start, and their error in minutes.
    """
    symptoms = [
        Symptom(metric=m, observed=100 + 2 * s, expected=100, low=96, high=104, shift=s, worse=m in METRICS[:2])
        for m, s in shifts.items()
    ]
    if onsets:
        timed = {m: Onset(time=at(day, hours), error_minutes=error) for m, (hours, error) in onsets.items()}
        symptoms = [symptom.model_copy(update={"onset": timed[symptom.metric]}) for symptom in symptoms]
    usual = {
        "id": f"i{day}",
        "as_of": at(day, 1 + age),
        "opened_at": at(day, 1),
        "started_at": at(day),
        "devices": devices,
        "joined_at": dict.fromkeys(devices, at(day, 1)),
        "shared": {},
        "fleet_size": 40,
        "shape": "step" if shifts else "silence",
        "reason": "Built by hand.",
        "symptoms": symptoms,
        "signature": dict.fromkeys(METRICS, 0.0) | shifts if shifts else {},
        "active_hours": 1 + age,
    }
    return Incident(**usual | fields)


def case(day, cause, *attempts, devices=LINE, **fields):
    usual = {"id": f"T{day}", "start": at(day), "end": at(day, 8)}
    return Case(cause=cause, devices=devices, attempts=attempts, **usual | fields)


def change(day, hours=0, *, component="model", devices=LINE, healthy=0):
    return RecentChange(
        time=at(day, hours), component=component, old="1", new="2", devices=devices, healthy_devices=healthy
    )


def past(*faults):
    """An incident and its ticket for each (cause, shifts), one a day."""
    return [event for day, (cause, shifts) in enumerate(faults) for event in (incident(day, shifts), case(day, cause))]
