"""The quickest copy of each kind of tensor, and the way back from many such copies to one array."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from struct import Struct
from typing import Any

import numpy as np

from fleetwhy_edge.reading.images import IMAGE_FIGURES, SIGNAL_FIGURES, describe
from fleetwhy_edge.reading.names import spell
from fleetwhy_edge.reading.rows import Array
from fleetwhy_schemas.errors import InputError
from fleetwhy_schemas.summary import LONGEST_NAME, MOST_INPUTS

_SMALLEST_IMAGE = 8
_TYPES = {"float": "float32", "double": "float64", "string": "object"}
_KNOWN = {*_TYPES, "float16", "bool", *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64))}


@dataclass(frozen=True)
class Copier:
    copy: Callable[[Any], Any]
    """Runs on the caller's thread, before the caller can change the tensor."""
    dtype: np.dtype[Any]
    width: int

    @property
    def size(self) -> int:
        """The bytes of one row of numbers."""
        return self.width * self.dtype.itemsize

    def read(self, copies: Sequence[Any]) -> Array:
        if self.dtype == object:
            return np.fromiter(chain.from_iterable(copies), object).reshape(-1, self.width)
        return np.frombuffer(b"".join(copies), self.dtype).reshape(-1, self.width)


def plain(dtype: np.dtype[Any], width: int) -> Copier:
    if dtype.kind in "OUS":
        return Copier(lambda tensor: tensor.ravel().tolist(), np.dtype(object), width)
    return Copier(np.ndarray.tobytes, dtype, width)


def zip_map(width: int) -> Copier:
    """For a list with a dictionary of probabilities for each row."""
    pack = Struct(f"{width}f").pack

    def copy(rows: list[dict[Any, float]]) -> bytes:
        return pack(*rows[0].values()) if len(rows) == 1 else b"".join([pack(*row.values()) for row in rows])

    return Copier(copy, np.dtype(np.float32), width)


@dataclass(frozen=True)
class Input:
    """One of a model's input tensors, and the columns that it is followed as."""

    name: str
    dtype: np.dtype[Any]
    batched: bool
    """Whether its first axis counts the rows."""
    copier: Copier
    columns: tuple[str, ...]
    is_image: bool = False

    @property
    def is_plain(self) -> bool:
        """Whether its columns are its values."""
        return self.copier.copy is not describe

    def as_rows(self, value: Any) -> Array:
        """From whatever onnxruntime takes, such as nested lists or an OrtValue."""
        tensor = np.asarray(value.numpy() if hasattr(value, "numpy") else value, self.dtype)
        return tensor if self.batched and tensor.ndim else tensor[None]


def dtype_of(declared: Any) -> np.dtype[Any] | None:
    """None for an input that is no tensor of a type that numpy has."""
    kind = declared.type.removeprefix("tensor(").removesuffix(")")
    return np.dtype(_TYPES.get(kind, kind)) if kind in _KNOWN else None


def read_inputs(declared: Sequence[Any], features: Sequence[str] | None = None) -> list[Input]:
    """`declared` is what a session's `get_inputs` gives. `features` renames the columns, in order."""
    inputs: list[Input] = []
    for each in declared:
        room = MOST_INPUTS - sum(len(other.columns) for other in inputs)
        if (dtype := dtype_of(each)) is not None and (found := _input(each.name, dtype, each.shape, room)):
            inputs.append(found)
    if features is None:
        return inputs
    names, columns = [spell(name) for name in features], sum(len(each.columns) for each in inputs)
    if isinstance(features, str) or len(names) != columns or len(set(names) - {""}) != columns:
        raise InputError(f"features needs {columns} different names, one for each input that is followed")
    fresh = iter(names)
    return [replace(each, columns=tuple(next(fresh) for _ in each.columns)) for each in inputs]


def _input(name: str, dtype: np.dtype[Any], shape: Sequence[object], room: int) -> Input | None:
    fixed = [size if isinstance(size, int) else 0 for size in shape]
    lone_image = len(fixed) == 3 and min(fixed) in (1, 3, 4) and fixed[0] != 1 and sorted(fixed)[1] >= _SMALLEST_IMAGE
    batched = not (lone_image or (len(fixed) == 1 and fixed[0] > 1))
    row, short = fixed[batched:], spell(name)[: LONGEST_NAME - 12]
    width = math.prod(row)
    is_image = len(row) in (2, 3) and sum(size == 0 or size >= _SMALLEST_IMAGE for size in row) >= 2
    if 0 < width <= room and not is_image:
        columns = (short,) if width == 1 else tuple(f"{short}[{column}]" for column in range(width))
        return Input(name, dtype, batched, plain(dtype, width), columns)
    if dtype.kind == "O" or room < 3:
        return None
    columns = tuple(f"{short}.{figure}" for figure in (IMAGE_FIGURES if is_image else SIGNAL_FIGURES))
    return Input(name, dtype, batched, Copier(describe, np.dtype(np.float32), 3), columns, is_image)
