"""Code that runs on the device: the agent, the model runner and the window summaries."""

import os
import sys
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fleetwhy_edge.agent import Agent

__all__ = ["Agent"]

# onnxruntime decides on telemetry while it is first imported; its own call to turn that off comes too late.
TELEMETRY_WAS_ON = "onnxruntime" in sys.modules and os.environ.get("ORT_DISABLE_TELEMETRY") != "1"
os.environ["ORT_DISABLE_TELEMETRY"] = "1"


def __getattr__(name: str) -> Any:
    """Those who only need the summaries do not pay for importing the agent."""
    if name != "Agent":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from fleetwhy_edge.agent import Agent

    return Agent
