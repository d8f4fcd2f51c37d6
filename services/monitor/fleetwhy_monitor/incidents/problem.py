"""An incident while the monitor is working on it."""

from dataclasses import dataclass, field

import numpy as np

from fleetwhy_monitor.alarms.scan import AlarmKind
from fleetwhy_monitor.arrays import Floats, Ints, widen
from fleetwhy_monitor.fleet import UNSET
from fleetwhy_monitor.incidents.finding import Finding
from fleetwhy_schemas.incident import RecentChange

YOUNG = 12
"""For this many windows after the page, the start and the members are still open to correction."""


@dataclass(eq=False, kw_only=True)
class Problem:
    """Moments are window numbers: `opened` is the window that follows the page, and `end` the first healthy one."""

    id: str
    opened: int
    start: int
    end: int | None = None
    reason: str = ""
    joined: dict[int, int] = field(default_factory=dict)
    """When each device was counted in."""
    shared: dict[str, str] = field(default_factory=dict)
    changes: tuple[RecentChange, ...] = ()
    off_duty: int = 0
    """How many of its windows before `counted` were idle hours or planned stops, which cost nothing."""
    counted: int = 0
    _codes: dict[int, Ints] = field(default_factory=dict)

    @property
    def members(self) -> Ints:
        return np.array(sorted(self.joined))

    def count_in(self, devices: Ints, now: int, codes: Ints) -> None:
        """`codes` are the groups as they were when these devices were hit."""
        for device in devices.tolist():
            self.joined.setdefault(device, now)
            self._codes.setdefault(device, codes[:, device].copy())

    def count_only(self, devices: Ints, now: int, codes: Ints) -> None:
        self.count_in(devices, now, codes)
        self.joined = {device: self.joined[device] for device in devices.tolist()}
        self._codes = {device: self._codes[device] for device in self.joined}

    def with_members(self, codes: Ints) -> Ints:
        """Some groups, with the members as they were when they were hit: a rollback must not hide the cause."""
        codes = codes.copy()
        for device, then in self._codes.items():
            codes[:, device] = then if len(then) == len(codes) else widen(then, len(codes), 0, UNSET)
        return codes


@dataclass(eq=False, kw_only=True)
class Silence(Problem):
    waiting: set[int] = field(default_factory=set)
    """The devices that have not reported since."""


@dataclass(eq=False, kw_only=True)
class Deviation(Problem):
    kind: AlarmKind
    finding: Finding
    paged: Floats
    """By watched metric: the shift that it paged for, and 0 for the others."""
    onsets: dict[int, tuple[int, float]] = field(default_factory=dict)
    """By metric: the window in which it began to move, and the standard error of that."""
    is_harmless: bool = False
    """Whether the normal may learn from it."""
    last_burst: int | None = None
    explains: Floats | float = np.inf
    """By member and watched metric: the size of shift that raises no other alarm."""
    quiet_until: int = 0
    """Its devices raise no other alarm before this window."""
    review_at: int = 0
