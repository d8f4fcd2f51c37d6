"""Classes, categories and ids are text, spelt as the readers of an export spell them."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fleetwhy_edge.summaries.groups import Ints, distinct
from fleetwhy_schemas.summary import LONGEST_NAME

_WHOLE = re.compile(r"([+-]?\d+)\.0")
_OF_NUMPY, _SINGLE = (np.ndarray, np.generic), (str, bytes, int, float)


def listed(values: object) -> list[Any]:
    """A copy of one value or of many, as plain Python values."""
    if isinstance(values, _OF_NUMPY):
        return list(values.ravel().tolist())
    if isinstance(values, _SINGLE):
        return [values]
    return list(values) if isinstance(values, Iterable) else [values]


def spell(value: object) -> str:
    """Empty for a missing value."""
    if value is None or value != value:
        return ""
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    return _tidy((value.decode(errors="replace") if isinstance(value, bytes) else str(value))[: 4 * LONGEST_NAME])


@lru_cache(4096)
def _tidy(text: str) -> str:
    text = unicodedata.normalize("NFC", text.encode(errors="replace").decode().strip())[:LONGEST_NAME]
    return whole[1] if (whole := _WHOLE.fullmatch(text)) else text


def spell_id(value: object) -> str:
    """Unlike a class, an id is never shortened."""
    text = "" if value is None else str(value)
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def spell_ids(values: list[Any]) -> list[str]:
    """Most are spelt as they are, which is quicker to see for all at once."""
    texts = list(map(str, values))
    return list(map(spell_id, values)) if "None" in texts or not "".join(texts).isascii() else texts


def encode(values: NDArray[Any], first: tuple[str, ...] = ()) -> tuple[list[str], Ints]:
    """The distinct spellings, starting with `first`, and each value's place among them; -1 for a missing one."""
    if values.dtype.kind in "iu":
        kinds, index = distinct(values.astype(np.int64))
        raw = kinds.astype(values.dtype).tolist()  # an unsigned one from 2^63 on has wrapped around
    else:
        every = values.tolist()
        raw = list(dict.fromkeys(every))
        index = np.fromiter(map({value: n for n, value in enumerate(raw)}.__getitem__, every), np.int64, len(every))
    places = {name: number for number, name in enumerate(first)}
    codes = [places.setdefault(name, len(places)) if (name := spell(value)) else -1 for value in raw]
    return list(places), np.array(codes, np.int64)[index]
