"""Bounded, mergeable summaries of inferences, in numpy alone.

Each summary is made for many groups at once, where a group is one window of one device. A device has a single
group, and a log has as many as it has device-windows. The order of the rows changes no bit of any summary.
"""

from fleetwhy_edge.summaries.groups import Groups
from fleetwhy_edge.summaries.moments import Moments
from fleetwhy_edge.summaries.outcomes import Confusion, Predictions
from fleetwhy_edge.summaries.quantiles import Quantiles
from fleetwhy_edge.summaries.tally import Tally

__all__ = ["Confusion", "Groups", "Moments", "Predictions", "Quantiles", "Tally"]
