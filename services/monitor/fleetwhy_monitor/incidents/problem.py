"""An incident while the monitor is working on it."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from fleetwhy_monitor.alarms.scan import AlarmKind
from fleetwhy_monitor.arrays import Floats, Ints, Mask, widen
from fleetwhy_monitor.fleet import UNSET
from fleetwhy_monitor.incidents.finding import Finding
from fleetwhy_schemas.incident import RecentChange

YOUNG = 12
"""For this many windows after the page, the start and the members are still open to correction."""
OLD = 4 * YOUNG
"""After this many, a step that more than doubles an incident is a new one."""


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
    members: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    """The same devices, sorted."""
    shared: dict[str, str] = field(default_factory=dict)
    changes: tuple[RecentChange, ...] = ()
    common: frozenset[tuple[str, str]] = frozenset()
    """The component and the new value of each of those that reached all its devices."""
    off_duty: int = 0
    """How many of its windows before `counted` were idle hours or planned stops, which cost nothing."""
    counted: int = 0
    codes: dict[int, Ints] = field(default_factory=dict)
    """By device: its groups when it was hit."""

    @property
    def affected(self) -> Ints:
        return self.members

    def count_in(self, devices: Ints, now: int, codes: Ints) -> None:
        """`codes` are the groups of these devices as they were when they were hit."""
        for device, column in zip(devices.tolist(), codes.T, strict=True):
            self.joined.setdefault(device, now)
            self.codes.setdefault(device, column)
        self.members = np.array(sorted(self.joined))

    def count_out(self, devices: Iterable[int]) -> None:
        for device in devices:
            del self.joined[device], self.codes[device]
        self.members = np.array(sorted(self.joined))

    def with_members(self, codes: Ints, devices: Ints | None = None) -> Ints:
        """The groups of the fleet or of some sorted devices, with the members as they were when they were hit.

        A rollback must not hide the cause.
        """
        codes, places = codes.copy(), self.members if devices is None else devices.searchsorted(self.members)
        for device, place in zip(self.members.tolist(), places.tolist(), strict=True):
            codes[:, place] = widen(self.codes[device], len(codes), 0, UNSET)
        return codes


@dataclass(eq=False, kw_only=True)
class Silence(Problem):
    waiting: set[int] = field(default_factory=set)
    """The devices that have not reported since."""
    hours: dict[int, float] = field(default_factory=dict)
    """By each of the others: for how many working hours it was silent."""

    @property
    def affected(self) -> Ints:
        return np.array(sorted(self.waiting), np.int64)


@dataclass
class Layer:
    """A later incident on one of an incident's devices."""

    start: int
    gaps: Floats
    """By metric: the value less the normal, just before."""
    harmed: Mask
    end: int | None = None

    def is_before(self, window: int) -> bool:
        return self.end is not None and self.end <= window


@dataclass(eq=False, kw_only=True)
class Deviation(Problem):
    kind: AlarmKind
    finding: Finding
    paged: Floats
    """By watched metric: the shift that it paged for, and 0 for the others."""
    suspects: Ints | None = None
    """The devices that are looked at, until the members change."""
    rank: int = 0
    """Rises with each incident that opens or reopens."""
    main: tuple[Finding, Ints, Floats] | None = None
    """The metrics that its recovery goes by and their faulty shifts, with the finding that they were taken from."""
    onsets: dict[int, tuple[int, float]] = field(default_factory=dict)
    """By metric: the window in which it began to move, and the standard error of that."""
    sums: Floats | float = 0
    """Those of `Course`, for its windows before `counted`."""
    known: dict[int, Floats] = field(default_factory=dict)
    """By device: what `Course` keeps of those windows."""
    layers: dict[tuple[str, int], Layer] = field(default_factory=dict)
    """By the later incident's id and the device."""
    is_harmless: bool = False
    """Whether the normal may learn from it."""
    last_burst: int | None = None
    explains: Floats | float = np.inf
    """By member and watched metric: the size of shift that raises no other alarm."""
    quiet_until: int = 0
    """Its devices raise no other alarm before this window."""
    review_at: int = 0
