"""From windows to hours, and from hours to longer periods. A mean counts each value by its samples."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection

from fleetwhy_edge.summaries.groups import ratio
from fleetwhy_runtime.store.fleet import FleetTime
from fleetwhy_runtime.store.rollups import HOUR, Means
from fleetwhy_runtime.store.windows import read_windows

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]

_WINDOWS_AT_ONCE = 4000
"""Parsing holds the interpreter, and a request should not wait for that long."""


def weights_of(values: Means, samples: Means | None) -> Means:
    """As when windows are merged: a value without any samples counts only where no other has some."""
    known = ~np.isnan(values)
    if samples is None:
        return known.astype(np.float32)
    counts = np.where(np.isnan(samples), np.float32(1), samples).clip(np.float32(2**-60), np.float32(2**60))
    return np.asarray(counts * known, np.float32)


def totals_of(values: Means, weights: Means) -> Floats:
    return np.multiply(values, weights, out=np.zeros(values.shape), where=weights > 0, dtype=np.float64)


def hourly_means(
    connection: Connection,
    time: FleetTime,
    hours: range,
    samples: Mapping[str, str | None],
    devices: Sequence[str],
    *,
    is_whole_fleet: bool,
) -> Means:
    """By metric, device and hour. `samples` has every metric, with the column that counts its observations."""
    columns, number = list(samples), {name: at for at, name in enumerate(devices)}
    counted = {metric: column for metric, column in samples.items() if column in samples and column}
    totals, weights = np.zeros((2, len(hours), len(devices), len(columns)))
    step = time.seconds * max(_WINDOWS_AT_ONCE // len(devices), 1)
    end = min(time.floor(hours.stop - 1) + time.seconds, time.judged_until)
    for start in range(max(time.floor(hours.start), time.origin), end, step):
        span, only = (start, min(start + step, end)), None if is_whole_fleet else devices
        windows = read_windows(connection, time, [span], columns, counted, with_late=True, devices=only)
        # A device that came after `devices` was read can only have late windows, which are counted in later.
        kept = [at for at, name in enumerate(windows.devices) if name in number]
        values, places = windows.values[:, kept], np.array([number[windows.devices[at]] for at in kept], np.int64)
        weight = weights_of(values, None)
        for metric, column in counted.items():
            at = columns.index(metric)
            weight[..., at] = weights_of(values[..., at], values[..., columns.index(column)])
        starts = np.array(hours)[:, None]
        overlap = (np.minimum(windows.times + time.seconds, starts + HOUR) - np.maximum(windows.times, starts)).clip(0)
        touched = np.flatnonzero(overlap.any(axis=1))
        totals[touched[:, None], places] += np.tensordot(overlap[touched], totals_of(values, weight), 1)
        weights[touched[:, None], places] += np.tensordot(overlap[touched], weight, 1)
    return ratio(totals, weights).astype(np.float32).T
