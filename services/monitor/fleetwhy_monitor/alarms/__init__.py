"""Where the shifts are too large to be noise."""
