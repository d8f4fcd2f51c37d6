"""Whether a service's memory is flat, although it is killed now and then and keeps each incident by design.

Its samples are fitted to `base + history * incidents + leak * age`. A kill sets the age back and leaves the incidents,
which is what tells the two apart: a leak is gone after a restart, and history comes back from the database.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

MOST_LEAK = 0.1
"""Of a service's usual size, in an hour of its process's life."""
MOST_KILOBYTES = 150
"""For each incident. Whatever else outlives a restart counts here too, such as the monitor's first five weeks."""
WARM_UP = 120
"""Seconds in which a new process loads its state and its libraries, and catches up."""


class Sample(NamedTuple):
    age: float
    """Of the process, in seconds."""
    incidents: int
    megabytes: float
    files: float
    """Those megabytes that are code. The kernel takes them back at will, which hides a leak or feigns one."""


class Growth(NamedTuple):
    usual: float
    peak: float
    megabytes_an_hour: float
    kilobytes_an_incident: float
    longest_life: float

    @property
    def is_flat(self) -> bool:
        return self.megabytes_an_hour <= MOST_LEAK * self.usual and self.kilobytes_an_incident <= MOST_KILOBYTES

    def __str__(self) -> str:
        return (
            f"{self.usual:.0f} MB, {self.peak:.0f} at the peak; {self.megabytes_an_hour:+.1f} MB an hour of life "
            f"(at most {MOST_LEAK * self.usual:.0f}; the longest was {self.longest_life / 60:.0f} minutes); "
            f"{self.kilobytes_an_incident:+.0f} kB an incident (at most {MOST_KILOBYTES})"
        )


def growth(samples: Sequence[Sample]) -> Growth:
    """Where the samples cannot tell a leak from history, both are NaN, which is not flat."""
    ages, incidents, sizes, files = np.array(samples).T
    terms = np.column_stack([np.ones_like(ages), ages / 3600, incidents / 1000])
    warm = (ages >= WARM_UP) & (incidents > 0)  # before the first incident, three of the services have nothing to do
    fitted, _, rank, _ = np.linalg.lstsq(terms[warm], (sizes - files)[warm])
    _, leak, history = fitted if rank == len(fitted) else [np.nan] * 3
    return Growth(np.median(sizes), sizes.max(), leak, history, ages.max())
