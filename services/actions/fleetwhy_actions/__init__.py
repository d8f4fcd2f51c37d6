"""Diagnoses and cases in, ranked actions out."""
