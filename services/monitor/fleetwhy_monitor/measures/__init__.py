"""From summaries of inferences to metrics: one value for each group, and NaN where it is undefined."""

from fleetwhy_monitor.measures.catalogue import DERIVED
from fleetwhy_monitor.measures.inputs import InputMeasures
from fleetwhy_monitor.measures.measurer import Measured, Measurer, Summarised
from fleetwhy_monitor.measures.performance import class_mix, estimated, latency, realised
from fleetwhy_monitor.measures.reference import References

__all__ = [
    "DERIVED",
    "InputMeasures",
    "Measured",
    "Measurer",
    "References",
    "Summarised",
    "class_mix",
    "estimated",
    "latency",
    "realised",
]
