"""Plumbing that the stages' shells share."""
