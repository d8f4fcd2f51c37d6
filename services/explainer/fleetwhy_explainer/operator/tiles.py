"""The rows of the roll-ups that a span of windows changes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from pydantic_core import to_json
from sqlalchemy import Connection

from fleetwhy_edge.summaries.groups import ratio
from fleetwhy_explainer.operator.pooling import Floats, hourly_means, totals_of, weights_of
from fleetwhy_explainer.spans import Span
from fleetwhy_runtime.store.fleet import FleetTime
from fleetwhy_runtime.store.rollups import DAY, HOUR, TILE, Means, Rolled, read_hours, tile_rows

Rows = list[dict[str, Any]]


def changed_rows(
    connection: Connection,
    time: FleetTime,
    state: Rolled,
    span: Span,
    devices: Sequence[str],
    samples: Mapping[str, str | None],
) -> tuple[Rows, Rows]:
    """The tiles and the daily means of some devices, with every hour that the span touches worked out again."""
    number = {name: at for at, name in enumerate(state.devices)}
    numbers = np.array([number[name] for name in devices], np.int64)
    tiles, places = np.unique(numbers // TILE, return_inverse=True)
    whole, own = (tiles[:, None] * TILE + np.arange(TILE)).ravel(), places * TILE + numbers % TILE
    hour_rows: Rows = []
    day_rows: Rows = []
    for day in range(state.floor(span[0], DAY), span[1], DAY) if span[0] < span[1] else ():
        hours = range(max(state.floor(span[0], HOUR), day), min(state.floor(span[1] - 1, HOUR) + HOUR, day + DAY), HOUR)
        fresh = hourly_means(connection, time, hours, samples, devices, is_whole_fleet=len(devices) == len(number))
        first, by_metric = (hours.start - day) // HOUR, {}
        for metric, means in zip(samples, fresh, strict=True):
            stored = read_hours(connection, metric, [day], whole)
            # Old windows may have been deleted, and then the roll-ups are all that is left of them.
            cells = own, slice(first, first + len(hours))
            stored[cells] = np.where(np.isnan(means), stored[cells], means)
            hour_rows += tile_rows(metric, day, tiles.tolist(), stored)
            by_metric[metric] = stored[own]
        daily = [_daily(by_metric[metric], by_metric.get(column or "")) for metric, column in samples.items()]
        for name, row in zip(devices, np.transpose(daily).tolist(), strict=False):
            if known := {metric: float(f"{x:.7g}") for metric, x in zip(samples, row, strict=True) if x == x}:
                day_rows.append({"day": day, "device": name, "metrics": to_json(known).decode()})
    return hour_rows, day_rows


def _daily(values: Means, samples: Means | None) -> Floats:
    weights = weights_of(values, samples)
    return ratio(totals_of(values, weights).sum(axis=1), weights.sum(axis=1, dtype=np.float64))
