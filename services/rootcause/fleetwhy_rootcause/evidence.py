"""The terms of a ranking, as sentences."""

from datetime import timedelta
from itertools import islice

import numpy as np

from fleetwhy_rootcause.features import Features, Floats
from fleetwhy_rootcause.library import Library, Likeness, Profile
from fleetwhy_schemas import wording as w
from fleetwhy_schemas.incident import Incident, RecentChange

AGAINST = "Against it: "
_WORTH_TELLING = 0.3
"""The least log likelihood ratio that gets a sentence."""
_FOR, _AGAINST = 4, 2
_CASES, _CASES_SEARCHED = 3, 20
_MOVED = 0.8
_SHAPES = {
    "step": "It began suddenly",
    "ramp": "It grew gradually",
    "silence": "Reports stopped",
    "pattern": "It comes back on a schedule",
}


class Comparison:
    """An incident beside one profile."""

    def __init__(self, features: Features, library: Library, likeness: Likeness, index: int) -> None:
        self._features, self._incident, self._library = features, features.incident, library
        self._profile = likeness.profiles[index]
        self._by_metric = likeness.by_metric[index].tolist()
        self._by_aspect = {aspect: float(ratios[index]) for aspect, ratios in likeness.by_aspect.items()}
        self.cases = _nearest(features, self._profile)

    def suspect(self) -> int | None:
        """The change that likely set it off, if such changes set off the profile's cases too."""
        component = self._value("change")
        if not component or not self._library.cases_with(self._profile, ("change", component)):
            return None
        return self._likeliest(component)

    def sentences(self, metrics: list[str]) -> tuple[str, ...]:
        """What speaks for the profile, strongest first, and then what speaks against it."""
        terms: list[tuple[float, int | str]] = [*zip(self._by_metric, range(len(metrics)), strict=False)]
        terms += [(ratio, aspect) for aspect, ratio in self._by_aspect.items()]
        terms = sorted((term for term in terms if abs(term[0]) >= _WORTH_TELLING), key=lambda term: -abs(term[0]))

        def tell(agrees: bool, most: int) -> list[str]:
            told = (
                self._aspect(what) if isinstance(what, str) else self._metric(metrics[what], what, agrees)
                for ratio, what in terms
                if (ratio > 0) == agrees
            )
            return list(islice(filter(None, told), most))

        sentences = (*tell(True, _FOR), *(AGAINST + text for text in tell(False, _AGAINST)))
        return sentences or (f"Little speaks for or against it, beyond its {self._cases()}.",)

    def _cases(self) -> str:
        return w.count(len(self._profile.cases), "comparable case")

    def _metric(self, metric: str, column: int, agrees: bool) -> str | None:
        """None where a person would see no agreement, or no difference."""
        shift, typical = self._incident.signature[metric], self._library.typical_shift(self._profile, column)
        here = _reading(self._incident, metric)
        moved = abs(typical) >= _MOVED
        alike = bool(here) and moved and typical * shift > 0
        if not (alike if agrees else here or moved):
            return None
        here = here or f"did not clearly move ({shift:+.1f}σ)"
        if not moved:
            return f"{metric} {here}; in {self._cases()} it hardly moved."
        readings = ((case, _reading(self._profile.cases[case].incident, metric)) for case in self.cases)
        example = next((f": in {case} it {text}" for case, text in readings if text), f", by {abs(typical):.1f}σ")
        how = "" if not alike else " too" if agrees else " in another proportion to the other metrics"
        return f"{metric} {here}; it {'rose' if typical > 0 else 'fell'}{how} in {self._cases()}{example}."

    def _aspect(self, aspect: str) -> str:
        if aspect == "size":
            sizes = sorted(len(self._profile.cases[case].incident.devices) for case in self.cases)
            span = f"{sizes[0]:,}" + (f" to {sizes[-1]:,}" if sizes[-1] > sizes[0] else "")
            return f"It affects {w.count(len(self._incident.devices), 'device')}; {w.listing(self.cases)} had {span}."
        value = self._value(aspect)
        times = self._library.cases_with(self._profile, (aspect, value))
        if aspect == "shape":
            fact, alike = _SHAPES[value], "the same held"
        elif aspect == "shared" and value:
            fact, alike = f"The devices share {value} {self._incident.shared[value]}", f"one {value} was shared"
        elif aspect == "shared":
            fact, alike = "No attribute singles out a group of devices", "the same held"
        elif value:
            change = self._incident.changes[self._likeliest(value)]
            fact, alike = f"The change {_timing(self._incident, change)}", f"a change of {value} came first"
        else:
            fact, alike = "No change fits its start and its devices", "the same held"
        return f"{fact}; {alike} in {times} of {self._cases()}."

    def _value(self, aspect: str) -> str:
        """The value of the aspect that holds most."""
        return max((holds, value) for (name, value), holds in self._features.traits.items() if name == aspect)[1]

    def _likeliest(self, component: str) -> int:
        indices = [i for i, change in enumerate(self._incident.changes) if change.component == component]
        return max(indices, key=self._features.suspicion.__getitem__)


def about_change(incident: Incident, change: RecentChange) -> tuple[str, ...]:
    reached, affected = len(change.devices), len(incident.devices)
    whom = change.devices[0] if affected == 1 else f"{reached:,} of the {affected:,} affected devices"
    healthy = change.healthy_devices
    return (
        f"The change {_timing(incident, change)}, on {whom}.",
        f"{AGAINST}{w.count(healthy, 'other device')} got it and stayed healthy."
        if healthy
        else "No healthy device got it.",
    )


def _timing(incident: Incident, change: RecentChange) -> str:
    lead = incident.started_at - change.time
    side = "before" if lead > timedelta(0) else "after"
    return f"{w.change(change)} came " + (f"{w.duration(abs(lead))} {side} the start" if lead else "right at the start")


def _reading(incident: Incident, metric: str) -> str | None:
    for symptom in incident.symptoms:
        if symptom.metric == metric:
            value = w.reading(symptom)
            return f"{w.movement(symptom)} to {value(symptom.observed)} ({symptom.against} {value(symptom.expected)})"
    return None


def _nearest(features: Features, profile: Profile) -> tuple[str, ...]:
    """Of the profile's latest cases, those whose signatures point most nearly the same way."""
    latest = list(islice(reversed(profile.cases), _CASES_SEARCHED))
    signatures: Floats = np.zeros((len(latest), len(features.signature)))
    for row, case in zip(signatures, latest, strict=True):
        signature = profile.cases[case].signature
        row[: len(signature)] = signature
    signatures[np.isnan(signatures)] = 0
    likeness = np.nansum(signatures * features.signature, axis=1) / (np.linalg.norm(signatures, axis=1) + 1e-9)
    return tuple(latest[row] for row in np.argsort(-likeness, kind="stable")[:_CASES])
