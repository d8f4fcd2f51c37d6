"""Why windows that look wrong did not page."""

from typing import get_args

import numpy as np

from fleetwhy_monitor.arrays import Floats, Ints, Mask
from fleetwhy_monitor.fleet import Fleet
from fleetwhy_monitor.trail import Trail
from fleetwhy_monitor.watchlist import Watchlist
from fleetwhy_schemas.base import utc
from fleetwhy_schemas.quiet import Quiet, QuietReason

_FAR = 4.0
CODES: dict[QuietReason, int] = {reason: code for code, reason in enumerate(get_args(QuietReason), start=1)}
OFF_DUTY = np.array([reason in ("planned_stop", "idle_hours") for reason in (None, *CODES)])
"""By code."""


def far_off(watchlist: Watchlist, plain: Floats, net: Floats, weighted: Floats, known: Mask) -> Ints:
    """By window and device: the code of the reason that would keep a far-off window quiet, or 0.

    The shifts are `plain`, then `net` of the product in hand, then `weighted` by their samples too.
    """
    codes = np.zeros(plain.shape[:2], np.int8)
    cells = np.flatnonzero(np.maximum(np.abs(plain), np.abs(net)) > _FAR)
    if not len(cells):
        return codes
    series, metrics = np.divmod(cells, len(watchlist))
    shifts = np.array([plain.take(cells), net.take(cells), weighted.take(cells)])
    harms = watchlist.harm(shifts, metrics)
    reasons: dict[QuietReason, Mask] = {
        "evidence_only": np.abs(shifts[1]) > _FAR,
        "better_than_usual": harms[1] < -_FAR,
        "changeover": harms[0] > _FAR,
        "few_samples": harms[1] > _FAR,
        "known_pattern": harms[2] > _FAR,
        "too_brief": (harms[2] > _FAR) & ~known.take(cells),
    }
    for reason, holds in reasons.items():  # A later one takes precedence.
        codes.put(series[holds], CODES[reason])
    return codes


class QuietLog:
    """Counts device-windows by reason. Those of an incident are not quiet."""

    def __init__(self, trail: Trail, fleet: Fleet) -> None:
        self._trail, self._fleet = trail, fleet
        self._counted = 0
        self._log: dict[QuietReason, Quiet] = {}

    def count(self, paged: Mask, until: int) -> None:
        self._log, self._counted = self.read(paged, until), until

    def read(self, paged: Mask, until: int) -> dict[QuietReason, Quiet]:
        """`paged` is by row of the trail and device."""
        trail, log = self._trail, dict(self._log)
        rows = trail.rows(self._counted, until)
        codes = trail.quiet[rows] * ~paged[rows]
        counts = np.bincount(codes.ravel(), minlength=len(CODES) + 1).tolist()
        for reason, code in CODES.items():
            if counts[code]:
                row, device = divmod(int(np.flatnonzero(codes == code)[-1]), codes.shape[1])
                log[reason] = Quiet(
                    reason=reason,
                    windows=counts[code] + (log[reason].windows if reason in log else 0),
                    latest=utc(trail.time(trail.first + rows.start + row)),
                    device=self._fleet.names[device],
                )
        return log
