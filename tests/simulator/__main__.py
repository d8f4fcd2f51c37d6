"""python -m tests.simulator OUT writes OUT/export and OUT/truth.json."""

import argparse
import json
from pathlib import Path

from tests.simulator import KINDS, simulate

parser = argparse.ArgumentParser(prog="python -m tests.simulator", description="Write a synthetic plant.")
parser.add_argument("out", type=Path)
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--kind", choices=KINDS, default="tidy")
parser.add_argument("--devices", type=int, default=48)
parser.add_argument("--weeks", type=int, default=16)
parser.add_argument("--window-minutes", type=int, help="default: by seed, 10 to 60")
parser.add_argument("--no-tickets", dest="tickets", action="store_false")
options = vars(parser.parse_args())
out = options.pop("out")
truth = simulate(out / "export", **options)
(out / "truth.json").write_text(json.dumps(truth, indent=1))
