"""A ranking of models in words and plots, for the terminal and for the templates named `choosing`."""
