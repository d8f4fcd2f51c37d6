"""An export as the events that its fleet would have sent."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np
import polars as pl

from fleetwhy.export import Export
from fleetwhy_schemas import wire
from fleetwhy_schemas.base import utc
from fleetwhy_schemas.batch import Windows

_CELLS_AT_ONCE = 1000


def recording(
    export: Export, has_inferences: bool, progress: Callable[[float], None] = lambda _: None
) -> Iterator[wire.Data]:
    """Changes and cases go first, since a server holds each back until its time. Labels count where they arrived."""
    windows, size = export.windows, len(export.windows.devices)
    times, end = windows.times.tolist(), int(windows.times[-1]) + windows.seconds
    yield wire.Progress(until=utc(times[0]), devices=size)
    yield from _columns(export.windows.columns, has_inferences)
    yield from export.devices
    yield from export.changes
    yield from export.cases
    edges = [*times[:: max(_CELLS_AT_ONCE // size, 1)], end]
    for start, stop in pairwise(edges):
        part = windows.between(start, stop)
        yield from _windows(part)
        yield wire.Progress(until=utc(int(part.times[-1]) + part.seconds), devices=size, done=stop == end)
        progress((stop - times[0]) / (end - times[0]))


def _columns(columns: tuple[str, ...], has_inferences: bool) -> Iterator[wire.Column]:
    """The user's own come first. Those from inferences follow, starting with their count."""
    measures = [column.rpartition("inferences_")[2] for column in columns]
    first = max(at for at, name in enumerate(measures) if name == "count") if has_inferences else len(columns)
    for at, column in enumerate(columns):
        yield wire.Column(name=column, measure=measures[at] if at >= first else None)


def _windows(windows: Windows) -> Iterator[wire.Window]:
    remarks: dict[tuple[int, str], dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for remark in windows.remarks:
        remarks[remark.time, remark.device][remark.metric].append(remark.text)
    rows, devices = np.nonzero(windows.present | ~np.isnan(windows.values).all(axis=2))
    # The shortest digits that stand for each float32 take half the bytes.
    digits = pl.Series(windows.values[rows, devices].ravel()).cast(pl.String).cast(pl.Float64).to_numpy()
    for row, device, values in zip(rows, devices, digits.reshape(-1, len(windows.columns)).tolist(), strict=True):
        time, name = int(windows.times[row]), windows.devices[device]
        delay = np.nan if windows.label_delay is None else float(windows.label_delay[row, device])
        yield wire.Window(
            device=name,
            start=utc(time),
            seconds=windows.seconds,
            metrics={column: value for column, value in zip(windows.columns, values, strict=True) if value == value},
            label_delay=delay if delay == delay else None,
            remarks=remarks.get((time, name), {}),
            heartbeat=bool(windows.present[row, device]),
        )
