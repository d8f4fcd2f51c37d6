"""What a plant measures, and how its values come about."""

from dataclasses import dataclass

import numpy as np
from scipy.signal import lfilter

from tests.simulator.plant import pick

OBJECTIVES = (
    (("recall", "weld_f1", "hit_rate", "precision"), "ai", "share", 0.93, -1),
    (("cycle_ms", "inference_p99", "lag_s"), "system", "skewed", None, 1),
    (("parts_per_min", "tonnes_per_hour", "picks"), "application", "gauge", None, -1),
    (("rework_share", "false_rejects", "waste_ratio"), "application", "skewed", 0.02, 1),
    (("timeouts", "jams", "retries"), "system", "count", 14, 1),
    (("abs_error_mm", "residual_rms"), "ai", "gauge", None, 1),
)
"""Names, domain, kind, usual value (None for any), and the direction that is worse."""
EVIDENCE = {
    "ai": ("margin", "entropy", "embedding_shift", "blank_inputs", "flagged_share", "novelty", "box_area"),
    "system": ("gpu_load", "heap_mb", "die_temp", "ping_ms", "disk_queue", "rail_volts", "fan_rpm", "crc_errors"),
    "application": ("brightness", "belt_speed", "humidity", "vibration", "sharpness", "torque_nm", "pressure_bar"),
}
SAMPLES = "checked"


@dataclass
class Metric:
    name: str
    domain: str
    kind: str
    usual: float
    worse: int
    """1 or -1 for an objective, 0 for evidence."""
    spread: float
    """One window's standard deviation."""


def draw_metrics(rng):
    chosen = [OBJECTIVES[i] for i in np.sort(rng.choice(len(OBJECTIVES), rng.integers(2, 6), replace=False))]
    rows = [(pick(rng, names), *rest) for names, *rest in chosen]
    pool = [(name, domain) for domain, names in EVIDENCE.items() for name in names]
    for index in rng.choice(len(pool), rng.integers(6, 16), replace=False):
        rows.append((*pool[index], pick(rng, ("gauge", "gauge", "gauge", "skewed", "skewed", "count")), None, 0))
    return [_metric(rng, *row) for row in rows]


def _metric(rng, name, domain, kind, usual, worse):
    usual = usual or (rng.uniform(4, 40) if kind == "count" else 10 ** rng.uniform(-1, 3.5))
    spread = {
        "share": rng.uniform(0.012, 0.025),
        "count": np.sqrt(usual) * 1.1,
        "skewed": usual * rng.uniform(0.05, 0.18),
        "gauge": usual * rng.uniform(0.01, 0.05),
    }[kind]
    return Metric(name, domain, kind, float(usual), worse, float(spread))


def measure(plant, metric, index):
    """The metric's columns, by row and device: its own and, for a share, that of its samples."""
    rng = plant.rng
    # Sampling gives counts and shares most of their noise.
    z = _noise(plant) * (0.45 if metric.kind in ("count", "share") else 1) + _normal(plant, metric)
    for effect in plant.effects:
        if effect.signature[index]:
            z[effect.rows, effect.devices] += effect.envelope * effect.signature[index]
    if metric.kind == "skewed":
        return {metric.name: metric.usual * np.exp(z * metric.spread / metric.usual)}
    mean = metric.usual + z * metric.spread
    if metric.kind == "count":
        return {metric.name: rng.poisson(mean.clip(0.1))}
    if metric.kind == "share":
        usual_samples = metric.usual * (1 - metric.usual) / (0.9 * metric.spread) ** 2
        samples = rng.poisson(usual_samples * rng.lognormal(0, 0.6 if plant.rough else 0.25, z.shape))
        hits = rng.binomial(samples, mean.clip(0.02, 0.995))
        return {metric.name: hits / np.where(samples, samples, np.nan), SAMPLES: samples}
    return {metric.name: mean}


def _normal(plant, metric):
    """Each device's level, and the plant's day and week."""
    rng = plant.rng
    level = rng.normal(0, 0.5 if metric.kind in ("count", "share") else rng.uniform(0.5, 2), plant.size)
    day = pick(rng, (0, 0.5, 1, 1.5)) * np.sin((plant.hour - rng.uniform(0, 24)) * np.pi / 12)
    night_shift = pick(rng, (0, 0, 0.8, -0.8)) * ((plant.hour < 6) | (plant.hour >= 22))
    weekend = pick(rng, (0, 0, 0, 0.6, -0.6)) * (plant.weekday >= 5)
    return (day + night_shift + weekend).astype(np.float32)[:, None] + level.astype(np.float32)


def _noise(plant):
    """About unit variance: white with heavy tails, autocorrelated, and common to a site."""
    rng, (rows, size) = plant.rng, plant.present.shape
    slow, common = rng.uniform(0.1, 0.5 if plant.rough else 0.35), rng.uniform(0, 0.12)
    white = rng.standard_normal((rows, size), np.float32)
    white[rng.random((rows, size), np.float32) < pick(rng, (0, 0.003, 0.01))] *= 4
    site = _wander(rng, rows, plant.groups["site"][-1] + 1, rng.uniform(0.5, 0.9))[:, plant.groups["site"]]
    own = _wander(rng, rows, size, rng.uniform(0.3, 0.85))
    noise = (1 - slow - common) ** 0.5 * white + slow**0.5 * own + common**0.5 * site
    if plant.rough:
        # Restless: calm and loud spells, and a level that wanders over weeks.
        noise *= np.exp(0.25 * _wander(rng, rows, size, 1 - 1 / plant.rows(12)))
        noise += 0.3 * _wander(rng, rows, size, 1 - 1 / plant.rows(300))
    return noise


def _wander(rng, rows, columns, memory):
    shocks = rng.standard_normal((rows, columns), np.float32)
    shocks[1:] *= (1 - memory**2) ** 0.5
    return lfilter([1], [1, -memory], shocks, axis=0).astype(np.float32)
