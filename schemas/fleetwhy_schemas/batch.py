"""The batch form: columnar arrays that hold one window of a fleet as well as months of one device."""

from __future__ import annotations

from bisect import bisect_left
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

Domain = Literal["application", "system", "ai"]


@dataclass(frozen=True)
class Metric:
    """One metric with every default of the project file filled in."""

    name: str
    domain: Domain | None = None
    pages_when: Literal["lower", "higher", "either"] | None = None
    """The direction that is worse. None for evidence, which never pages by itself."""
    objective: float | None = None
    floor: float | None = None
    """Stands in for an objective where there is none: a value worse than this is never normal."""
    priority: int | None = None
    cost_per_hour: float | None = None
    samples: str | None = None
    """The column that counts the observations behind each value."""
    from_labels: bool = False
    """Whether the value describes inferences that are `Windows.label_delay` old."""

    @property
    def bound(self) -> float | None:
        """What a normal may not be worse than."""
        return self.floor if self.objective is None else self.objective


class Remark(NamedTuple):
    """What a number cannot say about one window, such as the name of a new category."""

    time: int
    device: str
    metric: str
    text: str


@dataclass(frozen=True)
class Windows:
    """Consecutive windows of some devices. Times are Unix seconds, and mark the start of a window."""

    seconds: int
    """The length of a window."""
    times: NDArray[np.int64]
    """Rising, a multiple of `seconds` apart. A window in which nobody reported may be left out."""
    devices: tuple[str, ...]
    columns: tuple[str, ...]
    """Metrics, and the columns that count their samples."""
    values: NDArray[np.float32]
    """By time, device and column. NaN is undefined; nothing is infinite."""
    present: NDArray[np.bool_]
    """By time and device: whether the device reported."""
    label_delay: NDArray[np.float32] | None = None
    """By time and device: the mean age in seconds of the inferences whose labels arrived in this window."""
    remarks: tuple[Remark, ...] = ()
    """Sorted."""

    def between(self, start: int, end: int) -> Windows:
        """The windows that start in [start, end), as views."""
        rows = slice(*np.searchsorted(self.times, [start, end]))
        return replace(
            self,
            times=self.times[rows],
            values=self.values[rows],
            present=self.present[rows],
            label_delay=None if self.label_delay is None else self.label_delay[rows],
            remarks=self.remarks[bisect_left(self.remarks, (start,)) : bisect_left(self.remarks, (end,))],
        )
