"""Small synthetic tables, and a run on them whose outcome does not depend on the machine's speed."""

import numpy as np
import polars as pl

from fleetwhy_generator import generate
from fleetwhy_generator.data.preparing import prepare
from fleetwhy_schemas.project import Project
from fleetwhy_schemas.ranking import Request, Wishes


def parts(rows=240, seed=0):
    """A part is scrap outside a circle, and inside it to be reworked if it is hot."""
    random = np.random.default_rng(seed)
    width, height, heat, hum = random.normal(size=(4, rows)).round(4)
    grade = np.where(width**2 + height**2 > 2, "scrap", np.where(heat > 0.3, "rework", "good"))
    return pl.DataFrame({"width": width + 20, "grade": grade, "height": height + 10, "heat": heat, "hum": hum})


def mixed(rows=200, seed=0):
    """With text and gaps. The wear depends on the load and the alloy."""
    random = np.random.default_rng(seed)
    load, alloy = random.normal(50, 10, rows).round(2), random.choice(["soft", "hard", "zäh"], rows)
    wear = (load / 10 + 4 * (alloy == "soft") + random.normal(0, 0.1, rows)).round(3)
    frame = pl.DataFrame({"load": load, "alloy": alloy, "speed": random.normal(size=rows).round(3), "wear": wear})
    return frame.with_columns(pl.when(pl.Series(random.random(rows) > 0.05)).then(name) for name in ("speed", "alloy"))


def fading(batches, rows=60, seed=0):
    """Six sensors tell three gases apart. All fade together from batch to batch, and so does what level alone shows."""
    random = np.random.default_rng(seed)
    batch, gas = np.repeat(batches, rows), random.integers(3, size=rows * len(batches))
    pattern = np.array([[1, 1.2, 1, 1.2, 1, 1], [1.2, 1, 1, 1, 1.2, 1], [1, 1, 1.2, 1, 1, 1.2]])
    readings = pattern[gas] * random.normal(1, 0.03, (len(gas), 6)) * (1.6**gas * 0.75**batch)[:, None]
    return pl.DataFrame(readings).with_columns(batch=batch, gas=gas)


def saved(frame, folder, name="data.csv"):
    frame.write_csv(folder / name) if name.endswith(".csv") else frame.write_parquet(folder / name)
    return folder / name


def prepared(frame, folder, target, project=None, **request):
    return prepare(saved(frame, folder), Request(target=target, **request), Project.model_validate(project or {}))


def run(frame, folder, target, most, project=None, watch=lambda _: Wishes(), **request):
    request = Request(target=target, budget=3600, cores=1, most_combinations=most, **request)
    return generate(saved(frame, folder), request, Project.model_validate(project or {}), watch)
