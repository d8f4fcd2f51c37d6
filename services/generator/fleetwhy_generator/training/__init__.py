"""What the workers do: fit, export and examine. Only they import scikit-learn."""

import fleetwhy_edge  # noqa: F401  it turns onnxruntime's telemetry off, which has to precede skl2onnx's import
