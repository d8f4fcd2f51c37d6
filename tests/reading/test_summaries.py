import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fleetwhy_edge.summaries import Confusion, Groups, Moments, Predictions, Quantiles, Tally
from fleetwhy_edge.summaries.blocks import ROWS_AT_ONCE, narrowly, side_by_side

quick = settings(derandomize=True, max_examples=60, deadline=None)
VALUES = st.lists(st.floats(-1e6, 1e6, width=32) | st.just(math.nan), max_size=40).map(np.float32)


def whole(summary, *columns):
    return summary.of(Groups.single(len(columns[0])), *columns)


def halves(summary, *columns):
    return whole(summary, *(each[::2] for each in columns)).merge(whole(summary, *(each[1::2] for each in columns)))


def entries(tally):
    return dict(zip(tally.code.tolist(), tally.count.tolist(), strict=True))


@quick
@given(st.lists(st.floats(-1e30, 1e30), min_size=1, max_size=40), st.randoms())
def test_a_total_is_the_same_in_any_order(values, random):
    groups, shuffled = Groups.single(len(values)), random.sample(values, len(values))
    assert groups.total(np.array(values)) == groups.total(np.array(shuffled))
    assert groups.total(np.array(values))[0] == pytest.approx(
        math.fsum(values), abs=1e-12 * max(map(abs, values)) + 1e-290
    )


@quick
@given(VALUES)
def test_moments_whole_or_merged_are_those_of_the_values(values):
    known = values[~np.isnan(values)].astype(float)
    for moments in whole(Moments, values), halves(Moments, values):
        assert moments.count[0] == len(known)
        if len(known) > 1:
            close = 1e-5 * np.ptp(known) + 1e-9
            assert moments.mean[0] == pytest.approx(known.mean(), abs=close)
            assert moments.deviation[0] == pytest.approx(known.std(ddof=1), abs=close)
            assert (moments.lowest[0], moments.highest[0]) == (known.min(), known.max())


@quick
@given(VALUES.map(np.abs), st.sampled_from([0, 0.5, 0.95, 1]))
def test_quantiles_whole_or_merged_are_within_one_percent(values, share):
    known = values[~np.isnan(values)]
    expected = np.quantile(known, share, method="inverted_cdf") if len(known) else math.nan
    for quantiles in whole(Quantiles, values), halves(Quantiles, values):
        assert quantiles.at(share)[0] == pytest.approx(expected, rel=0.008, abs=1e-4, nan_ok=True)


def test_outcomes_merge_to_those_of_all_rows():
    predictions, labels = np.array([0, 1, 1, 2, -1, 1]), np.array([0, 1, 0, -1, 1, 1])
    confusion = halves(Confusion, predictions, labels)
    assert entries(confusion.predicted) == {0: 1, 1: 3}
    assert entries(confusion.actual) == {0: 2, 1: 2}
    assert entries(confusion.hits) == {0: 1, 1: 2}
    assert entries(halves(Predictions, predictions, np.full(6, 0.5)).confidence) == {0: 0.5, 1: 1.5, 2: 0.5}


def test_many_groups_at_once_are_each_group_alone():
    random = np.random.default_rng(0)
    index, values = random.choice([0, 2, 3], 500), random.lognormal(size=500).astype(np.float32)
    groups = Groups(index, 5)
    for group in range(5):
        own = values[index == group]
        assert Moments.of(groups, values).squares[group] == whole(Moments, own).squares[0]
        np.testing.assert_equal(Quantiles.of(groups, values).at(0.95)[group], whole(Quantiles, own).at(0.95)[0])


def test_groups_of_a_long_log_and_of_several_columns_are_each_group_alone():
    random = np.random.default_rng(1)
    rows = 4 * ROWS_AT_ONCE
    index = np.where(random.random(rows) < 0.4, 7, random.integers(0, 300, rows) * 2)
    values, codes = random.normal(size=(2, rows)).astype(np.float32), random.integers(-1, 3, rows, np.int8)
    groups = Groups(index, 601)
    moments, totals, tally = Moments.of(groups, values), groups.total(values), Tally.of(groups, codes)
    for group in (0, 7, 9, 598):
        own = values[1, index == group]
        np.testing.assert_equal(np.array(moments.figures)[:, 1, group], np.ravel(whole(Moments, own).figures))
        assert totals[1, group] == Groups.single(len(own)).total(own)[0]
        assert tally.at(np.array([group]), 2) == (codes[index == group] == 2).sum()


@pytest.mark.parametrize(("last", "size"), [(127, 1), (128, 2), (-128, 1), (-129, 2), (1 << 31, 8)])
def test_a_column_is_as_narrow_as_its_last_block_allows(last, size):
    column = np.append(np.arange(2 * ROWS_AT_ONCE) % 100, last)
    result = narrowly(np.positive, column)
    assert result.itemsize == size
    assert (result == column).all()


def test_narrow_keys_and_codes_do_not_overflow():
    keys, codes = np.arange(-128, 128, 2, np.int8).repeat(2)[::-1], np.full(256, 127, np.int8)
    found, groups = Groups.by(keys)
    assert (found[groups.index] == keys).all()
    assert (Tally.of(groups, codes).at(np.arange(128), 127) == 2).all()


def test_rows_side_by_side_keep_their_order_across_blocks():
    index = np.random.default_rng(2).integers(0, 100, 3 * ROWS_AT_ONCE + 5, np.int8)
    order = side_by_side(index, np.append(0, np.bincount(index).cumsum()))
    assert (order == index.argsort(kind="stable")).all()


def test_summaries_stay_small_however_varied_the_values():
    assert len(whole(Quantiles, np.geomspace(1e-30, 1e30, 100_000)).buckets.code) <= 2818
    assert entries(whole(Tally, np.array([5, 1, 5, 2, 3, 3, 3])).top(2)) == {3: 3, 5: 2}
