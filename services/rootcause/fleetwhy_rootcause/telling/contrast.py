"""Two causal factors side by side: why one leads, and how a person can find out."""

import math
from collections import Counter

from fleetwhy_rootcause.features import Sighting
from fleetwhy_rootcause.history import History
from fleetwhy_rootcause.telling.facts import WORTH_TELLING, fact, reach
from fleetwhy_rootcause.telling.grounds import Grounds
from fleetwhy_schemas import wording as w
from fleetwhy_schemas.incident import Incident
from fleetwhy_schemas.typed_names import fold

_BEYOND_COUNTING = 100
_WORTH_A_TRIAL = 0.05


def above(first: Grounds, second: Grounds, seen: Sighting, history: History) -> str:
    incident, opening = seen.incident, f"It ranks above {_name(second)}"
    if first.source == "change":
        return f"{opening} by its timing and its reach: {reach(incident, incident.changes[first.change or 0])}."
    if second.source == "change" and first.source != "cases":
        return f"{opening} because most changes are harmless, and this one's timing and reach prove too little."
    leads = {topic: first.ratios.get(topic, 0) - second.ratios.get(topic, 0) for topic in first.ratios | second.ratios}
    topic = max(leads, key=leads.__getitem__, default=None)
    own, other = (history.sizes[fold(each.cause)] * (each.source == "cases") for each in (first, second))
    ours, theirs = first.comparison, second.comparison
    by_record = ours.record - theirs.record if ours and theirs and own > other else 0
    if topic and leads[topic] >= max(WORTH_TELLING, by_record):
        times = math.exp(min(leads[topic], 9))
        how = f"over {_BEYOND_COUNTING}" if times > _BEYOND_COUNTING else w.amount(times)
        return (
            f"{opening} mainly given {fact(incident, seen.features.readings, topic)}: that fits it {how} times as well."
        )
    if own > other:
        return f"{opening} mainly by its record: {w.count(own, 'case')} against {other:,}."
    if first.source == "unknown":
        return f"{opening} because too little speaks for that."
    return f"{opening} on the sum of small differences; no single one tells them apart."


def check(ranked: list[Grounds], incident: Incident, history: History) -> str:
    """The data has had its say, so a trial comes before another look at a metric."""
    first, *others = ranked
    if first.source == "unknown":  # A cause that the evidence speaks against is not worth a trip.
        others = [each for each in others if each.confidence >= _WORTH_A_TRIAL and not each.is_unlike]
    if not others:
        return "No known cause fits. Compare an affected device with a healthy one on site, and record the cause."
    second = others[0]
    for one, other in (first, second), (second, first):
        if one.source != "unknown" and (trial := _trial(one, other, incident, history)):
            return f"To tell {_name(first)} from {_name(second)}: {trial}"
    if first.comparison and (hint := first.comparison.telltale(second.comparison)):
        return f"To tell {_name(first)} from {_name(second)}: {hint}"
    named = second if first.source == "unknown" else first
    return f"Nothing on record tells {_name(first)} from {_name(second)}. Inspect one device for {_name(named)}."


def _trial(one: Grounds, other: Grounds, incident: Incident, history: History) -> str | None:
    if one.change is not None and one.change != other.change:
        change = incident.changes[one.change]
        return f"undo {w.change(change)} on {change.devices[0]} alone. If it recovers, that points to {_name(one)}."
    if one.kind and one.kind != other.kind and (text := history.catalogue.entries[one.kind].check):
        return text
    theirs = {fold(action) for action in _fixes(other, history)}
    for action, times in _fixes(one, history).most_common():
        if fold(action) not in theirs:
            never = f", and never {_name(other)}" if other.source == "cases" else ""
            return f"try “{action}” on one device. It fixed {_name(one)} in {w.count(times, 'recent case')}{never}."
    return None


def _fixes(grounds: Grounds, history: History) -> Counter[str]:
    cases = grounds.comparison.recent if grounds.comparison else grounds.cases * (grounds.source == "cases")
    attempts = (attempt for case in cases for attempt in history.cases[case].attempts)
    return Counter(attempt.action.strip() for attempt in attempts if attempt.outcome == "fixed")


def _name(grounds: Grounds) -> str:
    return "an unknown cause" if grounds.source == "unknown" else f"“{grounds.cause}”"
