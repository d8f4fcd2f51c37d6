"""On little data a search soon runs out of things to try, and ends by itself. Tests that steer one hold it still."""

import sys
import time
from contextlib import contextmanager

import psutil


@contextmanager
def job_held_still():
    """That of a server in this process."""
    [job] = (each for each in psutil.Process().children() if "fleetwhy_generator.live" in each.cmdline())
    job.suspend()
    try:
        yield
    finally:
        job.resume()


def command_held_still():
    """Runs the command line. From its fourth candidate on, a search only listens, until it is told to stop."""
    from fleetwhy.cli import main
    from fleetwhy_generator.search.search import Search

    def held(search, timeout, step=Search.step):
        if len(search.race.candidates) < 4 or search._stopped:
            return step(search, timeout)
        time.sleep(timeout)
        return True

    Search.step = held
    sys.exit(main(sys.argv[1:]))


if __name__ == "__main__":
    command_held_still()
