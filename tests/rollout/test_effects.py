"""Seeded trials on synthetic windows. Each is looked at after every window, as a rollout does."""

from collections import Counter

import numpy as np
import pytest

from fleetwhy_actions.rollout.effects import Cells, Watched, effect

USUAL, BEFORE, AFTER = 72, 80, 12
"""Three healthy days of hours, then 8 windows of the incident, then the trial."""
SYMPTOM = Watched("m", 1, normal=10, noise=1)


def cells(values, until, counts=None):
    rows = np.arange(until)[:, None] + np.zeros(values.shape[1])
    sides = rows < USUAL, (rows >= USUAL) & (rows < BEFORE), rows >= BEFORE
    return Cells(values[:until], counts and np.full(rows.shape, counts), *sides)


def verdicts(draw, watched=SYMPTOM, counts=None, trials=100):
    """`draw` gives values by window for the canary, and then for the untouched devices."""
    found = Counter()
    for seed in range(trials):
        values = draw(np.random.default_rng(seed))
        for until in range(BEFORE + 1, BEFORE + AFTER + 1):
            verdict = effect(watched, cells(values[:, :1], until, counts), cells(values[:, 1:], until, counts)).verdict
            if verdict in ("better", "worse"):
                break
        found[verdict] += 1
    return found


def noise(rng, devices=1, memory=0.0):
    values = rng.normal(size=(BEFORE + AFTER, devices))
    for row in range(1, len(values)):
        values[row] = memory * values[row - 1] + np.sqrt(1 - memory**2) * values[row]
    return values


def step(*sizes):
    return (np.arange(BEFORE + AFTER) >= BEFORE)[:, None] * np.array(sizes)


@pytest.mark.parametrize(
    "draw",
    [
        noise,
        lambda rng: 3 * noise(rng, memory=0.5),
        lambda rng: 3 * noise(rng, memory=0.8),
        lambda rng: 3 * noise(rng, 3, memory=0.9),
        lambda rng: noise(rng, 3) + 3 * noise(rng, memory=0.8),
        lambda rng: noise(rng, 3) + step(10, 10, 10),
        lambda rng: noise(rng, 3) + step(0, 10, 10),
        lambda rng: noise(rng, 3) - np.arange(BEFORE + AFTER)[:, None],
    ],
    ids=["plain", "restless", "drifting", "each drifts", "shared", "all recover", "others are mended", "all sink"],
)
def test_a_change_that_does_nothing_is_rarely_called_better_or_worse(draw):
    found = verdicts(draw)
    assert found["better"] + found["worse"] <= 3


@pytest.mark.parametrize(("size", "verdict"), [(6, "better"), (-6, "worse")])
@pytest.mark.parametrize("others", [0, 2])
def test_a_real_effect_is_found(size, verdict, others):
    assert verdicts(lambda rng: noise(rng, 1 + others) + step(size, *[0] * others))[verdict] >= 95


def test_an_earlier_incident_does_not_hide_a_real_effect():
    earlier = -20 * np.isin(np.arange(BEFORE + AFTER), range(30, 34))[:, None]
    assert verdicts(lambda rng: noise(rng) + earlier + step(20), trials=10) == {"better": 10}


def test_a_change_that_surely_closes_little_of_the_gap_leaves_things_the_same():
    assert verdicts(noise, Watched("m", 1, normal=30, noise=1), trials=20)["same"] >= 18


def test_a_few_labels_that_happen_to_agree_prove_nothing():
    share = Watched("m", 1, normal=0.95)
    found = effect(share, cells(0.5 + step(0.5), BEFORE + 3, 2), cells(np.zeros((BEFORE + 3, 0)), BEFORE + 3, 2))
    assert found.verdict == "unclear"
    assert verdicts(lambda _: 0.5 + step(0.5), share, counts=200, trials=1) == {"better": 1}


@pytest.mark.parametrize(("limit", "verdict"), [(50, "unclear"), (15, "worse")])
def test_another_objective_may_get_worse_as_long_as_it_is_met(limit, verdict):
    assert verdicts(lambda rng: 10 + noise(rng) + step(10), Watched("ms", -1, objective=limit), trials=5) == {
        verdict: 5
    }
