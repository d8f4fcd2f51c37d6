"""What each series does when all is well."""

from collections.abc import Callable

import numpy as np

from fleetwhy_monitor.arrays import ALL, Floats, Ints, Mask, Recent, filled, gaps, mean, median, ratio, totals, widen
from fleetwhy_monitor.clock import Clock, by_slot
from fleetwhy_monitor.normal.lesson import Blocks
from fleetwhy_monitor.normal.week import Week
from fleetwhy_monitor.trail import LOOKBACK
from fleetwhy_monitor.watchlist import Band, Watchlist

Devices = list[int] | Ints | slice
_LEVEL_DAYS = 5
_ANCHOR_DAYS = 45
_CREEP = 2.5
_SPREAD_DAYS = 14
_PROFILE_DAYS = 10
_SPARSE = 4
"""A series with fewer values than this in a day, such as labels from a nightly batch."""
_OUTLIER = 3.5
_PEAK_SHARE = 0.3
"""A series that is flat but for blips has a spread of at least this share of its usual blip."""
_ROUNDING = 1e-6
_PRECISION = 1e-3
"""A constant has this relative spread, so that a real move shows and a rounding error does not."""


class Trust:
    """How much of a learnt profile comes true on the next day: a running regression slope for each series."""

    def __init__(self, metrics: int, most: float, is_shared: bool) -> None:
        self._most, self._is_shared = most, is_shared
        self._sums = np.zeros((2, 0, metrics))
        self.slope: Floats = np.zeros((0, metrics), np.float32)

    def grow(self, devices: int) -> None:
        """A new device starts with the trust that its peers have."""
        known = len(self.slope)
        self._sums, self.slope = widen(self._sums, devices, 1, 0), widen(self.slope, devices, 0, 0)
        if known and self._is_shared:
            self.slope[known:] = median(self.slope[:known])

    def learn(self, profile: Floats, actual: Floats, seen: Mask, metrics: slice) -> None:
        predicted, sums = (profile * seen).astype(np.float64), self._sums[..., metrics]
        sums[:] = sums * 0.9 + np.stack([(predicted * actual).sum(0), (predicted * predicted).sum(0)])
        self.slope[:, metrics] = ratio(sums[0], sums[1], 0).clip(0, self._most)


class Normal:
    """Level + the fleet's profile by time of day and weekday + the device's own profile, with a spread around it.

    It learns a day at a time, and takes medians over days, so that one odd day teaches it nothing.
    Arrays are by window, device and metric.
    """

    def __init__(self, clock: Clock, watchlist: Watchlist) -> None:
        self._clock, self._watchlist = clock, watchlist
        metrics, slots = len(watchlist), clock.slots_a_day
        self._levels = Recent(_LEVEL_DAYS, 0, metrics)
        self._past_levels = Recent(_ANCHOR_DAYS, 0, metrics)
        self._spreads = Recent(_SPREAD_DAYS, 0, metrics)
        self._peaks = Recent(_SPREAD_DAYS, 0, metrics)
        self._reports = Recent(_LEVEL_DAYS, 0, metrics)
        self._samples = Recent(_LEVEL_DAYS, 0, len(watchlist.sampled))
        self._fleet_days = Recent(7, slots, metrics)
        self._week = Week(clock, watchlist.sign)
        self._own = np.zeros((slots, 0, metrics), np.float32)
        self._own_days = np.zeros((slots, 0, metrics), np.uint8)
        self._fleet_trust, self._own_trust = Trust(metrics, 3, is_shared=True), Trust(metrics, 1, is_shared=False)
        self._settle()

    def grow(self, devices: int) -> None:
        for part in (
            self._levels,
            self._past_levels,
            self._spreads,
            self._peaks,
            self._reports,
            self._samples,
            self._fleet_trust,
            self._own_trust,
        ):
            part.grow(devices)
        self._own, self._own_days = widen(self._own, devices, 1, 0), widen(self._own_days, devices, 1, 0)
        self._settle()

    def expected(self, slots: Ints, devices: Devices = ALL) -> Floats:
        profile = self._fleet_profile(slots, devices) + self.own_profile(slots, devices)
        return self.level[devices] + self._week.effect(slots) + profile

    def own_profile(self, slots: Ints, devices: Devices = ALL, metrics: slice = ALL) -> Floats:
        """How the series differs from the fleet through the day."""
        return self._own[:, devices, metrics][slots % self._clock.slots_a_day] * self._own_trust.slope[devices, metrics]

    def doubt(self, slots: Ints) -> Floats:
        """How much to widen the spread where little has been seen: in a series' first days, and the first weekend."""
        young: Floats = np.sqrt(1 + 4 / np.maximum(self.days, 1) ** 2)
        is_new = self._week.is_new(slots)
        return np.where(is_new, np.maximum(young, 1.5), young) if is_new.any() else young

    def weights(self, samples: Floats, sampled: slice = ALL) -> Floats:
        """Scales a deviation down when its window has fewer samples than usual. By sampled metric."""
        weights: Floats = np.sqrt(filled(samples / self._usual_samples[:, sampled], 1).clip(0, 1))
        return weights

    def reach(self, metrics: slice = ALL) -> Floats:
        """A value that is further off than this is an outlier."""
        return filled(_OUTLIER * self.spread[:, metrics], np.inf)

    def learn(self, lesson: Callable[[Band], Blocks]) -> None:
        for band in self._watchlist.bands(max(self._clock.slots_a_day, LOOKBACK) * len(self.level)):
            self._learn_band(lesson(band), band)
        self._week.settle()
        self._settle()

    def forget_levels(self, devices: Ints) -> None:
        self._levels.figures[:, devices] = self._past_levels.figures[:, devices] = self.level[devices] = np.nan

    def _fleet_profile(self, slots: Ints, devices: Devices = ALL, metrics: slice = ALL) -> Floats:
        return self._fleet[slots % self._clock.slots_a_day, None, metrics] * self._fleet_trust.slope[devices, metrics]

    def _learn_band(self, blocks: Blocks, band: Band) -> None:
        slots, values, samples, sick, farthest, scatter = blocks
        metrics, sampled, within = band
        before, weekly = self.level[:, metrics], self._week.effect(slots, metrics)
        profile = self._fleet_profile(slots, ALL, metrics) + self.own_profile(slots, ALL, metrics)
        self._week.note(slots, values - before - profile, sick, metrics)
        reports = totals(values)[1]
        self._reports.push(np.where(reports > 0, reports, np.nan), metrics)
        values = np.where(sick, np.nan, values - weekly)
        self._samples.push(median(np.where((samples > 0) & ~np.isnan(values[..., within]), samples, np.nan)), sampled)
        self._usual_samples[:, sampled] = self._samples.median(sampled)
        weights = np.ones_like(values)
        weights[..., within] = self.weights(samples, sampled)
        level = _centre(values - profile, weights)
        seen = totals(values)[1]
        level[seen < self._reports.median(metrics) / 5] = np.nan
        # A value or two say nothing about their own scatter, so they are held against the days before.
        is_few = (seen < 3) & (self.days[:, metrics] > 0) | (seen < 2)
        errors = self._learn_shape(slots, values - np.where(is_few, before + 0 * level, level), metrics) * weights
        peak = np.fmax.reduce(np.abs(errors + farthest))
        errors = np.abs(errors) if scatter is None else np.hypot(errors, scatter)
        self._learn_spread(filled(errors), (~np.isnan(errors)).sum(0) - ~is_few, peak, metrics)
        self._levels.push(level, metrics)
        self._past_levels.push(level, metrics)

    def _learn_shape(self, slots: Ints, moves: Floats, metrics: slice) -> Floats:
        """Today's moves test the profiles before they enter them, so the errors are those of a true forecast."""
        of_day, seen = slots % self._clock.slots_a_day, ~np.isnan(moves)
        profile, days, known = self._own[..., metrics], self._own_days[..., metrics], filled(moves)
        self._fleet_trust.learn(self._fleet[of_day, None, metrics], known, seen, metrics)
        own, usual, reach = known - self._fleet_profile(slots, ALL, metrics), profile[of_day], self.reach(metrics)
        tame = usual + (own - usual).clip(-reach, reach)
        self._own_trust.learn(usual, tame, seen, metrics)
        errors = np.where(seen, own - usual * self._own_trust.slope[:, metrics], np.nan)

        fleet = gaps(len(profile), profile.shape[2])
        where, today = by_slot(of_day, median(moves, axis=1))
        fleet[where] = today
        self._fleet_days.push(fleet, metrics)
        where, today = by_slot(of_day, np.where(seen, tame, np.nan))
        days[where] = counted = np.minimum(days[where] + ~np.isnan(today), _PROFILE_DAYS)
        profile[where] += filled(today - profile[where]) / np.maximum(counted, 1)
        # Profiles average to 0. Otherwise they and the level could drift apart without end.
        profile -= (days > 0) * ratio(profile.sum(0), (days > 0).sum(0), 0)
        return errors

    def _learn_spread(self, errors: Floats, count: Ints, peak: Floats, metrics: slice) -> None:
        reach = _OUTLIER * 1.25 * ratio(errors.sum(0), count)
        tame = np.minimum(ratio(errors, reach, 0), 1)
        self._spreads.push(reach * np.sqrt(ratio((tame * tame).sum(0), count)), metrics)
        self._peaks.push(np.where(peak > _ROUNDING * filled(np.abs(self.level[:, metrics])), peak, np.nan), metrics)

    def _settle(self) -> None:
        self.level = self._levels.median()
        self.days = self._spreads.count()
        self.is_sparse: Mask = self._reports.median() < min(_SPARSE, self._clock.lesson / 4)
        self._usual_samples = self._samples.median()
        fleet = self._fleet_days.median()
        self._fleet = filled(fleet - mean(fleet))
        spread = np.fmax(self._spreads.median(), _PEAK_SHARE * self._peaks.median())
        size = np.abs(self.level)
        spread = np.where(spread > _ROUNDING * size, spread, np.where(size > 0, _PRECISION * size, 1e-9))
        # A spread from a handful of values may be far too small.
        few = 1 + 8 / np.maximum(filled(self._reports.median() * self.days, 2) - 1, 1) ** 1.5
        # A share of n samples moves in steps of 1/n, however flawless it has been so far.
        sampled = self._watchlist.sampled
        is_share = (self.level[:, sampled] >= 0) & (self.level[:, sampled] <= 1)
        shares = np.fmax(spread[:, sampled], 0.7 * is_share / self._usual_samples)
        widest = np.where(is_share, np.fmax(shares, 0.5 / np.sqrt(self._usual_samples)), np.inf)
        spread *= few
        spread[:, sampled] = np.fmin(shares * few[:, sampled], widest)
        # A new device has not shown its whole day yet, so it is given its peers' spread if that is wider.
        if len(spread):
            spread = np.where(self.days < 3, np.fmax(spread, median(np.where(self.days >= 3, spread, np.nan))), spread)
        self.spread: Floats = np.where(self.days > 0, spread, np.nan)
        self._undo_creep()

    def _undo_creep(self) -> None:
        """The level follows a slow ramp. Once an objective's is clearly worse than weeks ago, the old one holds."""
        past = self._past_levels.figures
        anchor, scatter = median(past[2 * _LEVEL_DAYS :]), median(np.abs(np.diff(past, axis=0)))
        has_crept = (self.level - anchor) * self._watchlist.sign > np.maximum(_CREEP * self.spread, 5 * scatter)
        self.level = np.where(has_crept, anchor, self.level)


def _centre(values: Floats, weights: Floats) -> Floats:
    """A weighted mean that outliers cannot drag. A median would jump between the levels of two shifts."""
    middle = median(values)
    offsets = values - middle
    reach = 2 * _OUTLIER * mean(np.abs(offsets))
    shares = weights * weights * ~np.isnan(values)
    return middle + ratio((filled(offsets.clip(-reach, reach)) * shares).sum(0), shares.sum(0))
