"""How well and how fast actions are ranked and simulated: python -m benchmarks.actions PART ...

ranking SCORER PLANT ...  action_top1, and downtime_covered pooled over all the plants (see benchmarks.quality)
speed                     ranking, and counting a new case, among 10,000 cases
gas FILE                  simulated against achieved accuracy, on the Gas Sensor Array Drift data as Parquet
demo                      the same, for the rollback that the demo carries out
pages                     the time to a page on a server, with and without a simulation running
"""

import argparse
import json
import runpy
import statistics
import tempfile
import time
from datetime import timedelta
from pathlib import Path

import numpy as np

from benchmarks import actions_simulation, quality
from fleetwhy_actions import Actions
from fleetwhy_schemas.fleet import Attempt
from tests.actions.events import PRICED, diagnosis
from tests.rootcause.events import case

CASES, CAUSES = 10_000, 50


def row(*cells) -> None:
    print("|", " | ".join(f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells), "|", flush=True)


def ranking(scorer, *plants) -> None:
    rules, pooled = runpy.run_path(scorer), []
    row("Plant", "action_top1", "cause_top1", "downtime_covered", "Ranges")
    for name in plants:
        with tempfile.TemporaryDirectory() as folder:
            scratch, scores, covered = Path(folder), [], []
            for plant in [Path(name)] if Path(name).is_dir() else quality.synthetic(name, scratch):
                scores.append(quality.score(Path(scorer), plant, scratch))
                covered += _covered(
                    rules, *(json.loads(each.read_text()) for each in (scratch / "report.json", plant / "truth.json"))
                )
        means = (statistics.fmean(each[key] for each in scores) for key in ("action_top1", "cause_top1"))
        row(Path(name).name, *means, statistics.fmean(covered), len(covered))
        pooled += covered
    row("Pooled", "", "", statistics.fmean(pooled), len(pooled))


def _covered(rules, report, truth) -> list[bool]:
    """For each scored incident whose best action was listed. The scorer gives only their mean."""
    pages = [each for each in report["incidents"] if not each["recurrence"]]
    pages = [each for each in pages if rules["when"](each["opened_at"]) >= rules["when"](truth["scored_from"])]
    pairs = rules["pair_up"](pages, truth["incidents"], timedelta(minutes=truth["window_minutes"]))
    return [
        action["downtime_minutes"]["low"] <= real["downtime_minutes"] <= action["downtime_minutes"]["high"]
        for index, page in pairs.items()
        if (real := truth["incidents"][index])["in_history"]
        for action in page["first_diagnosis"]["actions"]
        if action["action"].casefold() == real["best_action"].casefold()
    ]


def speed() -> None:
    """The time is the processor's. Each ranking follows a new case, so nothing is left over from the last."""
    row("With 10,000 cases", "Median", "Slowest")
    for title, wordings in (("3 repairs for each cause", 3), ("200 wordings for each cause", 200)):
        rng, stage = np.random.default_rng(0), Actions(PRICED)
        tickets = [_ticket(day, rng, wordings) for day in range(CASES + 100)]
        stage.feed(tickets[:CASES])
        counting, ranks = [], []
        for day in range(CASES, CASES + 100):
            chances = {f"cause {(day + n) % CAUSES}": each for n, each in enumerate((0.5, 0.2, 0.1, 0.05, 0.05))}
            for event, seconds in ((tickets[day], counting), (diagnosis(chances, per_hour=500, day=day + 1), ranks)):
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
    parser.add_argument("part", choices=["ranking", "speed", *simulated])
    parser.add_argument("arguments", nargs="*")
    options = parser.parse_args()
    if options.part in simulated:
        simulated[options.part](row, *options.arguments)
    else:
        {"ranking": ranking, "speed": speed}[options.part](*options.arguments)


if __name__ == "__main__":
    main()
