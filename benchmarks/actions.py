"""How fast actions are ranked, and how well they are simulated: python -m benchmarks.actions PART ...

speed                     ranking, and counting a new case, among 10,000 cases
gas FILE                  simulated against achieved accuracy, on the Gas Sensor Array Drift data as Parquet
demo                      the same, for the rollback that the demo carries out
pages                     the time to a page on a server, with and without a simulation running
"""

import argparse
import gc
import statistics
import time

import numpy as np

from benchmarks import actions_simulation
from fleetwhy.cli import COLLECT_AFTER
from fleetwhy_actions import Actions
from fleetwhy_schemas.fleet import Attempt
from tests.actions.events import PRICED, diagnosis
from tests.rootcause.events import case

CASES, CAUSES = 10_000, 50


def row(*cells) -> None:
    print("|", " | ".join(f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells), "|", flush=True)


def speed() -> None:
    """The time is the processor's. Each ranking follows a new case, so nothing is left over from the last."""
    gc.set_threshold(*COLLECT_AFTER)  # as in every command
    row("With 10,000 cases", "Median", "Slowest")
    for title, wordings in (("3 repairs for each cause", 3), ("200 wordings for each cause", 200)):
        rng, stage = np.random.default_rng(0), Actions(PRICED)
        stage.feed(_ticket(day, rng, wordings) for day in range(CASES))
        counting, ranks = [], []
        for day in range(CASES, CASES + 100):
            ticket = _ticket(day, rng, wordings)
            chances = {f"cause {(day + n) % CAUSES}": each for n, each in enumerate((0.5, 0.2, 0.1, 0.05, 0.05))}
            for event, seconds in ((ticket, counting), (diagnosis(chances, per_hour=500, day=day + 1), ranks)):
                began = time.process_time()
                stage.feed([event])
                seconds.append(time.process_time() - began)
        for name, seconds in (("One ranking", ranks), ("A new case", counting)):
            row(f"{name}, {title}", *(f"{1000 * each(seconds):.2f} ms" for each in (statistics.median, max)))


def _ticket(day, rng, wordings):
    cause = rng.integers(CAUSES)
    tries = (("restart", "not fixed"), (f"repair {cause}-{rng.integers(wordings)}", "fixed"))
    figures = ("cost", "repair_minutes", "downtime_minutes")
    attempts = (
        Attempt(action=a, outcome=o, **dict(zip(figures, rng.lognormal(3, 0.4, 3), strict=True))) for a, o in tries
    )
    return case(day, f"cause {cause}", *attempts)


def main() -> None:
    simulated = {each: getattr(actions_simulation, each) for each in ("gas", "demo", "pages")}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=["speed", *simulated])
    parser.add_argument("arguments", nargs="*")
    options = parser.parse_args()
    if options.part in simulated:
        simulated[options.part](row, *options.arguments)
    else:
        speed()


if __name__ == "__main__":
    main()
