"""What the tables of metrics and of inferences have in common: a time and a device in each row."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fleetwhy_edge.summaries.blocks import counted, narrowly
from fleetwhy_edge.summaries.groups import Ints, distinct
from fleetwhy_runtime.tables import Codes, Table, array_of, encode, times
from fleetwhy_schemas.errors import InputError

SECOND = 1_000_000
DAY = 86400 * SECOND
MOST_DEVICES = 100_000


@dataclass(frozen=True)
class Log:
    table: Table
    time: Ints
    """In microseconds."""
    devices: tuple[str, ...]
    device: Codes
    series: Codes
    """Tells apart what is logged at a pace of its own: each device, or in the long layout each of its metrics."""
    metrics: tuple[str, ...] = ()
    """Those of the long layout."""
    label_time: pl.Series | None = None

    @property
    def metric(self) -> Codes:
        return narrowly(lambda series: series % len(self.metrics), self.series)


def read_log(table: Table, only_device: str, metric: str | None = None) -> Log:
    """`metric` names the column that says what a row measures, if there is one."""
    table.require("time")
    if not len(table):
        raise InputError(f"{table.path}: there are no rows below the header")
    if "device" in table:
        devices, (device,) = encode(table, "device", required=True, most=MOST_DEVICES)
    else:
        devices, device = (only_device,), np.zeros(len(table), np.int8)
        table.note(f"has no column 'device', so all rows are of one device, {only_device!r}")
    series, names = device, tuple[str, ...]()
    if metric:
        names, (code,) = encode(table, metric, required=True)
        series = narrowly(lambda device, code: device * len(names) + code, device, code)
    extra = ["label_time"] if table.kind == "inferences" and "label_time" in table else []
    stamps, *label_time = times(table, "time", *extra, series=[pl.Series(series)])
    time = array_of(stamps, np.int64)
    if (strays := _strays(time)).any():
        table.note_rows(pl.Series(strays), "skipped {rows} dated more than a year away from the others")
        return read_log(table.where(pl.Series(~strays)), only_device, metric)
    return Log(table, time, devices, device, series, names, next(iter(label_time), None))


def _strays(time: Ints) -> NDArray[np.bool_]:
    """The few rows from a clock that was not set, such as those of 1970. They would pass for a device's first days."""
    if time.max() - time.min() <= 365 * DAY:
        return np.zeros(len(time), np.bool_)
    days, day = distinct(narrowly(lambda time: time // DAY, time), narrow=True)
    era = np.cumsum(np.diff(days, prepend=days[0]) > 365)
    rows = np.bincount(era, counted(day, len(days)))
    stray: NDArray[np.bool_] = ((rows <= max(1, rows.max() // 20)) & (rows < rows.max()))[era][day]
    return stray
