"""What each series does when all is well."""

from collections.abc import Callable

import numpy as np

from fleetwhy_monitor.arrays import ALL, Floats, Ints, Mask, Recent, filled, mean, median, ratio, replaced, within
from fleetwhy_monitor.clock import Clock
from fleetwhy_monitor.normal.lesson import Blocks
from fleetwhy_monitor.normal.profiles import Profiles
from fleetwhy_monitor.normal.week import Week
from fleetwhy_monitor.trail import LOOKBACK
from fleetwhy_monitor.watchlist import Band, Watchlist

Devices = Ints | slice
_LEVEL_DAYS = 5
_ANCHOR_DAYS = 45
_CREEP = 2.5
_GOOD_SPELL, _CLOSING = 1.5, 0.25
"""How many spreads a day is better in a good spell, and the share of the next day that tells whether it goes on."""
_SPREAD_DAYS = 14
_SPARSE = 4
"""A series with fewer values than this in a day, such as labels from a nightly batch."""
_OUTLIER = 3.5
_PEAK_SHARE = 0.3
"""A series that is flat but for blips has a spread of at least this share of its usual blip."""
_ROUNDING = 1e-6
_PRECISION = 1e-3
"""A constant has this relative spread, so that a real move shows and a rounding error does not."""


class Normal:
    """Level + the fleet's profile by time of day and weekday + the device's own profile, with a spread around it.

    It learns a day at a time, and takes medians over days, so that one odd day teaches it nothing.
    Arrays are by window, device and metric.
    """

    def __init__(self, clock: Clock, watchlist: Watchlist) -> None:
        self._clock, self._watchlist = clock, watchlist
        metrics = len(watchlist)
        self._levels = Recent(_LEVEL_DAYS, 0, metrics)
        self._directed = np.flatnonzero(watchlist.sign)
        self._past_levels = Recent(_ANCHOR_DAYS, 0, len(self._directed))
        self._usual_levels, self._lessons = Recent(_ANCHOR_DAYS // _LEVEL_DAYS, 0, metrics), 0
        """The level of every fifth day."""
        self._spreads = Recent(_SPREAD_DAYS, 0, metrics)
        self._peaks = Recent(_SPREAD_DAYS, 0, metrics)
        self._reports = Recent(_LEVEL_DAYS, 0, metrics)
        self._samples = Recent(_LEVEL_DAYS, 0, len(watchlist.sampled))
        self._week, self.profiles = Week(clock, watchlist.sign), Profiles(clock, metrics)
        self._settle()

    def grow(self, devices: int) -> None:
        levels = self._levels, self._past_levels, self._usual_levels
        for recent in (*levels, self._spreads, self._peaks, self._reports, self._samples):
            recent.grow(devices)
        self.profiles.grow(devices)
        self._settle()

    def expected(self, slots: Ints, devices: Devices = ALL) -> Floats:
        expected = self.profiles.both(slots, devices)
        expected += self._week.effect(slots)
        expected += self.level[devices]
        return expected

    def doubt(self, slots: Ints) -> Floats:
        """How much to widen the spread where little has been seen: in a series' first days, and the first weekend."""
        is_new = self._week.is_new(slots)
        return np.where(is_new, np.maximum(self._young, 1.5), self._young) if is_new.any() else self._young

    def weights(self, samples: Floats, sampled: slice = ALL) -> Floats:
        """Scales a deviation down when its window has fewer samples than usual. By sampled metric."""
        weights: Floats = np.sqrt(filled(samples / self._usual_samples[:, sampled], 1).clip(0, 1))
        return weights

    def reach(self, metrics: slice = ALL) -> Floats:
        """A value that is further off than this is an outlier."""
        return filled(_OUTLIER * self.spread[:, metrics], np.inf)

    def learn(self, lesson: Callable[[Band], Blocks]) -> None:
        bands = self._watchlist.bands(max(self._clock.slots_a_day, LOOKBACK) * len(self.level))
        days = [self._learn_band(lesson(band), band) for band in bands]
        level, spread, peak = np.concatenate(days, axis=2)
        self._levels.push(level)
        self._past_levels.push(level[:, self._directed])
        self._spreads.push(spread)
        self._peaks.push(replaced(peak, peak <= _ROUNDING * filled(np.abs(self.level))))
        self._week.settle()
        self._settle()
        if self._lessons % _LEVEL_DAYS == 0:
            self._usual_levels.push(self.level)
        self._lessons += 1

    def forget_levels(self, devices: Ints) -> None:
        self._levels.figures[:, devices] = self._past_levels.figures[:, devices] = self.level[devices] = np.nan
        self._usual_levels.figures[:, devices], self.is_new[devices] = np.nan, True

    def end_good_spell(self, devices: Ints, gaps: Floats) -> None:
        """A device whose `gaps` all lead back to its levels of most of the last weeks gets those again."""
        usual, clear = median(self._usual_levels.figures[:, devices]), _GOOD_SPELL * self.spread[devices]
        lost = usual - self.level[devices]
        is_back = np.abs(gaps - lost) < np.abs(lost) / 4
        has_other_news = ((np.abs(gaps) > clear) & ~is_back & ~(np.abs(gaps - lost) < clear)).any(1, keepdims=True)
        rows, metrics = (is_back & (lost * self._watchlist.sign > clear) & ~has_other_news).nonzero()
        self._levels.figures[:, devices[rows], metrics] = usual[rows, metrics]

    def _learn_band(self, blocks: Blocks, band: Band) -> Floats:
        """Returns the day's level, spread and largest error."""
        slots, values, samples, sick, farthest, scatter = blocks
        metrics, sampled, places = band
        before, today = self.level[:, metrics].copy(), self.profiles.open(slots, metrics)
        self._week.note(slots, values - before - today.expected, sick, metrics)
        reports = (~np.isnan(values)).sum(0, np.float32)
        self._reports.push(replaced(reports, reports == 0), metrics)
        values = values - self._week.effect(slots, metrics)
        np.copyto(values, np.nan, where=sick)
        is_gap = np.isnan(values)
        weights = (~is_gap).astype(np.float32)
        seen = weights.sum(0)
        if len(places):
            self._samples.push(median(replaced(samples, (samples <= 0) | is_gap[..., places])), sampled)
            self._usual_samples[:, sampled] = self._samples.median(sampled)
            weights[..., places] *= self.weights(samples, sampled)
        level = _centre(values - today.expected, weights * weights, is_gap, seen)
        level[seen < self._reports.median(metrics) / 5] = np.nan
        # A value or two say nothing about their own scatter, so they are held against the days before.
        is_few = (seen < 3) & (self.days[:, metrics] > 0) | (seen < 2)
        values -= np.where(is_few, before + 0 * level, level)
        np.copyto(level, before, where=self._is_back(values, level - before, today.expected, metrics))
        errors = self.profiles.learn(today, values, self.reach(metrics))
        errors *= weights
        peak = np.fmax.reduce(np.abs(errors + farthest))
        errors = np.abs(errors) if scatter is None else np.hypot(errors, scatter)
        return np.array([level, _spread(errors, fitted=~is_few), peak])

    def _is_back(self, moves: Floats, rise: Floats, profile: Floats, metrics: slice) -> Mask:
        """Whether a good spell has ended today. Its last hours must not tip the median, or the old level would page."""
        spell = self._levels.figures[0, :, metrics] - self.level[:, metrics]
        is_back: Mask = spell * self._watchlist.sign[metrics] < -_GOOD_SPELL * self.spread[:, metrics]
        offsets = moves[:, is_back] - profile[:, is_back] + rise[is_back]
        seen = (~np.isnan(offsets)).cumsum(0)
        is_back[is_back] = mean(replaced(offsets, seen <= (1 - _CLOSING) * seen[-1:])) / spell[is_back] < 0.5
        return is_back

    def _settle(self) -> None:
        self.level, self.days, reports = self._levels.median(), self._spreads.count(), self._reports.median()
        self.is_new: Mask = np.asarray(np.isnan(self.level).all(1))
        self._young: Floats = np.sqrt(1 + 4 / np.maximum(self.days, 1) ** 2)
        self.is_sparse: Mask = reports < min(_SPARSE, self._clock.lesson / 4)
        self._usual_samples = self._samples.median()
        self.profiles.settle()
        spread = np.fmax(self._spreads.median(), _PEAK_SHARE * self._peaks.median())
        size = np.abs(self.level)
        spread = np.where(spread > _ROUNDING * size, spread, np.where(size > 0, _PRECISION * size, 1e-9))
        # A spread from a handful of values may be far too small.
        few = 1 + 8 / np.maximum(filled(reports * self.days, 2) - 1, 1) ** 1.5
        # A share of n samples moves in steps of 1/n, however flawless it has been so far.
        sampled = self._watchlist.sampled
        is_share = (self.level[:, sampled] >= 0) & (self.level[:, sampled] <= 1)
        shares = np.fmax(spread[:, sampled], 0.7 * is_share / self._usual_samples)
        widest = np.where(is_share, np.fmax(shares, 0.5 / np.sqrt(self._usual_samples)), np.inf)
        spread *= few
        spread[:, sampled] = np.fmin(shares * few[:, sampled], widest)
        # A new device has not shown its whole day yet, so it is given its peers' spread if that is wider.
        if (self.days < 3).any():
            spread = np.where(self.days < 3, np.fmax(spread, median(np.where(self.days >= 3, spread, np.nan))), spread)
        self.spread: Floats = np.where(self.days > 0, spread, np.nan)
        self._undo_creep()

    def _undo_creep(self) -> None:
        """The level follows a slow ramp. Once an objective's is clearly worse than weeks ago, the old one holds."""
        past, directed = self._past_levels.figures, self._directed
        anchor, scatter = median(past[2 * _LEVEL_DAYS :]), median(np.abs(np.diff(past, axis=0)))
        anchor[np.isnan(past[2 * _LEVEL_DAYS + 2])] = np.nan  # it takes three days to outvote an odd first one
        level, least = self.level[:, directed], np.maximum(_CREEP * self.spread[:, directed], 5 * scatter)
        self.level[:, directed] = np.where((level - anchor) * self._watchlist.sign[directed] > least, anchor, level)


def _centre(values: Floats, shares: Floats, is_gap: Mask, count: Floats) -> Floats:
    """A weighted mean that outliers cannot drag. A median would jump between the levels of two shifts."""
    middle = median(values)
    offsets = values - middle
    np.copyto(offsets, 0, where=is_gap)
    reach = 2 * _OUTLIER * ratio(np.abs(offsets).sum(0), count)
    return middle + ratio((within(offsets, reach) * shares).sum(0), shares.sum(0))


def _spread(errors: Floats, fitted: Mask) -> Floats:
    """A root mean square that outliers cannot drag. A level that was `fitted` to the errors uses one of them up."""
    errors = replaced(errors, is_gap := np.isnan(errors), 0)
    count = (~is_gap).sum(0, np.float32) - fitted
    reach = _OUTLIER * 1.25 * ratio(errors.sum(0), count)
    tame = (errors / replaced(reach, reach == 0, 1)).clip(0, 1)
    spread: Floats = reach * np.sqrt(ratio((tame * tame).sum(0), count))
    return spread
