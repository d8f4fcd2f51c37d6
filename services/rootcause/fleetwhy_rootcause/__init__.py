"""Incidents and cases in, ranked causal factors out."""
