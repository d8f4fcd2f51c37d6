"""Values a CPU-second of River's detectors, one for each series of some devices. Reading the file is not counted."""

import json
import sys
import time
from importlib.metadata import version

import polars as pl
from river import drift

table = pl.read_parquet(sys.argv[1])
devices = table.sort("time").partition_by("device")[: int(sys.argv[2])]
columns = [each.drop_nulls().drop_nans() for device in devices for each in device.drop("time", "device").cast(float)]
series = [((each - each.mean()) / (each.std() or 1)).to_list() for each in columns if len(each)]
rates = {}
for kind in (drift.PageHinkley, drift.ADWIN):
    began, alarms = time.process_time(), 0
    for values in series:
        detector = kind()
        for value in values:
            detector.update(value)
            alarms += detector.drift_detected
    rates[f"River {version('river')} {kind.__name__}"] = sum(map(len, series)) / (time.process_time() - began)
print(json.dumps(rates))
