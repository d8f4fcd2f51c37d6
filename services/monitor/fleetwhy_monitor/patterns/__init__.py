"""What comes back at the same plant time."""
