"""Opens ONNX models. To keep onnxruntime's telemetry off, import this before it, and before skl2onnx."""

from pathlib import Path

from onnxruntime import InferenceSession, SessionOptions

__all__ = ["InferenceSession", "open_session"]


def open_session(model: bytes | str | Path, threads: int | None = None) -> InferenceSession:
    """A session on the CPU, for a model's bytes or its file. By default onnxruntime uses every core."""
    options = SessionOptions()
    options.intra_op_num_threads = threads or 0
    return InferenceSession(model, options, providers=["CPUExecutionProvider"])
