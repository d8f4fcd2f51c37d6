"""The fast helpers give what the plain way does."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from fleetwhy_monitor import tally
from fleetwhy_monitor.arrays import accumulate, median, typical
from fleetwhy_monitor.fleet import Fleet
from fleetwhy_monitor.normal.spikes import FAR, Spikes
from fleetwhy_schemas.base import utc
from fleetwhy_schemas.fleet import Change

SHIFTS = st.floats(-12, 12, width=32) | st.just(np.nan)


@pytest.mark.filterwarnings("ignore:All-NaN")
@given(arrays(np.float32, array_shapes(min_dims=3, max_dims=3), elements=SHIFTS), st.integers(0, 2))
def test_a_median_leaves_out_gaps(values, axis):
    np.testing.assert_allclose(median(values, axis), np.nanmedian(values, axis), atol=1e-5)


def test_what_is_typical_of_a_large_fleet_is_known_when_few_devices_report():
    values = np.full((2, 1000, 1), np.nan, np.float32)
    values[0], values[1, 1:4, 0] = 7, [1, 2, 6]
    assert typical(values).tolist() == [[7], [2]]


@given(arrays(np.float32, st.integers(1, 255), elements=SHIFTS), st.integers(-(2**31), 2**31 - 1))
def test_a_tally_gives_the_sum_and_the_count_though_it_wraps_round(values, before):
    running = np.concatenate([[before], tally.packed(values)], dtype=np.int32)[:, None]
    accumulate(running)
    sums, counts = tally.unpacked(running[-1] - running[0])
    assert counts == (~np.isnan(values)).sum()
    assert sums == pytest.approx(np.nansum(values, dtype=float), abs=len(values) / 4000)


@given(st.lists(st.sampled_from([9, -9] + [0] * 8), min_size=1, max_size=40), st.integers(1, 40))
def test_a_lone_spike_is_cut_unless_it_is_the_third_within_sixteen_windows(sizes, batch):
    shifts = np.array([size for each in sizes for size in (each, 0)], np.float32)
    spikes, is_sparse = Spikes(metrics=1), np.zeros((1, 1), bool)
    spikes.grow(1)
    cut = [spikes.cut(at, shifts[at : at + batch, None, None], is_sparse) for at in range(0, len(shifts), batch)]
    is_third = [(shifts[max(at - 16, 0) : at] * np.sign(size) >= FAR).sum() >= 2 for at, size in enumerate(shifts)]
    assert np.concatenate(cut).ravel().tolist() == np.where(is_third, shifts, shifts.clip(-3, 3)).tolist()


@given(
    st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from(["os", "model"]), st.sampled_from("12 ")), min_size=1)
)
def test_the_groups_of_the_last_four_days_can_be_had_back(changes):
    fleet, past, step = Fleet(), {}, 6 * 3600
    fleet.admit("abc")
    for number, (device, component, new) in enumerate([("a", "os", "0"), ("a", "model", "0"), *changes * 3]):
        past[number * step] = fleet.codes.copy()
        fleet.apply(Change(time=utc(number * step), device=device, component=component, new=new.strip()))
    for time in list(past)[2:][-16:]:
        assert fleet.codes_at(time, np.array([0, 2])).tolist() == past[time][:, [0, 2]].tolist()
