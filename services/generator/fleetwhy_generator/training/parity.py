"""Whether an ONNX file answers as its scikit-learn original does."""

import numpy as np

from fleetwhy_edge.runner import InferenceSession
from fleetwhy_generator.data.dataset import Array
from fleetwhy_generator.data.problem import Problem
from fleetwhy_generator.training.export import feed

_ROWS = 300
_TOLERANCE = 1e-3


def checked_rows(problem: Problem) -> Array:
    """Real rows, the same with a fifth of their values missing, and one with none."""
    real = problem.data.inputs[problem.data.sample(np.arange(len(problem.data)), _ROWS)]
    holed = np.where(np.random.default_rng(0).random(real.shape) < 0.2, np.float32(np.nan), real)
    return np.vstack([real, holed, np.full_like(real[:1], np.nan)])


def disagreement(problem: Problem, session: InferenceSession, expected: Array) -> str | None:
    outputs = session.run(None, feed(problem.data, checked_rows(problem)))
    if labels := problem.data.labels.tolist():
        # Between classes that are as good as tied, either is right.
        answered = np.array([labels.index(label) for label in outputs[0].tolist()])
        agree = expected[np.arange(len(expected)), answered] >= expected.max(axis=1) - _TOLERANCE
        agree &= (np.abs(outputs[1] - expected) <= _TOLERANCE).all(axis=1)
    else:
        agree = np.isclose(outputs[0], expected[:, 0], rtol=1e-6, atol=_TOLERANCE * problem.scorer.spread)
    if agree.all():
        return None
    return f"its ONNX file disagrees with scikit-learn on {np.count_nonzero(~agree)} of {len(agree)} rows"
