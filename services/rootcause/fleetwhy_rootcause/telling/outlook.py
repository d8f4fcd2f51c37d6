"""What a causal factor hits, where it struck before, and how it will go on."""

import math
from datetime import timedelta
from statistics import median

from fleetwhy_rootcause.candidates import Candidate
from fleetwhy_rootcause.history import History
from fleetwhy_schemas import wording as w
from fleetwhy_schemas.diagnosis import SimilarCase
from fleetwhy_schemas.incident import Incident

_HOUR = timedelta(hours=1)
_CLEAR_GROWTH = 1.25
_GROWING = "It has been growing, and may get worse"
_DOMAINS = {"ai": "model", "system": "system", "application": "application"}


def similar_case(key: str, history: History) -> SimilarCase:
    case, seen = history.cases[key], history.snapshots_of(key)
    hours = (case.end - case.start) / _HOUR if case.end and case.end > case.start and not case.verdict else None
    if hours is None and seen and seen.latest.incident.ended_at:
        hours = seen.latest.incident.active_hours
    shared = seen.latest.incident.shared if seen else {}
    devices = seen.latest.incident.devices if seen and case.verdict else case.devices
    return SimilarCase(id=key, start=case.start, hours=hours and round(hours, 2), devices=len(devices), shared=shared)


def deployment(key: str, incident: Incident, history: History) -> SimilarCase:
    """With the cosine of the two signatures."""
    seen = history.snapshots_of(key)
    ours, theirs = incident.signature, seen.latest.incident.signature if seen else {}
    if not (lengths := math.hypot(*ours.values()) * math.hypot(*theirs.values())):
        return similar_case(key, history)
    cosine = sum(shift * theirs.get(metric, 0) for metric, shift in ours.items()) / lengths
    return similar_case(key, history).model_copy(update={"similarity": round(max(cosine, 0), 3)})


def components(candidate: Candidate, incident: Incident, history: History) -> tuple[str, ...]:
    """The changed component and the catalogue's. Failing those, the domains in which the symptoms show."""
    named = [] if candidate.change is None else [incident.changes[candidate.change].component]
    named += history.catalogue.entries[candidate.kind].components if candidate.kind else ()
    return tuple(dict.fromkeys(named or [_DOMAINS[each.domain] for each in incident.symptoms if each.domain]))


def course(candidate: Candidate, incident: Incident, history: History) -> tuple[str, float]:
    """In words, and as the factor by which the harm is expected to change."""
    if incident.ended_at:
        return "It is over.", 0
    if incident.shape == "pattern":
        return "It will come back on its schedule until its cause is removed.", 1
    if not candidate.comparison:
        if candidate.source == "change":
            return "It will probably last until the change is undone.", 1
        trend = _GROWING if incident.shape == "ramp" else "It is taken to stay as it is"
        return f"No case shows how it goes on. {trend}.", 1
    cases = candidate.comparison.recent
    told, growth = [], _growth(cases, incident, history)
    if spans := sorted(hours for case in cases if (hours := similar_case(case, history).hours)):
        usual, low, high = (w.duration(hours * _HOUR) for hours in (median(spans), spans[0], spans[-1]))
        told.append(f"{w.count(len(spans), 'case')} lasted {usual}" + (f" ({low} to {high})." if low != high else "."))
    if growth == 1 and incident.shape == "ramp":
        told.append(f"{_GROWING}.")
    elif lead := next((symptom for symptom in incident.symptoms if symptom.worse), None):
        projected = lead.expected + growth * (lead.observed - lead.expected)
        value = w.reading(lead)(max(projected, 0) if lead.observed >= 0 else projected)
        how = "stay near" if growth == 1 else "move on, as it did in past cases, to about"
        told.append(f"Left alone, expect {lead.metric} to {how} {value}.")
    return " ".join(told) or "No case shows how it goes on.", growth


def _growth(cases: tuple[str, ...], incident: Incident, history: History) -> float:
    """How the harm grew in these cases after their first windows. 1 once this incident is past its own."""
    lead = next((symptom.metric for symptom in incident.symptoms if symptom.worse), None)
    ratios = []
    for seen in filter(None, map(history.snapshots_of, cases)) if lead and history.is_early(incident) else ():
        early, late = (
            next((s.observed - s.expected for s in features.incident.symptoms if s.metric == lead), 0)
            for features in (seen.early, seen.latest)
        )
        if early * late > 0:
            ratios.append(late / early)
    growth = median(ratios) if ratios else 1
    return growth if growth >= _CLEAR_GROWTH else 1
