from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl

START = datetime(2026, 3, 2, tzinfo=UTC)
ONE_METRIC = "time,device,f1\n2026-03-02T00:00Z,a,0.9\n2026-03-02T00:00Z,b,0.8\n"


def at(seconds):
    return [START + timedelta(seconds=float(each)) for each in seconds]


def series(windows, column, device=0):
    return windows.values[:, device, windows.columns.index(column)]


def starts(windows):
    return [datetime.fromtimestamp(time, UTC).strftime("%Y-%m-%d %H:%M:%S") for time in windows.times.tolist()]


def noted(export, *words):
    return any(all(word in notice for word in words) for notice in export.notices)


def assert_same(first, second):
    """Bit for bit."""
    for name in ("seconds", "devices", "columns", "remarks"):
        assert getattr(first, name) == getattr(second, name)
    for name in ("times", "present", "values", "label_delay"):
        np.testing.assert_array_equal(getattr(first, name), getattr(second, name), err_msg=name)


def log(per_hour, **columns):
    """Synthetic inferences of one device, evenly spaced."""
    rows = len(next(iter(columns.values())))
    return pl.DataFrame(
        {"time": at(np.arange(rows) * 3600 / per_hour), "device": "a", "prediction": "OK", **columns},
        nan_to_null=True,
    )


def mixed_log(seed, rows=3000):
    """Three synthetic devices over four days, with every kind of column, late labels, and a shift on the last day."""
    random = np.random.default_rng(seed)
    seconds = np.sort(random.integers(0, 4 * 1440, rows)) * 60
    return pl.DataFrame(
        {
            "time": at(seconds),
            "device": random.choice(["a", "b", "c"], rows),
            "prediction": random.choice(["x", "y", "z"], rows),
            "label": random.choice(["x", "y", "z", ""], rows),
            "label_time": at(seconds + random.integers(0, 30_000, rows)),
            "score": random.uniform(0.4, 1, rows),
            "latency_ms": random.lognormal(2, 1, rows),
            "force": random.normal(1000, 5, rows) + 30 * (seconds > 3 * 86400),
            "gap": np.where(random.random(rows) < 0.1, np.nan, random.exponential(1e-3, rows)),
            "material": np.where(seconds > 3.5 * 86400, "alloy", random.choice(["steel", "brass"], rows)),
        }
    )
