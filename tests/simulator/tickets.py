"""What people wrote down about past faults: not all of them, and not always right."""

import polars as pl

from tests.simulator.plant import pick

MISSING, MISFILED, OTHER_LETTER_CASE = 0.15, 0.08, 0.12
COLUMNS = (
    *("case", "start", "end", "devices", "cause", "action", "outcome"),
    *("cost", "repair_minutes", "downtime_minutes"),
)


def write_tickets(folder, plant, causes, faults):
    """Returns the causes that the tickets name."""
    rng, rows, filed = plant.rng, [], set()
    known = [cause for cause in causes if not cause.novel]
    for number, fault in enumerate(faults):
        if rng.random() < MISSING:
            continue
        name = (pick(rng, known) if rng.random() < MISFILED else fault.cause).name
        filed.add(name)
        if rng.random() < OTHER_LETTER_CASE:
            name = pick(rng, (str.upper, str.title, str.capitalize))(name)
        start, end = fault.start + rng.uniform(-1, 3), fault.end + rng.uniform(-1, 4)
        head = (
            f"WO{number + 1:05}",
            plant.stamp(start),
            plant.stamp(end),
            " ".join(plant.devices[fault.devices]),
            name,
        )
        rows += [(*head, *attempt) for attempt in _attempts(rng, fault.cause)]
    if rows:
        pl.DataFrame(rows, schema=COLUMNS, orient="row").write_csv(folder / "cases.csv")
    return filed


def _attempts(rng, cause):
    """People often try the cheap thing first, and stop when something works."""
    best, second, anything = cause.repairs
    order = [anything] * (rng.random() < 0.4) + ([second, best] if rng.random() < 0.3 else [best, second])
    for repair, chance in order:
        fixed = rng.random() < chance
        figures = (repair.cost, repair.repair_minutes, repair.downtime_minutes)
        yield repair.name, "fixed" if fixed else "not fixed", *(round(x * rng.lognormal(0, 0.35), 1) for x in figures)
        if fixed:
            return
