"""Checking an ONNX file from outside, before it is stored."""

import hashlib
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Any

from fleetwhy_schemas.errors import InputError
from fleetwhy_schemas.model import MAX_MODEL_BYTES, Origin, StoredModel, Tensor
from fleetwhy_schemas.ranking import Reference


def describe(
    content: bytes, name: str, origin: Origin, by: str, time: datetime, reference: Reference | None = None
) -> StoredModel:
    """Raises InputError for anything but a whole ONNX model. The file is parsed, and never run."""
    import onnx
    from google.protobuf.message import DecodeError

    if len(content) > MAX_MODEL_BYTES:
        raise InputError(f"a model has at most {MAX_MODEL_BYTES // 2**20} MiB")
    try:
        model = onnx.load_model_from_string(content)
    except DecodeError:
        model = onnx.ModelProto()
    # ONNX's own checker refuses models that onnxruntime runs.
    if not (model.opset_import and model.graph.node and model.graph.output):
        raise InputError("not an ONNX model, or not a whole one")
    # Such a tensor names a file, which whoever runs the model would read.
    if any(each.data_location == each.EXTERNAL for each in _parts(model) if isinstance(each, onnx.TensorProto)):
        raise InputError("the model keeps its weights in other files; save it as one file")
    weights = {each.name for each in model.graph.initializer}
    return StoredModel(
        hash=hashlib.sha256(content).hexdigest(),
        name=name,
        size=len(content),
        origin=origin,
        by=by,
        time=time,
        inputs=_tensors(each for each in model.graph.input if each.name not in weights),
        outputs=_tensors(model.graph.output),
        reference=reference,
    )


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
