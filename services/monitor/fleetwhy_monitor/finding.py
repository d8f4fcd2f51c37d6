"""From an alarm to a finding: since when, on which devices, and with what signature."""

from dataclasses import dataclass

import numpy as np

from fleetwhy_monitor.arrays import Floats, Ints, filled, ratio
from fleetwhy_monitor.groups import likeliest_members
from fleetwhy_monitor.noise import Noise
from fleetwhy_monitor.trail import Trail
from fleetwhy_monitor.watchlist import Watchlist
from fleetwhy_monitor.tune import T

_SPAN = 32
"""The signature and the evidence come from at most this many of the latest windows."""
_BASELINE, _GAP = 32, 4
_ONSETS = 80
_SEVERITY = T("sev", 0.2)
"""How much one fault's size differs between devices, as a share of it."""


@dataclass(frozen=True)
class Finding:
    members: Ints
    start: int
    is_ramp: bool
    signature: Floats
    """By metric: the members' mean shift since the start, against the hours before it."""
    clear: Floats
    """The same, with 0 for what could be noise."""

    def likeness(self, other: "Finding") -> float:
        """The cosine between two signatures."""
        size = np.linalg.norm(self.clear) * np.linalg.norm(other.clear)
        return float(self.clear @ other.clear / size) if size else 1.0


class Finder:
    """Evidence metrics cannot page, but they often move far more clearly than the objective that did, so all
    metrics together decide the start and the members.
    """

    def __init__(self, trail: Trail, noise: Noise, watchlist: Watchlist) -> None:
        self._trail, self._noise, self._watchlist = trail, noise, watchlist

    def find(self, members: Ints, start: int, now: int, codes: Ints, rounds: int = 2) -> Finding:
        """Improve on a guess at the members and the start."""
        finding = self.measure(members, start, now)
        for _ in range(rounds):
            start, is_ramp = self._onset(finding, now)
            found = self.members(self.measure(finding.members, start, now), now, codes)
            if np.isin(found, members).any():
                members = found
            finding = self.measure(members, start, now, is_ramp)
        return finding

    def measure(self, members: Ints, start: int, now: int, is_ramp: bool = False) -> Finding:
        shifts, variance = self._contrast(start, now, members)
        weight = (1 / variance).sum(0)
        signature = ratio((shifts / variance).sum(0), weight)
        error = np.sqrt(ratio(np.ones_like(weight), weight) + 0.02)
        clear = np.abs(signature) > np.where(self._watchlist.harm(signature) > 0, 2, 2.5) * error
        return Finding(members, start, is_ramp, signature, np.where(clear, signature, 0))

    def members(self, finding: Finding, now: int, codes: Ints) -> Ints:
        shifts, variance = self._contrast(finding.start, now, slice(None))
        size = finding.clear
        ratios = size * (shifts - size / 2) / (variance + (_SEVERITY * size) ** 2)
        # A change can move evidence on devices that it does no harm to.
        harmed = ratios[:, self._watchlist.harm(size) > 0].sum(1)
        return np.flatnonzero(likeliest_members(np.minimum(ratios.sum(1), 2 * harmed + 5), codes))

    def _baseline(self, start: int, devices: Ints | slice) -> Floats:
        sums, counts = self._trail.totals(start - _GAP - _BASELINE, start - _GAP)[:, devices]
        baseline: Floats = sums / (counts + 6)
        return baseline

    def _contrast(self, start: int, now: int, devices: Ints | slice) -> tuple[Floats, Floats]:
        """By device and metric: the mean shift, and its variance, which is infinite without data."""
        since = max(start, now - _SPAN)
        sums, counts = self._trail.totals(since, now)[:, devices]
        shifts = filled(ratio(sums, counts) - self._baseline(start, devices))
        return shifts, ratio(self._noise.over(now - since)[devices], counts, np.inf) + 0.05

    def _onset(self, finding: Finding, now: int) -> tuple[int, bool]:
        """Fit a step and a ramp that end now, for each possible start, and keep the best."""
        size = finding.clear
        if not size.any():
            return finding.start, finding.is_ramp
        shifts = self._trail.shifts[self._trail.rows(now - _ONSETS, now), finding.members][::-1]
        along = (filled(shifts - self._baseline(finding.start, finding.members)) * size).sum((1, 2), np.float64)
        power = (~np.isnan(shifts) * size**2).sum((1, 2), np.float64)
        step = along.cumsum() / np.sqrt(power.cumsum() + 1e-9)
        twice = power.cumsum().cumsum()
        ramp = along.cumsum().cumsum() / np.sqrt(2 * twice.cumsum() - twice + 1e-9)
        ramp[:5] = 0
        is_ramp = bool(ramp.max() > step.max() * 1.01)
        return now - 1 - int((ramp if is_ramp else step).argmax()), is_ramp
