"""From an alarm to a finding: since when, on which devices, and with what signature."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fleetwhy_monitor.arrays import Floats, Ints, Mask, filled, replaced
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
_MANY = 16
"""Among fewer devices, those that are hit are told apart without help."""
_MISFIT = 6
"""Beyond this excess of squared errors against the signature, a device may have another fault."""


class Finding(NamedTuple):
    start: int
    is_ramp: bool
    signature: Floats
    """By metric: the members' mean shift since the start, against the hours before it."""
    clear: Floats
    """The same, with 0 for what could be noise."""
    error: Floats
    """Its standard error."""
    harmed: Mask
    """Whether it is clearly worse."""

    @property
    def size(self) -> float:
        return math.sqrt(self.clear @ self.clear)

    @property
    def harms(self) -> bool:
        return bool(np.count_nonzero(self.harmed))

    def differs(self, other: "Finding") -> bool:
        """Enough for the causes to be ranked again."""
        return self is not other and (
            self.is_ramp != other.is_ramp
            or abs(self.start - other.start) > 1
            or not math.isclose(self.size, other.size, rel_tol=0.2)
            or self.likeness(other) < 0.97
        )

    def likeness(self, other: "Finding") -> float:
        """The cosine between two signatures, over the metrics that are clear in either."""
        both = filled(np.array([self.signature, other.signature])) * np.logical_or(self.clear, other.clear)
        (mine, common), (_, theirs) = (both @ both.T).tolist()
        return float(common / math.sqrt(mine * theirs)) if mine * theirs else 1.0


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
    devices: Ints
    """Those that are looked at, sorted. Arrays are by these, and a place is a position among them."""
    codes: Callable[[], Ints]
    """Their groups, which are often not needed."""
    hosts: Mapping[int, Finding]
    """By device: another incident that is open on it."""

    def __post_init__(self) -> None:
        self._start: int | None = None
        self._hosted = self.devices.searchsorted(list(self.hosts))
        self._doubt = np.full((len(self.devices), 1), 0.05, np.float32)
        self._doubt[self._hosted] = 0.4

    def find(self, members: Ints, start: int, rounds: int) -> tuple[Ints, Finding]:
        """Improve on a guess at the members and the start."""
        self._look_from(start := max(start, 0))
        places: Ints = self.devices.searchsorted(members)
        finding = self._measure(places, start)
        if rounds and len(places) >= _MANY and len(core := self._core(finding, places)) <= len(places) / 2:
            finding = self._measure(places := core, start)
        for _ in range(rounds):
            onset, is_ramp = self._onset(finding, places)
            if has_moved := onset != start:
                self._look_from(start := onset)
                finding = self._measure(places, start)
            is_hit = likeliest_members(self._unless_misfit(self._evidence(finding), finding), self.codes())
            if (kept := np.count_nonzero(is_hit[places])) and not kept == len(places) == np.count_nonzero(is_hit):
                finding, has_moved = self._measure(places := is_hit.nonzero()[0], start), True
            finding = finding._replace(is_ramp=is_ramp)
            if not has_moved:
                break
        return self.devices[places], finding

    def reached(self, members: Ints, finding: Finding) -> Ints:
        """The devices that show an incident's signature in the last few windows, though they did not at its start."""
        self._look_from(finding.start, span=_LATELY)
        evidence, places = self._evidence(finding), self.devices.searchsorted(members)
        evidence[places] = 0
        if evidence.max() <= _LATE or self._unless_misfit(evidence, finding).max() <= _LATE:
            return members
        evidence[places] = 20
        return self.devices[likeliest_members(evidence - _LATE, self.codes()) & (evidence > _LATE)]

    def _look_from(self, start: int, span: int = _SPAN) -> None:
        """By place and metric: the mean shift above the baseline, and 1 over its variance, which is 0 without data."""
        if start != self._start:
            self._start, self._baseline = start, self._before(start)
        since = max(start, self.now - span)
        sums, counts = self.trail.totals(since, self.now, self.devices)
        self._shifts = sums / np.maximum(counts, 1) - self._baseline
        self._weights = counts / (self.noise.over(self.now - since).take(self.devices, 0) + self._doubt * counts)

    def _before(self, start: int) -> Floats:
        sums, counts = self.trail.totals(start - _GAP - _BASELINE, start - _GAP, self.devices)
        baseline = sums / (counts + 6)
        if self.hosts:
            starts = np.array([host.start for host in self.hosts.values()])
            sums, counts = self.trail.totals(np.maximum(starts, start - 3 * _GAP), start, self.devices[self._hosted])
            is_older = (starts <= start - _GAP)[:, None]
            hosted = baseline[self._hosted] + np.array([host.clear for host in self.hosts.values()]) * ~is_older
            np.divide(sums, counts, out=hosted, where=is_older & (counts > 0))
            baseline[self._hosted] = hosted
        return baseline

    def _measure(self, places: Ints, start: int) -> Finding:
        weights = self._weights.take(places, 0)
        weight = weights.sum(0)
        weight[weight == 0] = np.nan
        signature, error = (self._shifts.take(places, 0) * weights).sum(0) / weight, np.sqrt(1 / weight + 0.04)
        harmed = self.watchlist.harm(signature) > 2 * error
        clear = replaced(signature, ~(harmed | (np.abs(signature) > 2.5 * error)), 0)
        return Finding(start, False, signature, clear, error, harmed)

    def _core(self, finding: Finding, places: Ints) -> Ints:
        """A strong fault on a scattered few also moves the mean of their whole group, and would pass for a weak one."""
        weights = self._weights.take(places, 0) * finding.clear
        scores = (weights * self._shifts.take(places, 0)).sum(1) / np.sqrt(weights @ finding.clear + 1e-9)
        order, counts = (-scores).argsort(kind="stable"), np.arange(1, len(places) + 1)
        choices = np.log(counts[::-1] / counts).cumsum()  # of so many devices among these
        core: Ints = places[order[: (scores[order].cumsum() ** 2 / (2 * counts) - choices).argmax() + 1]]
        return np.sort(core)

    def _evidence(self, finding: Finding) -> Floats:
        """By place: the log-likelihood ratio for having the signature."""
        moved = finding.clear.nonzero()[0]
        size, weights = finding.clear[moved, None], self._weights.T[moved]
        # Beyond the signature, more of the same is no further evidence: it may well be another fault.
        shares = np.minimum(self._shifts.T[moved] / size, 1.2)
        weights *= size * size
        ratios = (shares - 0.5) * weights / (1 + _SEVERITY**2 * weights)
        # A change can move evidence on devices that it does no harm to.
        evidence: Floats = np.minimum(ratios.sum(0), 2 * ratios[finding.harmed[moved]].sum(0) + 5)
        return evidence

    def _unless_misfit(self, evidence: Floats, finding: Finding) -> Floats:
        """A device that moves in other ways too may have a fault of its own: only its group can bring it in."""
        likely, signature = (evidence > 3).nonzero()[0], filled(finding.signature)
        weights = self._weights.take(likely, 0)
        weights /= 1 + weights * (0.1 + (1.5 * _SEVERITY * signature) ** 2)
        misfit = np.maximum((self._shifts.take(likely, 0) - signature) ** 2 * weights - 4, 0).sum(1)
        evidence[likely[misfit > _MISFIT]] = 3
        return evidence

    def _onset(self, finding: Finding, places: Ints) -> tuple[int, bool]:
        """Fit a step and a ramp that end now, for each possible start, and keep the best."""
        moved = finding.clear.nonzero()[0]
        if not len(moved):
            return finding.start, finding.is_ramp
        shifts, counts = self.trail.shifts(self.now - _ONSETS, self.now, self.devices[places], moved)
        shifts = (uncut(shifts) - self._baseline[places[:, None], moved]) * counts
        size = finding.clear[moved]
        along = np.einsum("tdm,m->t", shifts, size)[::-1].cumsum(dtype=np.float64)
        power = np.einsum("tdm,m->t", counts, size * size)[::-1].cumsum(dtype=np.float64)
        step, twice = along / np.sqrt(power + 1e-9), power.cumsum()
        ramp = along.cumsum() / np.sqrt(2 * twice.cumsum() - twice + 1e-9)
        ramp[:5] = 0
        as_step, as_ramp = int(step.argmax()), int(ramp.argmax())
        is_ramp = bool(ramp[as_ramp] > step[as_step] * 1.01)
        return max(self.now - 1 - (as_ramp if is_ramp else as_step), 0), is_ramp
