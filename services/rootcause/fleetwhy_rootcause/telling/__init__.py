"""Why the ranking is what it is, in sentences."""
