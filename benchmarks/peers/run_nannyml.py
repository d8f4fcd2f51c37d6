"""Rows a CPU-second of NannyML on the start of a log: LOG ROWS ROWS_A_WINDOW DEVICES

Univariate drift of every input by its default method, Jensen-Shannon, and CBPE of accuracy and F1. The first tenth is
the reference. Starting up and reading the file are not counted.

Its time depends on the number of chunks, and it knows no devices. So it runs with a chunk for each window of the
whole fleet, and with as many chunks as fleetwhy has windows of single devices. The last run adds the realised
accuracy and F1, which fleetwhy gives too.
"""

import json
import sys
import time
import warnings

import nannyml
import pyarrow.parquet

warnings.simplefilter("ignore")
rows, window, devices = map(int, sys.argv[2:])
log = next(pyarrow.parquet.ParquetFile(sys.argv[1]).iter_batches(rows)).to_pandas()
reference, analysis = log[: rows // 10], log[rows // 10 :]
inputs = [name for name in log if name.startswith("input")]
MODEL = {
    "y_pred_proba": "proba_1",
    "y_pred": "prediction",
    "y_true": "label",
    "problem_type": "classification_binary",
    "metrics": ["accuracy", "f1"],
}


def drift_and_estimates(chunk):
    began = time.process_time()
    nannyml.UnivariateDriftCalculator(inputs, chunk_size=chunk).fit(reference).calculate(analysis)
    nannyml.CBPE(**MODEL, chunk_size=chunk).fit(reference).estimate(analysis.drop(columns="label"))
    return time.process_time() - began


def realised(chunk):
    began = time.process_time()
    nannyml.PerformanceCalculator(**MODEL, chunk_size=chunk).fit(reference).calculate(analysis)
    return time.process_time() - began


by_fleet, by_device = drift_and_estimates(window * devices), drift_and_estimates(window)
seconds = {
    f"drift and CBPE, chunks of {window * devices:,}": by_fleet,
    f"drift and CBPE, chunks of {window:,}": by_device,
    f"drift, CBPE and realised, chunks of {window:,}": by_device + realised(window),
}
print(json.dumps({f"NannyML {nannyml.__version__}, {name}": len(log) / each for name, each in seconds.items()}))
