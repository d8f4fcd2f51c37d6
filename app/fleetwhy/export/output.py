"""Windows as a table that a spreadsheet can open, and that reads again as `metrics`."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from fleetwhy_runtime.formulas import harmless
from fleetwhy_schemas.batch import Windows

_VALUES_AT_ONCE = 1_000_000


def metrics_csv(windows: Windows) -> Iterator[bytes]:
    """One row for each window of each device that has anything to show, by time and then device; in pieces."""
    header = [harmless(name) for name in ("time", "device", *windows.columns)]
    devices = pl.Series(map(harmless, windows.devices), dtype=pl.String)
    stamps = pl.from_epoch(pl.Series(windows.times)).dt.strftime("%Y-%m-%dT%H:%M:%SZ")
    yield pl.DataFrame([header], orient="row").write_csv(include_header=False).encode()
    step = max(_VALUES_AT_ONCE // max(windows.values[:1].size, 1), 1)
    for start in range(0, len(stamps), step):
        values = windows.values[start : start + step]
        time, device = np.nonzero(windows.present[start : start + step] | ~np.isnan(values).all(axis=2))
        numbers = pl.from_numpy(values[time, device], orient="row").fill_nan(None)
        # A count reads as 12, not as 12.0.
        cells = numbers.select(pl.all().cast(pl.String).str.strip_suffix(".0"))
        rows = pl.DataFrame({"time": stamps[start + time], "device": devices[device]}).hstack(cells)
        yield rows.write_csv(include_header=False).encode()
