"""Windows as a table that a spreadsheet can open, and that reads again as `metrics`."""

import io

import numpy as np
import polars as pl

from fleetwhy_runtime.formulas import harmless
from fleetwhy_schemas.batch import Windows

_VALUES_AT_ONCE = 4_000_000


def metrics_csv(windows: Windows) -> bytes:
    """One row for each window of each device that has anything to show, by time and then device."""
    header = [harmless(name) for name in ("time", "device", *windows.columns)]
    devices = pl.Series(map(harmless, windows.devices), dtype=pl.String)
    stamps = pl.from_epoch(pl.Series(windows.times)).dt.strftime("%Y-%m-%dT%H:%M:%SZ")
    text = io.BytesIO()
    pl.DataFrame([header], orient="row").write_csv(text, include_header=False)
    step = max(_VALUES_AT_ONCE // max(windows.values[:1].size, 1), 1)
    for start in range(0, len(stamps), step):
        values = windows.values[start : start + step]
        time, device = np.nonzero(windows.present[start : start + step] | ~np.isnan(values).all(axis=2))
        numbers = pl.from_numpy(values[time, device], orient="row").fill_nan(None)
        # A count reads as 12, not as 12.0.
        cells = numbers.select(pl.all().cast(pl.String).str.strip_suffix(".0"))
        rows = pl.DataFrame({"time": stamps[start + time], "device": devices[device]}).hstack(cells)
        rows.write_csv(text, include_header=False)
    return text.getvalue()
