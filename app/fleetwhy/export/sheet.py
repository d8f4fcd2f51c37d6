"""Laying out values by time, device and column."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fleetwhy.export.grid import Grid
from fleetwhy_edge.summaries.blocks import Narrow
from fleetwhy_edge.summaries.groups import Ints, distinct
from fleetwhy_runtime.tables import Codes
from fleetwhy_schemas.batch import Remark, Windows
from fleetwhy_schemas.errors import InputError
from fleetwhy_schemas.project import spell_duration

MOST_METRICS = 2_000
MOST_VALUES = 1_000_000_000


class Sheet:
    """The windows in which something happened, by the devices. A cell is one window of one device, as one number."""

    def __init__(self, path: Path, grid: Grid, slots: Iterable[Narrow], devices: Iterable[str], columns: int) -> None:
        self.grid = grid
        self.slots = np.unique(np.concatenate([distinct(each, narrow=True)[0] for each in slots]))
        self.devices = tuple(sorted(set(devices)))
        self._places = {name: number for number, name in enumerate(self.devices)}
        if columns > MOST_METRICS:
            raise InputError(f"{path}: {columns:,} metrics are more than the limit of {MOST_METRICS:,}")
        if len(self.slots) * len(self.devices) * columns > MOST_VALUES:
            raise InputError(
                f"{path}: {len(self.slots):,} windows of {spell_duration(grid.seconds)} × {len(self.devices):,} "
                f"devices × {columns:,} metrics are more than the limit of {MOST_VALUES:,} values; set a longer "
                "`window` in project.yaml, or split the export"
            )
        self.present = np.zeros(len(self.slots) * len(self.devices), np.bool_)
        self.remarks: list[Remark] = []
        self._values = np.full((len(self.present), columns), np.nan, np.float32)
        self._columns: list[str] = []

    def cells(self, slot: Narrow, devices: Sequence[str], device: Codes) -> Ints:
        slots, which = distinct(slot, narrow=True)
        rows = np.searchsorted(self.slots, slots) * len(self.devices)
        cells = rows[which]
        cells += np.array([self._places[name] for name in devices], np.int32)[device]
        return cells

    def put(self, column: str, cells: Ints, values: NDArray[Any]) -> None:
        if values.dtype != np.float32:
            values = values.clip(np.finfo(np.float32).min, np.finfo(np.float32).max)
        self._values[:, len(self._columns)][cells] = values
        self._columns.append(column)

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(self._columns)

    def remark(self, cell: int, metric: str, text: str) -> None:
        row, device = divmod(cell, len(self.devices))
        time = self.grid.origin + int(self.slots[row]) * self.grid.seconds
        self.remarks.append(Remark(time, self.devices[device], metric, text))

    def windows(self) -> Windows:
        shape = (len(self.slots), len(self.devices))
        values = np.ascontiguousarray(self._values[:, : len(self._columns)]).reshape(*shape, -1)
        times, present = self.grid.start(self.slots), self.present.reshape(shape)
        remarks = tuple(sorted(self.remarks))
        return Windows(self.grid.seconds, times, self.devices, self.columns, values, present, remarks=remarks)
