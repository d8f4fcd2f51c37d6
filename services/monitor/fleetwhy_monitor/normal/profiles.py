"""How each series moves through the day: with the fleet, and in its own way."""

from typing import NamedTuple

import numpy as np

from fleetwhy_monitor.arrays import (
    ALL,
    Floats,
    Ints,
    Recent,
    filled,
    gaps,
    mean,
    median,
    ratio,
    replaced,
    typical,
    widen,
    within,
)
from fleetwhy_monitor.clock import Clock, by_slot

_DAYS = 10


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

    def learn(self, predicted: Floats, actual: Floats, metrics: slice) -> Floats:
        """Both are 0 where there is no value. Returns the new slopes."""
        predicted, sums = predicted.astype(np.float64), self._sums[..., metrics]
        sums[:] = sums * 0.9 + [np.einsum("tdm,tdm->dm", predicted, each) for each in (actual, predicted)]
        self.slope[:, metrics] = slope = ratio(sums[0], sums[1], 0).clip(0, self._most)
        return slope


class Day(NamedTuple):
    """The profiles of some metrics for a lesson, copied once into arrays without strides."""

    metrics: slice
    of_day: Ints
    """The slot of each block."""
    own: Floats
    """By slot of the day, device and metric."""
    expected: Floats
    """By block, device and metric."""


class Profiles:
    """Both average to 0. Otherwise they and the level could drift apart without end."""

    def __init__(self, clock: Clock, metrics: int) -> None:
        self._slots = slots = clock.slots_a_day
        self._fleet_days = Recent(7, slots, metrics)
        # By metric before device, as they are learnt a few metrics at a time.
        self._own = np.zeros((slots, metrics, 0), np.float32)
        self._own_days = np.zeros((slots, metrics, 0), np.uint8)
        self._fleet_trust, self._own_trust = Trust(metrics, 3, is_shared=True), Trust(metrics, 1, is_shared=False)

    def grow(self, devices: int) -> None:
        self._fleet_trust.grow(devices)
        self._own_trust.grow(devices)
        self._own, self._own_days = widen(self._own, devices, 2, 0), widen(self._own_days, devices, 2, 0)

    def both(self, slots: Ints, devices: Ints | slice = ALL) -> Floats:
        """By slot, device and metric."""
        both = np.multiply(self._fleet[slots % self._slots, :, None], self._fleet_trust.slope[devices].T.copy())
        both += self.own(slots, devices).swapaxes(1, 2)
        return both.swapaxes(1, 2).copy()

    def own(self, slots: Ints, devices: Ints | slice = ALL, metrics: slice = ALL) -> Floats:
        """How the series differs from the fleet through the day."""
        own: Floats = self._own[:, metrics, devices][slots % self._slots]
        own *= self._own_trust.slope[devices, metrics].T.copy()
        return own.swapaxes(1, 2)

    def open(self, slots: Ints, metrics: slice) -> Day:
        of_day, own = slots % self._slots, self._own[:, metrics].swapaxes(1, 2).copy()
        expected = own.take(of_day, 0) * self._own_trust.slope[:, metrics].copy()
        expected += self._fleet[of_day, None, metrics] * self._fleet_trust.slope[:, metrics].copy()
        return Day(metrics, of_day, own, expected)

    def learn(self, day: Day, moves: Floats, reach: Floats) -> Floats:
        """Today's moves test the profiles before they enter them, so it returns the errors of a true forecast."""
        metrics, of_day, profile, _ = day
        is_gap, fleet, usual = np.isnan(moves), self._fleet[of_day, None, metrics], profile.take(of_day, 0)
        seen = (~is_gap).astype(np.float32)
        own = moves - fleet * self._fleet_trust.learn(fleet * seen, replaced(moves, is_gap, 0), metrics)
        tame = usual + within(own - usual, reach)
        errors: Floats = own - usual * self._own_trust.learn(usual * seen, replaced(tame, is_gap, 0), metrics)

        figures = gaps(self._slots, profile.shape[2])
        where, today = by_slot(of_day, typical(moves))
        figures[where] = today
        self._fleet_days.push(figures, metrics)
        self._own[:, metrics] = self._follow(profile, *by_slot(of_day, tame), metrics).swapaxes(1, 2)
        return errors

    def settle(self) -> None:
        fleet = self._fleet_days.median()
        self._fleet = filled(fleet - mean(fleet))

    def _follow(self, profile: Floats, where: Ints, today: Floats, metrics: slice) -> Floats:
        """A running mean of the last days."""
        moves = gaps(*profile.shape)
        moves[where] = today
        is_gap, days = np.isnan(moves), self._own_days[:, metrics].swapaxes(1, 2)
        days += ~is_gap & (days < _DAYS)
        counted = days.astype(np.float32, order="C")
        moves -= profile
        np.copyto(moves, 0, where=is_gap)
        profile += moves / counted.clip(1, _DAYS)
        is_known = counted.clip(0, 1)
        profile -= is_known * ratio(profile.sum(0), is_known.sum(0), 0)
        return profile
