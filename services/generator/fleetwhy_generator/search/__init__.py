"""Decides what the workers try, and when to finish."""
