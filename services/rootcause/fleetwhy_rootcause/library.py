"""What each cause has looked like."""

from collections import Counter, defaultdict
from itertools import product

import numpy as np

from fleetwhy_rootcause import order
from fleetwhy_rootcause.features import Fact, Features, Floats
from fleetwhy_rootcause.learning import Learning
from fleetwhy_rootcause.likeness import IMPOSSIBLE, Likeness, Profile
from fleetwhy_rootcause.signatures import compare

_ASPECT_WEIGHTS = {"shape": 0.8, "size": 0.6, "shared": 0.6, "change": 1.0}
"""Below 1 where aspects repeat each other: a site is always larger than a line."""
_BORROWED_CASES = 1.0
"""A profile's traits start as this many cases' worth of the traits of all cases."""
_LONE_DISCOUNT = 0.9
"""What a lone case loses of its weight when the other cases of its cause look different."""
_JOIN_MARGIN = -1.0
"""A case joins a profile even if it looks slightly more like a new one: its ticket says that they belong together."""
_DECISIVE = 3.0
"""A log likelihood ratio that settles a question."""
_STRAY_CASES, _LEAST_STRAYING = 5, 1e-6
"""A metric starts as if it had kept in line in this many cases."""
_OTHER_KIND = -5.0
"""For a profile whose cases the catalogue took for something else. It knows which metrics tell faults apart."""
_NEW_CAUSES, _NEW_SHARE = 1.0, 0.1
"""A cause never seen weighs as much as this many cases, plus this share of all that there are."""


class Library:
    """Profiles as running sums, so that a case counts as soon as it is filed."""

    def __init__(self) -> None:
        self.learning = Learning()
        self._profiles: list[Profile] = []
        self._by_cause: dict[str, list[Profile]] = {}
        self._homes: dict[str, Profile] = {}
        self.sizes: Counter[str] = Counter()
        """The number of cases, by cause."""
        self.kinds: defaultdict[str | None, Counter[str]] = defaultdict(Counter)
        """By the catalogue's name for a case: what the tickets called it."""
        self._strayed: dict[str, int] = {}
        """By case: the one metric that kept it from looking like its cause."""
        self._strays: Counter[int] = Counter()
        self._columns: dict[Fact, int] = {}
        self._traits = np.zeros((0, 0))
        self._signatures = np.zeros((0, 0, 2))
        """By profile and metric: the sum of shifts weighted by precision, and the sum of precisions."""

    def __len__(self) -> int:
        return len(self._homes)

    def add(self, case: str, cause: str, features: Features) -> None:
        likeness = self.match(features, cause)
        if (stray := _stray_metric(likeness)) is not None:
            self._strayed[case] = stray
            self._strays[stray] += 1
        profile = self._home(cause, features, likeness)
        self._homes[case] = profile
        profile.cases[case] = features
        self._count(profile, features, 1)
        self.learning.label(case, features.incident.id, cause)

    def discard(self, case: str) -> None:
        self.learning.forget(case)
        if profile := self._homes.pop(case, None):
            self._count(profile, profile.cases.pop(case), -1)
        if case in self._strayed:
            self._strays[self._strayed.pop(case)] -= 1

    def match(self, features: Features, cause: str | None = None) -> Likeness:
        """Against every profile, or those of one cause."""
        self._make_room(features)
        profiles = [p for p in (self._profiles if cause is None else self._by_cause.get(cause, ())) if p.cases]
        rows = [profile.row for profile in profiles]
        cases = np.array([len(profile.cases) for profile in profiles], float)
        sums, precisions = self._signatures[rows, : len(features.signature)].transpose(2, 0, 1)
        means = sums / np.maximum(precisions, 1e-6)
        # Once may be a misfiled case.
        strays = np.array([max(self._strays[column] - 1, 0) for column in range(len(features.signature))])
        strays = strays / (len(self) + _STRAY_CASES) + _LEAST_STRAYING
        total, by_metric = compare(features.signature, features.noise, strays, means, precisions, cases)
        by_aspect = self._compare_traits(features, rows, cases)
        by_pair = self._compare_orders(features, rows)
        by_aspect["order"] = by_pair.sum(axis=1)
        clash = [features.kind and not p.kinds[features.kind] and not p.kinds[None] for p in profiles]
        by_aspect["kind"] = _OTHER_KIND * np.array(clash, bool)
        # Silence has no signature that could contradict another's, so it is kept apart by rule.
        silent = features.incident.shape == "silence"
        apart = [(next(iter(p.cases.values())).incident.shape == "silence") != silent for p in profiles]
        total = np.where(apart, IMPOSSIBLE, total + sum(by_aspect.values()))
        share = cases / np.array([self.sizes[profile.cause] for profile in profiles])
        weights, new_weight = cases - _LONE_DISCOUNT * (1 - share), _NEW_CAUSES + _NEW_SHARE * len(self)
        falls_short = np.abs(features.signature) < np.abs(means)
        return Likeness(profiles, weights, new_weight, total, by_metric, falls_short, by_pair, by_aspect)

    def weigh(self, features: Features) -> Likeness:
        """Against every profile, by the weights that this plant's cases have taught. It is kept to learn from."""
        likeness, factors = self.match(features), self.learning.factors()
        if not features.incident.occurrences:  # A pattern is compared with the tickets for its own occurrences.
            self.learning.note(features.incident.id, likeness)
        return likeness.scaled(factors)

    def typical_shift(self, profile: Profile, column: int) -> float:
        total, precision = self._signatures[profile.row, column]
        return float(total / max(precision, 1e-6))

    def _compare_traits(self, features: Features, rows: list[int], cases: Floats) -> dict[str, Floats]:
        counts = self._traits[:, [self._columns[trait] for trait in features.traits]].clip(0)
        usual = (counts.sum(axis=0) + 0.5) / (len(self) + 2)
        ratios = (counts[rows] / usual + _BORROWED_CASES) / (cases[:, None] + _BORROWED_CASES)
        holds = np.array([[x * (aspect == a) for (a, _), x in features.traits.items()] for aspect in _ASPECT_WEIGHTS])
        logs = np.log(holds @ ratios.T)
        return {aspect: weight * log for (aspect, weight), log in zip(_ASPECT_WEIGHTS.items(), logs, strict=True)}

    def _compare_orders(self, features: Features, rows: list[int]) -> Floats:
        pairs = features.orders
        columns = [self._columns[pair, way] for pair in pairs for way in order.WAYS]
        fits = np.array(list(pairs.values())).reshape(len(pairs), len(order.WAYS))
        counts = self._traits[np.ix_(rows, columns)].clip(0).reshape(len(rows), *fits.shape)
        chances = (counts + _BORROWED_CASES * order.USUAL) / (counts.sum(axis=2, keepdims=True) + _BORROWED_CASES)
        # Pairs repeat each other: n metrics have only n - 1 gaps between them.
        share = 2 / max(len({metric for pair in pairs for metric in pair}), 2)
        ratios: Floats = share * np.log((chances * fits).sum(axis=2) / (fits @ order.USUAL))
        return ratios

    def _home(self, cause: str, features: Features, likeness: Likeness) -> Profile:
        """The cause's profile that the case resembles, or else an empty one."""
        scores = likeness.total + np.log(likeness.weights)
        if scores.max(initial=IMPOSSIBLE) > _JOIN_MARGIN:
            return likeness.profiles[scores.argmax()]
        own = self._by_cause.setdefault(cause, [])
        profile = next((profile for profile in own if not profile.cases), None)
        if profile is None:
            profile = Profile(cause, len(self._profiles))
            own.append(profile)
            self._profiles.append(profile)
            self._make_room(features)
        return profile

    def _count(self, profile: Profile, features: Features, sign: int) -> None:
        self.sizes[profile.cause] += sign
        profile.kinds[features.kind] += sign
        profile.facts.update(dict.fromkeys(features.facts(), sign))
        self.kinds[features.kind][profile.cause] += sign
        columns = np.flatnonzero(~np.isnan(features.signature))
        self._signatures[profile.row, columns, 0] += sign * features.signature[columns] / features.noise
        self._signatures[profile.row, columns, 1] += sign / features.noise
        for trait, holds in features.traits.items():
            self._traits[profile.row, self._columns[trait]] += sign * holds
        for pair, fits in features.orders.items():
            self._traits[profile.row, [self._columns[pair, way] for way in order.WAYS]] += sign * order.lesson(fits)

    def _make_room(self, features: Features) -> None:
        for trait in features.traits:
            self._columns.setdefault(trait, len(self._columns))
        for pair_and_way in product(features.orders, order.WAYS):
            self._columns.setdefault(pair_and_way, len(self._columns))
        self._traits = _grown(self._traits, len(self._profiles), len(self._columns))
        self._signatures = _grown(self._signatures, len(self._profiles), len(features.signature))


def _stray_metric(likeness: Likeness) -> int | None:
    """The metric that alone disagrees with the main profile of a case's cause, while the others clearly agree."""
    if not likeness.by_metric.size:
        return None
    parts = likeness.by_metric[likeness.weights.argmax()]
    agree = parts.sum() - parts.min() > _DECISIVE
    return int(parts.argmin()) if agree and parts.min() < -_DECISIVE / 2 else None


def _grown(table: Floats, rows: int, columns: int) -> Floats:
    """With at least that many rows and columns, and some to spare."""
    more = [2 * need - have if need > have else 0 for need, have in zip((rows, columns), table.shape, strict=False)]
    return np.pad(table, [(0, n) for n in (*more, 0)[: table.ndim]]) if any(more) else table
