"""The soak's verdict on memory can fail, and kills do not hide a leak from it."""

import numpy as np
import pytest

from benchmarks.soak_memory import Sample, growth

LIVES = (300, 420, 1500, 200, 700, 480)


def samples(megabytes_an_hour, kilobytes_an_incident, lives=LIVES, evicted_an_hour=0):
    ages = np.concatenate([np.arange(0, life, 5) for life in lives])
    incidents, noise = np.arange(len(ages)), np.random.default_rng(0).normal(0, 3, len(ages))
    sizes = 190 + megabytes_an_hour * ages / 3600 + kilobytes_an_incident * incidents / 1000 + noise
    files = 60 - evicted_an_hour * ages / 3600
    return list(map(Sample, ages, incidents, sizes + files, files))


@pytest.mark.parametrize(("leak", "history", "is_flat"), [(0, 100, True), (50, 0, False), (0, 300, False)])
def test_a_leak_is_told_from_history_and_too_much_of_either_fails(leak, history, is_flat):
    found = growth(samples(leak, history))
    assert (found.megabytes_an_hour, found.kilobytes_an_incident) == pytest.approx((leak, history), abs=5)
    assert found.is_flat == is_flat


def test_code_that_the_kernel_takes_back_hides_no_leak():
    assert not growth(samples(50, 0, evicted_an_hour=50)).is_flat


def test_what_comes_with_the_first_incident_is_no_leak_and_hides_none():
    for leak in (0, 50):
        busy = samples(leak, 30)
        idle = [Sample(age, 0, 220, 60) for age in range(0, 500, 5)]
        assert growth(idle + busy).megabytes_an_hour == pytest.approx(leak, abs=5)


def test_a_run_that_is_too_short_to_tell_is_not_flat():
    assert not growth(samples(0, 0, lives=(100, 100))).is_flat
