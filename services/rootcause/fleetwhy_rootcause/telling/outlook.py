"""What a causal factor hits, where it struck before, and how it will go on."""

import math
from datetime import timedelta
from operator import mul
from statistics import median

from fleetwhy_rootcause.features import Sighting
from fleetwhy_rootcause.history import History
from fleetwhy_rootcause.telling.grounds import Grounds
from fleetwhy_schemas import wording as w
from fleetwhy_schemas.diagnosis import SimilarCase

_HOUR = timedelta(hours=1)
_CLEAR_GROWTH = 1.25
_GROWING = "It has been growing, and may get worse"
_DOMAINS = {"ai": "model", "system": "system", "application": "application"}


def daily_cost(per_hour: float | None, growth: float) -> float | None:
    return float(f"{24 * per_hour * growth:.3g}") if per_hour and growth else None


class Outlook:
    def __init__(self, seen: Sighting, history: History) -> None:
        self._incident, self._history, self._shifts = seen.incident, history, seen.features.shifts()
        self._lead = next((symptom for symptom in seen.incident.symptoms if symptom.worse), None)
        self._deployments: dict[str, SimilarCase] = {}

    def deployment(self, key: str) -> SimilarCase:
        """With the cosine of the two signatures."""
        if key not in self._deployments:
            case, past = self._history.cases[key], self._history.past_of(key)
            theirs = past.latest.shifts() if past else []
            lengths = math.hypot(*self._shifts) * math.hypot(*theirs)
            self._deployments[key] = SimilarCase(
                id=key,
                start=case.start,
                hours=self._hours(key),
                devices=past.latest.devices if past and case.verdict else len(case.devices),
                shared=past.outline.shared if past else {},
                similarity=round(max(sum(map(mul, self._shifts, theirs)) / lengths, 0), 3) if lengths else None,
            )
        return self._deployments[key]

    def components(self, grounds: Grounds) -> tuple[str, ...]:
        """The changed component and the catalogue's. Failing those, the domains in which the symptoms show."""
        named = [] if grounds.change is None else [self._incident.changes[grounds.change].component]
        named += self._history.catalogue.entries[grounds.kind].components if grounds.kind else ()
        return tuple(dict.fromkeys(named or [_DOMAINS[each.domain] for each in self._incident.symptoms if each.domain]))

    def course(self, grounds: Grounds) -> tuple[str, float]:
        """In words, and as the factor by which the harm is expected to change."""
        shape = self._incident.shape
        if self._incident.ended_at:
            return "It is over.", 0
        if shape == "pattern":
            return "It will come back on its schedule until its cause is removed.", 1
        if grounds.comparison:
            return self._course_of(grounds.comparison.recent)
        if grounds.source == "change":
            return "It will probably last until the change is undone.", 1
        return f"No case shows how it goes on. {_GROWING if shape == 'ramp' else 'It is taken to stay as it is'}.", 1

    def _course_of(self, cases: tuple[str, ...]) -> tuple[str, float]:
        told, growth = [], self._growth(cases)
        if spans := sorted(filter(None, map(self._hours, cases))):
            usual, low, high = (w.duration(hours * _HOUR) for hours in (median(spans), spans[0], spans[-1]))
            reach = f" ({low} to {high})" if low != high else ""
            told.append(f"{w.count(len(spans), 'case')} lasted {usual}{reach}.")
        if growth == 1 and self._incident.shape == "ramp":
            told.append(f"{_GROWING}.")
        elif lead := self._lead:
            projected = lead.expected + growth * (lead.observed - lead.expected)
            value = w.reading(lead)(max(projected, 0) if lead.observed >= 0 else projected)
            how = "stay near" if growth == 1 else "move on, as it did in past cases, to about"
            told.append(f"Left alone, expect {lead.metric} to {how} {value}.")
        return " ".join(told) or "No case shows how it goes on.", growth

    def _hours(self, key: str) -> float | None:
        case = self._history.cases[key]
        if case.end and case.end > case.start and not case.verdict:
            return round((case.end - case.start) / _HOUR, 2)
        past = self._history.past_of(key)
        return round(past.outline.active_hours, 2) if past and past.outline.ended_at else None

    def _growth(self, cases: tuple[str, ...]) -> float:
        """How the harm grew in these cases after their first windows. 1 once this incident is past its own."""
        if not self._lead or not self._history.is_early(self._incident):
            return 1
        metric, pasts = self._lead.metric, filter(None, map(self._history.past_of, cases))
        gaps = ((past.early.gaps.get(metric, 0), past.latest.gaps.get(metric, 0)) for past in pasts)
        growth = median([late / early for early, late in gaps if early * late > 0] or [1])
        return growth if growth >= _CLEAR_GROWTH else 1
