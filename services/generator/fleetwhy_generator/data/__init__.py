"""The training data: read, checked and split into folds."""
