"""Waiting for another thread or process."""

import time


def until(condition, seconds=400):
    """Gives the condition's first true result. It looks often at first, and then leaves the cores to the others."""
    began = time.monotonic()
    while not (result := condition()):
        waited = time.monotonic() - began
        assert waited < seconds, "waited in vain"
        time.sleep(min(0.01 + waited / 10, 0.2))
    return result
