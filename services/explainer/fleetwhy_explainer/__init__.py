"""Plans in, causal chains and pages out."""
