"""A normal that is only a little beyond its objective never stands out in the scan, but it stays there."""

import numpy as np

from fleetwhy_monitor.alarms.scan import Alarm
from fleetwhy_monitor.arrays import Floats
from fleetwhy_monitor.normal.noise import Noise
from fleetwhy_monitor.trail import LOOKBACK, Trail
from fleetwhy_monitor.watchlist import Watchlist

_STANDARD_ERRORS = 4


def missed_objectives(
    trail: Trail, noise: Noise, watchlist: Watchlist, levels: Floats, claimed: list[int]
) -> list[Alarm]:
    """One alarm for each objective that some devices without an incident keep missing."""
    now = trail.end
    sums, counts = trail.totals(now - LOOKBACK, now, np.arange(len(levels)))
    is_clear = sums * watchlist.sign > _STANDARD_ERRORS * np.sqrt(counts * noise.over(LOOKBACK))
    missed = watchlist.beyond(levels) & is_clear
    missed[claimed] = False
    shifts = np.diag(watchlist.sign)[:, watchlist.watched]
    return [
        Alarm("objective", now, np.flatnonzero(missed[:, metric]), min(now, LOOKBACK), shifts[metric])
        for metric in np.flatnonzero(missed.any(0))
    ]
