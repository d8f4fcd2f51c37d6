"""What can be said of an incident by itself."""

from collections.abc import Iterable
from datetime import timedelta
from typing import NamedTuple

from fleetwhy_schemas import wording as w
from fleetwhy_schemas.incident import Incident, RecentChange, Symptom

AGAINST = "Against it: "
WORTH_TELLING = 0.3
"""The least log likelihood ratio that gets a sentence."""
SHAPES = {
    "step": "It began suddenly",
    "ramp": "It grew gradually",
    "silence": "Reports stopped",
    "pattern": "It comes back on a schedule",
}


class Term(NamedTuple):
    """One piece of evidence."""

    topic: str
    """`metric NAME`, or an aspect: shape, size, shared, change, order or kind."""
    ratio: float
    """The log likelihood ratio against a cause never seen."""
    sentence: str


def sentences(terms: Iterable[Term]) -> tuple[str, ...]:
    """Those in favour first."""
    ordered = sorted(terms, key=lambda term: (term.ratio < 0, -abs(term.ratio)))
    return tuple(AGAINST * (t.ratio < 0) + t.sentence for t in ordered if t.ratio > 0 or t.ratio <= -WORTH_TELLING)


def reading(symptom: Symptom) -> str:
    value = w.reading(symptom)
    return f"{w.movement(symptom)} to {value(symptom.observed)} ({symptom.against} {value(symptom.expected)})"


def stillness(incident: Incident, metric: str) -> str:
    return f"did not clearly move ({incident.signature[metric]:+.1f}σ)"


def extent(incident: Incident) -> str:
    return f"It affects {w.count(len(incident.devices), 'device')}"


def sequence(incident: Incident, pair: tuple[str, str], way: str) -> str:
    if way == "with":
        return f"{pair[0]} and {pair[1]} began to move at about the same time"
    onsets = {each.metric: each.onset.time for each in incident.symptoms if each.onset}
    first, second = sorted(pair, key=onsets.__getitem__)
    return f"{first} began to move {w.duration(onsets[second] - onsets[first])} before {second}"


def timing(incident: Incident, change: RecentChange) -> str:
    lead = incident.started_at - change.time
    side = "before" if lead > timedelta(0) else "after"
    return f"{w.change(change)} came " + (f"{w.duration(abs(lead))} {side} the start" if lead else "right at the start")


def reach(incident: Incident, change: RecentChange) -> str:
    reached, affected = len(change.devices), len(incident.devices)
    whom = change.devices[0] if affected == 1 else f"{reached:,} of the {affected:,} affected devices"
    return f"{timing(incident, change)}, on {whom}"


def about_change(incident: Incident, change: RecentChange) -> tuple[str, str]:
    contrast = "No healthy device got it."
    if change.healthy_devices:
        contrast = f"{AGAINST}{w.count(change.healthy_devices, 'other device')} got it and stayed healthy."
        others = [f"{name} {value}" for name, value in incident.shared.items() if name != change.component]
        if others and incident.shared.get(change.component) == change.new:
            contrast += f" But it may harm only {w.listing(others)}, which the affected ones share."
    return f"The change {reach(incident, change)}.", contrast


def fact(incident: Incident, readings: dict[str, str], topic: str) -> str:
    """What the incident shows on a topic, as the subject of a sentence."""
    if topic == "change":
        return "what was changed before it" if incident.changes else "that no change came before it"
    if topic == "order":
        return "the order in which its metrics moved"
    if topic == "kind":
        return "which signs from the catalogue it shows"
    if topic == "shared":
        shared = w.listing([f"{attribute} {value}" for attribute, value in incident.shared.items()])
        return f"that the devices share {shared}" if shared else "that no attribute singles the devices out"
    if topic in ("shape", "size"):
        return f"that {(SHAPES[incident.shape] if topic == 'shape' else extent(incident)).lower()}"
    metric = topic.removeprefix("metric ")
    if metric not in incident.signature:
        return f"the movement of {metric}"
    return f"that {metric} {readings.get(metric) or stillness(incident, metric)}"
