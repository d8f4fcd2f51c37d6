"""Hand-built events of a synthetic four-device fleet."""

from datetime import UTC, datetime, timedelta

import numpy as np

from fleetwhy_explainer import Explainer
from fleetwhy_schemas.batch import Windows
from fleetwhy_schemas.diagnosis import CausalFactor, Diagnosis
from fleetwhy_schemas.fleet import Verdict
from fleetwhy_schemas.incident import Incident, RecentChange, Recurrence, Symptom
from fleetwhy_schemas.plan import Action, NoAction, Plan, Range
from fleetwhy_schemas.project import Project

HOUR = timedelta(hours=1)
FIRST = datetime(2026, 10, 12, tzinfo=UTC)
START = datetime(2026, 10, 20, 7, tzinfo=UTC)
PAGE = START + HOUR
DEVICES = ("cam-1", "cam-2", "cam-3", "cam-4")
PROJECT = Project(name="bottling", timezone="Europe/Berlin", window=HOUR, currency="EUR")
REPAIR = Action(
    action="replace lamp",
    confidence=0.8,
    cost=Range(low=400, expected=630, high=950),
    downtime_minutes=Range(low=11, expected=18, high=28),
    evidence=("It fixed 4 of 5 cases.",),
    cases=("T-1",),
)
SILENCE = {"shape": "silence", "symptoms": (), "changes": ()}
PATTERN = {
    "shape": "pattern",
    "started_at": START - 7 * 24 * HOUR,
    "recurrence": Recurrence(weekdays=("tue",), start="09:00", end="12:00"),
    "occurrences": (START - 7 * 24 * HOUR, START),
}


def symptom(metric="recall", **fields):
    values = {"observed": 0.81, "expected": 0.95, "low": 0.93, "high": 0.97, "shift": -14, "objective": 0.9}
    return Symptom(**{"metric": metric, "worse": True} | values | fields)


def plan(cause="dim lamp", actions=(REPAIR,), cost=None, closed_as=None, confidence=0.86, **fields):
    devices = fields.get("devices", DEVICES[:2])
    change = RecentChange(time=START - HOUR, component="os", old="12.0", new="12.4", devices=devices, healthy_devices=1)
    lux = symptom("lux", observed=610, expected=1000, low=960, high=1040, shift=-19.5, worse=False, objective=None)
    defaults = {
        "id": "a1",
        "as_of": PAGE,
        "opened_at": PAGE,
        "started_at": START,
        "devices": devices,
        "joined_at": dict.fromkeys(devices, PAGE),
        "shared": {"line": "L1"},
        "fleet_size": len(DEVICES),
        "shape": "step",
        "reason": "recall was clearly worse than its normal.",
        "symptoms": (lux, symptom()),
        "changes": (change,),
        "active_hours": 1,
    }
    factors = [
        CausalFactor(cause=cause or "", confidence=confidence, source="cases", evidence=(f"Like 3 cases of {cause}.",))
    ]
    unknown = CausalFactor(cause="unknown", confidence=0.14 if cause else 1, source="unknown")
    diagnosis = Diagnosis(
        incident=Incident(**defaults | fields),
        causal_factors=(*factors, unknown) if cause else (unknown,),
        method="Ranked by likeness to past cases.",
        closed_as=closed_as,
    )
    method = "Ranked by past outcomes." if actions else "There is no past case."
    loss = NoAction(cost_per_hour=cost, cost_so_far=cost)
    return Plan(diagnosis=diagnosis, actions=actions, no_action=loss, method=method)


def with_verdict(plan, time=PAGE):
    verdict = Verdict(incident=plan.diagnosis.incident.id, by="ada", time=time)
    return plan.model_copy(update={"diagnosis": plan.diagnosis.model_copy(update={"verdict": verdict})})


def report(*plans, project=PROJECT, notices=()):
    explainer = Explainer(project)
    explainer.feed(plans)
    return explainer.report(notices)


def windows(devices=DEVICES, columns=("recall", "lux"), hours=240):
    """Healthy but for the first two devices from START on."""
    times = int(FIRST.timestamp()) + 3600 * np.arange(hours)
    values = np.random.default_rng(0).normal([0.95, 1000], [0.01, 20], (hours, len(devices), 2))
    values[times >= START.timestamp(), :2] -= [0.14, 390]
    present = np.ones((hours, len(devices)), bool)
    return Windows(3600, times, tuple(devices), tuple(columns), values.astype(np.float32), present)
