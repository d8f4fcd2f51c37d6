"""Devices that fall silent together are one incident."""

import numpy as np

from fleetwhy_monitor.arrays import Ints
from fleetwhy_monitor.fleet import Fleet
from fleetwhy_monitor.incidents.context import add_context
from fleetwhy_monitor.incidents.describe import Describer
from fleetwhy_monitor.incidents.problem import Silence
from fleetwhy_monitor.quiet import CODES
from fleetwhy_monitor.trail import Trail
from fleetwhy_schemas.incident import SETTLE_WINDOWS

_TOGETHER = 2


class Silences:
    def __init__(self, trail: Trail, fleet: Fleet, describer: Describer) -> None:
        self._trail, self._fleet, self._describer = trail, fleet, describer
        self.open: list[Silence] = []

    def next_window(self, start: int, overdue: Ints) -> int:
        """The first from `start` on that needs `update`, or else the one after the last in `overdue`."""
        if not len(overdue) or not (self.open or np.count_nonzero(overdue)):
            return start + len(overdue)
        waiting, is_news = self._waiting(), overdue > 0
        is_news[:, waiting] = self._trail.reported[self._trail.rows(start, start + len(overdue)), waiting] == 1
        settling = [silence.opened + SETTLE_WINDOWS - 1 for silence in self.open]
        news = (start + np.flatnonzero(is_news.any(1))[:1]).tolist()
        return min([start + len(overdue), *news, *(at for at in settling if at >= start)])

    def resume(self, now: int) -> None:
        """Before windows are skipped. A planned stop is taken to last through them."""
        trail = self._trail
        for silence in self.open:
            if (trail.quiet[trail.end - 1 - trail.first, silence.affected] == CODES["planned_stop"]).all():
                silence.off_duty, silence.counted = silence.off_duty + now - trail.end, now

    def update(self, now: int, overdue: Ints) -> list[Silence]:
        """Take in the window that has just ended, and return the silences that have something new to say."""
        news = [silence for silence in self.open if now == silence.opened + SETTLE_WINDOWS]
        for silence in self.open:
            reported = self._trail.reported[now - 1 - self._trail.first]
            if back := {device for device in silence.waiting if reported.item(device) == 1}:
                self._describer.count_off_duty(silence, now - 1)
                silence.waiting -= back
                silence.hours |= dict.fromkeys(back, self._describer.active_hours(silence, now - 1))
            if not silence.waiting:
                silence.end = now - 1
                news.append(silence)
        self.open = [silence for silence in self.open if silence.waiting]
        if np.count_nonzero(overdue):
            overdue = overdue.copy()
            overdue[self._waiting()] = 0
            while longest := int(overdue.max()):
                devices = np.flatnonzero((overdue > 0) & (overdue >= longest - _TOGETHER))
                news.append(self._count_in(devices, now - longest, now))
                overdue[devices] = 0
        return list(dict.fromkeys(news))

    def _waiting(self) -> list[int]:
        return [device for silence in self.open for device in silence.waiting]

    def _count_in(self, devices: Ints, start: int, now: int) -> Silence:
        silence = next((silence for silence in self.open if abs(silence.start - start) <= _TOGETHER), None)
        if silence is None:
            reason = f"No data for {now - start} windows in which data usually arrives, and no stop was planned."
            silence = Silence(id=self._describer.id(now, devices, "silence"), opened=now, start=start, reason=reason)
            self.open.append(silence)
        silence.count_in(devices, now, self._fleet.codes[:, devices])
        silence.waiting.update(devices.tolist())
        silence.hours = {device: hours for device, hours in silence.hours.items() if device not in silence.waiting}
        add_context(self._trail, self._fleet, silence, now)
        return silence
