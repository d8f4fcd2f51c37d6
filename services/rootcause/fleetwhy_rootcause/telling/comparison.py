"""How an incident compares with past cases, as sentences."""

from itertools import islice

from fleetwhy_rootcause.features import Sighting
from fleetwhy_rootcause.likeness import ASPECTS, BY_ASPECT, Likeness
from fleetwhy_rootcause.order import WAYS
from fleetwhy_rootcause.telling.facts import (
    AGAINST,
    SHAPES,
    WORTH_TELLING,
    extent,
    sequence,
    stillness,
    timing,
)
from fleetwhy_schemas import wording as w

_FOR, _AGAINST = 5, 2
_CASES, _RIVALS = 3, 3
_MOVED = 0.8
_SHARED_BY_ALL = 0.3
"""What an objective's worsening is worth in telling causes apart: every incident has one."""


class Field:
    """An incident beside all profiles."""

    def __init__(self, seen: Sighting, likeness: Likeness, metrics: dict[str, int]) -> None:
        self.seen, self.likeness, self.columns = seen, likeness, metrics
        self.likest_first: list[int] = (-likeness.total()).argsort(kind="stable").tolist()
        self._topics = [*(f"metric {metric}" for metric in islice(metrics, len(seen.features.signature))), *ASPECTS]
        self._ratios: dict[int, dict[str, float]] = {}

    def ratios(self, index: int) -> dict[str, float]:
        """Of one profile, by topic."""
        if index not in self._ratios:
            ratios = self.likeness.by_metric[index].tolist() + self.likeness.terms[index, BY_ASPECT].tolist()
            self._ratios[index] = {topic: ratio for topic, ratio in zip(self._topics, ratios, strict=True) if ratio}
        return self._ratios[index]


class Comparison:
    """An incident beside one profile."""

    def __init__(self, field: Field, index: int) -> None:
        self._seen, self._features, self._incident = field.seen, field.seen.features, field.seen.incident
        self._field, self._index, among = field, index, field.likeness.among
        self._profile = profile = among.each[index]
        self._means: list[float] = among.signatures.means[index].tolist()
        self._cases = w.count(len(profile.cases), "comparable case")
        rivals = (row for row in field.likest_first if among.each[row].cause != profile.cause)
        self._rivals = list(map(field.ratios, islice(rivals, _RIVALS)))
        self.ratios, self.record = field.ratios(index), float(field.likeness.record()[index])
        self.recent, self.cases = profile.recent(), profile.nearest(self._features, _CASES)

    def suspect(self) -> int | None:
        """The change that likely set it off, if such changes set off the profile's cases too."""
        component = self._features.value("change")
        if not component or not self._profile.facts["change", component]:
            return None
        return self._likeliest(component)

    def sentences(self) -> tuple[str, ...]:
        """What speaks for the profile, first what sets it apart from its rivals. Then what speaks against it."""
        common = {f"metric {symptom.metric}" for symptom in self._incident.symptoms if symptom.worse}

        # With few rivals on record, the catalogue knows better which metric tells faults apart.
        sign = self._seen.guesses[0].terms[0].topic if self._features.kind else None

        def edge(topic: str) -> tuple[bool, float]:
            theirs = sum(rival.get(topic, 0) for rival in self._rivals) / max(len(self._rivals), 1)
            lead = min(self.ratios[topic] - theirs, 2 * self.ratios[topic])
            return topic == sign and len(self._rivals) < _RIVALS, lead * (_SHARED_BY_ALL if topic in common else 1)

        def tell(topics: list[str], agrees: bool, most: int) -> list[str]:
            return list(islice(filter(None, (self._tell(topic, agrees) for topic in topics)), most))

        pro = sorted((topic for topic, ratio in self.ratios.items() if ratio >= WORTH_TELLING), key=edge, reverse=True)
        con = sorted((t for t, ratio in self.ratios.items() if ratio <= -WORTH_TELLING), key=self.ratios.__getitem__)
        sentences = (*tell(pro, True, _FOR), *(AGAINST + text for text in tell(con, False, _AGAINST)))
        return sentences or (f"Little speaks for or against it, beyond its {self._cases}.",)

    def telltale(self, other: "Comparison | None") -> str | None:
        """The metric on which two profiles differ most."""
        if other is None:
            return None
        shifts = {metric: (self._typical(metric), other._typical(metric)) for metric in self._incident.signature}
        metric = max(shifts, key=lambda metric: abs(shifts[metric][0] - shifts[metric][1]), default=None)
        if metric is None or abs(shifts[metric][0] - shifts[metric][1]) < _MOVED:
            return None
        own, theirs = shifts[metric]
        return f"watch {metric}. It moves by {own:+.1f}σ with the first, and by {theirs:+.1f}σ with the second."

    def _typical(self, metric: str) -> float:
        return self._means[self._field.columns[metric]]

    def _tell(self, topic: str, agrees: bool) -> str | None:
        if topic == "shared" and agrees and len(self._incident.devices) == 1:
            return None  # The size says as much.
        if topic == "order":
            return self._order(agrees)
        metric = topic.removeprefix("metric ")
        return self._aspect(topic) if metric == topic else self._metric(metric, agrees)

    def _metric(self, metric: str, agrees: bool) -> str | None:
        """None where a person would see no agreement, or no difference."""
        shift, typical = self._incident.signature[metric], self._typical(metric)
        here = self._features.readings.get(metric)
        moved = abs(typical) >= _MOVED
        alike = bool(here) and moved and typical * shift > 0
        if not (alike if agrees else here or moved):
            return None
        here = here or stillness(self._incident, metric)
        if not moved:
            return f"{metric} {here}; in {self._cases} it hardly moved."
        readings = ((case, self._profile.cases[case].readings.get(metric)) for case in self.cases)
        example = next((f": in case {case} it {text}" for case, text in readings if text), f", by {abs(typical):.1f}σ")
        how = "" if not alike else " too" if agrees else " in another proportion to the other metrics"
        return f"{metric} {here}; it {'rose' if typical > 0 else 'fell'}{how} in {self._cases}{example}."

    def _order(self, agrees: bool) -> str:
        """For the pair of metrics that speaks most for, or against, the profile."""
        ratios = self._field.likeness.by_pair[self._index]
        pair = self._features.pairs[ratios.argmax() if agrees else ratios.argmin()]
        way, times = self._features.ways()[pair], {way: self._profile.facts[pair, way] for way in WAYS}
        alike = f"{times[way]} of {w.count(sum(times.values()), 'comparable case')} with both onsets"
        return f"{sequence(self._incident, pair, way)}; the same held in {alike}."

    def _aspect(self, aspect: str) -> str:
        if aspect == "kind":
            [(theirs, _)] = self._profile.kinds.most_common(1)
            return f"It shows the signs of “{self._features.kind}”, and {self._cases} showed those of “{theirs}”."
        if aspect == "size":
            sizes = sorted(self._profile.cases[case].devices for case in self.cases)
            span = f"{sizes[0]:,}" + (f" to {sizes[-1]:,}" if sizes[-1] > sizes[0] else "")
            return f"{extent(self._incident)}; case{'s' * (len(self.cases) > 1)} {w.listing(self.cases)} had {span}."
        value = self._features.value(aspect)
        if aspect == "shape":
            fact, alike = SHAPES[value], "the same held"
        elif aspect == "shared" and value:
            fact, alike = f"The devices share {value} {self._incident.shared[value]}", f"one {value} was shared"
        elif aspect == "shared":
            fact, alike = "No attribute singles out a group of devices", "the same held"
        elif value:
            change = self._incident.changes[self._likeliest(value)]
            fact, alike = f"The change {timing(self._incident, change)}", f"a change of {value} came first"
        else:
            fact, alike = "No change fits its start and its devices", "the same held"
        return f"{fact}; {alike} in {self._profile.facts[aspect, value]} of {self._cases}."

    def _likeliest(self, component: str) -> int:
        indices = [i for i, change in enumerate(self._incident.changes) if change.component == component]
        return max(indices, key=self._seen.suspicion.__getitem__)
