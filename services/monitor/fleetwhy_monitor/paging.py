"""The monitor's step per fleet: it goes through judged windows, and stops wherever something happens."""

from bisect import bisect_right
from collections import deque
from collections.abc import Iterable, Iterator

import numpy as np

from fleetwhy_monitor.alarms import records
from fleetwhy_monitor.alarms.scan import Alarm, AlarmKind, Scan
from fleetwhy_monitor.arrays import Mask
from fleetwhy_monitor.fleet import Fleet
from fleetwhy_monitor.incidents.deviations import Deviations
from fleetwhy_monitor.incidents.problem import Problem
from fleetwhy_monitor.incidents.silences import Silences
from fleetwhy_monitor.judge import Judged
from fleetwhy_monitor.trail import Trail
from fleetwhy_monitor.watchlist import Watchlist
from fleetwhy_schemas.fleet import Change

_SCAN_CELLS = 6000
"""The most watched values that are scanned ahead in one go; what follows an alarm is scanned again."""
News = Iterator[tuple[Problem, int]]
"""An incident with something new to say, and the moment. It has to be described before the next is asked for."""


class Paging:
    def __init__(
        self, trail: Trail, fleet: Fleet, watchlist: Watchlist, scan: Scan, deviations: Deviations, silences: Silences
    ) -> None:
        self._trail, self._fleet, self._watched = trail, fleet, watchlist.watched
        self._scan, self._deviations, self._silences = scan, deviations, silences
        self._changes: deque[Change] = deque()

    def note(self, change: Change) -> None:
        self._changes.append(change)

    def pass_over(self, end: int) -> None:
        """Nothing is to page for the windows before this one."""
        self._apply_changes(end - 1, end)
        self._scan.forget(np.arange(len(self._fleet)), end)

    def go_through(self, at: int, end: int, judged: Judged) -> News:
        """`judged` ends where they do, and may begin earlier."""
        first, stride = end - len(judged.overdue), max(_SCAN_CELLS // max(len(self._fleet) * len(self._watched), 1), 1)
        # Bursts are taken before a window's other alarms and records after them, so such a window is scanned alone.
        sudden = (first + np.flatnonzero((judged.bursts | judged.records).any(1))).tolist()
        stops = sorted({*sudden, *(window + 1 for window in sudden), end})
        while at < end:
            now, stop = at + 1, min(at + stride, self._apply_changes(at, end), stops[bisect_right(stops, at)])
            for alarm in self._deviations.collapses(now):
                yield from self.take(alarm)
            yield from _at(now, self._deviations.review(now))
            yield from _at(now, self._silences.update(now, judged.overdue[at - first]))
            self._deviations.retire(now)
            if np.count_nonzero(judged.bursts[at - first]):  # Once claimed, a device would not show how restless it is.
                self._scan.rank(at, self._deviations.explained())
            yield from self._take_each("burst", now, judged.bursts[at - first], 1)
            stop = self._silences.next_window(now, judged.overdue[now - first : stop - first])
            yield from self._scan_ahead(at, stop)
            yield from self._take_each("record", now, judged.records[at - first], records.LASTS)
            at = self._deviations.next_window(stop)

    def take(self, alarm: Alarm) -> News:
        return _at(alarm.now, self._deviations.take(alarm))

    def _scan_ahead(self, at: int | None, stop: int) -> News:
        """Up to `stop`, or to the next review if that is sooner."""
        while at is not None:
            alarms, at = self._scan.alarms(at, self._deviations.next_window(stop), self._deviations.explained()), None
            for alarm in filter(self._deviations.is_worth_taking, alarms):
                yield from self.take(alarm)
                at = alarm.now - 1

    def _take_each(self, kind: AlarmKind, now: int, devices: Mask, horizon: int) -> News:
        for device in devices.nonzero()[0][:, None]:
            shifts = self._trail.totals(now - 1, now, device)[0][0, self._watched]
            yield from self.take(Alarm(kind, now, device, horizon, shifts))

    def _apply_changes(self, now: int, end: int) -> int:
        """Apply the changes up to the end of window `now`, and return the window of the next one."""
        while self._changes:
            window = self._trail.window_of(self._changes[0].time.timestamp())
            if window > now:
                return window
            self._fleet.apply(self._changes.popleft())
        return end


def _at(now: int, problems: Iterable[Problem]) -> News:
    return ((problem, now) for problem in problems)
