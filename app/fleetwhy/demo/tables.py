"""What the simulated plant writes down: its inference log, camera metrics, devices, changes and tickets."""

import numpy as np
import polars as pl

from fleetwhy.demo import scenario
from fleetwhy.demo.camera import describe
from fleetwhy.demo.fleet import Stretch

# What an action typically takes on one device.
_EFFORT = {
    scenario.RESTART: {"cost": 15, "repair_minutes": 8, "downtime_minutes": 5},
    scenario.LAMP: {"cost": 140, "repair_minutes": 45, "downtime_minutes": 20},
    scenario.LENS: {"cost": 35, "repair_minutes": 15, "downtime_minutes": 10},
    scenario.ROLL_BACK: {"cost": 25, "repair_minutes": 20, "downtime_minutes": 3},
}


def inferences(stretch: Stretch) -> pl.DataFrame:
    """Runs the device's model on its images. The log holds three measures of each image, not its pixels."""
    pixels = stretch.images.reshape(len(stretch.images), -1)
    predictions, probabilities = stretch.model.run(None, {stretch.model.get_inputs()[0].name: pixels})
    return pl.select(
        time=pl.Series(stretch.times * 1000).cast(pl.Datetime("ms", "UTC")),
        device=pl.lit(stretch.device),
        prediction=pl.Series(predictions),
        label=pl.when(pl.Series(stretch.inspected)).then(pl.Series(stretch.digits)),
        score=pl.Series(probabilities.max(axis=1)),
    ).hstack(pl.DataFrame(describe(stretch.images)))


def metrics(log: pl.DataFrame) -> pl.DataFrame:
    """The cameras' hourly means, which give a symptom in absolute values where `input_drift` gives only a score."""
    hours = log.group_by(pl.col("time").dt.truncate("1h"), "device", maintain_order=True)
    return hours.agg(pl.col("brightness", "sharpness").cast(pl.Float64).mean().round(5))


def devices() -> pl.DataFrame:
    return pl.DataFrame([{"device": device.device} | device.attributes for device in scenario.DEVICES])


def changes() -> pl.DataFrame:
    return pl.DataFrame([change.model_dump(exclude={"until"}) for change in scenario.changes()])


def cases(rng: np.random.Generator) -> pl.DataFrame:
    return pl.DataFrame(
        {
            "case": f"T-{101 + n}",
            "start": fault.start,
            "end": fault.end,
            "devices": " ".join(fault.devices),
            "cause": fault.cause,
            "action": action,
            "outcome": "fixed" if action == fault.tries[-1] else "not fixed",
            **{name: round(typical * rng.lognormal(sigma=0.25)) for name, typical in _EFFORT[action].items()},
        }
        for n, fault in enumerate(scenario.FAULTS)
        for action in fault.tries
    )
