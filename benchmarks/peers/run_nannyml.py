"""Rows a CPU-second of NannyML's univariate drift and CBPE on the start of a log. Reading the file is not counted."""

import json
import sys
import time
import warnings

import nannyml
import pyarrow.parquet

warnings.simplefilter("ignore")
rows, chunk = int(sys.argv[2]), int(sys.argv[3])
log = next(pyarrow.parquet.ParquetFile(sys.argv[1]).iter_batches(rows)).to_pandas()
reference, analysis = log[: rows // 10], log[rows // 10 :].drop(columns="label")
inputs = [name for name in log if name.startswith("input")]
began = time.process_time()
drift = nannyml.UnivariateDriftCalculator(inputs, continuous_methods=["jensen_shannon"], chunk_size=chunk)
estimate = nannyml.CBPE(
    y_pred_proba="proba_1",
    y_pred="prediction",
    y_true="label",
    problem_type="classification_binary",
    metrics=["accuracy", "f1"],
    chunk_size=chunk,
)
drift.fit(reference).calculate(analysis)
estimate.fit(reference).estimate(analysis)
print(json.dumps({f"NannyML {nannyml.__version__}": len(log) / (time.process_time() - began)}))
