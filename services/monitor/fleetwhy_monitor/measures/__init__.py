"""From summaries of inferences to metrics: one value for each group, and NaN where it is undefined."""

from fleetwhy_monitor.measures.catalogue import DERIVED
from fleetwhy_monitor.measures.inputs import InputMeasures
from fleetwhy_monitor.measures.performance import estimated, realised
from fleetwhy_monitor.measures.reference import References

__all__ = ["DERIVED", "InputMeasures", "References", "estimated", "realised"]
