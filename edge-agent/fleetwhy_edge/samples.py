"""The only way by which raw inputs leave the device, for a user who has asked for it."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from fleetwhy_edge.reading.images import thumbnail
from fleetwhy_edge.reading.rows import Array
from fleetwhy_edge.reading.tensors import Input
from fleetwhy_schemas.base import utc
from fleetwhy_schemas.wire import Sample

_MOST_OUTPUTS = 64


class Sampler:
    """Takes the first row of the first call in each `per_hour`-th of an hour."""

    def __init__(
        self, device: str, per_hour: float, clock: Callable[[], float], keep: Callable[[Sample], None]
    ) -> None:
        self._device, self._seconds, self._clock, self._keep = device, 3600 / per_hour, clock, keep
        self._last: float | None = None

    def offer(self, inputs: Sequence[Input], tensors: Mapping[str, Array], outputs: Sequence[Any]) -> None:
        now = self._clock()
        if self._last == now // self._seconds:
            return
        self._last = now // self._seconds
        values: dict[str, Any] = {}
        for each in inputs:
            row = each.copier.read([each.copier.copy(tensors[each.name][:1])])[0]
            values |= zip(each.columns, map(_json, row.tolist()), strict=False)
        image = next((thumbnail(tensors[each.name]) for each in inputs if each.is_image), None)
        answers = {str(number): _first(output) for number, output in enumerate(outputs)}
        self._keep(Sample(device=self._device, time=utc(now), inputs=values, image=image, outputs=answers))


def _first(output: Any) -> Any:
    row = output[0] if isinstance(output, list) else np.atleast_1d(output)[0]
    if isinstance(row, dict):
        return {str(name): _json(value) for name, value in list(row.items())[:_MOST_OUTPUTS]}
    return [_json(value) for value in np.ravel(row)[:_MOST_OUTPUTS].tolist()]


def _json(value: Any) -> Any:
    return None if isinstance(value, float) and not math.isfinite(value) else value
