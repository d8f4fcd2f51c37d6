"""Checking an ONNX file from outside, before it is stored."""

import hashlib
import sys
from collections.abc import Iterable, Iterator
from datetime import datetime
from tempfile import TemporaryFile
from typing import Any

from pydantic import TypeAdapter

from fleetwhy_runtime import children
from fleetwhy_schemas.errors import InputError
from fleetwhy_schemas.model import MAX_MODEL_BYTES, Origin, StoredModel, Tensor
from fleetwhy_schemas.ranking import Reference

_SMALL = 2**20
"""Two bytes of a file can take two hundred of memory. A larger one is read in a process that can be ended."""
_MOST_SECONDS, _MOST_MEGABYTES, _TIMES_ITS_SIZE = 20, 300, 4

_Ends = tuple[tuple[Tensor, ...], tuple[Tensor, ...]]
"""A model's inputs and outputs."""
_ANSWER = TypeAdapter[_Ends | str](_Ends | str)


def describe(
    content: bytes, name: str, origin: Origin, by: str, time: datetime, reference: Reference | None = None
) -> StoredModel:
    """Raises InputError for anything but a whole ONNX model. The file is parsed, and never run."""
    if len(content) > MAX_MODEL_BYTES:
        raise InputError(f"a model has at most {MAX_MODEL_BYTES // 2**20} MiB")
    ends = _read(content) if len(content) <= _SMALL else _read_apart(content)
    if isinstance(ends, str):
        raise InputError(ends)
    return StoredModel(
        hash=hashlib.sha256(content).hexdigest(),
        name=name,
        size=len(content),
        origin=origin,
        by=by,
        time=time,
        inputs=ends[0],
        outputs=ends[1],
        reference=reference,
    )


def _read_apart(content: bytes) -> _Ends | str:
    with TemporaryFile() as answer:
        with children.start(__name__, output=answer) as child:
            assert child.stdin
            child.stdin.write(content)
            child.stdin.close()
            for spent, megabytes in children.watch(child, every=0.02):
                if megabytes > _MOST_MEGABYTES + _TIMES_ITS_SIZE * len(content) / 1e6 or spent > _MOST_SECONDS:
                    child.kill()
        answer.seek(0)
        return "the model has too many parts to be read" if child.returncode else _ANSWER.validate_json(answer.read())


def _read(content: bytes) -> _Ends | str:
    """Or what is wrong with it."""
    import onnx
    from google.protobuf.message import DecodeError

    try:
        model = onnx.load_model_from_string(content)
    except DecodeError:
        model = onnx.ModelProto()
    # ONNX's own checker refuses models that onnxruntime runs.
    if not (model.opset_import and model.graph.node and model.graph.output):
        return "not an ONNX model, or not a whole one"
    # Such a tensor names a file, which whoever runs the model would read.
    if any(each.data_location == each.EXTERNAL for each in _parts(model) if isinstance(each, onnx.TensorProto)):
        return "the model keeps its weights in other files; save it as one file"
    weights = {each.name for each in model.graph.initializer}
    return _tensors(each for each in model.graph.input if each.name not in weights), _tensors(model.graph.output)


def _parts(message: Any) -> Iterator[Any]:
    yield message
    for field, value in message.ListFields():
        if field.message_type:
            for part in value if field.is_repeated else [value]:
                yield from _parts(part)


def _tensors(values: Iterable[Any]) -> tuple[Tensor, ...]:
    return tuple(
        Tensor(
            name=each.name,
            type=_type(each.type),
            shape=tuple(size.dim_value or None for size in each.type.tensor_type.shape.dim),
        )
        for each in values
    )


def _type(kind: Any) -> str:
    from onnx import TensorProto

    names = {number: name.lower() for name, number in TensorProto.DataType.items()}
    match kind.WhichOneof("value"):
        case "sequence_type":
            return f"seq({_type(kind.sequence_type.elem_type)})"
        case "map_type":
            return f"map({names.get(kind.map_type.key_type)},{_type(kind.map_type.value_type)})"
    return f"tensor({names.get(kind.tensor_type.elem_type)})"


if __name__ == "__main__":
    sys.stdout.buffer.write(_ANSWER.dump_json(_read(sys.stdin.buffer.read())))
