"""Ranks the repairs for a diagnosis by what they did in past cases."""

from fleetwhy_actions.actions import Actions

__all__ = ["Actions"]
