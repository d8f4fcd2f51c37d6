"""Synthetic inference logs of a classifier whose true accuracy and F1 are known."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from tests.reading.support import START


@dataclass(frozen=True)
class Model:
    confidence: float = 0.9
    gap: float = 0
    """Accuracy less confidence."""
    shares: tuple[float, ...] = (0.7, 0.3)
    """Of the predicted classes. Of two, the second is the positive one."""
    delay: int = 0
    """Of the labels, in windows."""
    swing: float = 0
    """How far confidence and accuracy move together through the day."""


def write_log(folder, model, seed, devices, windows, rows=1000, drop=0.0, since=0):
    """Hourly windows with one label in 20. Gives the truth by metric, window and device."""
    random, shape, classes = np.random.default_rng(seed), (windows, devices, rows), len(model.shares)
    window = np.arange(windows)[:, None, None]
    doubt = 1 - model.confidence + model.swing * np.sin(window * np.pi / 12)
    score = 1 - np.minimum(doubt * random.standard_exponential(shape, np.float32), 0.5)
    chance = score + model.gap * ((1 - score) / doubt if model.gap > 0 else 1) - drop * (window >= since)
    right = random.random(shape, np.float32) < chance
    prediction = np.searchsorted(np.cumsum(model.shares[:-1]), random.random(shape, np.float32)).astype(np.int8)
    label = np.where(right, prediction, (prediction + random.integers(1, classes, shape, np.int8)) % classes)
    time = np.broadcast_to(int(START.timestamp()) + 3600 * window + np.arange(rows) * 3600 // rows, shape).ravel()
    pl.DataFrame(
        {
            "time": pl.from_epoch(pl.Series(time)),
            "device": np.broadcast_to(np.arange(devices, dtype=np.int16)[:, None], shape).ravel(),
            "prediction": prediction.ravel(),
            "label": pl.Series(label.ravel()).set(pl.Series(random.random(time.size, np.float32) >= 0.05), None),
            "score": score.astype(np.float32).ravel(),
            **({"label_time": pl.from_epoch(pl.Series(time + 3600 * model.delay))} if model.delay else {}),
        }
    ).write_parquet(folder / "inferences.parquet")
    (folder / "project.yaml").write_text("window: 1h\n" + "positive_label: 1" * (classes == 2))
    f1 = [
        2 * (right & (label == each)).sum(2) / np.maximum((prediction == each).sum(2) + (label == each).sum(2), 1)
        for each in range(classes == 2, classes)
    ]
    order = np.argsort(np.arange(devices).astype(str))
    return {"accuracy": right.mean(2)[:, order], "f1": np.mean(f1, axis=0)[:, order]}


def errors(windows, truth, metric, span):
    """The mean absolute error of an estimate, and the share of the windows in which its interval holds the truth."""
    middle, low, high = (
        windows.values[span, :, windows.columns.index(f"estimated_{metric}{end}")] for end in ("", "_low", "_high")
    )
    true = truth[metric][span]
    return np.abs(middle - true).mean(), ((low <= true) & (true <= high)).mean()
