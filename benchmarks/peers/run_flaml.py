"""FLAML's labels for the rows to be judged, after a search for macro F1: LEARNT JUDGED TARGET SECONDS CORES"""

import json
import sys

import flaml
import pandas

learnt, judged, target = pandas.read_parquet(sys.argv[1]), pandas.read_parquet(sys.argv[2]), sys.argv[3]
search = flaml.AutoML()
search.fit(
    learnt.drop(columns=target),
    learnt[target],
    task="classification",
    metric="macro_f1",
    time_budget=float(sys.argv[4]),
    n_jobs=int(sys.argv[5]),
    seed=0,
    verbose=0,
)
labels = [str(label) for label in search.predict(judged.drop(columns=target))]
print(json.dumps({"labels": labels, "model": f"{search.best_estimator} (FLAML {flaml.__version__})"}))
