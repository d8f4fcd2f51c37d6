"""Data and objectives in, ranked models out."""
