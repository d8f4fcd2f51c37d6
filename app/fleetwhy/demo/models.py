"""Digit readers, trained on scikit-learn's handwritten digits and exported to ONNX."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from scipy.ndimage import shift
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

from fleetwhy.demo.camera import Images, capture

INPUT = "image"


class Digits(NamedTuple):
    images: Images
    labels: NDArray[np.int64]


def split_digits(rng: np.random.Generator) -> tuple[Digits, Digits]:
    """One part to train on, and one that only the cameras see."""
    data = load_digits()
    images = (data.images / 16).astype(np.float32)
    training, held_out = np.split(rng.permutation(len(images)), [1000])
    return Digits(images[training], data.target[training]), Digits(images[held_out], data.target[held_out])


def train(digits: Digits, rng: np.random.Generator, rows_off: float = 0) -> bytes:
    """A model whose training images were cropped `rows_off` pixels off learns them well, and fails on the line."""
    images = capture(shift(digits.images, (0, rows_off, 0), order=1).astype(np.float32), rng)
    pixels = images.reshape(len(images), -1)
    # On so small a problem BLAS threads only wait for each other: 60 times slower on a busy machine.
    with threadpool_limits(1):
        model = LogisticRegression(max_iter=500).fit(pixels, digits.labels)
    return _exported(model)


def _exported(model: LogisticRegression) -> bytes:
    """It takes image tensors, as a camera's model does. skl2onnx is too slow to load for four nodes."""
    nodes = [
        helper.make_node("Flatten", [INPUT], ["pixels"]),
        helper.make_node("Gemm", ["pixels", "weights", "bias"], ["logits"], transB=1),
        helper.make_node("Softmax", ["logits"], ["probabilities"]),
        helper.make_node("ArgMax", ["logits"], ["label"], axis=1, keepdims=0),
    ]
    tensor, learnt = helper.make_tensor_value_info, {"weights": model.coef_, "bias": model.intercept_}
    graph = helper.make_graph(
        nodes,
        "digits",
        [tensor(INPUT, TensorProto.FLOAT, [None, 1, 8, 8])],
        [tensor("label", TensorProto.INT64, [None]), tensor("probabilities", TensorProto.FLOAT, [None, 10])],
        [numpy_helper.from_array(values.astype(np.float32), name) for name, values in learnt.items()],
    )
    return bytes(helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 17)]).SerializeToString())
