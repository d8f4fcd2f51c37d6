"""Opens ONNX models. Import this before anything that imports onnxruntime, skl2onnx included."""

import os
from pathlib import Path

# onnxruntime decides on telemetry while it is first imported; its own call to turn that off comes too late.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

from onnxruntime import InferenceSession, SessionOptions

__all__ = ["InferenceSession", "open_session"]


def open_session(model: bytes | str | Path, threads: int | None = None) -> InferenceSession:
    """A session on the CPU, for a model's bytes or its file. By default onnxruntime uses every core."""
    options = SessionOptions()
    options.intra_op_num_threads = threads or 0
    return InferenceSession(model, options, providers=["CPUExecutionProvider"])
