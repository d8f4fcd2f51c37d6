"""Turns plans into the report: for each incident, the causal chain from context to projected objectives."""

from fleetwhy_explainer.explainer import Explainer
from fleetwhy_schemas.report import Report

__all__ = ["Explainer", "Report"]
