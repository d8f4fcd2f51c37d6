"""From figures by metric to symptoms, and the sentence that says why an incident paged."""

import math
from collections.abc import Mapping
from typing import Any, Literal

import numpy as np

from fleetwhy_monitor.alarms.scan import AlarmKind
from fleetwhy_monitor.arrays import Floats, Mask
from fleetwhy_monitor.watchlist import Watchlist
from fleetwhy_schemas.batch import Metric
from fleetwhy_schemas.incident import Symptom
from fleetwhy_schemas.wording import count, number

_WHY: dict[AlarmKind, str] = {
    "clear": "Noise does not reach that far.",
    "faint": "That alone could be noise, but other metrics took a clear step with it.",
    "burst": "Several metrics moved at once, far beyond their usual peaks.",
    "record": "One metric has stayed far beyond anything in its last two weeks.",
    "objective": "It has stayed beyond the objective.",
    "collapse": "That is over twice as far off as in the incident that was already open there.",
}


def symptoms(
    watchlist: Watchlist, figures: Floats, shown: Mask, devices: int, more: Mapping[int, dict[str, Any]] | None = None
) -> tuple[Symptom, ...]:
    """By their effect on the objectives: cost, then priority, then shift.

    `figures` are what was observed, what was expected and the spread, each by metric. `more` has further fields.
    """
    shifts = (figures[0] - figures[1]) / figures[2]
    worse, found = (watchlist.harm(shifts) > 0).tolist(), []
    for at in (shown & ~np.isnan(shifts)).nonzero()[0].tolist():
        metric = watchlist.metrics[at]
        symptom = _symptom(metric, figures[:, at].tolist(), worse[at], devices, (more or {}).get(at, {}))
        rank = not symptom.worse, -(symptom.cost_per_hour or 0), metric.priority or math.inf, -abs(shifts.item(at)), at
        found.append((rank, symptom))
    return tuple(symptom for _, symptom in sorted(found))


def signature(watchlist: Watchlist, shifts: Floats) -> dict[str, float]:
    named = zip(watchlist.names, shifts.astype(np.float64).round(2).tolist(), strict=True)
    return {name: shift for name, shift in named if not math.isnan(shift)}


def figure(value: float) -> float:
    return float(f"{value:.6g}")


def reason(found: tuple[Symptom, ...], kind: AlarmKind, windows: int, devices: int) -> str:
    if not found or not (lead := found[0]).worse:
        return _WHY[kind]
    span = f"{count(windows, 'window')} on {count(devices, 'device')}"
    against = f"its normal is {number(lead.expected)} ({number(lead.low)} to {number(lead.high)})"
    if lead.against != "normal":
        against = f"its {lead.against} is {number(lead.expected)}"
    return f"{lead.metric} averaged {number(lead.observed)} over {span}, where {against}. {_WHY[kind]}"


def _symptom(metric: Metric, figures: list[float], worse: bool, devices: int, more: dict[str, Any]) -> Symptom:
    observed, expected, spread = figures
    price = metric.cost_per_hour if worse else None
    against: Literal["normal", "objective", "floor", "limit"] = "normal"
    if metric.bound is not None and math.isclose(expected, metric.bound, rel_tol=1e-4):
        expected, against = metric.bound, "objective"
        if metric.objective is None:
            against = "floor" if metric.pages_when == "lower" else "limit"
    return Symptom(
        against=against,
        metric=metric.name,
        domain=metric.domain,
        observed=figure(observed),
        expected=figure(expected),
        low=figure(expected - 2 * spread),
        high=figure(expected + 2 * spread),
        shift=round((observed - expected) / spread, 2),
        worse=worse,
        objective=metric.objective,
        cost_per_hour=None if price is None else figure(price * abs(observed - expected) * devices),
        **more,
    )
