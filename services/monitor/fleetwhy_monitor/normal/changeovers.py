"""Products and recipes that a line keeps coming back to, each with a normal of its own."""

from collections import defaultdict, deque

import numpy as np

from fleetwhy_monitor.arrays import Floats, Ints, filled, median, totals
from fleetwhy_monitor.fleet import Fleet
from fleetwhy_monitor.normal.normal import Normal
from fleetwhy_monitor.trail import Trail
from fleetwhy_schemas.fleet import Change

_SIDE = 12
"""How many windows before and after a changeover are compared."""
_OCCASIONS = 3
_KEPT = 60


class Changeovers:
    """A value is regular once a device has come back to it, and the fleet has made the same switch three times.

    Its effect is measured at the switches themselves, so it is learnt even while it pages. A value that is new has
    no effect, and nor has any model or software version: a bad rollout is held against what came before it.
    """

    def __init__(self, trail: Trail, fleet: Fleet) -> None:
        self._trail, self._fleet = trail, fleet
        self._queue: deque[Change] = deque()
        self._unmeasured: dict[tuple[int, str, str, str], list[str]] = defaultdict(list)
        """By window, component, old value and new value: the devices that made the switch."""
        self._measured: set[str] = set()
        """The components with a jump that has not been learnt from."""
        self._left: dict[tuple[str, str], list[str]] = defaultdict(list)
        """By device and component: the values that it has had."""
        self._revisited: set[tuple[str, str]] = set()
        self._jumps: dict[str, deque[tuple[str, str, Floats]]] = defaultdict(deque)
        self._effects: dict[str, dict[str, Floats]] = {}
        self._held: dict[tuple[str, str], str] = {}
        self._offsets: Floats = np.zeros((0, trail.values.shape[2]), np.float32)

    def grow(self, devices: int) -> None:
        """A new device may begin with any product, and its first level must be learnt net of that one."""
        new = [self._offset_of(name) for name in self._fleet.names[len(self._offsets) : devices]]
        self._offsets = np.vstack([self._offsets, *new])

    def note(self, change: Change) -> None:
        if change.domain in ("application", None) and not change.is_planned_stop:
            self._queue.append(change)

    def follow(self, start: int, end: int) -> None:
        """Put in the trail what the product in hand adds to each window. NaN in the window of a switch."""
        trail = self._trail
        if any(self._effects.values()):
            trail.set_offsets(trail.rows(start, end), self._offsets)
        while self._queue and (time := self._queue[0].time.timestamp()) < trail.time(end):
            change, window = self._queue.popleft(), max(trail.window_at(time), start)
            self._remember(change, window)
            device, effects = self._fleet.number.get(change.device), self._effects.get(change.component, {})
            if device is not None and change.new in effects:
                self._offsets[device] = trail.offsets[trail.rows(window, end), device] = self._offset_of(change.device)
                if window > start and time < trail.time(window):
                    trail.offsets[trail.rows(window - 1, window), device] = np.nan

    def learn(self, now: int, normal: Normal) -> Ints:
        """Returns the devices whose levels were learnt without an effect that is now known, and so are wrong."""
        unsound: set[int] = set()
        self.measure(now, normal)
        while self._measured:
            self._measured.remove(component := min(self._measured))
            effects, known = self._solve(component), self._effects.get(component, {})
            # The levels were learnt net of the old effects, so the new ones keep their origin.
            moves = [known[value] - effects[value] for value in effects if value in known]
            origin = sum(moves) / max(len(moves), 1)
            self._effects[component] = known | {value: effect + origin for value, effect in effects.items()}
            if new := effects.keys() - known.keys():
                names = enumerate(self._fleet.names)
                unsound.update(device for device, name in names if new.intersection(self._values(name, component)))
        if any(self._effects.values()):
            self._offsets = np.array([self._offset_of(name) for name in self._fleet.names], np.float32)
        return np.array(sorted(unsound), np.int64)

    def measure(self, now: int, normal: Normal) -> None:
        """Note the jump at each switch that is old enough."""
        for switch in [switch for switch in self._unmeasured if switch[0] + _SIDE <= now]:
            (window, component, old, new), number = switch, self._fleet.number
            if not (devices := [number[name] for name in self._unmeasured.pop(switch) if name in number]):
                continue
            self._measured.add(component)
            start, end = max(window - _SIDE - 1, self._trail.first), window + _SIDE
            moves = self._trail.values[self._trail.rows(start, end), devices]
            moves = moves - normal.expected(self._trail.slots(start, end), np.array(devices))
            if totals(moves[: -_SIDE - 1])[1].max(initial=0) >= 3:
                jump = median(median(moves[-_SIDE:]) - median(moves[: -_SIDE - 1]))
                self._jumps[component] = deque([*self._jumps[component], (old, new, jump)], maxlen=_KEPT)

    def _values(self, device: str, component: str) -> list[str]:
        """Those that a device has had, latest first."""
        key = device, component
        return [self._held.get(key) or self._fleet.setting(device, component), *reversed(self._left.get(key, ()))]

    def _remember(self, change: Change, window: int) -> None:
        key = change.device, change.component
        if change.new != (old := self._held.get(key, change.old)):
            if change.new in self._left[key]:
                self._revisited.add((change.component, change.new))
            self._left[key] = [*self._left[key], old][-_KEPT:]
            self._unmeasured[window, change.component, old, change.new].append(change.device)
        self._held[key] = change.new

    def _offset_of(self, device: str) -> Floats:
        offset: Floats = np.zeros(self._offsets.shape[1], np.float32)
        for component, effects in self._effects.items():
            offset += next((effects[value] for value in self._values(device, component) if value in effects), 0)
        return offset

    def _solve(self, component: str) -> dict[str, Floats]:
        """Effects with mean 0 whose differences best fit the median jump between each two regular values."""
        jumps = self._jumps[component]
        pairs: dict[tuple[str, str], list[Floats]] = defaultdict(list)
        for old, new, jump in jumps:
            if {(component, old), (component, new)} <= self._revisited:
                pairs[min(old, new), max(old, new)].append(jump if old < new else -jump)
        pairs = {pair: found for pair, found in pairs.items() if len(found) >= _OCCASIONS}
        if not pairs:
            return {}
        regular = sorted({value for pair in pairs for value in pair})
        design = np.array([[(value == b) - (value == a) for value in regular] for a, b in pairs], float)
        weights = np.sqrt([[len(found)] for found in pairs.values()])
        observed = filled(np.array([median(np.array(found)) for found in pairs.values()]))
        effects = np.linalg.lstsq(design * weights, observed * weights)[0].astype(np.float32)
        return dict(zip(regular, effects, strict=True))
