"""A synthetic plant of six devices over four weeks, with markup wherever a user's text can stand."""

import numpy as np

from fleetwhy_edge.reading.images import thumbnail
from fleetwhy_schemas import wire
from fleetwhy_schemas.base import utc
from fleetwhy_schemas.fleet import Attempt, Case, Change, Device
from fleetwhy_schemas.project import Project
from tests.browser import MARKUP
from tests.server.support import DAY, HOUR, START, WINDOW, window

ODD, CAUSE, SLOW, DEAR = MARKUP, f"{MARKUP} belt", f"{MARKUP} oil it", "swap the unit"
LINES = {ODD: MARKUP, "b": MARKUP, "c": "L2", "d": "L2", "e": "L3", "f": "L3"}
PROJECT = Project(
    name=MARKUP,
    timezone="Asia/Kolkata",
    window="30m",
    currency="EUR",
    downtime_cost_per_hour=10,
    metrics={"speed": {"better": "higher", "objective": 95, "cost_per_hour": 10}},
)
END = START + 28 * DAY + 12 * HOUR
UPDATE = START + 14 * DAY
"""`e` and `f` go from model v7 to v8, and run 3 degrees hotter."""
PAST = [(START + day * DAY, START + day * DAY + 6 * HOUR) for day in (10, 13, 17, 20)]
"""`ODD` was slow, and there is a ticket."""
FAULT = END - 4 * HOUR
"""It is slow again. `c` fell silent a little before."""


def events():
    yield from (Device(device=name, attributes={"line": line, "model": "v7"}) for name, line in LINES.items())
    yield from (Change(time=utc(UPDATE), device=name, component="model", old="v7", new="v8") for name in "ef")
    yield Change(time=utc(FAULT - HOUR), device=ODD, component=MARKUP, new=MARKUP)
    for n, (start, end) in enumerate(PAST):
        slow = Attempt(action=SLOW, outcome="fixed", cost=10, repair_minutes=60, downtime_minutes=60)
        dear = Attempt(action=DEAR, outcome="fixed", cost=900, repair_minutes=60, downtime_minutes=1)
        tried = (slow if n % 2 else dear,)
        yield Case(id=f"{MARKUP}{n}", start=utc(start), end=utc(end), devices=(ODD,), cause=CAUSE, attempts=tried)
    yield from (_sample(FAULT - HOUR, 0.8, "ok"), _sample(FAULT + HOUR, 0.2, MARKUP))
    for start in range(START, END, WINDOW):
        yield from (_window(name, start) for name in LINES if name != "c" or start < FAULT - 2 * HOUR)


def _window(name, start):
    is_slow = name == ODD and (start >= FAULT or any(begin <= start < end for begin, end in PAST))
    # Thursdays from 09:00 to 12:00, plant time.
    is_weekly = name == "d" and 3.5 * HOUR <= (start - START - 2 * DAY) % (7 * DAY) < 6.5 * HOUR
    made = window(name, start, drop=20 * is_slow + 12 * is_weekly)
    heat = made.metrics["heat"] + 3 * (name in "ef" and start >= UPDATE) + 10 * is_slow
    return made.model_copy(update={"metrics": {"speed": made.metrics["speed"], "heat": heat, MARKUP: heat / 2}})


def _sample(time, light, prediction):
    image = thumbnail(np.random.default_rng(0).random((1, 3, 32, 64), np.float32) * light)
    outputs = {"boxes": [[0.25, 0.5, 0.75, 1.0]], "scores": [0.9]}
    return wire.Sample(device=ODD, time=utc(time), image=image, outputs=outputs, prediction=prediction, label="ok")
