"""What the simulated plant's people write down about the faults that they have fixed."""

from collections.abc import Iterator

import numpy as np

from fleetwhy.demo import scenario
from fleetwhy_schemas.fleet import Attempt, Case

# What an action typically takes on one device.
_EFFORT = {
    scenario.RESTART: {"cost": 15, "repair_minutes": 8, "downtime_minutes": 5},
    scenario.LAMP: {"cost": 140, "repair_minutes": 45, "downtime_minutes": 20},
    scenario.LENS: {"cost": 35, "repair_minutes": 15, "downtime_minutes": 10},
    scenario.ROLL_BACK: {"cost": 25, "repair_minutes": 20, "downtime_minutes": 3},
}


def tickets(rng: np.random.Generator) -> Iterator[Case]:
    for number, fault in enumerate(scenario.FAULTS, 101):
        attempts = tuple(
            Attempt(
                action=action,
                outcome="fixed" if action == fault.tries[-1] else "not fixed",
                **{name: round(typical * rng.lognormal(sigma=0.25)) for name, typical in _EFFORT[action].items()},
            )
            for action in fault.tries
        )
        if attempts:
            yield Case(
                id=f"T-{number}",
                start=fault.start,
                end=fault.end,
                devices=fault.devices,
                cause=fault.cause,
                attempts=attempts,
            )
