from fractions import Fraction

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from imbal_spark._selection.cuts import Cuts, bucket_of
from imbal_spark._selection.part_table import PartTable
from imbal_spark._selection.quotas import Quotas, apportion, apportion_randomly
from imbal_spark._utils.arrays import expand_runs, keyed_uniform, run_offsets

SIZES = st.lists(st.integers(1, 300), min_size=1, max_size=6).map(np.array)


def rows_by_group_and_part(quotas, parts):
    counts = np.zeros((quotas.group.max() + 1, parts), int)
    np.add.at(counts, (quotas.group, quotas.part), quotas.size)
    return counts


@given(SIZES, st.integers(0, 10**13), st.booleans())
def test_shares_sum_to_the_total_and_are_within_one_of_their_quota(sizes, total, by_chance):
    shares = (apportion_randomly(total, sizes, total) if by_chance else apportion(total, sizes)).tolist()
    assert sum(shares) == total
    whole = int(sizes.sum())
    assert all(abs(share * whole - total * size) < whole for share, size in zip(shares, sizes.tolist(), strict=True))


@given(SIZES, st.integers(1, 40))
def test_even_parts_differ_by_at_most_one_in_each_group_and_in_all(sizes, parts):
    counts = rows_by_group_and_part(Quotas.even(sizes, parts), parts)
    assert (counts.sum(axis=1) == sizes).all()
    assert np.ptp(counts, axis=1).max() <= 1
    assert np.ptp(counts.sum(axis=0)) <= 1


@given(SIZES, st.integers(1, 40), st.integers(1, 40))
def test_joining_the_later_parts_leaves_the_earlier_ones(sizes, parts, kept):
    quotas = Quotas.even(sizes, parts)
    kept = min(kept, parts)
    joined = rows_by_group_and_part(quotas.up_to(kept), kept + 1)
    assert (joined[:, :kept] == rows_by_group_and_part(quotas, parts)[:, :kept]).all()
    assert (joined.sum(axis=1) == sizes).all()


@given(SIZES, st.integers(1, 100), st.integers(0, 99))
def test_the_part_table_assigns_as_a_full_sort_would(sizes, parts, seed):
    random = np.random.default_rng(seed)
    group, _ = expand_runs(sizes)
    keys = np.concatenate([np.sort(random.integers(2**63, size=size)) for size in sizes])
    quotas = Quotas.even(sizes, parts)
    cuts = Cuts.between(quotas, sizes)
    table = PartTable.of(quotas, cuts, keys[run_offsets(sizes)[cuts.group] + cuts.rank])
    buckets = table.buckets_per_group
    bucket = bucket_of(keys, run_offsets(buckets)[group], buckets[group])
    below = np.column_stack([keys[:, None] < table.bounds[bucket], np.ones(len(keys), bool)])
    np.testing.assert_array_equal(table.parts[bucket, below.argmax(axis=1)], np.repeat(quotas.part, quotas.size))


@given(st.integers(2, 50_000), st.floats(0, 1), st.integers(0, 99))
def test_a_cut_is_in_a_likely_bucket(size, share, seed):
    sizes = np.array([size])
    rank = min(size - 1, max(1, int(share * size)))
    cuts = Cuts.between(Quotas.take(sizes, np.array([rank])), sizes)
    keys = np.sort(np.random.default_rng(seed).integers(2**63, size=size))
    buckets = bucket_of(keys, 0, cuts.buckets_per_group()[0])
    (bucket,), (within,) = cuts.locate(np.bincount(buckets))
    assert keys[buckets == bucket][within] == keys[rank]
    assert bucket in cuts.likely_buckets()


def test_random_streams_are_uniform_and_unrelated():
    keys = np.repeat(np.arange(200), 500)
    counters = np.tile(np.arange(500), 200)
    first = keyed_uniform(keys, counters, 0)
    second = keyed_uniform(keys, counters, 1)
    assert len(np.unique(np.append(first, second))) == 2 * len(keys)
    assert np.abs(np.sort(first) - np.linspace(0, 1, len(first))).max() < 0.006
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.01


def test_the_smallest_strata_get_their_share_too():
    sizes = np.repeat([1, 3], 1000)
    first = apportion_randomly(800, sizes, 0)
    second = apportion_randomly(800, sizes, 1)
    assert 160 < first[:1000].sum() < 240
    assert (first != second).any()


@given(st.lists(st.integers(0, 50), min_size=1, max_size=8), st.lists(st.integers(1, 9), min_size=2, max_size=4))
def test_parts_of_unequal_shares_are_complete_and_near_their_shares(sizes, weights):
    sizes = np.array(sizes)
    shares = [Fraction(weight, sum(weights)) for weight in weights]
    quotas = Quotas.by_shares(sizes, shares, np.zeros_like(sizes))
    assert (quotas.size > 0).all()
    assert np.bincount(quotas.group, quotas.size, len(sizes)).tolist() == sizes.tolist()
    totals = np.bincount(quotas.part, quotas.size, len(shares))
    np.testing.assert_allclose(totals, np.array(shares, float) * sizes.sum(), atol=len(shares) / 2)
