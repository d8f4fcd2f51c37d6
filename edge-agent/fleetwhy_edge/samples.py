"""The only way by which raw inputs leave the device, for a user who has asked for it; and the way back to a feed."""

import base64
import json
import math
import random
import secrets
import zlib
from collections.abc import Callable, Mapping, Sequence
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from pydantic_core import to_json

from fleetwhy_edge.reading.images import thumbnail
from fleetwhy_edge.reading.names import spell, spell_id
from fleetwhy_edge.reading.rows import Answers, Array
from fleetwhy_edge.reading.tensors import Input
from fleetwhy_schemas.base import utc
from fleetwhy_schemas.wire import MAX_EVENT_BYTES, Sample, SampledTensor

_MOST_TENSOR_BYTES = 256 << 10
"""Nothing larger is likely to shrink to the size of an event, and trying would hold up the caller."""
_MOST_BYTES = MAX_EVENT_BYTES - 2000
"""The rest is for the envelope and the label."""
_MOST_OUTPUTS, _MOST_BOXES, _WIDEST_BOX = 1000, 100, 10
_SHED = ((), ("image",), ("tensors",), ("tensors", "image"), ("tensors", "image", "outputs", "classes"))


class Call(NamedTuple):
    model: str
    inputs: Sequence[Input]
    tensors: Mapping[str, Array]
    outputs: Mapping[str, Any]
    answers: Answers
    classes: tuple[str, ...]
    ids: Sequence[Any] | None


class Sampler:
    """One row is due in each `per_hour`-th of an hour. A batch makes up for up to an hour in which no call came."""

    def __init__(self, device: str, per_hour: float, now: float, keep: Callable[[Sample, str], None]) -> None:
        self._device, self._seconds, self._keep = device, 3600 / per_hour, keep
        self._most, self._last = math.ceil(per_hour), now // self._seconds - 1
        self._serial, self._random = count(secrets.randbits(40)), random.Random(device)
        self.is_on = True

    def is_due(self, now: float) -> bool:
        return self.is_on and now // self._seconds != self._last

    def until_next(self, now: float) -> float:
        """Seconds, but at most a minute, so that the end of a pause is noticed."""
        return min(-now % self._seconds, 60)

    def take(self, now: float, rows: int, call: Call) -> None:
        due, self._last = int(now // self._seconds - self._last), now // self._seconds
        for row in self._random.sample(range(rows), max(min(due, self._most, rows), 0)):
            sample = Sample(device=self._device, time=utc(now), serial=next(self._serial), **_fields(call, row, rows))
            lighter = (Sample(**sample.model_dump(exclude=set(names))) if names else sample for names in _SHED)
            key = spell_id(call.ids[row]) if call.ids and len(call.ids) == rows else ""
            self._keep(next((each for each in lighter if len(to_json(each)) <= _MOST_BYTES), sample), key)


def feed_of(samples: Sequence[Sample]) -> dict[str, Array]:
    """What the model was given, bit for bit, as one batch in the order of the samples.

    A model without an axis for the rows takes one sample at a time. Raises ValueError for a sample without
    `tensors` or with damaged ones, and if their names, types or shapes differ.
    """
    layouts = {tuple((name, t.dtype, t.shape, t.batched) for name, t in each.tensors.items()) for each in samples}
    if len(layouts) != 1 or not samples[0].tensors:
        raise ValueError("the samples do not all hold the same whole inputs")
    feed = {name: np.stack([_unpacked(each.tensors[name]) for each in samples]) for name in samples[0].tensors}
    return {name: rows if samples[0].tensors[name].batched else rows.squeeze(0) for name, rows in feed.items()}


def _fields(call: Call, row: int, rows: int) -> dict[str, Any]:
    own = {name: tensor[row : row + 1] for name, tensor in call.tensors.items()}
    values: dict[str, Any] = {}
    for each in call.inputs:
        values |= zip(each.columns, _json(each.copier.read([each.copier.copy(own[each.name])])[0]), strict=False)
    is_whole = all(0 < tensor.nbytes <= _MOST_TENSOR_BYTES for tensor in own.values())
    predictions, scores, _, amounts = call.answers.arrays
    return {
        "model": call.model,
        "inputs": values,
        "tensors": {each.name: _packed(own[each.name], each) for each in call.inputs} if is_whole else {},
        "image": next((thumbnail(own[each.name]) for each in call.inputs if each.is_image), None),
        "outputs": {name: part for name, each in call.outputs.items() if (part := _part(each, row, rows)) is not None},
        "prediction": _at(amounts, row) if predictions is None else spell(predictions[row]) or None,
        "score": _at(scores, row),
        "classes": call.classes,
    }


def _packed(row: Array, source: Input) -> SampledTensor:
    raw = json.dumps(row.ravel().tolist()).encode() if row.dtype == object else row.tobytes()
    return SampledTensor(
        dtype=row.dtype.str,
        shape=row.shape[1:],
        data=base64.b64encode(zlib.compress(raw, 1)).decode(),
        columns=source.columns if source.is_plain else (),
        batched=source.batched,
    )


def _unpacked(tensor: SampledTensor) -> Array:
    try:
        raw = zlib.decompressobj().decompress(base64.b64decode(tensor.data), _MOST_TENSOR_BYTES)
        values = np.array(json.loads(raw), object) if tensor.dtype == "|O" else np.frombuffer(raw, tensor.dtype)
    except (zlib.error, TypeError, RecursionError, SyntaxError) as error:
        raise ValueError(f"a sample is damaged: {error}") from None
    return values.reshape(tensor.shape)


def _part(output: Any, row: int, rows: int) -> Any:
    """None for what is too large to help, such as a mask. Of many boxes, the first are kept."""
    if isinstance(output, list) and len(output) == rows and isinstance(output[row], dict):
        scores = _json(np.array(list(output[row].values())[:_MOST_OUTPUTS]))
        return dict(zip(map(str, output[row]), scores, strict=False))
    if not isinstance(output, np.ndarray):
        return None
    has_rows = output.ndim > 0 and len(output) == rows
    if not has_rows and rows > 1:
        return None
    values = np.atleast_1d(output[row] if has_rows else output)
    if values.size > _MOST_OUTPUTS and (values.ndim == 1 or (values.ndim == 2 and values.shape[1] <= _WIDEST_BOX)):
        values = values[:_MOST_BOXES]
    return _json(values) if values.size <= _MOST_OUTPUTS else None


def _at(values: Array | None, row: int) -> float | None:
    return float(values[row]) if values is not None and np.isfinite(values[row]) else None


def _json(values: Array) -> Any:
    return (np.where(np.isfinite(values), values, np.array(None)) if values.dtype.kind == "f" else values).tolist()
