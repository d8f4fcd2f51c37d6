"""What each cause has looked like."""

import math
from collections import Counter, defaultdict

import numpy as np

from fleetwhy_rootcause.features import Features
from fleetwhy_rootcause.learning import Learning
from fleetwhy_rootcause.likeness import BY_ASPECT, IMPOSSIBLE, TERMS, Likeness
from fleetwhy_rootcause.profiles import Profile, Profiles
from fleetwhy_rootcause.signatures import Signatures
from fleetwhy_rootcause.traits import Traits, grown

_LONE_DISCOUNT = 0.9
"""What a lone case loses of its weight when the other cases of its cause look different."""
_JOIN_MARGIN = -1.0
"""A case joins a profile even if it looks slightly more like a new one: its ticket says that they belong together."""
_DECISIVE = 3.0
"""A log likelihood ratio that settles a question."""
_STRAY_CASES, _LEAST_STRAYING = 5, 1e-6
"""A metric starts as if it had kept in line in this many cases."""
_NEW_CAUSES, _NEW_SHARE = 1.0, 0.1
"""A cause never seen weighs as much as this many cases, plus this share of all that there are."""


class Library:
    """Profiles as running sums, so that a case counts as soon as it is filed."""

    def __init__(self) -> None:
        self.learning = Learning()
        self._profiles: list[Profile] = []
        self._by_cause: dict[str, list[Profile]] = {}
        self.homes: dict[str, Profile] = {}
        """By case."""
        self.kinds: defaultdict[str | None, Counter[str]] = defaultdict(Counter)
        """By the catalogue's name for a case: what the tickets called it."""
        self._strayed: dict[str, int] = {}
        """By case: the one metric that kept it from looking like its cause."""
        self._strays: Counter[int] = Counter()
        self._traits = Traits()
        self._signatures = np.zeros((0, 0, 2))
        """By profile and metric: the sum of shifts weighted by precision, and the sum of precisions."""
        self._standing: dict[tuple[str | None, int], Profiles] = {}
        """By cause and number of metrics, until the next case."""

    def __len__(self) -> int:
        return len(self.homes)

    def put(self, case: str, cause: str, features: Features) -> None:
        if (home := self.homes.get(case)) and home.cause == cause and home.cases[case] is features:
            return
        self.discard(case)
        likeness = self.match(features, cause)
        if (stray := _stray_metric(likeness)) is not None:
            self._strayed[case] = stray
            self._strays[stray] += 1
        profile = self.homes[case] = self._home(cause, likeness)
        profile.cases[case] = features
        self._count(profile, features, 1)
        self.learning.label(case, features.incident, cause)

    def discard(self, case: str) -> None:
        self.learning.forget(case)
        if profile := self.homes.pop(case, None):
            self._count(profile, profile.cases.pop(case), -1)
        if case in self._strayed:
            self._strays[self._strayed.pop(case)] -= 1

    def match(self, features: Features, cause: str | None = None) -> Likeness:
        """Against every profile, or those of one cause."""
        if (key := (cause, len(features.signature))) not in self._standing:
            self._standing[key] = self._stand(*key)
        among = self._standing[key]
        total, by_metric = among.signatures.compare(features.signature, features.noise)
        misfits, falls_short = np.minimum(by_metric, 0), np.abs(features.signature) < np.abs(among.signatures.means)
        terms = np.ones((len(total), len(TERMS)))
        terms[:, 1] = absence = (misfits * falls_short).sum(axis=1)
        terms[:, 2] = excess = misfits.sum(axis=1) - absence
        terms[:, BY_ASPECT], by_pair, apart = self._traits.compare(features, among.rows, among.cases, len(self))
        terms[:, 0] = np.where(apart, IMPOSSIBLE, total - absence - excess)
        terms[:, -2] = among.record
        return Likeness(among, terms, by_metric, (by_metric < 0) * (2 - falls_short), by_pair)

    def weigh(self, features: Features) -> Likeness:
        """Against every profile, by the weights that this plant's cases have taught. It is kept to learn from."""
        likeness, factors = self.match(features), self.learning.factors()
        if ("shape", "pattern") not in features.traits:  # That is compared with the tickets for its own occurrences.
            self.learning.note(features.incident, likeness)
        return likeness.scaled(factors)

    def _stand(self, cause: str | None, metrics: int) -> Profiles:
        profiles = [p for p in (self._profiles if cause is None else self._by_cause.get(cause, ())) if p.cases]
        causes: dict[str, int] = {}
        cause_of = np.array([causes.setdefault(profile.cause, len(causes)) for profile in profiles], np.intp)
        rows = np.array([profile.row for profile in profiles], np.intp)
        cases = np.array([len(profile.cases) for profile in profiles], float)
        weights = cases - _LONE_DISCOUNT * (1 - cases / np.bincount(cause_of, cases)[cause_of])
        new_weight = _NEW_CAUSES + _NEW_SHARE * len(self)
        # Once may be a misfiled case.
        strays = np.array([max(self._strays.get(column, 0) - 1, 0) for column in range(metrics)])
        self._signatures = grown(self._signatures, len(self._profiles), metrics)
        sums = self._signatures[rows, :metrics]
        signatures = Signatures(
            sums[..., 0], sums[..., 1], cases, strays / (len(self) + _STRAY_CASES) + _LEAST_STRAYING
        )
        record = np.log(weights / new_weight)
        return Profiles(profiles, rows, list(causes), cause_of, cases, record, new_weight, signatures)

    def _home(self, cause: str, likeness: Likeness) -> Profile:
        """The cause's profile that the case resembles, or else an empty one."""
        scores = likeness.total() + likeness.record() + math.log(likeness.among.new_weight)
        if scores.max(initial=IMPOSSIBLE) > _JOIN_MARGIN:
            return likeness.among.each[scores.argmax()]
        own = self._by_cause.setdefault(cause, [])
        profile = next((profile for profile in own if not profile.cases), None)
        if profile is None:
            profile = Profile(cause, len(self._profiles))
            own.append(profile)
            self._profiles.append(profile)
        return profile

    def _count(self, profile: Profile, features: Features, sign: int) -> None:
        self._standing.clear()
        profile.count(features, sign)
        self.kinds[features.kind][profile.cause] += sign
        self._traits.count(profile.row, features, sign)
        self._signatures = grown(self._signatures, len(self._profiles), len(features.signature))
        sums, is_there = self._signatures[profile.row, : len(features.signature)], ~np.isnan(features.signature)
        sums[:, 0] += np.where(is_there, features.signature, 0) * (sign / features.noise)
        sums[:, 1] += is_there * (sign / features.noise)


def _stray_metric(likeness: Likeness) -> int | None:
    """The metric that alone disagrees with the main profile of a case's cause, while the others clearly agree."""
    if not likeness.by_metric.size:
        return None
    parts = likeness.by_metric[likeness.among.record.argmax()]
    agree = parts.sum() - parts.min() > _DECISIVE
    return int(parts.argmin()) if agree and parts.min() < -_DECISIVE / 2 else None
