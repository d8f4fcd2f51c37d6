"""Ranks an incident's causal factors from past cases and recent changes."""

from fleetwhy_rootcause.rootcause import Rootcause

__all__ = ["Rootcause"]
