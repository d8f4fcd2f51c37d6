"""From stored events to the project's windows. Those that start in one window are merged."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain, repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic_core import from_json
from sqlalchemy import ColumnElement, Connection, Table, false, or_, select

from fleetwhy_runtime.store import tables
from fleetwhy_runtime.store.fleet import FleetTime
from fleetwhy_schemas.batch import Remark, Windows

Floats = NDArray[np.float64]
_LARGEST = float(np.finfo(np.float32).max)


def read_windows(
    connection: Connection,
    grid: FleetTime,
    spans: Sequence[tuple[int, int]],
    columns: Sequence[str],
    samples: Mapping[str, str],
    *,
    with_late: bool = False,
    devices: Sequence[str] | None = None,
) -> Windows:
    """`samples` names the column that counts each metric's observations: it weights the mean, and is added up."""

    def read(table: Table, heartbeat: ColumnElement[bool], *where: ColumnElement[bool]) -> Sequence[Sequence[Any]]:
        c = table.c
        query = select(c.start, c.device, c.metrics, heartbeat, c.label_delay, c.remarks)
        within = or_(*((c.start >= start) & (c.start < end) for start, end in spans))
        # Without the outer bounds, SQLite reads the whole index for several spans.
        outer = c.start >= min(start for start, _ in spans), c.start < max(end for _, end in spans)
        query = query.where(*outer, within, *where).order_by(*table.primary_key)
        return connection.execute(query if devices is None else query.where(c.device.in_(devices))).all()

    on_time = () if with_late else (~tables.windows.c.late,)
    rows = [*read(tables.windows, tables.windows.c.heartbeat, *on_time), *read(tables.measures, false())]
    if not rows:
        return absent(grid.seconds, [], (), columns)
    starts, names, texts, heartbeats, delays, remarks = zip(*rows, strict=True)
    times, row = np.unique((np.array(starts) - grid.origin) // grid.seconds, return_inverse=True)
    number = {name: at for at, name in enumerate(sorted(set(names)))}
    cells = row * len(number) + np.array([number[name] for name in names])
    windows = absent(grid.seconds, (grid.origin + times * grid.seconds).tolist(), tuple(number), columns)
    windows.present.reshape(-1)[cells[np.array(heartbeats, bool)]] = True

    values = np.column_stack([_table(texts, columns).clip(-_LARGEST, _LARGEST), np.array(delays, np.float64)])
    cells, values = _merge(cells, values, list(columns), samples)
    values = values.clip(-_LARGEST, _LARGEST)
    windows.values.reshape(windows.present.size, len(columns))[cells] = values[:, :-1]
    delay = np.full(windows.present.shape, np.nan, np.float32)
    delay.reshape(-1)[cells] = values[:, -1]
    said = {
        Remark(grid.floor(start), name, metric, text)
        for start, name, by_metric in zip(starts, names, remarks, strict=True)
        if by_metric
        for metric, lines in from_json(by_metric).items()
        for text in lines
    }
    return replace(windows, label_delay=delay, remarks=tuple(sorted(said)))


def absent(seconds: int, times: Sequence[int], devices: Sequence[str] = (), columns: Sequence[str] = ()) -> Windows:
    """Windows in which nobody has reported."""
    shape = (len(times), len(devices))
    values = np.full((*shape, len(columns)), np.nan, np.float32)
    return Windows(seconds, np.array(times, np.int64), tuple(devices), tuple(columns), values, np.zeros(shape, bool))


def _table(texts: Sequence[str], columns: Sequence[str]) -> Floats:
    """Row by row: parsed all at once, they would take several times the memory of their text."""
    undefined = repeat(np.nan)
    values = chain.from_iterable(map(from_json(text).get, columns, undefined) for text in texts)
    return np.fromiter(values, np.float64, len(texts) * len(columns)).reshape(len(texts), len(columns))


def _merge(
    cells: NDArray[np.int64], values: Floats, columns: list[str], samples: Mapping[str, str]
) -> tuple[NDArray[np.int64], Floats]:
    order = np.argsort(cells, kind="stable")
    distinct, firsts = np.unique(cells[order], return_index=True)
    if len(distinct) == len(cells):
        return cells, values
    values = values[order]
    seen, weights, counts = ~np.isnan(values), np.ones_like(values), np.zeros(values.shape[1], bool)
    for metric, column in samples.items():
        if metric in columns and column in columns:
            # A value without any samples counts only where no other has some.
            weights[:, columns.index(metric)] = np.nan_to_num(values[:, columns.index(column)], nan=1).clip(2.0**-60)
            counts[columns.index(column)] = True
    weights[:, counts] = 1
    totals = np.add.reduceat(np.where(seen, values * weights, 0), firsts)
    weight = np.add.reduceat(seen * weights, firsts)
    return distinct, totals / np.where(weight > 0, np.where(counts, 1, weight), np.nan)
