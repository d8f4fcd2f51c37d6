"""From an alarm to a finding: since when, on which devices, and with what signature."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fleetwhy_monitor.arrays import Floats, Ints, filled, ratio
from fleetwhy_monitor.incidents.groups import likeliest_members
from fleetwhy_monitor.normal.noise import Noise
from fleetwhy_monitor.normal.spikes import uncut
from fleetwhy_monitor.trail import Trail
from fleetwhy_monitor.watchlist import Watchlist

_SPAN = 32
"""The signature and the evidence come from at most this many of the latest windows."""
_BASELINE, _GAP = 32, 4
_ONSETS = 80
_LATELY = 4
_SEVERITY = 0.2
"""How much one fault's size differs between devices, as a share of it."""
_LATE = 3
"""The log-likelihood ratio that a device needs, beyond the usual, to join after the start."""
_MISFIT = 6
"""Beyond this excess of squared errors against the signature, a device may have another fault."""


@dataclass(frozen=True)
class Finding:
    members: Ints
    start: int
    is_ramp: bool
    signature: Floats
    """By metric: the members' mean shift since the start, against the hours before it."""
    clear: Floats
    """The same, with 0 for what could be noise."""
    certainty: Floats
    """The same, in standard errors."""

    @property
    def size(self) -> float:
        return float(np.linalg.norm(self.clear))

    def likeness(self, other: "Finding") -> float:
        """The cosine between two signatures, over the metrics that are clear in either."""
        either = (self.clear != 0) | (other.clear != 0)
        mine, theirs = filled(self.signature[either]), filled(other.signature[either])
        size = np.linalg.norm(mine) * np.linalg.norm(theirs)
        return float(mine @ theirs / size) if size else 1.0


@dataclass
class Finder:
    """Evidence metrics cannot page, but they often move far more clearly than the objective that did, so all
    metrics together decide the start and the members. Shifts are taken against the hours before the start, which
    leaves out both a harmless change and an earlier incident on the same device.
    """

    trail: Trail
    noise: Noise
    watchlist: Watchlist
    now: int
    codes: Ints
    others: Sequence[Finding]
    """The other open incidents."""

    def find(self, members: Ints, start: int, rounds: int) -> Finding:
        """Improve on a guess at the members and the start."""
        self._look_from(start := max(start, 0))
        finding = self._measure(members, start)
        for _ in range(rounds):
            onset, is_ramp = self._onset(finding)
            if onset != start:
                self._look_from(start := onset)
                finding = self._measure(members, start)
            found = np.flatnonzero(likeliest_members(self._evidence(finding), self.codes))
            if np.isin(found, members).any():
                members = found
            finding = self._measure(members, start, is_ramp)
        return finding

    def reached(self, finding: Finding) -> Ints:
        """The devices that show an incident's signature in the last few windows, though they did not at its start."""
        self._look_from(finding.start, span=_LATELY)
        evidence = self._evidence(finding)
        evidence[finding.members] = 0
        if evidence.max() <= _LATE:
            return finding.members
        evidence[finding.members] = 20
        return np.flatnonzero(likeliest_members(evidence - _LATE, self.codes) & (evidence > _LATE))

    def _look_from(self, start: int, span: int = _SPAN) -> None:
        """By device and metric: the baseline, the mean shift above it, and its variance, infinite without data."""
        sums, counts = self.trail.totals(start - _GAP - _BASELINE, start - _GAP)
        self._baseline = sums / (counts + 6)
        doubt = np.full((len(sums), 1), 0.05, np.float32)
        for other in self.others:
            if start - other.start >= _GAP:
                sums, counts = self.trail.totals(max(other.start, start - 3 * _GAP), start, other.members)
                self._baseline[other.members] = filled(ratio(sums, counts), self._baseline[other.members])
            else:
                self._baseline[other.members] += other.clear
            doubt[other.members] = 0.4
        since = max(start, self.now - span)
        sums, counts = self.trail.totals(since, self.now)
        self._shifts = filled(ratio(sums, counts) - self._baseline)
        self._variance = ratio(self.noise.over(self.now - since), counts, np.inf) + doubt

    def _measure(self, members: Ints, start: int, is_ramp: bool = False) -> Finding:
        weights = 1 / self._variance[members]
        weight = weights.sum(0)
        signature = ratio((self._shifts[members] * weights).sum(0), weight)
        error = np.sqrt(ratio(np.ones_like(weight), weight) + 0.04)
        clear = np.abs(signature) > np.where(self.watchlist.harm(signature) > 0, 2, 2.5) * error
        return Finding(members, start, is_ramp, signature, np.where(clear, signature, 0), filled(signature / error))

    def _evidence(self, finding: Finding) -> Floats:
        """By device: the log-likelihood ratio for having the signature."""
        moved = np.flatnonzero(finding.clear)
        size = finding.clear[moved]
        # Beyond the signature, more of the same is no further evidence: it may well be another fault.
        shifts = np.minimum(self._shifts[:, moved] * np.sign(size), 1.2 * np.abs(size))
        ratios = np.abs(size) * (shifts - np.abs(size) / 2) / (self._variance[:, moved] + (_SEVERITY * size) ** 2)
        # A change can move evidence on devices that it does no harm to.
        harmed = ratios[:, self.watchlist.harm(finding.clear)[moved] > 0].sum(1)
        evidence: Floats = np.minimum(ratios.sum(1), 2 * harmed + 5)
        # A device that moves in other ways too may have a fault of its own: only its group can bring it in.
        likely, signature = np.flatnonzero(evidence > 3), filled(finding.signature)
        leeway = self._variance[likely] + 0.1 + (1.5 * _SEVERITY * signature) ** 2
        misfit = np.maximum((self._shifts[likely] - signature) ** 2 / leeway - 4, 0).sum(1)
        evidence[likely[misfit > _MISFIT]] = 3
        return evidence

    def _onset(self, finding: Finding) -> tuple[int, bool]:
        """Fit a step and a ramp that end now, for each possible start, and keep the best."""
        moved = np.flatnonzero(finding.clear)
        if not len(moved):
            return finding.start, finding.is_ramp
        size = finding.clear[moved]
        shifts = self.trail.shifts[self.trail.rows(self.now - _ONSETS, self.now), finding.members][..., moved]
        shifts = (uncut(shifts) - self._baseline[finding.members][:, moved])[::-1]
        along = (filled(shifts) * size).sum((1, 2), np.float64)
        power = (~np.isnan(shifts) * size**2).sum((1, 2), np.float64)
        step = along.cumsum() / np.sqrt(power.cumsum() + 1e-9)
        twice = power.cumsum().cumsum()
        ramp = along.cumsum().cumsum() / np.sqrt(2 * twice.cumsum() - twice + 1e-9)
        ramp[:5] = 0
        is_ramp = bool(ramp.max() > step.max() * 1.01)
        return max(self.now - 1 - int((ramp if is_ramp else step).argmax()), 0), is_ramp
