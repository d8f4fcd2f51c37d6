"""What the workers do: fit, export and examine. Only they import scikit-learn."""
