"""From summaries of inferences to metrics: one value for each group, and NaN where it is undefined."""

from fleetwhy_monitor.measures.estimates import Calibration, Checked, Estimator
from fleetwhy_monitor.measures.inputs import InputMeasures
from fleetwhy_monitor.measures.measurer import Measured, Measurer, Summarised
from fleetwhy_monitor.measures.performance import Promise, class_mix, latency, realised, regression
from fleetwhy_monitor.measures.reference import References

__all__ = [
    "Calibration",
    "Checked",
    "Estimator",
    "InputMeasures",
    "Measured",
    "Measurer",
    "Promise",
    "References",
    "Summarised",
    "class_mix",
    "latency",
    "realised",
    "regression",
]
